//! The single calls that have a target.

use std::hint::black_box;
use std::time::Instant;

use heapline::{LeakCheck, Pool, profile_region};
use workloads::{figure, synthetic, time_each};

pub fn time(call: &str) {
    match call {
        "region" => time_call(|| drop(black_box(profile_region!("fixed")))),
        "pool" => {
            let pool = Pool::named("device");
            time_call(|| drop(black_box(pool.track(4096))));
        }
        "empty-check" => time_call(|| drop(LeakCheck::start())),
        "passing-check" => passing_check(),
        other => panic!("no call {other}"),
    }
}

fn time_call(mut call: impl FnMut()) {
    time_each(|count| (0..count).for_each(|_| call()));
}

/// The first name that a process resolves takes milliseconds. So its first passing check is quick
/// beside a later leaking one only if it resolved none.
fn passing_check() {
    let time_finish = |work: fn()| {
        let check = LeakCheck::start();
        work();
        let start = Instant::now();
        let blocks = check.finish().blocks();
        (start.elapsed(), blocks)
    };
    let (passing, none) = time_finish(|| drop(black_box(vec![1u8; 64])));
    let (leaking, one) = time_finish(|| synthetic::keep_blocks(1));
    assert_eq!((none, one), (0, 1));
    figure("share_of_leaking_check", passing.div_duration_f64(leaking));
}
