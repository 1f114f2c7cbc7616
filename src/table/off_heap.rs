//! Boxes, vectors and maps that go straight to the system allocator.

use std::alloc::{Layout, System};
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use allocator_api2::alloc::{AllocError, Allocator};
use allocator_api2::boxed::Box;

pub(crate) type OffHeapVec<T> = allocator_api2::vec::Vec<T, OffHeap>;
pub(crate) type OffHeapMap<K, V> = hashbrown::HashMap<K, V, foldhash::fast::FixedState, OffHeap>;

static TABLE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// All the off-heap memory in use.
pub(crate) fn table_bytes() -> u64 {
    TABLE_BYTES.load(Relaxed) as u64
}

/// Adds mapped pages to [`table_bytes`] as they come into use.
pub(crate) fn count_table_bytes(bytes: usize) {
    TABLE_BYTES.fetch_add(bytes, Relaxed);
}

/// Moves `value` off the heap for good.
pub(crate) fn leak<T>(value: T) -> &'static mut T {
    Box::leak(Box::new_in(value, OffHeap))
}

/// As [`leak`], without the value passing through the stack.
///
/// # Safety
/// All zero bytes are a valid `T`.
pub(crate) unsafe fn leak_zeroed<T>() -> &'static mut T {
    // SAFETY: as the caller promised.
    Box::leak(unsafe { Box::<T, _>::new_zeroed_in(OffHeap).assume_init() })
}

#[derive(Clone, Copy, Default)]
pub(crate) struct OffHeap;

// SAFETY: every block comes from `System` and goes back to it.
unsafe impl Allocator for OffHeap {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        System
            .allocate(layout)
            .inspect(|_| count_table_bytes(layout.size()))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        TABLE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller got the block from `allocate` with this layout.
        unsafe { System.deallocate(block, layout) }
    }
}
