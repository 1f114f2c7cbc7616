//! The figures of a site that stacks can be weighted by.

use crate::profile::Site;

/// The figure that gives each stack its weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Metric {
    /// Bytes allocated.
    #[default]
    AllocatedBytes,
    /// Allocations and reallocations.
    Allocations,
    /// Bytes held when the profile was taken.
    LiveBytes,
    /// Blocks held when the profile was taken.
    LiveBlocks,
    /// Bytes held when the heap was at its peak.
    PeakBytes,
}

impl Metric {
    pub(super) fn of(self, site: &Site) -> u64 {
        match self {
            Metric::AllocatedBytes => site.allocated.bytes,
            Metric::Allocations => site.allocated.blocks,
            Metric::LiveBytes => site.live.bytes,
            Metric::LiveBlocks => site.live.blocks,
            Metric::PeakBytes => site.at_peak.bytes,
        }
    }
}
