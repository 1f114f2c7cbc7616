//! Heap blocks that have outlived the leak threshold.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Hotspot, Origin};
use crate::profile::units::{Elapsed, about, per_hour};
use crate::profile::{Amount, Bytes, Counted, Profile, nanos};

/// The live heap blocks older than [`Thresholds::leaked`](crate::Thresholds::leaked). Age alone
/// is no fault: what a program loads at its start is old too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OldBlocks {
    /// The threshold.
    pub threshold_ns: u64,
    /// How many there are, and their bytes.
    pub amount: Amount,
    /// Whether every block was recorded.
    pub exact: bool,
    /// The age of the oldest.
    pub oldest_ns: Option<u64>,
    /// Their number over the profile's duration.
    pub blocks_per_hour: Option<f64>,
    /// Their bytes over the profile's duration.
    pub bytes_per_hour: Option<f64>,
    /// The hotspot that holds the most of those bytes.
    pub largest: Origin,
}

impl Profile {
    /// The old blocks, if any was recorded. Blocks from before the profile began have no age.
    pub fn old_blocks(&self) -> Option<OldBlocks> {
        self.old_blocks_among(&self.hotspots())
    }

    pub(super) fn old_blocks_among(&self, hotspots: &[Hotspot]) -> Option<OldBlocks> {
        let holders = hotspots
            .iter()
            .filter(|hotspot| hotspot.pool.is_none() && hotspot.figures.old.blocks > 0);
        let largest = holders.max_by_key(|hotspot| hotspot.figures.old.bytes)?;
        let heap = Hotspot::heap_total(hotspots)?;
        Some(OldBlocks {
            threshold_ns: nanos(self.thresholds.leaked),
            amount: heap.old,
            exact: self.sampling.gap_bytes == 0,
            oldest_ns: heap.oldest_ns,
            blocks_per_hour: per_hour(heap.old.blocks, self.duration_ns),
            bytes_per_hour: per_hour(heap.old.bytes, self.duration_ns),
            largest: largest.origin.clone(),
        })
    }
}

impl OldBlocks {
    /// The sentence, with `largest` as the name of the largest holder.
    pub(crate) fn describe(&self, largest: &str) -> String {
        let mut text = format!(
            "Live for over {}: {} in {}",
            Elapsed(self.threshold_ns),
            about(self.amount.bytes, self.exact),
            Counted(self.amount.blocks, "block"),
        );
        if let (Some(oldest), Some(rate)) = (self.oldest_ns, self.bytes_per_hour) {
            text += &format!(
                " (oldest {}, {} per hour)",
                Elapsed(oldest),
                Bytes(rate as u64)
            );
        }
        format!("{text}, most from {largest}.")
    }
}

impl fmt::Display for OldBlocks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe(&self.largest.to_string()))
    }
}
