//! Saving, loading and the standard formats.

#[cfg(feature = "cli")]
mod command;
mod folded;
mod loading;
#[cfg(feature = "metrics")]
mod metrics;
mod mutated;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod naming;
mod own_memory;
#[cfg(feature = "pprof")]
mod pprof;
mod sample;
mod saving;
mod trace;
mod version_1;

#[global_allocator]
static ALLOC: heapline::Allocator = heapline::Allocator::system();
