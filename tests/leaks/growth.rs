use std::collections::HashMap;

use heapline::assert_no_growth;

use crate::support::{alone, block, panic_message};

fn counting(mut work: impl FnMut(usize)) {
    let mut runs = 0;
    assert_no_growth(|| {
        runs += 1;
        work(runs);
    });
}

#[test]
fn caches_that_fill_and_hold_pass() {
    let mut cache = HashMap::new();
    counting(|run| drop(cache.insert(run % 1000, block(32))));
    assert_eq!(cache.len(), 1000);

    let mut batch = Vec::new();
    counting(|run| {
        if run % 37 == 0 {
            batch.clear()
        } else {
            batch.push(block(32))
        }
    });
    counting(|run| println!("captured output grows: {run}"));
    counting(|_| drop(std::thread::spawn(|| block(10)).join()));
}

#[test]
fn a_steady_leak_a_rare_one_and_a_doubling_vec_fail() {
    let mut log = Vec::new();
    for message in [
        panic_message(|| counting(|_| crate::leak(1))),
        panic_message(|| counting(|run| crate::leak(if run % 100 == 0 { 16 } else { 0 }))),
        panic_message(|| counting(|run| log.push(run))),
    ] {
        assert!(
            message.contains("keeps growing") && message.contains("leaks::"),
            "{message}"
        );
    }
}

#[test]
fn initialisers_and_libraries_caches_must_stop_growing_too() {
    // Other tests would free crossbeam's garbage at odd moments.
    alone(|| {
        let queue = crossbeam::deque::Worker::new_fifo();
        let span = |run| tracing::info_span!("request", run);
        let traced = |work: &dyn Fn(usize)| {
            tracing::subscriber::with_default(tracing_subscriber::fmt().finish(), || counting(work))
        };
        traced(&|run| drop(span(run)));
        for message in [
            panic_message(|| counting(|run| queue.push(run))),
            panic_message(|| counting(|_| std::sync::Once::new().call_once(|| crate::leak(8)))),
            panic_message(|| traced(&|run| std::mem::forget(span(run)))),
        ] {
            assert!(message.contains("keeps growing"), "{message}");
        }
    });
}
