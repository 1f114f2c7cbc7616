//! The start and the end of the process.

use std::sync::OnceLock;

/// Has `$start`, an `extern "C" fn()`, called before `main`.
macro_rules! before_main {
    ($start:path) => {
        #[used]
        #[cfg_attr(
            all(unix, not(target_vendor = "apple")),
            unsafe(link_section = ".init_array")
        )]
        #[cfg_attr(
            target_vendor = "apple",
            unsafe(link_section = "__DATA,__mod_init_func")
        )]
        #[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
        static BEFORE_MAIN: extern "C" fn() = $start;
    };
}
pub(crate) use before_main;

/// Has `finish` called on return from `main` and on `process::exit`.
pub(crate) fn on_exit(finish: extern "C" fn()) {
    unsafe extern "C" {
        fn atexit(callback: extern "C" fn()) -> std::ffi::c_int;
    }
    // SAFETY: this is the C library's signature, and `finish` is a safe function.
    unsafe { atexit(finish) };
}

/// Whether a panic ends the process without running any destructor or exit hook.
pub(crate) const PANIC_ABORTS: bool = cfg!(panic = "abort");

/// The executable's file name, or nothing.
pub(crate) fn program_name() -> &'static str {
    static NAME: OnceLock<String> = OnceLock::new();
    NAME.get_or_init(|| {
        let path = std::env::current_exe().unwrap_or_default();
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    })
}

/// Whether other threads are known to run, as they may when a host loads heapline as a library.
pub(crate) fn has_other_threads() -> bool {
    cfg!(target_os = "linux")
        && std::fs::read_dir("/proc/self/task").is_ok_and(|tasks| tasks.count() > 1)
}

/// How many threads are left, if the main one has ended, as it can with `pthread_exit`.
pub(crate) fn threads_after_main() -> Option<u32> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    let stat = std::fs::read("/proc/self/stat").ok()?;
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    let mut fields = str::from_utf8(after_name).ok()?.split_whitespace();
    let (state, threads) = (fields.next()?, fields.nth(16)?.parse::<u32>().ok()?);
    // The main thread is still counted.
    threads.checked_sub(1).filter(|_| state == "Z")
}
