//! Why the resident set is not the size of the heap.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::profile::units::total;
use crate::profile::{Arena, Bytes, Printable, Profile};

/// Less free memory than this is not worth a finding, whatever its share.
const NOTABLE_FREE_BYTES: u64 = 8 << 20;
/// Fewer live blocks than this, if they hold next to nothing, do not break the free memory up.
const FEW_BLOCKS: u64 = 64;

/// RSS in parts. The `_bytes` parts add up to `rss_bytes` once `untouched_bytes` is taken off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RssBreakdown {
    /// The resident set size.
    pub rss_bytes: u64,
    /// What the program asked for and still holds.
    pub live_heap_bytes: u64,
    /// What the allocator has handed out beyond that: its rounding and headers, and any blocks
    /// that C code took from it directly.
    pub rounding_bytes: Option<u64>,
    /// Free memory that the allocator keeps, as far as RSS has room for it.
    pub kept_free_bytes: Option<u64>,
    /// Mapped files and shared memory, the program's code included.
    pub file_bytes: Option<u64>,
    /// heapline's own memory.
    pub heapline_bytes: u64,
    /// The rest: thread stacks, statics, other mappings, and any part above that is unknown.
    pub other_bytes: u64,
    /// How far the parts exceed RSS: memory that was allocated and never written, or swapped out.
    pub untouched_bytes: u64,
    /// The allocator's name, if its statistics are known.
    pub allocator: Option<String>,
    /// Why they are not.
    pub allocator_unknown: Option<String>,
    /// The fragmentation ratio, from 0 to 1: the kept free memory over that and the used together.
    pub fragmentation: Option<f64>,
    /// The allocator's arenas.
    pub arenas: Vec<Arena>,
}

impl Arena {
    /// The share of it that is handed out, from 0 to 1. An arena that holds nothing has none.
    pub fn utilization(&self) -> Option<f64> {
        share(self.used_bytes, self.free_bytes)
    }
}

fn share(part: u64, rest: u64) -> Option<f64> {
    (part > 0 || rest > 0).then(|| part as f64 / (part as f64 + rest as f64))
}

impl Profile {
    /// Splits RSS into its parts, if RSS is known.
    pub fn rss_breakdown(&self) -> Option<RssBreakdown> {
        let (memory, own) = (&self.memory, &self.overhead);
        let rss_bytes = memory.rss_bytes?;
        let allocator = memory.allocator.as_ref();
        let live_heap_bytes = self.totals.live_bytes;
        let asked_for = total([live_heap_bytes, own.heap_bytes, own.tag_bytes]);
        let rounding_bytes = allocator.map(|usage| usage.used_bytes.saturating_sub(asked_for));
        let in_use = total([
            asked_for,
            own.table_bytes,
            rounding_bytes.unwrap_or(0),
            memory.file_bytes.unwrap_or(0),
        ]);
        // An allocator counts pages as its own after it has given them back to the kernel.
        let room = rss_bytes.saturating_sub(in_use);
        let kept_free_bytes = allocator.map(|usage| usage.free_bytes.min(room));
        Some(RssBreakdown {
            rss_bytes,
            live_heap_bytes,
            rounding_bytes,
            kept_free_bytes,
            file_bytes: memory.file_bytes,
            heapline_bytes: own.bytes(),
            other_bytes: room - kept_free_bytes.unwrap_or(0),
            untouched_bytes: in_use.saturating_sub(rss_bytes),
            allocator: allocator.map(|usage| usage.name.clone()),
            allocator_unknown: memory.allocator_unknown.clone(),
            fragmentation: allocator
                .zip(kept_free_bytes)
                .and_then(|(usage, free)| share(free, usage.used_bytes)),
            arenas: allocator
                .map(|usage| usage.arenas.clone())
                .unwrap_or_default(),
        })
    }

    /// The breakdown, if a large part of RSS is holes that the program left between its blocks.
    pub(super) fn fragmentation(&self) -> Option<RssBreakdown> {
        let rss = self.rss_breakdown()?;
        let kept = rss.kept_free_bytes?;
        let totals = &self.totals;
        let is_empty = totals.live_blocks < FEW_BLOCKS && totals.live_bytes < kept / 100;
        // Naming frames frees much memory too, and that is not the program's doing.
        let fall = totals
            .peak_bytes
            .saturating_sub(totals.live_bytes)
            .saturating_sub(self.freed_in_blocks_of(kept / 8));
        let programs_rss = rss.rss_bytes.saturating_sub(rss.heapline_bytes);
        let is_notable = kept >= NOTABLE_FREE_BYTES && kept >= programs_rss / 5;
        (is_notable && !is_empty && fall >= kept / 3 * 2).then_some(rss)
    }

    /// What has been freed since the heap's peak in blocks of at least `min_bytes`. An allocator
    /// that keeps such a buffer keeps it whole, for the next one.
    fn freed_in_blocks_of(&self, min_bytes: u64) -> u64 {
        let large = self.sites.iter().filter(|site| {
            site.pool.is_none() && site.at_peak.bytes / site.at_peak.blocks.max(1) >= min_bytes
        });
        total(large.map(|site| site.at_peak.bytes.saturating_sub(site.live.bytes)))
    }
}

impl RssBreakdown {
    pub(crate) const REMEDY: &str =
        "Keep blocks that die together in one buffer or arena, or try another allocator.";

    /// What the allocator keeps, if that is known.
    pub(crate) fn describe_kept(&self) -> Option<String> {
        let (name, kept) = (
            Printable(self.allocator.as_ref()?),
            Bytes(self.kept_free_bytes?),
        );
        let percent = 100.0 * self.fragmentation?;
        Some(format!(
            "{name} keeps {kept} that was freed (fragmentation {percent:.0}%)"
        ))
    }
}

impl fmt::Display for RssBreakdown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rss, heap) = (Bytes(self.rss_bytes), Bytes(self.live_heap_bytes));
        let kept = self
            .describe_kept()
            .map(|kept| format!(": {kept}"))
            .unwrap_or_default();
        write!(f, "RSS is {rss} with a live heap of {heap}{kept}.")
    }
}
