//! How long blocks live.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeBounds;

use serde::{Deserialize, Serialize};

use super::{Figures, Hotspot, history};
use crate::profile::units::total;
use crate::profile::{LIFETIME_BUCKETS, Profile, Thresholds, nanos};

/// A block freed sooner than this is a temporary. It is an edge of every lifetime histogram.
const TEMPORARY_NS: u64 = 1_000_000;

/// How a site's blocks live: cyclic, or else as most of them do. See [`Thresholds`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Pattern {
    /// Freed before [`Thresholds::short`].
    ShortLived,
    /// Lasted from [`Thresholds::short`] to [`Thresholds::long`].
    Medium,
    /// Lasted longer.
    LongLived,
    /// Still live past [`Thresholds::leaked`].
    Leaked,
    /// The live bytes rise and fall repeatedly.
    Cyclic,
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Pattern::ShortLived => "short-lived",
            Pattern::Medium => "medium",
            Pattern::LongLived => "long-lived",
            Pattern::Leaked => "leaked",
            Pattern::Cyclic => "cyclic",
        })
    }
}

/// Numbers of blocks by how long they lived. A live block counts by its age so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lifetimes {
    /// See [`Pattern::ShortLived`].
    pub short_lived: u64,
    /// See [`Pattern::Medium`].
    pub medium: u64,
    /// See [`Pattern::LongLived`].
    pub long_lived: u64,
    /// See [`Pattern::Leaked`].
    pub leaked: u64,
    /// Live, and younger than [`Thresholds::short`], so they may yet turn out to be anything.
    pub undecided: u64,
}

/// The distribution of [`Pattern`]s over the heap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Patterns {
    /// Whether every block was recorded.
    pub exact: bool,
    /// How many blocks lived how long.
    pub blocks: Lifetimes,
    /// How many hotspots show each pattern.
    pub hotspots: BTreeMap<Pattern, u64>,
}

impl Profile {
    /// How the heap's blocks and hotspots divide into patterns, if any stack was recorded.
    pub fn patterns(&self) -> Option<Patterns> {
        self.patterns_among(&self.hotspots())
    }

    pub(crate) fn patterns_among(&self, hotspots: &[Hotspot]) -> Option<Patterns> {
        let heap = Hotspot::heap_total(hotspots)?;
        let mut counts = BTreeMap::new();
        for hotspot in hotspots.iter().filter(|hotspot| hotspot.pool.is_none()) {
            if let Some(pattern) = hotspot.figures.pattern {
                *counts.entry(pattern).or_default() += 1;
            }
        }
        Some(Patterns {
            exact: self.sampling.gap_bytes == 0,
            blocks: heap.blocks_by_lifetime(&self.thresholds),
            hotspots: counts,
        })
    }
}

impl Figures {
    /// These blocks, divided at the profile's `thresholds`.
    pub fn blocks_by_lifetime(&self, thresholds: &Thresholds) -> Lifetimes {
        let [short, long, leaked] =
            [thresholds.short, thresholds.long, thresholds.leaked].map(nanos);
        // Thresholds may be set in any order, and a block must still count once.
        let long = long.max(short);
        let freed = |from, to| count(&self.lifetimes, thresholds, from..to);
        let live = |from, to: u64| count(&self.ages, thresholds, from..to.min(leaked));
        Lifetimes {
            short_lived: freed(0, short),
            medium: total([freed(short, long), live(short, long)]),
            long_lived: total([
                count(&self.lifetimes, thresholds, long..),
                live(long, leaked),
            ]),
            leaked: count(&self.ages, thresholds, leaked..),
            undecided: live(0, short),
        }
    }

    /// About how many bytes were gained of late, from the ages of the live blocks, and in how long:
    /// the last edge of their histogram that is within `max_ns`.
    pub(super) fn gained_lately(&self, max_ns: u64, profile: &Profile) -> Option<(u64, u64)> {
        let edges = profile.thresholds.lifetime_edges_ns();
        let within_ns = edges.into_iter().rfind(|&edge| edge <= max_ns)?;
        let young = count(&self.ages, &profile.thresholds, ..within_ns) as f64;
        // Blocks that come and go account for this many young ones at any moment, at most.
        let stays = edges.into_iter().chain([u64::MAX]).zip(self.lifetimes);
        let passing = stays.map(|(edge, freed)| freed as f64 * edge.min(within_ns) as f64);
        let gained = young - passing.sum::<f64>() / profile.duration_ns as f64;
        let mean_bytes = self.live.bytes.checked_div(self.live.blocks)?;
        Some(((gained * mean_bytes as f64) as u64, within_ns))
    }

    /// The blocks that began here, as opposed to those that were resized here.
    pub(super) fn new_blocks(&self) -> u64 {
        self.allocated
            .blocks
            .saturating_sub(self.reallocated.blocks)
    }

    /// How many new blocks were freed within a millisecond, if that is nine in ten or more.
    pub(super) fn temporaries(&self, thresholds: &Thresholds) -> Option<u64> {
        let new = self.new_blocks();
        let temporaries = count(&self.lifetimes, thresholds, ..TEMPORARY_NS).min(new);
        (temporaries >= new - new / 10).then_some(temporaries)
    }
}

/// The blocks in the buckets that begin within `ages_ns`.
fn count(
    buckets: &[u64; LIFETIME_BUCKETS],
    thresholds: &Thresholds,
    ages_ns: impl RangeBounds<u64>,
) -> u64 {
    let starts = std::iter::once(0).chain(thresholds.lifetime_edges_ns());
    let within = starts
        .zip(buckets)
        .filter(|(start, _)| ages_ns.contains(start));
    total(within.map(|(_, &blocks)| blocks))
}

pub(super) fn of(figures: &Figures, profile: &Profile) -> Option<Pattern> {
    let thresholds = &profile.thresholds;
    // Whatever is allocated per request swings a little, and more so as samples come and go.
    let min_swing =
        (profile.totals.peak_bytes / 10).max((8.0 * figures.bytes_per_sample(profile)) as u64);
    let lasting = count(&figures.lifetimes, thresholds, TEMPORARY_NS..);
    if lasting > count(&figures.lifetimes, thresholds, ..TEMPORARY_NS) / 2
        && history::cycles(&figures.history, min_swing) >= 2
    {
        return Some(Pattern::Cyclic);
    }
    let blocks = figures.blocks_by_lifetime(thresholds);
    // Those that were resized on another line have ended their lives there.
    let stayed = total(figures.lifetimes.into_iter().chain(figures.ages));
    let classes = [
        (figures.new_blocks().saturating_sub(stayed), None),
        (blocks.undecided, None),
        (blocks.short_lived, Some(Pattern::ShortLived)),
        (blocks.medium, Some(Pattern::Medium)),
        (blocks.long_lived, Some(Pattern::LongLived)),
        (blocks.leaked, Some(Pattern::Leaked)),
    ];
    classes
        .into_iter()
        .filter(|&(blocks, _)| blocks > 0)
        .max()?
        .1
}
