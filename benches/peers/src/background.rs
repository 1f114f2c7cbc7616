//! The CPU time of heapline's own threads.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use heapline::{Profiler, Stacks};
use workloads::figure;

use crate::large::{SITES, keep_busy, make_sites, regions};

const POLLER: &str = "heapline-poll";
/// Two threads share the writing, so it is all that the process takes beyond the rest.
const WRITER: &str = "heapline-write";
const LEAST_WATCH: Duration = Duration::from_secs(2);

pub fn watch(workload: &str) {
    match workload {
        "poller" => watch_poller(),
        "writer-small" => watch_writer(1000),
        "writer-large" => watch_writer(SITES),
        other => panic!("no workload {other}"),
    }
}

fn watch_poller() {
    let builder = Profiler::builder().interval(Duration::from_millis(10));
    let _profiler = builder.start().unwrap();
    let regions = regions();
    keep_busy(&regions, Duration::from_millis(200));
    print_shares(|| keep_busy(&regions, LEAST_WATCH));
}

/// Asks for far more writes than the budget allows, and watches whole cycles of rest and writing.
fn watch_writer(sites: u64) {
    let path = workloads::output("background.json");
    let profiler = Profiler::builder()
        .stacks(Stacks::Every)
        .interval(Duration::from_millis(10))
        .write_interval(Duration::from_millis(200))
        .output(&path)
        .start()
        .unwrap();
    let regions = regions();
    make_sites(sites, &regions);
    let await_writes = || {
        let (start, mut writes) = (Instant::now(), 0);
        while start.elapsed() < LEAST_WATCH {
            let before = modified(&path);
            while modified(&path) == before {
                keep_busy(&regions, Duration::from_millis(5));
            }
            writes += 1;
        }
        writes
    };
    // Making the sites brought on early writes, whose rest is not a steady one.
    await_writes();
    print_shares(|| figure("writes", await_writes().into()));
    std::mem::forget(profiler);
}

fn modified(path: &Path) -> Option<std::time::SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// Prints the share of a core that the poller and the writer each take during `work`.
fn print_shares(work: impl FnOnce()) {
    let poller_and_writer = || {
        let poller = cpu_ns(POLLER).expect("the poller has another name");
        let others =
            clock_ns(libc::CLOCK_PROCESS_CPUTIME_ID) - clock_ns(libc::CLOCK_THREAD_CPUTIME_ID);
        [poller, others - poller]
    };
    let (start, before) = (Instant::now(), poller_and_writer());
    work();
    let (watched, after) = (start.elapsed().as_nanos() as f64, poller_and_writer());
    figure("watched_ns", watched);
    for (at, name) in [POLLER, WRITER].into_iter().enumerate() {
        figure(name, (after[at] - before[at]) / watched);
    }
}

fn clock_ns(clock: libc::clockid_t) -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: it only writes to a local.
    assert_eq!(unsafe { libc::clock_gettime(clock, &mut time) }, 0);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

/// The CPU time so far of the thread with this name, as the kernel counts it.
fn cpu_ns(name: &str) -> Option<f64> {
    fs::read_dir("/proc/self/task").ok()?.find_map(|task| {
        let task = task.ok()?.path();
        let read = |file| fs::read_to_string(task.join(file)).ok();
        read("comm").filter(|comm| comm.trim_end() == name)?;
        read("schedstat")?.split(' ').next()?.parse().ok()
    })
}
