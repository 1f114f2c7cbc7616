//! Reads devices through NVML.

use std::sync::{Arc, OnceLock};

use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::struct_wrappers::device::ProcessInfo;
use nvml_wrapper::{Device, Nvml};

use super::{Gpus, NOT_LISTED, choice};
use crate::profile::{Gpu, GpuReading};
use crate::{Error, ErrorKind};

/// The chosen GPUs.
pub(crate) struct GpuReader(Vec<Card>);

impl GpuReader {
    /// Loads the driver's library. Unlike `open`, this is quick and takes little stack.
    pub(crate) fn load_driver() -> Result<(), Error> {
        let reason = "no NVIDIA driver was found (libnvidia-ml.so.1 cannot be loaded)";
        (crate::os::preload(c"libnvidia-ml.so.1").then_some(()))
            .ok_or_else(|| Error::new(ErrorKind::Gpu, reason))
    }

    /// Finds the GPUs. There is at least one, unless the choice is [`Gpus::None`]. A
    /// [`Gpus::Only`] that names no GPU is an [`ErrorKind::Setting`].
    pub(crate) fn open(choice: &Gpus) -> Result<Self, Error> {
        let cards = match choice {
            Gpus::None => Vec::new(),
            Gpus::All => Card::all()?,
            Gpus::Visible => choice::visible(Card::all()?)?,
            Gpus::Only(names) => choice::only(&Card::all()?, names)?,
        };
        Ok(GpuReader(cards))
    }

    /// Reads each GPU. They are the same ones in the same order every time, lost ones included.
    pub(crate) fn read(&self) -> Vec<Gpu> {
        self.0.iter().map(Card::read).collect()
    }
}

/// A GPU or a MIG instance.
#[derive(Clone)]
pub(super) struct Card {
    pub(super) uuid: String,
    pub(super) name: Option<String>,
    /// The process may not open it, so CUDA does not count it.
    pub(super) forbidden: bool,
    /// The device, or why it could not be opened.
    device: Result<Arc<Device<'static>>, String>,
}

impl Card {
    /// Every GPU, in NVML's order. One that cannot be opened keeps its place.
    fn all() -> Result<Vec<Card>, Error> {
        let unknown = |error| Error::new(ErrorKind::Gpu, reason(&error));
        let nvml = library().map_err(unknown)?;
        match nvml.device_count().map_err(unknown)? {
            0 => Err(Error::new(ErrorKind::Gpu, "the NVIDIA driver sees no GPU")),
            count => Ok((0..count)
                .map(|index| Card::new(nvml.device_by_index(index), format!("index {index}")))
                .collect()),
        }
    }

    /// A MIG instance, which NVML does not list among the GPUs.
    pub(super) fn instance(uuid: &str) -> Option<Card> {
        let device = library().ok()?.device_by_uuid(uuid).ok()?;
        Some(Card::new(Ok(device), uuid.into()))
    }

    /// `label` stands in for a UUID that cannot be read.
    fn new(device: Result<Device<'static>, NvmlError>, label: String) -> Card {
        let opened = device.as_ref().ok();
        Card {
            uuid: opened.and_then(|it| it.uuid().ok()).unwrap_or(label),
            name: opened.and_then(|it| it.name().ok()),
            forbidden: matches!(device, Err(NvmlError::NoPermission)),
            device: device.map(Into::into).map_err(|error| reason(&error)),
        }
    }

    fn read(&self) -> Gpu {
        let device = self.device.as_deref().map_err(String::clone);
        let process = device.clone().and_then(process_bytes);
        let memory = device.and_then(|it| it.memory_info().map_err(|error| reason(&error)));
        Gpu {
            uuid: self.uuid.clone(),
            name: self.name.clone(),
            reading: GpuReading {
                used_bytes: memory.as_ref().ok().map(|memory| memory.used),
                total_bytes: memory.as_ref().ok().map(|memory| memory.total),
                device_unknown: memory.err(),
                process_bytes: process.as_ref().ok().copied(),
                process_unknown: process.err(),
            },
        }
    }
}

/// NVML is started once and never shut down, since starting it is slow. A failure is not kept.
fn library() -> Result<&'static Nvml, NvmlError> {
    static NVML: OnceLock<Box<Nvml>> = OnceLock::new();
    if let Some(nvml) = NVML.get() {
        return Ok(nvml);
    }
    // Outside the lock, which a `fork` during the slow start would leave held in the child.
    let nvml = Box::new(Nvml::init()?);
    Ok(NVML.get_or_init(|| nvml))
}

fn process_bytes(device: &Device) -> Result<u64, String> {
    let ours = |mut processes: Vec<ProcessInfo>| {
        let pid = std::process::id();
        processes.retain(|process| process.pid == pid);
        processes
    };
    let compute = device.running_compute_processes();
    let mut entries = ours(compute.map_err(|error| reason(&error))?);
    if entries.is_empty() {
        // A process that both computes and draws has the same total in both lists.
        entries = ours(device.running_graphics_processes().unwrap_or_default());
    }
    if entries.is_empty() {
        return Err(NOT_LISTED.into());
    }
    // There is one entry per MIG instance in use. A context is never empty, so 0 is no reading.
    let bytes = entries.iter().map(|entry| match entry.used_gpu_memory {
        UsedGpuMemory::Used(bytes @ 1..) => Ok(bytes),
        _ => Err("the driver gives no figure per process, as under WDDM, WSL and some containers"),
    });
    Ok(bytes.sum::<Result<u64, _>>()?)
}

fn reason(error: &NvmlError) -> String {
    match error {
        NvmlError::LibloadingError(cause) => format!("no NVIDIA driver was found ({cause})"),
        NvmlError::DriverNotLoaded => "the NVIDIA driver is installed but not loaded".into(),
        NvmlError::LibRmVersionMismatch => {
            "the NVIDIA driver and its library differ in version: reboot or reload the driver"
                .into()
        }
        NvmlError::FailedToLoadSymbol(cause) => {
            format!("the NVIDIA driver is too old: update it ({cause})")
        }
        NvmlError::GpuLost => "the GPU is lost: it fell off the bus or needs a reset".into(),
        NvmlError::NotSupported => "this GPU does not report that figure".into(),
        NvmlError::NoPermission => {
            "no permission to read this GPU: if it is in MIG mode, name an instance by its UUID"
                .into()
        }
        other => format!("NVML failed: {other}"),
    }
}
