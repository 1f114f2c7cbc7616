//! heapscope, in mode `sampled` or `every`. It needs frame pointers.

use workloads::{DEPTH, Job, SAMPLING_GAP, no_region};

#[global_allocator]
static ALLOC: heapscope::Alloc = heapscope::Alloc::system();

fn main() {
    let job = Job::from_args();
    let builder = heapscope::Profiler::builder().max_depth(DEPTH).no_output();
    let builder = match job.mode.as_str() {
        "sampled" => builder.sampling(SAMPLING_GAP),
        "every" => builder,
        other => panic!("no mode {other}: use sampled or every"),
    };
    let profiler = builder.build().unwrap();
    job.run(no_region);
    std::mem::forget(profiler);
}
