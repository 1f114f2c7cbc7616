//! Allocations that the program could do without.

use std::cmp::Reverse;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::regions::calls;
use super::{Hotspot, Origin};
use crate::profile::units::Count;
use crate::profile::{Amount, Bytes, Code, Profile};

/// An estimate from fewer samples is too rough to advise on.
const MIN_SAMPLES: u64 = 8;
/// A hotspot matters from this share of the program's calls or bytes: one in so many.
const NOTABLE_SHARE: u64 = 20;
/// The same in a dependency, where the user can do less about it.
const NOTABLE_SHARE_ELSEWHERE: u64 = 4;
/// The fewest calls that are worth saving for their own sake.
const MANY_CALLS: u64 = 1000;
/// Fewer regrowths than that matter if there are this many, and they come to `LARGE_BYTES`.
const MANY_REGROWTHS: u64 = 16;
const LARGE_BYTES: u64 = 1 << 20;

/// A change that would save a notable share of the program's allocations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Advice {
    /// What to do.
    pub remedy: Remedy,
    /// Where.
    pub origin: Origin,
    /// The hotspot's largest site, as an index into [`Profile::sites`].
    pub site: u32,
    /// The reallocations or temporaries that it would save.
    pub count: u64,
    /// The bytes that the reallocations copied, or that the temporaries came to.
    pub bytes: u64,
    /// Whether those two are exact.
    pub exact: bool,
}

/// What an [`Advice`] suggests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Remedy {
    /// Buffers are regrown many times: give them their size at the start.
    WithCapacity,
    /// Blocks are freed as soon as they are used: keep one and reuse it.
    Reuse,
}

impl Profile {
    /// Advice for the heap's hotspots: the program's own first, then by the calls saved.
    pub fn advice(&self) -> Vec<Advice> {
        self.advice_among(&self.hotspots())
    }

    pub(super) fn advice_among(&self, hotspots: &[Hotspot]) -> Vec<Advice> {
        let mut advice: Vec<_> = hotspots
            .iter()
            .filter_map(|hotspot| self.advise(hotspot))
            .collect();
        advice.sort_by_key(|advice| Reverse((self.is_own(&advice.origin), advice.count)));
        advice
    }

    fn advise(&self, hotspot: &Hotspot) -> Option<Advice> {
        let figures = &hotspot.figures;
        if hotspot.pool.is_some()
            || hotspot.origin == Origin::Other
            || figures.samples < MIN_SAMPLES
        {
            return None;
        }
        let allocated = figures.allocated;
        let share = if self.is_own(&hotspot.origin) {
            NOTABLE_SHARE
        } else {
            NOTABLE_SHARE_ELSEWHERE
        };
        let many = |count| count >= MANY_CALLS.max(calls(&self.totals) / share);
        let large = allocated.bytes >= LARGE_BYTES.max(self.totals.allocated_bytes / share);
        let matters = |count| many(count) || large && count >= MANY_CALLS;
        let regrown = self.regrown(hotspot);
        let regrowths = regrown.blocks;

        // The share is low because one sample of a buffer's small first block stands for thousands.
        let regrows = regrowths >= allocated.blocks / 8
            && (many(regrowths) || large && regrowths >= MANY_REGROWTHS);
        let (remedy, count, bytes) = if regrows {
            (Remedy::WithCapacity, regrowths, regrown.bytes)
        } else {
            let temporaries = figures.temporaries(&self.thresholds)?;
            let bytes_each = allocated.bytes.checked_div(figures.new_blocks())?;
            matters(temporaries).then_some((
                Remedy::Reuse,
                temporaries,
                temporaries.saturating_mul(bytes_each),
            ))?
        };
        Some(Advice {
            remedy,
            origin: hotspot.origin.clone(),
            site: hotspot.sites[0],
            count,
            bytes,
            exact: figures.exact,
        })
    }

    fn is_own(&self, origin: &Origin) -> bool {
        matches!(origin, Origin::Named { head, via: None } if self.code(head) == Code::Program)
    }

    /// The reallocations that made a block larger. No capacity would prevent the others.
    fn regrown(&self, hotspot: &Hotspot) -> Amount {
        let sites = hotspot.sites.iter().map(|&site| &self.sites[site as usize]);
        let mut regrown = hotspot.figures.reallocated;
        for shrunk in sites.filter_map(|site| site.shrunk) {
            regrown.blocks = regrown.blocks.saturating_sub(shrunk.blocks);
            regrown.bytes = regrown.bytes.saturating_sub(shrunk.bytes);
        }
        regrown
    }
}

impl Advice {
    /// The sentence, without its subject.
    pub(crate) fn describe(&self) -> String {
        let about = if self.exact { "" } else { "about " };
        let (count, bytes) = (Count(self.count), Bytes(self.bytes));
        match self.remedy {
            Remedy::WithCapacity => {
                format!(
                    "regrew buffers {about}{count} times and copied {bytes}: size them with `with_capacity` or `reserve`"
                )
            }
            Remedy::Reuse => format!(
                "made {about}{count} temporaries ({bytes}), each freed within 1ms: keep one and reuse it"
            ),
        }
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}.", self.origin, self.describe())
    }
}
