//! Outside Linux only RSS is known.

use crate::profile::ProcessMemory;

/// The resident set size, on macOS, Windows and FreeBSD.
pub(crate) fn rss_bytes() -> Option<u64> {
    memory_stats::memory_stats().map(|stats| stats.physical_mem as u64)
}

pub(crate) fn process_memory() -> ProcessMemory {
    ProcessMemory {
        rss_bytes: rss_bytes(),
        ..ProcessMemory::default()
    }
}

/// Unknown, since no limit is read here.
pub(crate) fn headroom_bytes() -> Option<u64> {
    None
}

/// Unknown, since only the current RSS is read here.
pub(crate) fn peak_rss_bytes() -> Option<u64> {
    None
}
