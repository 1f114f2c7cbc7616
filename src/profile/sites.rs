//! What was allocated from each stack.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// The largest size in each bucket of a size histogram but the last, which has no end.
pub const SIZE_EDGES: [u64; SIZE_BUCKETS - 1] = [
    16,
    64,
    256,
    1 << 10,
    4 << 10,
    16 << 10,
    64 << 10,
    256 << 10,
    1 << 20,
];
/// The length of a size histogram.
pub const SIZE_BUCKETS: usize = 10;
/// The length of a lifetime histogram; see [`Thresholds`](super::Thresholds::lifetime_edges_ns).
pub const LIFETIME_BUCKETS: usize = 8;

/// Adds one histogram to another.
pub(crate) fn add_buckets(sums: &mut [u64], more: &[u64]) {
    for (sum, &count) in sums.iter_mut().zip(more) {
        *sum = sum.saturating_add(count);
    }
}

/// A number of blocks and their bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amount {
    /// How many blocks.
    pub blocks: u64,
    /// Their sizes, summed.
    pub bytes: u64,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Amount) {
        self.blocks = self.blocks.saturating_add(other.blocks);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

/// The blocks allocated from one stack, in one region, on the heap or in one pool.
///
/// Sampled figures are already scaled up. A `realloc` takes a block from its site to the site that
/// resized it, where its age starts again. Only a free ends its lifetime.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Site {
    /// Frames, innermost first. It is empty for the "other" row, which takes what is past a limit.
    pub stack: Vec<u32>,
    /// The innermost region.
    pub region: Option<u32>,
    /// The pool, or `None` for the heap.
    pub pool: Option<u32>,
    /// Whether no block of this site can have been skipped by sampling.
    pub exact: bool,
    /// How many blocks were recorded: the evidence behind an estimate.
    pub samples: u64,
    /// Allocations and reallocations together, and their sizes.
    pub allocated: Amount,
    /// The reallocations among them, and the bytes copied by those that moved the block.
    pub reallocated: Amount,
    /// The part of `reallocated` that made no block larger. `None` if a saved profile lacks it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shrunk: Option<Amount>,
    /// Held now.
    pub live: Amount,
    /// The most blocks held at once, and the most bytes, which need not be at the same moment.
    pub peak: Amount,
    /// Whether threads used this site so heavily at once that `peak` is a sum of their own peaks.
    pub peak_is_upper_bound: bool,
    /// Held when the process's heap was at its peak.
    pub at_peak: Amount,
    /// Live blocks older than [`Thresholds::leaked`](super::Thresholds::leaked).
    pub old: Amount,
    /// The age of the oldest live block.
    pub oldest_ns: Option<u64>,
    /// Blocks by size; see [`SIZE_EDGES`].
    pub sizes: [u64; SIZE_BUCKETS],
    /// Freed blocks by how long they lived since they were last resized.
    pub lifetimes: [u64; LIFETIME_BUCKETS],
    /// Live blocks by how old they are, in the same buckets.
    pub ages: [u64; LIFETIME_BUCKETS],
    /// The least and the most live bytes in each of the latest [`SiteHistory`] windows: the last
    /// entry belongs to the last window. Only sites that hold a notable share have one.
    pub history: Vec<(u64, u64)>,
}

/// The windows of time that [`Site::history`] is kept in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SiteHistory {
    /// When each window ended, ascending. The first began with the profile. There are at most 64,
    /// of about equal length; neighbours are merged as the run goes on.
    pub window_ends_ns: Vec<u64>,
}
