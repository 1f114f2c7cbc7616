//! Counters, regions and pools.

mod inner_allocator;
mod measure;
#[path = "../support/model.rs"]
mod model;
mod peaks;
mod pools;
mod regions;
#[path = "../support/mod.rs"]
mod support;
mod threads;

#[global_allocator]
static ALLOC: heapline::Allocator = heapline::Allocator::system();

#[test]
fn random_calls_match_the_model() {
    support::alone(model::check);
}
