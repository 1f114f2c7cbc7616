//! `assert_no_vram_growth` passes only what it has seen stop growing.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::stand_in::*;

/// The assertion's message, if it fails. `work` gets the number of its run, from 1.
fn verdict(mut work: impl FnMut(u64)) -> Result<(), String> {
    let mut runs = 1..;
    let check = || heapline::assert_no_vram_growth(|| work(runs.next().unwrap()));
    catch_unwind(AssertUnwindSafe(check)).map_err(|payload| *payload.downcast().unwrap())
}

#[track_caller]
fn assert_fails(verdict: Result<(), String>, parts: &[&str]) {
    let message = verdict.unwrap_err();
    assert!(parts.iter().all(|it| message.contains(it)), "{message}");
}

#[test]
fn caches_and_sawteeth_pass() {
    with_gpus(1, |driver| {
        let hold = |mib| driver.devices[0].compute.set(GIB + mib * MIB);
        assert_eq!(verdict(|_| hold(0)), Ok(()));
        assert_eq!(verdict(|run| hold(run.min(100))), Ok(()));
        assert_eq!(verdict(|run| hold(run % 50)), Ok(()));
    });
}

#[test]
fn leaks_fail_even_if_few_runs_show_them() {
    with_gpus(2, |driver| {
        let hold = |mib| driver.devices[1].compute.set(GIB + mib * MIB);
        let parts = ["keeps growing", "GPU-b1, this process", "more per run"];
        assert_fails(verdict(hold), &parts);
        assert_fails(verdict(|run| hold(run / 64 * 2)), &parts);
        assert_fails(verdict(|run| hold(run.next_power_of_two())), &parts);
    });
}

#[test]
fn other_processes_are_not_blamed_on_this_one() {
    with_gpus(2, |driver| {
        driver.devices[1].compute.set(NOT_LISTED);
        let others_grow = |_| driver.devices.iter().for_each(|it| it.used.add(MIB));
        assert_eq!(verdict(others_grow), Ok(()));
    });
}

#[test]
fn the_whole_gpu_is_judged_where_the_process_is_hidden() {
    with_gpus(2, |driver| {
        for [first, second] in [[NOT_LISTED, NOT_LISTED], [UNAVAILABLE, GIB]] {
            driver.devices[0].compute.set(first);
            driver.devices[1].compute.set(second);
            assert_eq!(verdict(|_| ()), Ok(()));
            let leak = |_| driver.devices[0].used.add(MIB);
            assert_fails(verdict(leak), &["keeps growing", "all processes"]);
        }
    });
}

#[test]
fn it_fails_where_it_cannot_measure() {
    with_gpus(1, |driver| {
        driver.init_error.set(DRIVER_NOT_LOADED);
        assert_fails(verdict(|_| ()), &["cannot be measured", "not loaded"]);
        driver.init_error.set(0);
        let lose_it = |run| {
            let error = if run < 100 { 0 } else { GPU_LOST };
            driver.devices[0].memory_error.set(error);
            driver.devices[0].process_error.set(error);
        };
        assert_fails(verdict(lose_it), &["cannot be measured", "GPU-a0", "lost"]);
    });
}

#[test]
fn it_leaves_nothing_for_a_leak_check_to_find() {
    with_gpus(1, |_| {
        heapline::assert_no_leaks(|| heapline::assert_no_vram_growth(|| ()));
    });
}
