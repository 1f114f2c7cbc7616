//! Follows the memory level through every reading, so that the reporter, which looks seldom and can
//! be busy for long, misses no rise and no fall.

use crate::timeline::tick::Level;

/// Crossings past this many are dropped while an alarm is behind, or it would never catch up.
const MOST_OWED: u32 = 16;

#[derive(Default)]
pub(super) struct Watch {
    /// The latest that was known. It stands while debug info is read, which is no fall.
    rss_bytes: u64,
    /// The heap with all pools, or RSS, whichever is more.
    level_bytes: u64,
    /// The least since [`Watch::take_levels`].
    low_bytes: u64,
    thresholds: Vec<Threshold>,
}

struct Threshold {
    bytes: u64,
    is_armed: bool,
    owed: u32,
}

impl Watch {
    pub fn new(thresholds: impl Iterator<Item = u64>) -> Watch {
        let armed = |bytes| Threshold {
            bytes,
            is_armed: true,
            owed: 0,
        };
        Watch {
            thresholds: thresholds.map(armed).collect(),
            ..Watch::default()
        }
    }

    pub fn note(&mut self, level: Level) {
        self.rss_bytes = level.rss_bytes.unwrap_or(self.rss_bytes);
        self.level_bytes = level.held_bytes.max(self.rss_bytes);
        self.low_bytes = self.low_bytes.min(self.level_bytes);
        let high_bytes = level.high_bytes.max(self.level_bytes);
        for threshold in &mut self.thresholds {
            if threshold.is_armed && high_bytes >= threshold.bytes {
                threshold.is_armed = false;
                threshold.owed = MOST_OWED.min(threshold.owed + 1);
            }
            threshold.is_armed |= self.level_bytes < threshold.bytes - threshold.bytes / 10;
        }
    }

    /// The least level since the last call, and the latest.
    pub fn take_levels(&mut self) -> (u64, u64) {
        let low_bytes = std::mem::replace(&mut self.low_bytes, self.level_bytes);
        (low_bytes, self.level_bytes)
    }

    /// Takes one crossing of a threshold, if there is one that its alarm has not had.
    pub fn take_crossing(&mut self, threshold: usize) -> bool {
        let owed = &mut self.thresholds[threshold].owed;
        std::mem::replace(owed, owed.saturating_sub(1)) > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After readings of held bytes, their high-water mark and RSS, with a threshold of 100.
    fn watch(readings: &[(u64, u64, Option<u64>)]) -> Watch {
        let mut watch = Watch::new([100].into_iter());
        for &(held_bytes, high_bytes, rss_bytes) in readings {
            watch.note(Level {
                held_bytes,
                high_bytes,
                rss_bytes,
            });
        }
        watch
    }

    fn crossings(readings: &[(u64, u64, Option<u64>)]) -> usize {
        let mut watch = watch(readings);
        std::iter::from_fn(|| watch.take_crossing(0).then_some(())).count()
    }

    #[test]
    fn each_crossing_counts_once() {
        assert_eq!(crossings(&[(5, 99, None)]), 0);
        assert_eq!(crossings(&[(5, 100, None); 3]), 3);
        assert_eq!(crossings(&[(5, 100, None); 99]), MOST_OWED as usize);
        // The mark of the reading that sees the fall is still the old level.
        assert_eq!(crossings(&[(200, 200, None), (5, 200, None)]), 1);
        for (dip, expected) in [(90, 1), (89, 2)] {
            let readings = [(100, 100, None), (dip, 100, None), (100, 100, None)];
            assert_eq!(crossings(&readings), expected);
        }
    }

    #[test]
    fn an_unknown_rss_is_no_fall() {
        let readings = [(5, 5, Some(200)), (5, 5, None), (5, 5, Some(200))];
        assert_eq!(crossings(&readings), 1);
    }

    #[test]
    fn a_fall_between_two_looks_is_kept() {
        let mut watch = watch(&[(80, 80, None)]);
        watch.take_levels();
        for held_bytes in [7, 80] {
            watch.note(Level {
                held_bytes,
                high_bytes: 80,
                rss_bytes: None,
            });
        }
        assert_eq!([(); 2].map(|()| watch.take_levels()), [(7, 80), (80, 80)]);
    }
}
