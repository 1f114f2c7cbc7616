//! The reader of a build without the `gpu` feature.

use super::Gpus;
use crate::profile::Gpu;
use crate::{Error, ErrorKind};

/// Reads no GPU.
pub(crate) struct GpuReader;

impl GpuReader {
    pub(crate) fn load_driver() -> Result<(), Error> {
        let reason = "heapline was built without its `gpu` feature: turn it on in Cargo.toml";
        Err(Error::new(ErrorKind::Gpu, reason))
    }

    pub(crate) fn open(choice: &Gpus) -> Result<Self, Error> {
        match choice {
            Gpus::None => Ok(GpuReader),
            _ => GpuReader::load_driver().map(|()| GpuReader),
        }
    }

    pub(crate) fn read(&self) -> Vec<Gpu> {
        Vec::new()
    }
}
