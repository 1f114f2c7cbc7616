//! The figures that every account keeps.

use super::super::sync::AtomicU64;
use super::super::sync::Ordering::Relaxed;

/// Cumulative counts, or a change to them. All arithmetic wraps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts<T = u64> {
    pub allocations: T,
    pub deallocations: T,
    pub reallocations: T,
    pub allocated_bytes: T,
    pub freed_bytes: T,
    /// Not allocations less deallocations, since a `realloc` can move a block between accounts.
    pub live_blocks: T,
}

impl Counts {
    /// A block that begins: allocated, or `resized` from another.
    #[inline(always)]
    pub fn gained(size: usize, resized: bool) -> Counts {
        Counts {
            allocations: !resized as u64,
            reallocations: resized as u64,
            allocated_bytes: size as u64,
            live_blocks: 1,
            ..Counts::default()
        }
    }

    /// A block that ends: freed, or `resized` into another.
    #[inline(always)]
    pub fn lost(size: usize, resized: bool) -> Counts {
        Counts {
            deallocations: !resized as u64,
            freed_bytes: size as u64,
            live_blocks: u64::MAX,
            ..Counts::default()
        }
    }

    #[inline(always)]
    pub fn live_bytes(&self) -> i64 {
        self.allocated_bytes.wrapping_sub(self.freed_bytes) as i64
    }

    #[inline(always)]
    pub fn add(&mut self, other: &Counts) {
        self.allocations = self.allocations.wrapping_add(other.allocations);
        self.deallocations = self.deallocations.wrapping_add(other.deallocations);
        self.reallocations = self.reallocations.wrapping_add(other.reallocations);
        self.allocated_bytes = self.allocated_bytes.wrapping_add(other.allocated_bytes);
        self.freed_bytes = self.freed_bytes.wrapping_add(other.freed_bytes);
        self.live_blocks = self.live_blocks.wrapping_add(other.live_blocks);
    }
}

impl Counts<AtomicU64> {
    #[inline(always)]
    pub(super) fn load(&self) -> Counts {
        Counts {
            allocations: self.allocations.load(Relaxed),
            deallocations: self.deallocations.load(Relaxed),
            reallocations: self.reallocations.load(Relaxed),
            allocated_bytes: self.allocated_bytes.load(Relaxed),
            freed_bytes: self.freed_bytes.load(Relaxed),
            live_blocks: self.live_blocks.load(Relaxed),
        }
    }

    #[inline(always)]
    pub(super) fn add(&self, change: &Counts) {
        bump(&self.allocations, change.allocations);
        bump(&self.deallocations, change.deallocations);
        bump(&self.reallocations, change.reallocations);
        bump(&self.allocated_bytes, change.allocated_bytes);
        bump(&self.freed_bytes, change.freed_bytes);
        bump(&self.live_blocks, change.live_blocks);
    }
}

/// Adds to a counter that only this thread writes.
#[inline(always)]
pub(super) fn bump(counter: &AtomicU64, by: u64) {
    if by != 0 {
        counter.store(counter.load(Relaxed).wrapping_add(by), Relaxed);
    }
}
