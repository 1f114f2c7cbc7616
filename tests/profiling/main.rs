//! The profiler: sites, sampling, the timeline, settings, and the ways a run ends.

#[cfg(unix)]
mod endings;
mod lifecycle;
mod sampling;
mod sites;
#[path = "../support/mod.rs"]
mod support;
mod timeline;
mod variables;

#[global_allocator]
static ALLOC: heapline::Allocator = heapline::Allocator::system();

fn start(stacks: heapline::Stacks) -> heapline::Profiler {
    heapline::Profiler::builder()
        .stacks(stacks)
        .start()
        .unwrap()
}
