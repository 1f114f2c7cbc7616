//! VRAM readings. Every call here can block in the driver for seconds.

#[cfg(feature = "gpu")]
mod choice;
mod growth;
#[cfg_attr(feature = "gpu", path = "nvml.rs")]
#[cfg_attr(not(feature = "gpu"), path = "disabled.rs")]
mod reader;

pub use growth::assert_no_vram_growth;
pub(crate) use reader::GpuReader;

use crate::Error;
use crate::profile::Gpu;

/// Why a process's share is unknown when the driver answered, and named only other processes.
const NOT_LISTED: &str = "the driver does not list this process: it has no context on this GPU, \
                          or a container hides its id";

/// Which NVIDIA GPUs to watch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Gpus {
    /// Those that `CUDA_VISIBLE_DEVICES` names, in its order, or all if it is not set.
    ///
    /// CUDA numbers different models by a guess at their speed, which NVML cannot tell. If the
    /// variable holds indices on such a machine, all GPUs are watched, unless `CUDA_DEVICE_ORDER`
    /// is `PCI_BUS_ID`.
    #[default]
    Visible,
    /// All, in the order of `nvidia-smi -L`.
    All,
    /// These, in this order. Each is an index or the start of a UUID as `nvidia-smi -L` shows
    /// them, or the whole UUID of a MIG instance.
    Only(Vec<String>),
    /// None. The driver's library is not loaded.
    None,
}

impl Gpus {
    /// Reads these GPUs now, as [`gpus`] reads the visible ones.
    pub fn read(&self) -> Result<Vec<Gpu>, Error> {
        crate::hook::own(|| Ok(GpuReader::open(self)?.read()))
    }
}

/// Reads the [visible](Gpus::Visible) GPUs now. It needs no profiler.
///
/// The first call starts the driver's library, which can take seconds. It is an error if there is
/// no driver or no GPU. A figure that one GPU cannot give is `None`, with the reason beside it.
///
/// ```
/// match heapline::gpus() {
///     Ok(gpus) => {
///         for gpu in gpus {
///             println!("{}: {:?} bytes used", gpu.uuid, gpu.reading.used_bytes);
///         }
///     }
///     Err(reason) => println!("VRAM is unknown: {reason}"),
/// }
/// ```
pub fn gpus() -> Result<Vec<Gpu>, Error> {
    Gpus::Visible.read()
}
