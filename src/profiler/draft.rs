//! A snapshot's two steps: copying the figures, which is quick, and naming the frames, which is not.

use std::time::Duration;

use super::memory::{RssPeak, note_naming_peak};
use super::sites::RawSites;
use crate::Profile;
use crate::hook::{Peak, Visit, regions};
use crate::os::{self, clock, memory};
use crate::profile::nanos;
use crate::stack::{Naming, Symbolizer};

pub(super) struct Draft {
    pub profile: Profile,
    pub sites: RawSites,
    pub rss_peak: RssPeak,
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
            rss_peak,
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
                note_naming_peak();
                true
            })
        });
        profile.overhead.naming_peak_rss_bytes = rss_peak.of_naming(&profile.memory);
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

/// Reading debug info takes up to about the binary's size.
fn has_room_for_names() -> bool {
    let binary = std::env::current_exe().and_then(|path| path.metadata());
    memory::headroom_bytes()
        .is_none_or(|headroom| headroom > (32 << 20) + binary.map_or(0, |found| found.len()))
}
