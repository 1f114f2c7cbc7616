//! Keeps heapline's open files apart from the program's.

use std::cell::Cell;

thread_local!(pub(super) static HAS_OWN: Cell<bool> = const { Cell::new(false) });

/// Gives this thread an empty table of descriptors, where the system allows it. The program can
/// then close, reuse or use up all of its own. The thread has no stderr, and must run none of the
/// program's code.
pub(crate) fn take_own_descriptors() {
    #[cfg(target_os = "linux")]
    if !is_close_wrapped() {
        let (first, last) = (0, libc::c_uint::MAX);
        // SAFETY: with this flag only the thread's own copies are closed, and it uses none.
        let closed = unsafe {
            libc::syscall(
                libc::SYS_close_range,
                first,
                last,
                libc::CLOSE_RANGE_UNSHARE,
            )
        };
        if closed == 0 {
            HAS_OWN.set(true);
            // Or a panic's message would go into whichever file became descriptor 2.
            (0..3).for_each(|_| std::mem::forget(std::fs::File::open("/")));
        }
    }
}

/// What wraps `close`, as ThreadSanitizer does, takes the process to have one table.
#[cfg(target_os = "linux")]
fn is_close_wrapped() -> bool {
    let binary_of = |function| super::unix::binary_at(function).map(|binary| binary.dli_fbase);
    binary_of(libc::close as _) != binary_of(libc::getppid as _)
}
