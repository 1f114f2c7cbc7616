//! An allocator's own statistics, which explain why RSS is not the live heap.

use crate::profile::AllocatorUsage;

/// Tells a profiler how much memory the inner allocator holds. It is asked once per snapshot.
///
/// [`Glibc`] is built in, and `examples/jemalloc.rs` implements this for jemalloc.
///
/// ```
/// use heapline::{AllocatorStats, profile::AllocatorUsage};
///
/// struct Slab { capacity: u64, used: u64 }
///
/// impl AllocatorStats for Slab {
///     fn usage(&self) -> Result<AllocatorUsage, String> {
///         Ok(AllocatorUsage {
///             name: "slab".into(),
///             used_bytes: self.used,
///             free_bytes: self.capacity - self.used,
///             arenas: Vec::new(),
///         })
///     }
/// }
/// ```
pub trait AllocatorStats: Send + Sync + 'static {
    /// The allocator's figures now, or one line that says why there are none.
    fn usage(&self) -> Result<AllocatorUsage, String>;
}

/// The statistics of glibc's `malloc`, version 2.33 or later. They include what C code allocates.
#[derive(Clone, Copy, Debug, Default)]
pub struct Glibc;

impl AllocatorStats for Glibc {
    fn usage(&self) -> Result<AllocatorUsage, String> {
        crate::os::memory::glibc_usage()
    }
}
