//! heapline over mimalloc.

#[path = "support/model.rs"]
mod model;

#[global_allocator]
static ALLOC: heapline::Allocator<mimalloc::MiMalloc> =
    heapline::Allocator::new(mimalloc::MiMalloc);

#[test]
fn random_calls_match_the_model() {
    model::check();
}
