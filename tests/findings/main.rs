//! The analysis and the summary, on profiles made up for the purpose and on real faulty programs.

mod advice;
mod diff;
mod hotspots;
mod leak_suspects;
mod patterns;
mod planted;
mod rss;
mod summary;
mod synthetic;

#[global_allocator]
static ALLOC: heapline::Allocator = heapline::Allocator::system();
