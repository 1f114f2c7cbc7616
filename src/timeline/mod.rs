//! Memory over time, and the sources that it is read from.

pub(crate) mod allocator;
pub(crate) mod gpu;
pub(crate) mod gpu_watch;
pub(crate) mod history;
pub(crate) mod recorder;
pub(crate) mod tick;
