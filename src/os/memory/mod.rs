//! What the kernel and the C library say of this process's memory.

#[cfg(target_os = "linux")]
mod cgroup;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod process;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(crate) use glibc::glibc_usage;
pub(crate) use process::{headroom_bytes, peak_rss_bytes, process_memory, rss_bytes};

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn glibc_usage() -> Result<crate::profile::AllocatorUsage, String> {
    Err("this platform has no glibc: give the profiler an `allocator_stats`".into())
}
