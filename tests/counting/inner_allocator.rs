use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use heapline::{Allocator, Stats, measure, profile_region};

#[derive(Default)]
struct Recording {
    last_call: Cell<&'static str>,
    last_size: Cell<usize>,
    fails: Cell<bool>,
}

impl Recording {
    fn call(&self, name: &'static str, size: usize, call: impl FnOnce() -> *mut u8) -> *mut u8 {
        self.last_call.set(name);
        self.last_size.set(size);
        if self.fails.get() {
            std::ptr::null_mut()
        } else {
            call()
        }
    }
}

// SAFETY: every call fails or goes to `System` unchanged.
unsafe impl GlobalAlloc for &Recording {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promised.
        self.call("alloc", layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promised.
        self.call("alloc_zeroed", layout.size(), || unsafe {
            System.alloc_zeroed(layout)
        })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as the caller promised.
        self.call("realloc", size, || unsafe {
            System.realloc(block, layout, size)
        })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.last_call.set("dealloc");
        // SAFETY: as the caller promised.
        unsafe { System.dealloc(block, layout) }
    }
}

fn bytes(size: usize) -> Layout {
    Layout::from_size_align(size, 1).unwrap()
}

#[test]
fn each_call_reaches_it_as_such_and_a_failed_one_changes_nothing() {
    for size in [100, 4096] {
        let inner = Recording::default();
        let (allocator, guard) = (Allocator::new(&inner), profile_region!("inner {size}"));
        // SAFETY: each block is used within its size, and freed once with its layout.
        unsafe {
            let block = allocator.alloc_zeroed(bytes(size));
            assert_eq!(inner.last_call.get(), "alloc_zeroed");
            assert_eq!(inner.last_size.get(), if size == 100 { 104 } else { 4096 });
            block.write_bytes(7, size);
            let before = guard.region().stats();

            inner.fails.set(true);
            assert!(
                allocator.alloc(bytes(size)).is_null()
                    && allocator.alloc_zeroed(bytes(size)).is_null()
            );
            assert!(allocator.realloc(block, bytes(size), 2 * size).is_null());
            assert_eq!(guard.region().stats(), before);
            assert!(
                std::slice::from_raw_parts(block, size)
                    .iter()
                    .all(|&byte| byte == 7)
            );

            inner.fails.set(false);
            let block = allocator.realloc(block, bytes(size), 2 * size);
            assert_eq!(inner.last_call.get(), "realloc");
            allocator.dealloc(block, bytes(2 * size));
        }
        let (stats, size) = (guard.region().stats(), size as u64);
        assert_eq!(
            (stats.allocations, stats.reallocations, stats.deallocations),
            (1, 1, 1)
        );
        assert_eq!(
            (stats.allocated_bytes, stats.freed_bytes, stats.peak_bytes),
            (3 * size, 3 * size, 2 * size)
        );
    }
}

#[test]
fn every_alignment_holds_through_all_four_calls() {
    let guard = profile_region!("aligned");
    for align in (0..=21).map(|power| 1 << power) {
        for (size, grown) in [(1, 1023), (1023, 1024), (align, 3), (5000, 70_000)] {
            let layout = |size| Layout::from_size_align(size, align).unwrap();
            // SAFETY: each block is used within its size, and freed once with its layout.
            unsafe {
                let (plain, zeroed) = (
                    crate::ALLOC.alloc(layout(size)),
                    crate::ALLOC.alloc_zeroed(layout(size)),
                );
                assert_eq!((*zeroed, *zeroed.add(size - 1)), (0, 0));
                plain.write_bytes(9, size);
                let resized = crate::ALLOC.realloc(plain, layout(size), grown);
                assert_eq!(*resized.add(size.min(grown) - 1), 9);
                assert_eq!(
                    [plain, zeroed, resized].map(|block| block.addr() % align),
                    [0; 3]
                );
                crate::ALLOC.dealloc(resized, layout(grown));
                crate::ALLOC.dealloc(zeroed, layout(size));
            }
        }
    }
    let stats = guard.region().stats();
    assert_eq!(
        (stats.allocations, stats.live_blocks, stats.live_bytes),
        (22 * 4 * 2, 0, 0)
    );
}

#[test]
fn a_request_near_the_largest_size_fails_cleanly() {
    let mut kept = vec![5u8; 10];
    let ((), stats) = measure(|| {
        for spare in 0..8 {
            let mut fresh = Vec::<u8>::new();
            assert!(
                fresh
                    .try_reserve_exact(isize::MAX as usize - spare)
                    .is_err()
            );
            std::hint::black_box(fresh);
            assert!(
                kept.try_reserve_exact(isize::MAX as usize - 10 - spare)
                    .is_err()
            );
        }
    });
    assert_eq!((stats, kept), (Stats::default(), vec![5; 10]));
}
