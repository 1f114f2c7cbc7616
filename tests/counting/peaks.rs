use std::sync::{Barrier, mpsc};
use std::thread;

use heapline::{profile_region, reset_peak, stats};

use crate::support::{alone, block};

const MB: usize = 1_000_000;
const SLACK: u64 = 64 << 10;

/// How far `work` raises the peak.
fn rise(work: impl FnOnce()) -> u64 {
    reset_peak();
    let before = stats().live_bytes;
    work();
    stats().peak_bytes - before
}

#[test]
fn spikes_at_once_add_up_and_spikes_in_turn_do_not() {
    alone(|| {
        for piece in [50 * MB, 500] {
            let spike = |hold: &dyn Fn()| {
                let pieces: Vec<_> = (0..50 * MB / piece).map(|_| block(piece)).collect();
                hold();
                drop(pieces);
            };
            let one = (50 * MB + 50 * MB / piece * size_of::<Vec<u8>>()) as u64;
            let both_hold = Barrier::new(2);
            let at_once = rise(|| {
                thread::scope(|scope| {
                    drop([(); 2].map(|()| scope.spawn(|| spike(&|| _ = both_hold.wait()))))
                })
            });
            assert!(at_once.abs_diff(2 * one) <= 3 * SLACK, "{at_once}");
            let in_turn = rise(|| {
                (0..2).for_each(|_| thread::scope(|scope| drop(scope.spawn(|| spike(&|| ())))))
            });
            assert!(in_turn.abs_diff(one) <= 3 * SLACK, "{in_turn}");
        }
    });
}

#[test]
fn one_thread_has_an_exact_peak_beside_idle_ones() {
    alone(|| {
        let (ready, done) = (Barrier::new(2), Barrier::new(2));
        thread::scope(|scope| {
            scope.spawn(|| {
                let _held = block(900);
                drop([(); 8].map(|()| block(1000)));
                ready.wait();
                done.wait();
            });
            ready.wait();
            let rises =
                [10 * MB, 20_000, 300, 1].map(|size| (rise(|| drop(block(size))), size as u64));
            let of_three = rise(|| drop([block(100), block(200), block(300)]));
            done.wait();
            assert!(rises.iter().all(|(rise, size)| rise == size), "{rises:?}");
            assert_eq!(of_three, 600);
        });
    });
}

#[test]
fn a_reset_reaches_a_thread_that_is_running() {
    alone(|| {
        let turn = Barrier::new(2);
        thread::scope(|scope| {
            scope.spawn(|| {
                drop([(); 10].map(|()| block(1000)));
                turn.wait();
                turn.wait();
                drop(block(123));
                turn.wait();
                turn.wait();
            });
            turn.wait();
            let rise = rise(|| _ = [turn.wait(), turn.wait()]);
            turn.wait();
            assert_eq!(rise, 123);
        });
    });
}

#[test]
fn a_consumer_that_only_frees_does_not_inflate_the_peak() {
    let guard = profile_region!("producer");
    let region = guard.region();
    let (sender, receiver) = mpsc::sync_channel(16);
    thread::scope(|scope| {
        scope.spawn(|| receiver.into_iter().for_each(drop::<Vec<u8>>));
        let producer = scope.spawn(move || {
            let _guard = region.enter();
            (0..200_000).for_each(|_| sender.send(block(500)).unwrap());
        });
        let mut before = region.stats();
        while !producer.is_finished() {
            let now = region.stats();
            assert!(now.allocations >= before.allocations && now.live_bytes <= now.peak_bytes);
            before = now;
        }
    });
    assert!(
        region.stats().peak_bytes < 18 * 500 + 3 * SLACK,
        "{}",
        region.stats()
    );
}
