//! The start and the end of the process.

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
