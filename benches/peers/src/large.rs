//! Very large profiles, and what it takes to snapshot and write them.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use heapline::{Profile, Profiler, Region, Stacks, profile_region};
use workloads::synthetic::{keep_blocks, under_stack};
use workloads::{figure, timed};

/// The sites of a large profile.
pub const SITES: u64 = 100_000;

/// The file ending of each format.
pub const ENDINGS: [&str; 6] = ["txt", "json", "html", "pb.gz", "trace.json", "folded"];

/// Makes 100 regions.
pub fn regions() -> Vec<Region> {
    let region = |index| profile_region!("part {}", index).region();
    (0..100).map(region).collect()
}

/// Keeps one block from each of `count` stacks, spread over `regions`.
pub fn make_sites(count: u64, regions: &[Region]) {
    for (path, region) in (0..count).zip(regions.iter().cycle()) {
        let _region = region.enter();
        // The outermost frames are shared, as a program's are.
        under_stack(path << 7, &mut || keep_blocks(1));
    }
}

pub(crate) fn time(workload: &str) {
    let builder = Profiler::builder().stacks(Stacks::Every);
    let profiler = builder.interval(Duration::from_millis(1)).start().unwrap();
    let regions = regions();
    make_sites(SITES, &regions);
    let profile = with_full_timeline(&profiler, &regions);
    assert!(profile.sites.len() as u64 >= SITES, "too few sites");
    figure("sites", profile.sites.len() as f64);
    figure("points", profile.timeline.times_ns.len() as f64);
    match workload {
        "snapshot" => time_snapshots(&profiler),
        "formats" => time_formats(&profile),
        other => panic!("no workload {other}"),
    }
    std::mem::forget(profiler);
}

/// The snapshot with the most points, of those taken until the timeline has been merged twice.
fn with_full_timeline(profiler: &Profiler, regions: &[Region]) -> Profile {
    let mut fullest = profiler.snapshot();
    loop {
        keep_busy(regions, Duration::from_millis(200));
        let profile = profiler.snapshot();
        let points = profile.timeline.times_ns.len();
        if profile.timeline.ticks > 3 * points as u64 {
            return fullest;
        }
        if points > fullest.timeline.times_ns.len() {
            fullest = profile;
        }
    }
}

/// Moves every region's live bytes about once a millisecond, and leaves the cores mostly idle.
pub(crate) fn keep_busy(regions: &[Region], duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {
        let size = 64 + start.elapsed().subsec_nanos() as usize % 1024;
        let hold = |region: &Region| {
            let _region = region.enter();
            vec![1u8; size]
        };
        let _held = black_box(regions.iter().map(hold).collect::<Vec<_>>());
        thread::sleep(Duration::from_millis(1));
    }
}

fn time_snapshots(profiler: &Profiler) {
    // `compare` keeps the least of each figure, which leaves out the scheduler's stalls.
    for _ in 0..5 {
        let start = Instant::now();
        timed("unnamed_ns", || profiler.snapshot_unnamed());
        let length = start.elapsed();
        figure(
            "stall_ns",
            longest_stall(|| drop(profiler.snapshot_unnamed())),
        );
        figure("idle_stall_ns", longest_stall(|| thread::sleep(length)));
    }
    timed("named_ns", || profiler.snapshot());
}

/// The longest that one allocation and its free take while another thread does `work`.
fn longest_stall(work: impl FnOnce() + Send) -> f64 {
    thread::scope(|scope| {
        let worker = scope.spawn(work);
        let mut longest = Duration::ZERO;
        // Many stacks, so that every part of the site tables is visited.
        for path in (0..1024).cycle().take_while(|_| !worker.is_finished()) {
            let start = Instant::now();
            under_stack(path, &mut || drop(black_box(vec![1u8; 64])));
            longest = longest.max(start.elapsed());
        }
        longest.as_nanos() as f64
    })
}

fn time_formats(profile: &Profile) {
    for ending in ENDINGS {
        let path = workloads::output(&format!("sites.{ending}"));
        timed(&format!("{ending}_ns"), || profile.save(&path).unwrap());
        let bytes = path.metadata().unwrap().len();
        figure(&format!("{ending}_bytes"), bytes as f64);
    }
}
