//! What the kernel, the allocator and the GPU driver say.

use serde::{Deserialize, Serialize};

/// The process's memory as the kernel and the allocator saw it at the snapshot, before any name
/// was resolved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProcessMemory {
    /// Resident set size.
    pub rss_bytes: Option<u64>,
    /// The part of RSS that is mapped files and shared memory, the program's code included.
    pub file_bytes: Option<u64>,
    /// The peak RSS since the profile began. It is the kernel's figure, unless that is from before
    /// the profile or from heapline's naming, and then the most at any tick.
    pub peak_rss_bytes: Option<u64>,
    /// The tightest cgroup limit on the process.
    pub cgroup_limit_bytes: Option<u64>,
    /// The machine's RAM.
    pub machine_bytes: Option<u64>,
    /// The allocator's own statistics.
    pub allocator: Option<AllocatorUsage>,
    /// Why there are none.
    pub allocator_unknown: Option<String>,
}

impl ProcessMemory {
    /// How much the process can have: the cgroup's limit or the machine's RAM, whichever is less.
    pub fn limit_bytes(&self) -> Option<u64> {
        self.cgroup_limit_bytes
            .into_iter()
            .chain(self.machine_bytes)
            .min()
    }
}

/// An allocator's own account of its memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AllocatorUsage {
    /// Such as `glibc`.
    pub name: String,
    /// Bytes in blocks that are handed out, with the allocator's rounding and headers.
    pub used_bytes: u64,
    /// Bytes that it holds and has not handed out. They need not all be resident.
    pub free_bytes: u64,
    /// The same by arena, if it has arenas.
    pub arenas: Vec<Arena>,
}

/// One arena of an allocator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arena {
    /// Bytes handed out.
    pub used_bytes: u64,
    /// Bytes held and not handed out.
    pub free_bytes: u64,
}

/// A GPU and its latest reading.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gpu {
    /// The driver's UUID for it, such as `GPU-5d1c…`.
    pub uuid: String,
    /// The product's name.
    pub name: Option<String>,
    /// Its memory.
    pub reading: GpuReading,
}

/// One GPU's memory at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GpuReading {
    /// VRAM used by all processes, as `nvidia-smi` counts it.
    pub used_bytes: Option<u64>,
    /// All its VRAM.
    pub total_bytes: Option<u64>,
    /// Why those two are unknown.
    pub device_unknown: Option<String>,
    /// VRAM used by this process.
    pub process_bytes: Option<u64>,
    /// Why that is unknown.
    pub process_unknown: Option<String>,
}

impl GpuReading {
    /// Used over total, in percent.
    pub fn used_percent(&self) -> Option<f64> {
        let total = self.total_bytes.filter(|&total| total > 0)?;
        Some(100.0 * self.used_bytes? as f64 / total as f64)
    }
}
