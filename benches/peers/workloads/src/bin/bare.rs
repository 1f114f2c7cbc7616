//! The system allocator alone. heaptrack runs this program too.

#[global_allocator]
static ALLOC: std::alloc::System = std::alloc::System;

fn main() {
    workloads::Job::from_args().run(workloads::no_region);
}
