//! The process's memory and its limits, from `/proc`.

use std::cell::Cell;
use std::fs::{self, File};
use std::mem::ManuallyDrop;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::cgroup;
use crate::os::descriptors;
use crate::profile::ProcessMemory;

const STATUS: &str = "/proc/thread-self/status";

/// The resident set size. It allocates nothing, so it suits every tick.
pub(crate) fn rss_bytes() -> Option<u64> {
    // It is closed with the thread's table. A destructor would take the loader's lock to register.
    thread_local!(static KEPT: Cell<Option<ManuallyDrop<File>>> = const { Cell::new(None) });
    // `/proc/self` has no figures once the main thread has ended.
    let open = || File::open("/proc/thread-self/statm").ok();
    let file = KEPT.take().map(ManuallyDrop::into_inner).or_else(open)?;
    let mut buffer = [0; 160];
    let length = file.read_at(&mut buffer, 0).ok()?;
    // In the program's table it could be closed, and would name the parent after `fork`.
    if descriptors::HAS_OWN.get() {
        KEPT.set(Some(ManuallyDrop::new(file)));
    }
    let text = str::from_utf8(&buffer[..length]).ok()?;
    let pages: u64 = text.split(' ').nth(1)?.parse().ok()?;
    // SAFETY: `sysconf` has no preconditions.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    Some(pages * u64::try_from(page_bytes).ok()?)
}

/// The kernel's peak RSS, over the process's whole life.
pub(crate) fn peak_rss_bytes() -> Option<u64> {
    Table::read(STATUS).bytes("VmHWM")
}

/// Every field but the allocator's.
pub(crate) fn process_memory() -> ProcessMemory {
    let status = Table::read(STATUS);
    let mapped = status.bytes("RssFile").zip(status.bytes("RssShmem"));
    ProcessMemory {
        rss_bytes: status.bytes("VmRSS"),
        file_bytes: mapped.map(|(files, shared)| files + shared),
        peak_rss_bytes: status.bytes("VmHWM"),
        cgroup_limit_bytes: cgroup::limits().iter().map(|limit| limit.bytes).min(),
        machine_bytes: Table::read("/proc/meminfo").bytes("MemTotal"),
        ..ProcessMemory::default()
    }
}

/// How much more the process can take before it meets a cgroup's limit, `RLIMIT_AS`,
/// `RLIMIT_DATA` or the end of the machine's memory. Page cache that the kernel can drop counts as room.
pub(crate) fn headroom_bytes() -> Option<u64> {
    cgroup::limits()
        .iter()
        .filter_map(cgroup::Limit::headroom_bytes)
        .chain(left_under("Max address space", "VmSize"))
        .chain(left_under("Max data size", "VmData"))
        .chain(Table::read("/proc/meminfo").bytes("MemAvailable"))
        .min()
}

fn left_under(limit: &str, used: &str) -> Option<u64> {
    let limit = Table::read("/proc/self/limits").bytes(limit)?;
    Some(limit.saturating_sub(Table::read(STATUS).bytes(used)?))
}

/// A kernel file's text, or nothing if it is missing. Names of processes and mounts need not be
/// UTF-8.
pub(super) fn read_text(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// A kernel file with lines such as `VmRSS:  1748 kB` or `active_file 4096`.
pub(super) struct Table(String);

impl Table {
    pub(super) fn read(path: impl AsRef<Path>) -> Self {
        Table(read_text(path))
    }

    pub(super) fn bytes(&self, key: &str) -> Option<u64> {
        let mut lines = self.0.lines();
        let value = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix([':', ' ']))?;
        let number: u64 = value.split_whitespace().next()?.parse().ok()?;
        number.checked_mul(if value.ends_with("kB") { 1024 } else { 1 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_matches_whole_keys_and_scales_kilobytes() {
        let table = Table(
            "file_mapped 1\nfile 2\nVmRSS:\t  3 kB\n\
             Max address space   4096   unlimited   bytes\nMax data size   unlimited\n"
                .into(),
        );
        assert_eq!(table.bytes("file"), Some(2));
        assert_eq!(table.bytes("VmRSS"), Some(3072));
        assert_eq!(table.bytes("Max address space"), Some(4096));
        assert_eq!(table.bytes("Max data size"), None);
        assert_eq!(table.bytes("VmHWM"), None);
    }

    #[test]
    fn touched_memory_shows_in_every_figure() {
        const HELD: u64 = 64 << 20;
        let _held = std::hint::black_box(vec![1u8; HELD as usize]);
        let memory = process_memory();
        let (rss, machine) = (memory.rss_bytes.unwrap(), memory.machine_bytes.unwrap());
        assert!((HELD..machine).contains(&rss_bytes().unwrap()));
        assert!(rss >= HELD + memory.file_bytes.unwrap());
        assert!(memory.peak_rss_bytes.unwrap() >= rss);
        assert!(headroom_bytes().unwrap() <= memory.limit_bytes().unwrap() - HELD);
    }
}
