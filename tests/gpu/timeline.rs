//! GPUs in a running profiler. A wait that never ends is ended by the child's alarm.

use std::thread;
use std::time::Duration;

use heapline::profile::SeriesKind::{self, GpuProcess, GpuUsed, Heap};
use heapline::{Gpus, LeakCheck, Profile, Profiler};

use crate::stand_in::*;

fn start(gpus: Gpus) -> Profiler {
    let builder = Profiler::builder().interval(Duration::from_millis(2));
    builder.gpus(gpus).start().unwrap()
}

fn wait_until(is_done: impl Fn() -> bool) {
    while !is_done() {
        thread::sleep(Duration::from_millis(2));
    }
}

fn latest(profile: &Profile, kind: SeriesKind) -> Option<u64> {
    let point = (*profile.timeline.series(kind)?.points.last()?)?;
    Some(point.last)
}

fn wait_for(profiler: &Profiler, kind: SeriesKind, value: Option<u64>) {
    wait_until(|| latest(&profiler.snapshot_unnamed(), kind) == value);
}

fn wait_for_ticks(profiler: &Profiler) {
    let ticks = || profiler.snapshot_unnamed().timeline.ticks;
    let goal = ticks() + 20;
    wait_until(|| ticks() >= goal);
}

#[test]
fn each_gpu_has_series_beside_the_heap() {
    with_gpus(3, |driver| {
        set_variable("CUDA_VISIBLE_DEVICES", "2,0");
        driver.devices[0].compute.set(NOT_LISTED);
        let profiler = start(Gpus::Visible);
        for gib in [2, 7, 3] {
            driver.devices[2].used.set(gib * GIB);
            wait_for(&profiler, GpuUsed(0), Some(gib * GIB));
        }
        let profile = profiler.stop().unwrap();

        let uuids: Vec<_> = profile.gpus.iter().map(|gpu| &gpu.uuid).collect();
        assert_eq!(uuids, ["GPU-b2", "GPU-a0"]);
        assert_eq!(profile.gpus[0].reading.used_percent(), Some(37.5));
        let used = profile.timeline.series(GpuUsed(0)).unwrap().overall;
        assert_eq!((used.min, used.peak), (2 * GIB, 7 * GIB));
        assert_eq!(latest(&profile, GpuProcess(0)), Some(GIB));
        assert_eq!(latest(&profile, GpuUsed(1)), Some(2 * GIB));
        assert_eq!(profile.timeline.series(GpuProcess(1)), None);
        assert!(latest(&profile, Heap).is_some());
    });
}

#[test]
fn a_driver_that_never_starts_delays_nothing() {
    with_gpus(1, |driver| {
        driver.blocked.set(1);
        let profiler = start(Gpus::Visible);
        wait_until(|| driver.waiting.get() == 1);
        wait_for_ticks(&profiler);
        let profile = profiler.stop().unwrap();
        assert_eq!(driver.waiting.get(), 1);
        assert_eq!(profile.timeline.series(GpuUsed(0)), None);
        assert!(profile.gpus_unknown.is_some());
    });
}

#[test]
fn a_reading_that_never_returns_delays_nothing_and_goes_stale() {
    with_gpus(1, |driver| {
        let profiler = start(Gpus::Visible);
        wait_for(&profiler, GpuUsed(0), Some(2 * GIB));
        driver.blocked.set(1);
        wait_until(|| driver.waiting.get() == 1);
        wait_for_ticks(&profiler);
        wait_for(&profiler, GpuUsed(0), None);
        profiler.stop().unwrap();
        assert_eq!(driver.waiting.get(), 1);
    });
}

#[test]
fn a_gpu_lost_midway_keeps_its_past_and_the_rest_goes_on() {
    with_gpus(2, |driver| {
        let profiler = start(Gpus::All);
        wait_for(&profiler, GpuUsed(0), Some(2 * GIB));
        driver.devices[0].memory_error.set(GPU_LOST);
        driver.devices[0].process_error.set(GPU_LOST);
        wait_for(&profiler, GpuUsed(0), None);
        driver.devices[1].used.set(5 * GIB);
        wait_for(&profiler, GpuUsed(1), Some(5 * GIB));
        let profile = profiler.stop().unwrap();

        let used = profile.timeline.series(GpuUsed(0)).unwrap().overall;
        assert_eq!([used.min, used.mean, used.peak], [2 * GIB; 3]);
        let reason = profile.gpus[0].reading.device_unknown.as_ref().unwrap();
        assert!(reason.contains("lost"), "{reason}");
    });
}

#[test]
fn without_a_driver_the_profile_says_why() {
    with_gpus(1, |driver| {
        driver.init_error.set(DRIVER_NOT_LOADED);
        let profiler = start(Gpus::Visible);
        let reason = || profiler.snapshot_unnamed().gpus_unknown;
        wait_until(|| reason().is_some_and(|reason| reason.contains("not loaded")));
        wait_for_ticks(&profiler);
        assert_eq!(profiler.stop().unwrap().gpus, []);
    });
}

#[test]
fn starting_the_driver_is_not_the_programs_memory() {
    with_gpus(1, |_| {
        let _check = LeakCheck::start();
        let ((), stats) = heapline::measure(|| drop(heapline::gpus().unwrap()));
        assert_eq!(stats.live_bytes, 0);
    });
}
