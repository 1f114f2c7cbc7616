//! A snapshot's two steps: copying the figures, which is quick, and naming the frames, which is not.

use std::time::Duration;

use super::builder::Settings;
use super::sites::RawSites;
use crate::os::{clock, memory};
use crate::profile::{ProcessMemory, SeriesKind, nanos};
use crate::stack::{Naming, Symbolizer};
use crate::table::Lock;
use crate::{AllocatorStats, Glibc, Profile, hook};

/// Free memory that the allocator may have had before, for it to be told to give all back.
const LITTLE_FREE_BYTES: u64 = 16 << 20;

/// The peak RSS before debug info was last read, and after. Until the kernel's figure passes the
/// second, the first is the program's.
static OWN_PEAK: Lock<Option<(u64, u64)>> = Lock::new(None);

pub(super) struct Draft {
    pub profile: Profile,
    pub sites: RawSites,
    pub cost: Duration,
}

pub(super) struct Named {
    pub profile: Profile,
    /// Of both steps.
    pub cost: Duration,
    /// The part of that in which debug info was read.
    pub reading_debug_info: Duration,
}

impl Draft {
    pub fn name(self, naming: Naming) -> Named {
        let Draft {
            mut profile,
            sites,
            cost,
        } = self;
        let (read_debug_info, naming) = clock::timed(|| {
            let has_room = naming == Naming::OnlyKnown || has_room_for_names();
            let mut symbolizer = Symbolizer::new(if has_room { naming } else { Naming::OnlyKnown });
            sites.name(&mut symbolizer, &mut profile);
            if !has_room && profile.frames.iter().any(|frame| frame.symbols.is_empty()) {
                let note = "Memory was too near its limit to name new frames. \
                    `heapline report` can name them from the binary.";
                profile.notes.push(note.into());
            }
            let reading = symbolizer.release_debug_info();
            // glibc would keep the debug info's pages. Much free memory of the program's own is left
            // alone: trimming it would take long, and change the very RSS that is being explained.
            let free_bytes = profile
                .memory
                .allocator
                .as_ref()
                .map(|usage| usage.free_bytes);
            if reading.is_some()
                && hook::is_over_system()
                && free_bytes.is_some_and(|free| free < LITTLE_FREE_BYTES)
            {
                memory::trim_glibc();
            }
            reading.is_some_and(|_reading| {
                *OWN_PEAK.lock() = profile
                    .memory
                    .peak_rss_bytes
                    .zip(memory::process_memory().peak_rss_bytes);
                true
            })
        });
        profile.overhead.reporting_ns += nanos(cost + naming);
        Named {
            profile,
            cost: cost + naming,
            reading_debug_info: if read_debug_info {
                naming
            } else {
                Duration::ZERO
            },
        }
    }
}

pub(super) fn process_memory(settings: &Settings) -> ProcessMemory {
    let usage = match &settings.allocator_stats {
        Some(stats) => stats.usage(),
        None if hook::is_over_system() => Glibc.usage(),
        None => Err("its statistics were not given to `ProfilerBuilder::allocator_stats`".into()),
    };
    let mut memory = ProcessMemory {
        allocator_unknown: usage.clone().err(),
        allocator: usage.ok(),
        ..memory::process_memory()
    };
    if let Some((before, after)) = *OWN_PEAK.lock()
        && memory.peak_rss_bytes.is_some_and(|peak| peak <= after)
    {
        memory.peak_rss_bytes = Some(before).max(memory.rss_bytes);
    }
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

/// Reading debug info takes up to about the binary's size.
fn has_room_for_names() -> bool {
    let binary = std::env::current_exe().and_then(|path| path.metadata());
    memory::headroom_bytes()
        .is_none_or(|headroom| headroom > (32 << 20) + binary.map_or(0, |found| found.len()))
}
