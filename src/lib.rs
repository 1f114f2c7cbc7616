//! Tells a program where its memory goes.
//!
//! ```
//! #[global_allocator]
//! static ALLOC: heapline::Allocator = heapline::Allocator::system();
//! # fn main() {}
//! ```
//!
//! With that line, `HEAPLINE=profile.html ./program` writes a profile, and `HEAPLINE=1` prints a
//! summary. No build flag is needed.
//!
//! | To | Use |
//! |---|---|
//! | Read the counters | [`stats`], [`measure`] |
//! | See which part holds the heap | [`profile_region!`], [`Region`], [`InRegion`] |
//! | Count memory that bypasses the allocator | [`Pool`] |
//! | Find hotspots, with heap, RSS and VRAM over time | [`Profiler`], [`checkpoint`], [`Profile`] |
//! | Test for leaks | [`LeakCheck`], [`assert_no_leaks`], [`assert_no_growth`], [`assert_no_alloc`] |
//!
//! The manual is in the repository's `docs` folder.

mod counters;
mod error;
mod hook;
mod input;
#[cfg(feature = "metrics")]
mod metrics;
mod naming;
mod os;
mod output;
mod pool;
pub mod profile;
mod profiler;
mod region;
mod report;
mod stack;
mod table;
mod testing;
mod timeline;

pub use counters::{measure, reset_peak, stats};
pub use error::{Error, ErrorKind};
pub use hook::{Allocator, is_installed};
#[cfg(feature = "metrics")]
pub use metrics::record_metrics;
pub use pool::{Pool, PoolGuard};
pub use profile::{Bytes, Profile, SortKey, Stacks, Stats, Thresholds};
pub use profiler::{Profiler, ProfilerBuilder, checkpoint};
pub use region::{InRegion, Region, RegionFuture, RegionGuard};
pub use report::{Format, Metric, TextSummary};
pub use testing::{
    Leak, LeakCheck, Leaks, assert_no_alloc, assert_no_growth, assert_no_leaks, permit_leaks,
};
pub use timeline::allocator::{AllocatorStats, Glibc};
pub use timeline::gpu::{Gpus, assert_no_vram_growth, gpus};

/// Compiles the code in the README and the manual.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident $path:literal)*) => {$(
            #[doc = include_str!($path)]
            mod $name {}
        )*};
    }
    pages! {
        readme "../README.md"
        formats "../docs/formats.md"
        getting_started "../docs/getting-started.md"
        gpus "../docs/gpus.md"
        leak_tests "../docs/leak-tests.md"
        reading_a_report "../docs/reading-a-report.md"
        regions "../docs/regions.md"
        timeline "../docs/timeline.md"
    }
    #[cfg(feature = "metrics")]
    pages!(fleets "../docs/fleets.md");
}
