//! dhat, in mode `default` (10 frames) or `deep`. It times its report.

use workloads::{DEPTH, Job, no_region, timed};

#[global_allocator]
static ALLOC: dhat::Alloc = dhat::Alloc;

fn main() {
    let job = Job::from_args();
    let builder = dhat::Profiler::builder().file_name(workloads::output("dhat.json"));
    let profiler = match job.mode.as_str() {
        "default" => builder.build(),
        "deep" => builder.trim_backtraces(Some(DEPTH)).build(),
        other => panic!("no mode {other}: use default or deep"),
    };
    job.run(no_region);
    timed("report_ns", || drop(profiler));
}
