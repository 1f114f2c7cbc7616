//! heapline over jemalloc.

use tikv_jemallocator::Jemalloc;

#[global_allocator]
static ALLOC: heapline::Allocator<Jemalloc> = heapline::Allocator::new(Jemalloc);

fn main() {
    peers::run();
}
