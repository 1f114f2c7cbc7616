//! What `unix.rs` gives, from the standard library alone.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::NonNull;

/// Zeroed memory that is never given back.
pub(crate) fn map_pages(bytes: usize) -> Option<NonNull<u8>> {
    // Asking for no more than the natural alignment keeps this a lazy `calloc`.
    let layout = Layout::array::<u8>(bytes + 128).ok()?;
    // SAFETY: the layout is not empty.
    let pages = NonNull::new(unsafe { System.alloc_zeroed(layout) })?;
    // SAFETY: the offset is under the 128 spare bytes.
    Some(unsafe { pages.add(pages.align_offset(128)) })
}

/// Has `farewell` called when this thread ends, or answers false if it is too late for that.
pub(crate) fn on_thread_exit(farewell: fn()) -> bool {
    struct OnExit(Cell<fn()>);
    impl Drop for OnExit {
        fn drop(&mut self) {
            self.0.get()();
        }
    }
    thread_local!(static ON_EXIT: OnExit = const { OnExit(Cell::new(|| {})) });
    ON_EXIT.try_with(|on_exit| on_exit.0.set(farewell)).is_ok()
}

/// There is no `fork` to prepare for.
#[cfg(not(unix))]
pub(crate) fn on_fork(_: extern "C" fn(), _: extern "C" fn(), _: extern "C" fn()) {}

/// There are no signals to block.
#[cfg(not(unix))]
pub(crate) fn with_signals_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    spawn()
}

/// The allocator is left to give its free pages back.
#[cfg(not(unix))]
pub(crate) fn discard(_: &mut [std::mem::MaybeUninit<u8>]) {}

/// With no `fork`, a library can as well be loaded later.
#[cfg(all(not(unix), feature = "gpu"))]
pub(crate) fn preload(_: &std::ffi::CStr) -> bool {
    true
}

/// A thread does not start while a library is loading, which shows the same.
#[cfg(not(unix))]
pub(crate) fn wait_for_loader() {}

/// There is no setuid.
#[cfg(not(unix))]
pub(crate) fn is_privileged() -> bool {
    false
}

/// The standard library keeps its own thread-local destructors loadable.
#[cfg(not(unix))]
pub(crate) fn keep_loaded() {}

/// Writes to stderr without its lock, which another thread may hold for good.
#[cfg(not(unix))]
pub(crate) fn write_stderr(text: &str) {
    use std::io::Write;
    #[cfg(windows)]
    let stderr = std::os::windows::io::AsHandle::as_handle(&std::io::stderr())
        .try_clone_to_owned()
        .map(std::fs::File::from);
    #[cfg(not(windows))]
    let stderr = std::io::Result::Ok(std::io::stderr());
    // There is nowhere left to report a failure to.
    let _ = stderr.and_then(|mut stderr| stderr.write_all(text.as_bytes()));
}
