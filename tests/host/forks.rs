use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use heapline::{Pool, Profile, Profiler, profile_region};

use crate::support::{block, sum_under};
use crate::{LARGE, in_each_mode, keep_large, kept_under, under_load};

/// Runs `work` in a forked child, which then calls `exit`. Answers the child's id.
pub fn fork(work: impl FnOnce()) -> u32 {
    // SAFETY: the child uses only the allocator and heapline, which is what is being tested.
    let pid = unsafe { libc::fork() };
    if pid == 0 {
        // SAFETY: it only sets a timer, which ends a child that hangs.
        unsafe { libc::alarm(100) };
        let worked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_ok();
        // SAFETY: as above.
        unsafe { libc::exit(if worked { 7 } else { 1 }) };
    }
    let mut status = 0;
    // SAFETY: it waits for the child above, and writes to a local.
    assert_eq!(unsafe { libc::waitpid(pid, &mut status, 0) }, pid);
    assert_eq!(ExitStatus::from_raw(status).to_string(), "exit status: 7");
    pid as u32
}

#[test]
fn a_child_keeps_counting_and_leaves_the_parents_output_alone() {
    let in_child = |round| {
        let (before, region) = (heapline::stats(), profile_region!("child {round}"));
        keep_large();
        drop((block(10), Pool::named("load").track(1)));
        heapline::checkpoint("in the child");
        assert_eq!(heapline::stats().allocations - before.allocations, 2);
        assert_eq!(region.region().stats().live_bytes, LARGE);
    };
    let body = || {
        keep_large();
        under_load(|| (0..30).for_each(|round| _ = fork(|| in_child(round))));
        if std::fs::exists("heap.json").unwrap() {
            assert_eq!(Profile::load("heap.json").unwrap().pid, std::process::id());
        }
    };
    in_each_mode(body, kept_under("::keep_large", 1));
}

#[test]
fn a_child_can_start_a_profiler_of_its_own() {
    let body = || {
        let mut parents = Some(Profiler::builder().start().unwrap());
        under_load(|| {
            let pid = fork(|| {
                drop(parents.take());
                std::mem::forget(
                    Profiler::builder()
                        .stacks(heapline::Stacks::Auto)
                        .output("child.json")
                        .start()
                        .unwrap(),
                );
                keep_large();
            });
            let profile = Profile::load("child.json").unwrap();
            assert_eq!(
                (
                    profile.pid,
                    sum_under(&profile, "::keep_large", |site| site.live.bytes)
                ),
                (pid, LARGE)
            );
        });
    };
    in_each_mode(body, kept_under("::keep_large", 0));
}

/// Looking for the GPU driver on another thread would leave the loader half way through.
#[test]
fn a_child_forked_as_a_profiler_starts_can_load_libraries() {
    let load = || {
        // SAFETY: there is no such library, so nothing runs.
        assert!(unsafe { libloading::Library::new("libheapline-missing.so") }.is_err());
    };
    crate::support::alone(|| {
        for micros in 0..400 {
            let _profiler = Profiler::builder().start().unwrap();
            let began = std::time::Instant::now();
            while began.elapsed().as_micros() < micros % 200 {}
            fork(load);
        }
    });
}
