//! heapline over mimalloc.

use mimalloc::MiMalloc;

#[global_allocator]
static ALLOC: heapline::Allocator<MiMalloc> = heapline::Allocator::new(MiMalloc);

fn main() {
    peers::run();
}
