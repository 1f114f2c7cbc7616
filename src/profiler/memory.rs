//! The process's memory at a snapshot, told apart from what naming frames did to it.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use super::builder::Settings;
use crate::os::{clock, memory};
use crate::profile::{AllocatorUsage, ProcessMemory, SeriesKind};
use crate::{AllocatorStats, Glibc, Profile, hook, stack};

/// The kernel's peak RSS when debug info had last been read. Until the kernel's figure passes this,
/// it is heapline's.
static AFTER_NAMING: AtomicU64 = AtomicU64::new(0);

/// To call while [`stack::is_reading_debug_info`] is still true.
pub(super) fn note_naming_peak() {
    AFTER_NAMING.fetch_max(memory::peak_rss_bytes().unwrap_or(0), SeqCst);
}

/// One profile's peak RSS. The kernel's is over the process's life, and resetting it would take it
/// from every other reader.
#[derive(Clone, Copy)]
pub(super) struct RssPeak {
    /// The kernel's when the profile began. Until its figure passes this, it is not the profile's.
    at_start: u64,
    /// The most that is known to be the program's since then.
    programs: Option<u64>,
}

impl RssPeak {
    pub fn begin() -> RssPeak {
        RssPeak {
            at_start: memory::peak_rss_bytes().unwrap_or(0),
            programs: None,
        }
    }

    /// Reads the process's memory, with this peak in place of the kernel's.
    pub fn read(&mut self, usage: Result<AllocatorUsage, String>) -> ProcessMemory {
        let memory = memory::process_memory();
        if !stack::is_reading_debug_info() {
            let foreign = self.at_start.max(AFTER_NAMING.load(SeqCst));
            let risen = memory.peak_rss_bytes.filter(|&peak| peak > foreign);
            self.programs = self.programs.max(risen).max(memory.rss_bytes);
        }
        ProcessMemory {
            peak_rss_bytes: self.programs,
            allocator_unknown: usage.clone().err(),
            allocator: usage.ok(),
            ..memory
        }
    }

    /// The kernel's peak, if naming took it above the program's during this profile.
    pub fn of_naming(self, memory: &ProcessMemory) -> Option<u64> {
        let programs = memory.peak_rss_bytes?.max(self.at_start);
        Some(AFTER_NAMING.load(SeqCst)).filter(|&own| own > programs)
    }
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

/// A tick may have seen a peak that was lower than heapline's own, or than one before the profile.
pub(super) fn set_memory(profile: &mut Profile, memory: ProcessMemory) {
    let ticked = profile
        .timeline
        .series(SeriesKind::Rss)
        .map(|rss| rss.overall.peak);
    profile.memory = ProcessMemory {
        peak_rss_bytes: memory.peak_rss_bytes.max(ticked),
        ..memory
    };
}
