//! The figures that hotspots and regions can be ranked by.

use std::fmt;
use std::str::FromStr;

use super::Figures;
use crate::profile::units::total;

/// A figure to rank by. It displays and parses as its name in kebab case, such as `at-peak`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SortKey {
    /// Bytes allocated.
    #[default]
    Allocated,
    /// Allocations and reallocations, and so also their rate.
    Count,
    /// Bytes held now.
    Live,
    /// Blocks held now.
    LiveBlocks,
    /// Bytes held when the process's heap was at its peak.
    AtPeak,
    /// The most bytes held at once.
    Peak,
    /// The most blocks held at once.
    PeakBlocks,
    /// The mean size of a block.
    MeanSize,
    /// The median lifetime, as a bucket of the histogram. A live block counts by its age.
    Lifetime,
    /// Reallocations.
    Reallocations,
    /// Bytes copied by reallocations.
    Copied,
    /// Bytes in old blocks.
    Old,
}

impl SortKey {
    /// Every key.
    pub const ALL: &[SortKey] = &[
        SortKey::Allocated,
        SortKey::Count,
        SortKey::Live,
        SortKey::LiveBlocks,
        SortKey::AtPeak,
        SortKey::Peak,
        SortKey::PeakBlocks,
        SortKey::MeanSize,
        SortKey::Lifetime,
        SortKey::Reallocations,
        SortKey::Copied,
        SortKey::Old,
    ];

    /// Its name, as it is parsed.
    pub fn name(self) -> &'static str {
        match self {
            SortKey::Allocated => "allocated",
            SortKey::Count => "count",
            SortKey::Live => "live",
            SortKey::LiveBlocks => "live-blocks",
            SortKey::AtPeak => "at-peak",
            SortKey::Peak => "peak",
            SortKey::PeakBlocks => "peak-blocks",
            SortKey::MeanSize => "mean-size",
            SortKey::Lifetime => "lifetime",
            SortKey::Reallocations => "reallocations",
            SortKey::Copied => "copied",
            SortKey::Old => "old",
        }
    }
}

impl Figures {
    /// The figure that `key` ranks by.
    pub fn value(&self, key: SortKey) -> u64 {
        match key {
            SortKey::Allocated => self.allocated.bytes,
            SortKey::Count => self.allocated.blocks,
            SortKey::Live => self.live.bytes,
            SortKey::LiveBlocks => self.live.blocks,
            SortKey::AtPeak => self.at_peak.bytes,
            SortKey::Peak => self.peak.bytes,
            SortKey::PeakBlocks => self.peak.blocks,
            SortKey::MeanSize => self.mean_bytes.unwrap_or(0),
            SortKey::Lifetime => self.median_lifetime_bucket(),
            SortKey::Reallocations => self.reallocated.blocks,
            SortKey::Copied => self.reallocated.bytes,
            SortKey::Old => self.old.bytes,
        }
    }

    fn median_lifetime_bucket(&self) -> u64 {
        let buckets =
            std::iter::zip(self.lifetimes, self.ages).map(|(freed, live)| total([freed, live]));
        let half = total(buckets.clone()).div_ceil(2);
        let running = buckets.scan(0, |seen: &mut u64, blocks| {
            *seen = seen.saturating_add(blocks);
            Some(*seen)
        });
        running.take_while(|&seen| seen < half).count() as u64
    }
}

impl fmt::Display for SortKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Reads a key's name in any case, with `-`, `_` or a space between its words.
impl FromStr for SortKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_ascii_lowercase().replace(['_', ' '], "-");
        let mut keys = SortKey::ALL.iter().copied();
        keys.find(|key| key.name() == name).ok_or_else(|| {
            let names: Vec<_> = SortKey::ALL.iter().map(|key| key.name()).collect();
            format!("use one of {}", names.join(", "))
        })
    }
}
