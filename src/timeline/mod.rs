//! Memory over time, and the sources that it is read from.

pub(crate) mod allocator;
pub(crate) mod gpu;
