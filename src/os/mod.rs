//! Everything that differs between platforms.

pub(crate) mod memory;
