//! heapline over the system allocator.

#[global_allocator]
static ALLOC: heapline::Allocator = heapline::Allocator::system();

fn main() {
    peers::run();
}
