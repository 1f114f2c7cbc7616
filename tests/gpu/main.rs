//! VRAM readings, through the real nvml-wrapper.
#![cfg(all(target_os = "linux", feature = "gpu"))]

mod choice;
mod growth;
mod hardware;
mod readings;
mod stand_in;
