use std::sync::{Barrier, Mutex};
use std::thread;

use heapline::{LeakCheck, Profiler, Stacks, measure, profile_region};

use crate::support::{alone, block};

#[test]
fn it_nests_and_works_with_regions() {
    let ((kept, inner), outer) = measure(|| {
        drop(block(500));
        let _region = profile_region!("measured");
        let first = block(100);
        measure(|| {
            drop(first);
            block(30)
        })
    });
    assert_eq!(
        (
            inner.allocations,
            inner.deallocations,
            inner.live_bytes,
            inner.peak_bytes
        ),
        (1, 0, 30, 30)
    );
    assert_eq!(
        (
            outer.allocations,
            outer.deallocations,
            outer.live_bytes,
            outer.peak_bytes
        ),
        (3, 2, 30, 500)
    );
    assert_eq!(
        heapline::Region::find("measured")
            .unwrap()
            .stats()
            .live_bytes,
        kept.capacity() as u64
    );
}

#[test]
fn an_older_block_hides_nothing_and_is_its_own_once_resized() {
    let (freed, mut resized) = (block(1000), block(10));
    let (_kept, stats) = measure(|| {
        drop(freed);
        resized.reserve_exact(50);
        block(1000)
    });
    assert_eq!(
        (stats.allocations, stats.reallocations, stats.deallocations),
        (1, 1, 0)
    );
    assert_eq!(
        (stats.live_blocks, stats.live_bytes, stats.freed_bytes),
        (2, 1050, 0)
    );
}

#[test]
fn a_free_on_another_thread_counts_and_its_allocations_do_not() {
    let (parcel, turn) = (Mutex::new(Vec::new()), Barrier::new(2));
    drop(parcel.lock());
    thread::scope(|scope| {
        scope.spawn(|| {
            turn.wait();
            turn.wait();
            *parcel.lock().unwrap() = block(9999);
            turn.wait();
        });
        turn.wait();
        let (_second, stats) = measure(|| {
            *parcel.lock().unwrap() = block(700);
            turn.wait();
            turn.wait();
            block(600)
        });
        assert_eq!(
            (
                stats.allocations,
                stats.deallocations,
                stats.live_bytes,
                stats.peak_bytes
            ),
            (2, 1, 600, 700)
        );
    });
}

#[test]
fn a_panic_ends_it() {
    let ((), stats) = measure(|| {
        let caught =
            std::panic::catch_unwind(|| measure(|| std::panic::resume_unwind(Box::new(()))));
        assert!(caught.is_err());
    });
    assert_eq!(stats.live_bytes, 0);
}

#[test]
fn many_calls_and_checks_take_no_more_memory_than_a_few() {
    alone(|| {
        let profiler = Profiler::builder().stacks(Stacks::Off).start().unwrap();
        let _outer = LeakCheck::start();
        let tables_after = |calls| {
            for _ in 0..calls {
                let _check = LeakCheck::start();
                drop(measure(|| block(64)));
            }
            profiler.snapshot_unnamed().overhead.table_bytes
        };
        let [few, many] = std::hint::black_box([
            1000,
            if cfg!(debug_assertions) {
                50_000
            } else {
                1_000_000
            },
        ])
        .map(tables_after);
        assert!(many <= few + 4096, "{few} then {many}");
    });
}
