//! heapline as a contender: its modes, and the tasks that no peer has.

mod background;
mod calls;
pub mod large;

use std::sync::mpsc;
use std::{mem, thread};

use heapline::{LeakCheck, Profiler, Stacks, profile_region};
use workloads::{DEPTH, Job, SAMPLING_GAP, print_rss, timed};

/// Does what the command line asks.
pub fn run() {
    let job = Job::from_args();
    match job.task.as_str() {
        "call" => calls::time(&job.workload),
        "sites" => large::time(&job.workload),
        "background" => background::watch(&job.workload),
        _ => run_beside_peers(&job),
    }
}

fn run_beside_peers(job: &Job) {
    let profiler = set_up(&job.mode);
    job.run(|name, body| {
        let _region = profile_region!("{}", name);
        body();
    });
    match profiler {
        Some(profiler) if job.mode.starts_with("report") => timed("report_ns", || {
            let path = workloads::output("report.json");
            profiler.stop().unwrap().save(path).unwrap();
        }),
        Some(profiler) if job.task == "hold" && job.mode == "auto" => {
            drop(profiler.snapshot());
            print_rss("rss_after_report");
            mem::forget(profiler);
        }
        // The peers write no report here either.
        profiler => mem::forget(profiler),
    }
}

fn set_up(mode: &str) -> Option<Profiler> {
    let start = |stacks, depth| {
        Some(
            Profiler::builder()
                .stacks(stacks)
                .depth(depth)
                .start()
                .unwrap(),
        )
    };
    match mode {
        "counters" => {}
        "auto" => return Some(Profiler::builder().start().unwrap()),
        "sampled" => {
            return start(
                Stacks::Sampled {
                    bytes: SAMPLING_GAP,
                },
                DEPTH,
            );
        }
        "unsampled" => return start(Stacks::Sampled { bytes: 1 << 40 }, DEPTH),
        "every" | "report-64-frames" => return start(Stacks::Every, DEPTH),
        "report-10-frames" => return start(Stacks::Every, 10),
        "in-check" => mem::forget(LeakCheck::start()),
        "beside-check" => open_check_on_other_thread(),
        other => panic!("no mode {other}"),
    }
    None
}

fn open_check_on_other_thread() {
    let (opened, wait) = mpsc::channel();
    thread::spawn(move || {
        let _check = LeakCheck::start();
        opened.send(()).unwrap();
        loop {
            thread::park();
        }
    });
    wait.recv().unwrap();
}
