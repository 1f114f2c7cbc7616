//! What every contender runs, and how it is timed.
//!
//! A contender is a program called as `PROGRAM MODE TASK WORKLOAD`. It prints lines of the form
//! `figure NAME NUMBER`, which `compare` collects.

mod held;
mod real;
pub mod synthetic;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use held::HELD_BLOCKS;

/// The frames that each profiler keeps. heaptrack's number is fixed at this.
pub const DEPTH: usize = 64;
/// The mean gap of each sampling profiler.
pub const SAMPLING_GAP: u64 = 512 << 10;

/// Runs a closure inside the named region, if the contender has regions.
pub type InRegion = fn(&str, &mut dyn FnMut());

/// The [`InRegion`] of a contender that has no regions.
pub fn no_region(_name: &str, body: &mut dyn FnMut()) {
    body();
}

/// Does a workload's operation the given number of times.
type Repeat = Box<dyn FnMut(u64)>;

/// What the command line asks of a contender.
pub struct Job {
    /// How the profiler is set up. Each contender has its own modes.
    pub mode: String,
    /// `time`, `once`, `hold`, or a task that only heapline has.
    pub task: String,
    /// What the task works on.
    pub workload: String,
}

impl Job {
    /// Reads the command line.
    pub fn from_args() -> Job {
        // SAFETY: `alarm` has no preconditions. It ends a contender that hangs.
        unsafe { libc::alarm(180) };
        let arguments: Vec<_> = std::env::args().skip(1).collect();
        let [mode, task, workload] = arguments.try_into().expect("give MODE TASK WORKLOAD");
        Job {
            mode,
            task,
            workload,
        }
    }

    /// Does the task and prints its figures.
    pub fn run(&self, in_region: InRegion) {
        in_region("work", &mut || match (&*self.task, &*self.workload) {
            // The shortest window would be one in which no table grew, so this is timed whole.
            ("time", "growing") => {
                let start = Instant::now();
                synthetic::keep_blocks(HELD_BLOCKS);
                figure("ns", start.elapsed().as_nanos() as f64 / HELD_BLOCKS as f64);
            }
            ("time", name) => time_each(prepare(name, in_region)),
            ("once", "nothing") => {}
            ("once", name) => prepare(name, in_region)(1),
            ("hold", name) => held::hold(name),
            (other, _) => panic!("no task {other}: use time, once or hold"),
        });
    }
}

fn prepare(workload: &str, in_region: InRegion) -> Repeat {
    match workload {
        "pair" => Box::new(synthetic::pairs),
        "pair2" => Box::new(move |count| synthetic::pairs_on_two_threads(count, in_region)),
        "deep" => Box::new(synthetic::pairs_under_many_stacks),
        "recursion" => Box::new(synthetic::pairs_under_recursion),
        "other-region" => Box::new(move |count| synthetic::free_in_other_region(count, in_region)),
        "other-thread" => Box::new(move |count| synthetic::free_on_other_thread(count, in_region)),
        "realloc" => Box::new(synthetic::reallocs),
        "large" => Box::new(synthetic::large_pairs),
        "syn" => repeat_on(real::rust_source(), real::parse_rust),
        "json" => repeat_on(real::json_text(500_000), real::parse_json),
        "regex" => repeat_on(real::rust_source(), real::search),
        other => panic!("no workload {other}"),
    }
}

fn repeat_on<T: 'static>(input: String, work: fn(&str) -> T) -> Repeat {
    Box::new(move |count| (0..count).for_each(|_| drop(std::hint::black_box(work(&input)))))
}

/// Prints as `ns` the time of one operation, in the fastest of several windows. A window spans a
/// tick of the poller and many samples, so that neither can fall between windows.
pub fn time_each(mut repeat: impl FnMut(u64)) {
    const WINDOW: Duration = Duration::from_millis(10);
    const TOTAL: Duration = Duration::from_millis(80);
    let mut time = |count| {
        let start = Instant::now();
        repeat(count);
        start.elapsed()
    };
    // The search for a count is the warm-up too.
    let mut count = 1;
    while time(count) < WINDOW {
        count *= 2;
    }
    let start = Instant::now();
    let mut fastest = time(count).min(time(count));
    while start.elapsed() < TOTAL {
        fastest = fastest.min(time(count));
    }
    figure("ns", fastest.as_nanos() as f64 / count as f64);
}

/// Prints a figure for `compare`.
pub fn figure(name: &str, value: f64) {
    println!("figure {name} {value}");
}

/// Prints as `name` the nanoseconds that `work` takes.
pub fn timed<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let value = work();
    figure(name, start.elapsed().as_nanos() as f64);
    value
}

/// Prints the process's RSS as `NAME_bytes`, and the part that is not mapped files as
/// `NAME_anonymous_bytes`.
pub fn print_rss(name: &str) {
    let text = std::fs::read_to_string("/proc/self/smaps_rollup").unwrap();
    for (key, ending) in [("Rss:", "bytes"), ("Anonymous:", "anonymous_bytes")] {
        let mut words = text.split_whitespace().skip_while(|&word| word != key);
        let kib: f64 = words.nth(1).unwrap().parse().unwrap();
        figure(&format!("{name}_{ending}"), kib * 1024.0);
    }
}

/// A file in the folder that `compare` makes for inputs and outputs.
pub fn output(name: &str) -> PathBuf {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../target/files")).join(name)
}
