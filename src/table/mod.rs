//! Storage and a lock for code inside the allocator: nothing here uses the profiled heap.

mod index;
mod lock;
mod off_heap;
mod sparse;

pub(crate) use index::Index;
pub(crate) use lock::{Guard, Lock, back_off, forked, hold_over_forks};
pub(crate) use off_heap::{
    OffHeap, OffHeapMap, OffHeapVec, count_table_bytes, leak, leak_zeroed, table_bytes,
};
pub(crate) use sparse::{Sparse, Zeroable};
