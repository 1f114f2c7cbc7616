//! Pools: memory that bypasses the allocator.

pub(crate) mod books;

use std::fmt;

use books::Key;

use crate::Stats;
use crate::hook::{self, context, events};
use crate::os::clock;
use crate::profile::{PoolBlock, PoolEvent, PoolFaults};

/// A named store of memory that the allocator never sees: CUDA buffers, `mmap`, arenas.
///
/// Its blocks get the current region, a call site, a lifetime and a place on the timeline and in
/// leak checks. They are never added to heap bytes.
///
/// ```
/// let pool = heapline::Pool::named("cuda");
/// let weights = pool.track(1 << 20).named("weights");
/// pool.record_alloc(0x7f00_0000, 4096);
/// assert_eq!(pool.stats().live_blocks, 2);
///
/// pool.record_free(0x7f00_0000);
/// drop(weights);
/// assert_eq!(pool.stats().live_bytes, 0);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pool(u32);

impl Pool {
    /// The pool called `name`, which is made on first use.
    pub fn named(name: impl AsRef<str>) -> Pool {
        let name = name.as_ref();
        Pool(hook::own(|| books::open().find_or_add(name)))
    }

    /// Every pool, oldest first.
    pub fn all() -> Vec<Pool> {
        hook::own(|| (0..books::open().pools.len() as u32).map(Pool).collect())
    }

    /// The latest allocations and frees of all pools, and checkpoints, oldest first.
    pub fn log() -> Vec<PoolEvent> {
        hook::own(|| books::lock().log(0, 1.0))
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        books::lock().pool(self.0).name
    }

    /// Counts a block until the guard is dropped.
    pub fn track(self, bytes: u64) -> PoolGuard {
        PoolGuard {
            pool: self,
            serial: self.allocate(None, bytes),
        }
    }

    /// Counts a block by an id or an address. If `id` is live already, that is a [fault](Pool::faults),
    /// and the older block counts as freed.
    pub fn record_alloc(self, id: u64, bytes: u64) {
        self.allocate(Some(id), bytes);
    }

    /// Counts the free of block `id`. If it is not live, that is a [fault](Pool::faults) and nothing
    /// else changes.
    pub fn record_free(self, id: u64) {
        self.free(Key::Id(id));
    }

    /// Gives the live block `id` a name.
    pub fn name_block(self, id: u64, name: impl AsRef<str>) {
        self.rename(Key::Id(id), name.as_ref());
    }

    /// Its counters, since it was made or reset.
    pub fn stats(self) -> Stats {
        books::lock().pool(self.0).own.stats
    }

    /// Its double frees, unknown ids and reused ids.
    pub fn faults(self) -> PoolFaults {
        books::lock().pool(self.0).own.faults
    }

    /// Its live blocks, oldest first.
    pub fn live_blocks(self) -> Vec<PoolBlock> {
        hook::own(|| books::describe(books::copy_blocks(self.0)))
    }

    /// Forgets its blocks, counters, faults and log entries, as when an arena is cleared. Guards from
    /// before count for nothing. A running profile keeps its own figures, and counts the blocks as freed.
    pub fn reset(self) {
        let blocks = books::lock().reset(self.0);
        blocks
            .values()
            .filter_map(|block| block.record)
            .for_each(events::pool_freed);
    }

    #[inline(always)]
    fn allocate(self, id: Option<u64>, bytes: u64) -> u64 {
        let (record, region, now_ns) = (
            events::pool_allocated(self.0, bytes),
            context::region(),
            clock::now_ns(),
        );
        let (serial, replaced) = books::lock().allocate(self.0, id, bytes, region, record, now_ns);
        if let Some(record) = replaced {
            events::pool_freed(record);
        }
        serial
    }

    fn free(self, key: Key) {
        let now_ns = clock::now_ns();
        let record = books::lock().free(self.0, key, now_ns);
        if let Some(record) = record {
            events::pool_freed(record);
        }
    }

    fn rename(self, key: Key, name: &str) {
        hook::own(|| books::lock().rename(self.0, key, name.into()));
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.name()).finish()
    }
}

/// A block of a [`Pool`], which counts as freed when this is dropped, on any thread.
#[derive(Debug)]
#[must_use = "the block counts as freed at once unless its guard is kept: `let _block = ...;`"]
pub struct PoolGuard {
    pool: Pool,
    serial: u64,
}

impl PoolGuard {
    /// Gives the block a name, for listings and the log.
    pub fn named(self, name: impl AsRef<str>) -> PoolGuard {
        self.pool.rename(Key::Guard(self.serial), name.as_ref());
        self
    }
}

impl Drop for PoolGuard {
    fn drop(&mut self) {
        self.pool.free(Key::Guard(self.serial));
    }
}
