//! Memory over time.

use serde::{Deserialize, Serialize};

/// Every series on one clock. Old ticks are merged as the run goes on, and keep their extremes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Timeline {
    /// The interval between ticks that was asked for.
    pub interval_ns: u64,
    /// How many ticks were taken.
    pub ticks: u64,
    /// When each point was taken, ascending. A merged point has the time of its last tick.
    pub times_ns: Vec<u64>,
    /// One per quantity that was known at some tick.
    pub series: Vec<Series>,
    /// The checkpoints, in order.
    pub checkpoints: Vec<Checkpoint>,
    /// When each region was in use on some thread, to the nearest tick, ordered by start.
    pub spans: Vec<Span>,
    /// The stretches between checkpoints, in order, each named for the checkpoint that began it.
    /// The first is named `start`.
    pub phases: Vec<Period>,
    /// The ticks during which each region was in use, named by its path.
    pub regions: Vec<Period>,
}

impl Timeline {
    /// The series of one quantity.
    pub fn series(&self, kind: SeriesKind) -> Option<&Series> {
        self.series.iter().find(|series| series.kind == kind)
    }
}

/// One quantity over time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Series {
    /// What it measures.
    pub kind: SeriesKind,
    /// One for each of [`Timeline::times_ns`], or `None` where it was unknown.
    pub points: Vec<Option<Point>>,
    /// Over all ticks, merged or not.
    pub overall: Summary,
}

/// What a [`Series`] measures, in bytes unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SeriesKind {
    /// The live heap. A point's `max` is the high-water mark, so no spike between ticks is missed.
    Heap,
    /// Heap bytes allocated per second.
    AllocatedBytesPerSecond,
    /// Heap allocations and reallocations per second.
    AllocationsPerSecond,
    /// Resident set size.
    Rss,
    /// A region's live heap, nested regions included. A point's `max` is the high-water mark, to
    /// within 64 KiB per thread.
    Region(u32),
    /// A pool's live bytes.
    Pool(u32),
    /// A GPU's used VRAM. [`Gpu`](super::Gpu) has its total.
    GpuUsed(u32),
    /// This process's share of a GPU's VRAM.
    GpuProcess(u32),
}

/// A series at one tick, or over several merged ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "[u64; 3]", into = "[u64; 3]")]
pub struct Point {
    /// The value at the point's time.
    pub last: u64,
    /// The least since the point before.
    pub min: u64,
    /// The most since the point before.
    pub max: u64,
}

impl From<[u64; 3]> for Point {
    fn from([last, min, max]: [u64; 3]) -> Self {
        Point { last, min, max }
    }
}

impl From<Point> for [u64; 3] {
    fn from(point: Point) -> Self {
        [point.last, point.min, point.max]
    }
}

/// A series over a set of ticks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The most.
    pub peak: u64,
    /// The mean, with each tick weighted by its length.
    pub mean: u64,
    /// The least.
    pub min: u64,
}

/// A moment that the program marked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checkpoint {
    /// Its label.
    pub label: String,
    /// When.
    pub time_ns: u64,
}

/// A stretch of time in which a region was in use. One region's spans never overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Span {
    /// The region.
    pub region: u32,
    /// When it began.
    pub start_ns: u64,
    /// When it ended.
    pub end_ns: u64,
}

/// The series over part of the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Period {
    /// A checkpoint's label or a region's path.
    pub name: String,
    /// When its first tick began.
    pub start_ns: u64,
    /// When its last tick ended.
    pub end_ns: u64,
    /// Each series that was known in it. A region's period leaves out other regions' series.
    pub summaries: Vec<(SeriesKind, Summary)>,
}

impl Period {
    /// One series over this period.
    pub fn summary(&self, kind: SeriesKind) -> Option<Summary> {
        self.summaries
            .iter()
            .find(|(found, _)| *found == kind)
            .map(|&(_, summary)| summary)
    }
}
