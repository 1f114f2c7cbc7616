//! jemalloc alone.

#[global_allocator]
static ALLOC: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() {
    workloads::Job::from_args().run(workloads::no_region);
}
