//! A snapshot's two steps: copying the figures, which is quick, and naming the frames, which is not.

use std::time::Duration;

use super::builder::Settings;
use super::sites::RawSites;
use crate::hook::{Peak, Visit, regions};
use crate::os::{self, clock, memory};
use crate::profile::{ProcessMemory, SeriesKind, nanos};
use crate::stack::{Naming, Symbolizer};
use crate::table::Lock;
use crate::{AllocatorStats, Glibc, Profile, hook};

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
            let held_bytes = own_heap_bytes();
            let reading = symbolizer.release_debug_info();
            reading.is_some_and(|_reading| {
                // Twice, for the holes that growing buffers left on the way.
                discard_free_pages(2 * held_bytes.saturating_sub(own_heap_bytes()));
                *OWN_PEAK.lock() = profile
                    .memory
                    .peak_rss_bytes
                    .zip(memory::process_memory().peak_rss_bytes);
                true
            })
        });
        let own_peak = OWN_PEAK.lock().map(|(_, after)| after);
        profile.overhead.naming_peak_rss_bytes =
            own_peak.filter(|&own| Some(own) > profile.memory.peak_rss_bytes);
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

pub(super) fn own_heap_bytes() -> u64 {
    regions::read(regions::OWN, Peak::User, Visit::Look)
        .stats
        .live_bytes
}

/// An allocator keeps what is freed. This borrows that much back and empties its pages, which
/// unlike `malloc_trim` reaches the top of a thread's arena and leaves other arenas alone.
fn discard_free_pages(bytes: u64) {
    const PIECE: usize = 120 << 10;
    let borrow = |_| {
        let mut piece = Vec::<u8>::new();
        piece.try_reserve_exact(PIECE).ok()?;
        os::discard(piece.spare_capacity_mut());
        Some(piece)
    };
    drop(
        (0..bytes / PIECE as u64)
            .map_while(borrow)
            .collect::<Vec<_>>(),
    );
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
