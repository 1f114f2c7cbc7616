//! Memory that bypasses the allocator.

use serde::{Deserialize, Serialize};

use super::Stats;

/// One pool's figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PoolProfile {
    /// Its name.
    pub name: String,
    /// As [`Profile::totals`](super::Profile::totals). [`Pool::reset`](crate::Pool::reset) counts as
    /// freeing every block.
    pub stats: Stats,
    /// Calls that made no sense, since the profile began.
    pub faults: PoolFaults,
    /// Its largest live blocks, at most 100, oldest first.
    pub largest_blocks: Vec<PoolBlock>,
}

/// Calls to a pool that made no sense. None of them corrupts its figures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PoolFaults {
    /// Frees of an id that the pool's log shows as freed already. They are ignored.
    pub double_frees: u64,
    /// Frees of any other id that is not live. They are ignored.
    pub unknown_frees: u64,
    /// Allocations of an id that is still live. The older block counts as freed.
    pub reused_ids: u64,
}

impl PoolFaults {
    /// All faults together.
    pub fn total(&self) -> u64 {
        self.double_frees
            .saturating_add(self.unknown_frees)
            .saturating_add(self.reused_ids)
    }
}

/// A live block of a pool.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PoolBlock {
    /// The id it was recorded with. A block held by a guard has none.
    pub id: Option<u64>,
    /// The name it was given.
    pub name: Option<String>,
    /// Its size.
    pub bytes: u64,
    /// The path of the region it was allocated in.
    pub region: Option<String>,
    /// How long ago it was allocated.
    pub age_ns: u64,
}

/// An entry in the log of pool allocations, pool frees and checkpoints.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PoolEvent {
    /// When it happened: since the profile began or, outside a profile, since the log did.
    pub time_ns: u64,
    /// What happened.
    pub kind: PoolEventKind,
    /// The pool's name. A checkpoint has none.
    pub pool: Option<String>,
    /// The block's id.
    pub id: Option<u64>,
    /// The block's name or the checkpoint's label.
    pub name: Option<String>,
    /// The block's size. A checkpoint has none.
    pub bytes: Option<u64>,
}

/// What a [`PoolEvent`] records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PoolEventKind {
    /// A block was allocated.
    Alloc,
    /// A block was freed.
    Free,
    /// [`checkpoint`](crate::checkpoint) was called.
    Checkpoint,
}
