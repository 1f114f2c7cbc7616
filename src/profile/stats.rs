//! The counters, and how a size is shown.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Counts for the process, a region, a pool or a [`measure`](crate::measure)d closure.
///
/// Bytes are those the program asked for. Counts are exact. The peak is exact when one thread does
/// the work, and otherwise within 64 KiB per thread that allocates or frees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stats {
    /// Blocks allocated, zeroed or not.
    pub allocations: u64,
    /// Blocks freed.
    pub deallocations: u64,
    /// Blocks resized.
    pub reallocations: u64,
    /// The sizes of all allocations, and the new sizes of all reallocations.
    pub allocated_bytes: u64,
    /// The sizes of all frees, and the old sizes of all reallocations.
    pub freed_bytes: u64,
    /// Blocks held now.
    pub live_blocks: u64,
    /// Bytes held now.
    pub live_bytes: u64,
    /// The most bytes held at once.
    pub peak_bytes: u64,
}

impl Stats {
    /// Live bytes over `capacity`: 0.5 is half full. Holding nothing is 0 of any capacity.
    pub fn utilization(&self, capacity: u64) -> f64 {
        match self.live_bytes {
            0 => 0.0,
            live => live as f64 / capacity as f64,
        }
    }

    /// The counts since `start`, with the live figures and the peak as they are now.
    pub(crate) fn since(mut self, start: &Stats) -> Stats {
        self.allocations = self.allocations.saturating_sub(start.allocations);
        self.deallocations = self.deallocations.saturating_sub(start.deallocations);
        self.reallocations = self.reallocations.saturating_sub(start.reallocations);
        self.allocated_bytes = self.allocated_bytes.saturating_sub(start.allocated_bytes);
        self.freed_bytes = self.freed_bytes.saturating_sub(start.freed_bytes);
        self
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} live in {}, peak {}, {} allocated in {} and {}",
            Bytes(self.live_bytes),
            super::Counted(self.live_blocks, "block"),
            Bytes(self.peak_bytes),
            Bytes(self.allocated_bytes),
            super::Counted(self.allocations, "allocation"),
            super::Counted(self.reallocations, "reallocation"),
        )
    }
}

/// Displays a size as the reports do.
///
/// ```
/// assert_eq!(heapline::Bytes(1536).to_string(), "1.5 KiB");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        bytesize::ByteSize(self.0).fmt(f)
    }
}
