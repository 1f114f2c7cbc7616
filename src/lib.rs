//! Tells a program where its memory goes.

mod error;
mod input;
#[allow(dead_code, unused_imports, reason = "the poller is yet to call these")]
mod os;
mod output;
pub mod profile;
mod report;
mod timeline;

pub use error::{Error, ErrorKind};
pub use profile::{Bytes, Profile, SortKey, Stacks, Stats, Thresholds};
pub use report::{Format, Metric, TextSummary};
pub use timeline::allocator::{AllocatorStats, Glibc};
pub use timeline::gpu::{Gpus, assert_no_vram_growth, gpus};
