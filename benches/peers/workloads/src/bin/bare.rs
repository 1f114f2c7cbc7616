//! The system allocator alone. heaptrack runs this program too.

#[global_allocator]
static ALLOC: std::alloc::System = std::alloc::System;

fn main() {
    let job = workloads::Job::from_args();
    if job.mode == "threaded" {
        // glibc's `malloc` takes no lock until the process has started a thread.
        std::thread::spawn(std::thread::park);
    }
    job.run(workloads::no_region);
}
