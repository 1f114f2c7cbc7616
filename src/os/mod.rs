//! Everything that differs between platforms.
//!
//! `--cfg heapline_portable` takes the portable code wherever there is a choice, to test it.

pub(crate) mod clock;
mod descriptors;
pub(crate) mod memory;
mod modules;
mod opaque;
#[cfg(any(not(unix), heapline_portable))]
mod portable;
mod process;
#[cfg(unix)]
#[cfg_attr(heapline_portable, expect(dead_code))]
mod unix;

pub(crate) use descriptors::take_own_descriptors;
pub(crate) use modules::{LoadedModule, hex, loaded_modules, wait_for_module_list};
pub(crate) use opaque::opaque;
#[cfg(all(not(unix), feature = "gpu"))]
pub(crate) use portable::preload;
#[cfg(not(unix))]
pub(crate) use portable::{
    discard, is_privileged, keep_loaded, on_fork, wait_for_loader, with_signals_blocked,
    write_stderr,
};
#[cfg(any(not(unix), heapline_portable))]
pub(crate) use portable::{map_pages, on_thread_exit};
pub(crate) use process::{
    PANIC_ABORTS, before_main, has_other_threads, on_exit, program_name, threads_after_main,
};
#[cfg(all(unix, feature = "gpu"))]
pub(crate) use unix::preload;
#[cfg(unix)]
pub(crate) use unix::{
    discard, is_privileged, keep_loaded, on_fork, wait_for_loader, with_signals_blocked,
    write_stderr,
};
#[cfg(all(unix, not(heapline_portable)))]
pub(crate) use unix::{map_pages, on_thread_exit};
