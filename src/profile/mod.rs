//! The [`Profile`] and its parts: plain data, from which every report is made.
//!
//! Times are nanoseconds since the profile began. A `u32` that names a region, pool, frame or
//! module is an index into the profile's list of them. A figure that was not measured is `None`.
#![forbid(unsafe_code)]

mod analysis;
mod diff;
mod frames;
mod memory;
mod pools;
mod settings;
mod sites;
mod size;
mod stats;
mod text;
mod timeline;
pub(crate) mod units;

use serde::{Deserialize, Serialize};

pub use analysis::{
    Advice, Evidence, Figures, Finding, Hotspot, LeakSuspect, Lifetimes, OldBlocks, Origin,
    Pattern, Patterns, RegionFigures, Remedy, RssBreakdown, SortKey,
};
pub(crate) use analysis::{calls, history};
pub use diff::{Change, Diff, NamedChange, SiteChange};
pub use frames::{Code, Frame, Module, Symbol};
pub use memory::{AllocatorUsage, Arena, Gpu, GpuReading, ProcessMemory};
pub use pools::{PoolBlock, PoolEvent, PoolEventKind, PoolFaults, PoolProfile};
pub use settings::{Sampling, Stacks, Thresholds};
pub(crate) use sites::add_buckets;
pub use sites::{Amount, LIFETIME_BUCKETS, SIZE_BUCKETS, SIZE_EDGES, Site, SiteHistory};
pub use stats::{Bytes, Stats};
pub(crate) use text::{Counted, Printable};
pub use timeline::{Checkpoint, Period, Point, Series, SeriesKind, Span, Summary, Timeline};

/// Everything that a [`Profiler`](crate::Profiler) saw, up to one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// The version of the `.json` format.
    pub version: u32,
    /// The label given to the profiler.
    pub label: Option<String>,
    /// The executable's file name.
    pub program: String,
    /// The process id.
    pub pid: u32,
    /// When the profile began, in milliseconds since the Unix epoch.
    pub started_unix_ms: u64,
    /// How long it had run.
    pub duration_ns: u64,
    /// Whether this is a background rewrite: the program was still running, or was killed before
    /// it could write its last.
    #[serde(default)]
    pub unfinished: bool,
    /// Counts and the peak since the profile began. The live figures include older blocks.
    pub totals: Stats,
    /// Heap bytes that were live already when the profile began. They have no site.
    pub live_bytes_at_start: u64,
    /// Which allocations had their stack recorded.
    pub sampling: Sampling,
    /// The ages that divide lifetimes into patterns.
    pub thresholds: Thresholds,
    /// Every region. A parent comes before its children.
    pub regions: Vec<RegionProfile>,
    /// Every pool.
    pub pools: Vec<PoolProfile>,
    /// The latest pool allocations, pool frees and checkpoints, oldest first.
    pub pool_log: Vec<PoolEvent>,
    /// One entry per distinct stack, region and pool, in no order.
    pub sites: Vec<Site>,
    /// The frames that sites' stacks refer to.
    pub frames: Vec<Frame>,
    /// The binaries that frames refer to. The executable is first.
    pub modules: Vec<Module>,
    /// How sites' live bytes moved over time.
    pub history: SiteHistory,
    /// Heap, RSS, regions, pools and GPUs over time.
    pub timeline: Timeline,
    /// The GPUs that were watched.
    pub gpus: Vec<Gpu>,
    /// Why no GPU could be read, when none could.
    pub gpus_unknown: Option<String>,
    /// What the kernel and the allocator say of the process's memory.
    pub memory: ProcessMemory,
    /// What heapline itself cost.
    pub overhead: Overhead,
    /// Frees that gave a wrong size or a foreign block. Each leaves live bytes a little off.
    pub bad_frees: u64,
    /// One sentence for each limit that was reached and each thing that could not be recorded.
    pub notes: Vec<String>,
}

impl Profile {
    /// The format version that this release writes.
    pub const VERSION: u32 = 1;

    /// The region at `path`, such as `train/load`.
    pub fn region(&self, path: &str) -> Option<&RegionProfile> {
        self.regions.iter().find(|region| region.path == path)
    }

    /// The pool called `name`.
    pub fn pool(&self, name: &str) -> Option<&PoolProfile> {
        self.pools.iter().find(|pool| pool.name == name)
    }
}

/// One region's figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RegionProfile {
    /// Its own name.
    pub name: String,
    /// The names from the outermost region to this one, joined by `/`. A `/` or `\` inside a name
    /// has a `\` before it.
    pub path: String,
    /// The region it is nested in.
    pub parent: Option<u32>,
    /// How often it was entered. Each poll of a future counts.
    pub entries: u64,
    /// As [`Profile::totals`], nested regions included.
    pub stats: Stats,
}

/// What heapline itself cost. None of this is in the program's figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overhead {
    /// Counters, records and sites, which are kept off the heap.
    pub table_bytes: u64,
    /// Names, the timeline and profiles, which come from the program's allocator.
    pub heap_bytes: u64,
    /// The most that the owner tags after live blocks can take.
    pub tag_bytes: u64,
    /// The process's peak RSS, if it was reached while heapline was reading debug info.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub naming_peak_rss_bytes: Option<u64>,
    /// Time that the program's threads spent recording stacks, scaled up from one in 64.
    pub recording_ns: Option<u64>,
    /// Time spent on the timeline's ticks.
    pub polling_ns: u64,
    /// Time spent on snapshots, names and files, this snapshot included.
    pub reporting_ns: u64,
}

impl Overhead {
    /// All its memory.
    pub fn bytes(&self) -> u64 {
        units::total([self.table_bytes, self.heap_bytes, self.tag_bytes])
    }
}

/// A duration in the profile's unit. Past 584 years it saturates.
pub(crate) fn nanos(duration: std::time::Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
