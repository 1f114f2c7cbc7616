//! VRAM readings, through the real nvml-wrapper.
#![cfg(all(target_os = "linux", feature = "gpu"))]

mod choice;
mod growth;
mod hardware;
mod readings;
mod stand_in;
mod timeline;

#[global_allocator]
static ALLOC: heapline::Allocator = heapline::Allocator::system();
