//! The process's memory at a snapshot, told apart from what naming frames did to it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::builder::Settings;
use crate::os::{clock, memory};
use crate::profile::{AllocatorUsage, ProcessMemory, SeriesKind};
use crate::table::Lock;
use crate::{AllocatorStats, Glibc, Profile, hook, stack};

/// The kernel's peak RSS at two moments.
struct Peaks {
    /// The latest that was known to be the program's.
    programs: u64,
    /// When debug info had last been read. Until the kernel's figure passes this, it is heapline's.
    after_naming: u64,
}

static PEAKS: Lock<Peaks> = Lock::new(Peaks {
    programs: 0,
    after_naming: 0,
});

/// To call while [`stack::is_reading_debug_info`] is still true.
pub(super) fn note_naming_peak() {
    let peak = memory::process_memory().peak_rss_bytes;
    PEAKS.lock().after_naming = peak.unwrap_or(0);
}

/// The kernel's peak, if naming took it above the program's.
pub(super) fn naming_peak(memory: &ProcessMemory) -> Option<u64> {
    Some(PEAKS.lock().after_naming).filter(|&own| own > memory.peak_rss_bytes.unwrap_or(u64::MAX))
}

/// Reads the inner allocator's statistics, which can hold its locks for as long as that takes.
#[derive(Default)]
pub(super) struct AllocatorReader {
    was_slow: AtomicBool,
}

/// Who wants a snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Asker {
    Program,
    /// Nobody asked for it, so it must not stall the program.
    Rewrite,
}

impl AllocatorReader {
    pub fn read(&self, settings: &Settings, asker: Asker) -> Result<AllocatorUsage, String> {
        if asker == Asker::Rewrite && self.was_slow.load(Relaxed) {
            return Err(
                "reading its statistics stalls the program, so only a snapshot or the end has them"
                    .into(),
            );
        }
        let (usage, cost) = clock::timed(|| match &settings.allocator_stats {
            Some(stats) => stats.usage(),
            None if hook::is_over_system() => Glibc.usage(),
            None => {
                Err("its statistics were not given to `ProfilerBuilder::allocator_stats`".into())
            }
        });
        self.was_slow
            .store(cost > Duration::from_millis(1), Relaxed);
        usage
    }
}

pub(super) fn process_memory(usage: Result<AllocatorUsage, String>) -> ProcessMemory {
    let mut memory = ProcessMemory {
        allocator_unknown: usage.clone().err(),
        allocator: usage.ok(),
        ..memory::process_memory()
    };
    if let Some(peak) = memory.peak_rss_bytes
        && !stack::is_reading_debug_info()
    {
        let mut peaks = PEAKS.lock();
        let programs = if peak > peaks.after_naming {
            peak
        } else {
            memory.rss_bytes.unwrap_or(0)
        };
        peaks.programs = peaks.programs.max(programs);
    }
    memory.peak_rss_bytes = memory.peak_rss_bytes.map(|_| PEAKS.lock().programs);
    memory
}

/// A tick may have seen a peak that was lower than heapline's own.
pub(super) fn set_memory(profile: &mut Profile, memory: ProcessMemory) {
    let ticked = profile
        .timeline
        .series(SeriesKind::Rss)
        .map(|rss| rss.overall.peak);
    profile.memory = ProcessMemory {
        peak_rss_bytes: memory
            .peak_rss_bytes
            .map(|peak| peak.max(ticked.unwrap_or(0))),
        ..memory
    };
}
