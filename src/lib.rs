//! Tells a program where its memory goes.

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
