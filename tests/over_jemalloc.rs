//! heapline over jemalloc.
#![cfg(unix)]

#[path = "support/model.rs"]
mod model;

#[global_allocator]
static ALLOC: heapline::Allocator<tikv_jemallocator::Jemalloc> =
    heapline::Allocator::new(tikv_jemallocator::Jemalloc);

#[test]
fn random_calls_match_the_model() {
    model::check();
}
