//! Living in someone else's process. Each test runs in a child with a deadline, under each `Stacks`.
#![cfg(target_os = "linux")]

mod binaries;
mod descriptors;
mod foreign_stacks;
mod forks;
mod hangs;
mod misbehaving;
#[path = "../support/mod.rs"]
mod support;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use heapline::Profile;

#[global_allocator]
static ALLOC: heapline::Allocator = heapline::Allocator::system();

/// Runs `body` in a child that is profiled from before `main`, once in each mode. `check` gets each
/// profile, and whether it has stacks.
fn in_each_mode(body: impl FnOnce(), check: impl Fn(&Profile, bool)) {
    let Some(mut child) = support::child(body) else {
        return;
    };
    for stacks in ["off", "auto", "4KiB", "every"] {
        child
            .env("HEAPLINE", "heap.json")
            .env("HEAPLINE_STACKS", stacks)
            .env("HEAPLINE_INTERVAL", "1ms");
        child.env("RUST_BACKTRACE", "1").succeeds();
        check(&child.profile("heap.json"), stacks != "off");
        std::fs::remove_file(child.path("heap.json")).unwrap();
    }
}

/// A block that is recorded in every mode that has stacks, and never freed.
const LARGE: u64 = 1 << 20;

#[inline(never)]
fn keep_large() {
    std::mem::forget(support::block(LARGE as usize));
}

/// Checks that `keep_large` was called `calls` times under `function`.
fn kept_under(function: &str, calls: u64) -> impl Fn(&Profile, bool) {
    move |profile, has_stacks| {
        let large = |site: &heapline::profile::Site| site.live.bytes / LARGE;
        assert!(profile.totals.live_bytes >= calls * LARGE);
        assert_eq!(
            support::sum_under(profile, function, large),
            if has_stacks { calls } else { 0 },
            "{profile}"
        );
    }
}

/// Runs `work` while other threads allocate, enter new regions, use a pool, start and end.
fn under_load(work: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let seed = std::env::var("SEED").map_or(0, |seed| seed.parse().unwrap());
    let is_done = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stop = Stop(is_done);
        for mut dice in [0, 1].map(|thread| fastrand::Rng::with_seed(seed * 2 + thread)) {
            scope.spawn(move || {
                while !is_done.load(Relaxed) {
                    let _region = heapline::profile_region!("load {}", dice.u8(..));
                    let _tracked = heapline::Pool::named("load").track(1);
                    let blocks = [(); 32].map(|()| support::block(1 << dice.u8(..14)));
                    std::thread::spawn(|| drop(blocks)).join().unwrap();
                }
            });
        }
        work();
    });
}
