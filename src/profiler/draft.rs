//! A snapshot's two steps: copying the figures, which is quick, and naming the frames, which is not.

use std::time::Duration;

use super::builder::Settings;
use super::sites::RawSites;
use crate::os::{clock, memory};
use crate::profile::{ProcessMemory, nanos};
use crate::stack::{Naming, Symbolizer};
use crate::{AllocatorStats, Glibc, Profile, hook};

/// Free memory that the allocator may have had before, for it to be told to give all back.
const LITTLE_FREE_BYTES: u64 = 16 << 20;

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
            let read_debug_info = symbolizer.release_debug_info();
            // glibc would keep the debug info's pages. Much free memory of the program's own is left
            // alone: trimming it would take long, and change the very RSS that is being explained.
            let free_bytes = profile
                .memory
                .allocator
                .as_ref()
                .map(|usage| usage.free_bytes);
            if read_debug_info
                && hook::is_over_system()
                && free_bytes.is_some_and(|free| free < LITTLE_FREE_BYTES)
            {
                memory::trim_glibc();
            }
            read_debug_info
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
    ProcessMemory {
        allocator_unknown: usage.clone().err(),
        allocator: usage.ok(),
        ..memory::process_memory()
    }
}

/// Reading debug info takes up to about the binary's size.
fn has_room_for_names() -> bool {
    let binary = std::env::current_exe().and_then(|path| path.metadata());
    memory::headroom_bytes()
        .is_none_or(|headroom| headroom > (32 << 20) + binary.map_or(0, |found| found.len()))
}
