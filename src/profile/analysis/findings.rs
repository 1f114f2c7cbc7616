//! Everything that is worth telling the user, in one list.

use serde::{Deserialize, Serialize};

use super::{Advice, Hotspot, LeakSuspect, OldBlocks, RssBreakdown};
use crate::profile::{Counted, PoolFaults, Printable, Profile};

/// Something that a profile shows to be wrong or wasteful.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// A heading, such as `Leak suspect`.
    pub title: String,
    /// What was found, as plain text on one line.
    pub sentence: String,
    /// The figures behind it. In JSON they sit beside the sentence, with a `kind`.
    #[serde(flatten)]
    pub evidence: Evidence,
}

/// The figures behind a [`Finding`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Evidence {
    /// Live bytes keep growing.
    LeakSuspect(LeakSuspect),
    /// A pool got calls that made no sense.
    PoolFaults {
        /// The pool's name.
        pool: String,
        /// The calls.
        faults: PoolFaults,
    },
    /// Blocks were freed with a wrong size, or were not the allocator's.
    BadFrees {
        /// How many.
        count: u64,
    },
    /// Much of RSS is memory that the program has freed and the allocator keeps.
    Fragmentation(RssBreakdown),
    /// Blocks have outlived the leak threshold.
    OldBlocks(OldBlocks),
    /// Allocations could be saved.
    Advice(Advice),
}

impl Profile {
    /// What is wrong, the gravest kind first. A healthy program has no findings.
    ///
    /// ```
    /// # let profile = heapline::Profile::default();
    /// for finding in profile.findings() {
    ///     eprintln!("{}: {}", finding.title, finding.sentence);
    /// }
    /// ```
    pub fn findings(&self) -> Vec<Finding> {
        self.findings_among(&self.hotspots())
    }

    /// [`findings`](Self::findings), for a caller that has all the hotspots already.
    pub(crate) fn findings_among(&self, hotspots: &[Hotspot]) -> Vec<Finding> {
        let suspects = self.leak_suspects_among(hotspots);
        let mut advice = self.advice_among(hotspots);
        // No capacity is right for a buffer that grows without end.
        advice.retain(|advice| {
            suspects
                .iter()
                .all(|suspect| suspect.origin.as_ref() != Some(&advice.origin))
        });
        let faulty_pools = self.pools.iter().filter(|pool| pool.faults.total() > 0);

        let evidence = (suspects.into_iter().map(Evidence::LeakSuspect))
            .chain(faulty_pools.map(|pool| Evidence::PoolFaults {
                pool: pool.name.clone(),
                faults: pool.faults,
            }))
            .chain((self.bad_frees > 0).then_some(Evidence::BadFrees {
                count: self.bad_frees,
            }))
            .chain(self.fragmentation().map(Evidence::Fragmentation))
            .chain(self.old_blocks_among(hotspots).map(Evidence::OldBlocks))
            .chain(advice.into_iter().map(Evidence::Advice));
        evidence.map(Finding::new).collect()
    }
}

impl Finding {
    /// The site whose stack shows best where it is, as an index into [`Profile::sites`].
    pub fn site(&self) -> Option<u32> {
        match &self.evidence {
            Evidence::LeakSuspect(suspect) => suspect.site,
            Evidence::Advice(advice) => Some(advice.site),
            _ => None,
        }
    }

    fn new(evidence: Evidence) -> Finding {
        let (title, sentence) = match &evidence {
            Evidence::LeakSuspect(suspect) => ("Leak suspect", suspect.to_string()),
            Evidence::PoolFaults { pool, faults } => ("Pool faults", pool_faults(pool, faults)),
            Evidence::BadFrees { count } => (
                "Bad frees",
                format!(
                    "{} gave a wrong size or a foreign block, so live bytes are a little off. Check unsafe and FFI code.",
                    Counted(*count, "free"),
                ),
            ),
            Evidence::Fragmentation(rss) => {
                ("Fragmentation", format!("{rss} {}", RssBreakdown::REMEDY))
            }
            Evidence::OldBlocks(old) => ("Old blocks", old.to_string()),
            Evidence::Advice(advice) => ("Advice", advice.to_string()),
        };
        Finding {
            title: title.into(),
            sentence,
            evidence,
        }
    }
}

fn pool_faults(pool: &str, faults: &PoolFaults) -> String {
    let kinds = [
        Counted(faults.double_frees, "double free"),
        Counted(faults.unknown_frees, "unknown free"),
        Counted(faults.reused_ids, "reused live id"),
    ];
    let seen: Vec<_> = kinds
        .iter()
        .filter(|kind| kind.0 > 0)
        .map(Counted::to_string)
        .collect();
    format!("Pool {} had {}.", Printable(pool), seen.join(", "))
}
