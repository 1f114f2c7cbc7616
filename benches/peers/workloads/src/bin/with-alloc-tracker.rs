//! alloc_tracker, which counts on every thread whether or not a span is open.

#[global_allocator]
static ALLOC: alloc_tracker::Allocator<std::alloc::System> = alloc_tracker::Allocator::system();

fn main() {
    workloads::Job::from_args().run(workloads::no_region);
}
