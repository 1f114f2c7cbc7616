//! Tells growth from turnover: a part that gains only what the rest of the heap gives up.
//!
//! Blocks from before the profile have no site, so a full cache whose entries are being replaced
//! seems to grow from nothing. So does the far end of a move. The exact whole stays flat.

use std::collections::BTreeSet;

use super::Hotspot;
use super::growth::{self, Floor, since};
use super::leaks::Lead;
use crate::profile::{Profile, SeriesKind};

/// The whole is flat if it moves by no more than this share of the rise that it fails to show.
const FLAT_SHARE: f64 = 0.125;
/// Two rises that differ by less than this share could be taken for each other.
const LIKE_SHARE: f64 = 0.25;

impl Profile {
    /// The indices of the `leads` in a pool, or on the heap, that only replace what else is freed.
    pub(super) fn turnover(
        &self,
        pool: Option<u32>,
        leads: &[Lead],
        hotspots: &[Hotspot],
    ) -> Option<BTreeSet<usize>> {
        let leads = || (0..).zip(leads).filter(|(_, lead)| lead.pool == pool);
        let since_ns = leads().map(|(_, lead)| lead.growth.since_ns).max()?;
        let ends_ns = match &self.history.window_ends_ns[..] {
            [] => &self.timeline.times_ns,
            ends_ns => ends_ns,
        };
        let in_windows = |kind| {
            let floors = self.series_floors(self.timeline.series(kind)?);
            Some(growth::coarsen(&floors, ends_ns))
        };
        let parts = leads().filter_map(|(index, lead)| {
            let floors = match lead.hotspot {
                Some(hotspot) => self.floors(hotspot),
                None => in_windows(SeriesKind::Region(lead.region?))?,
            };
            Some((index, Levels::of(&floors, since_ns)?))
        });
        let parts: Vec<_> = parts.collect();
        let mut whole = in_windows(pool.map_or(SeriesKind::Heap, SeriesKind::Pool))?;
        let mut found = unseen(Levels::of(&whole, since_ns)?, &parts);

        // Other hotspots may swing. Without them, the leads and the older blocks are what is left.
        // A region's lead has hotspots of its own among them, so it cannot be judged this way.
        let named: Option<BTreeSet<_>> = leads()
            .map(|(_, lead)| Some(lead.hotspot?.sites[0]))
            .collect();
        if let Some(named) = named {
            let others = hotspots.iter().filter(|other| {
                other.pool == pool
                    && other.figures.bytes_per_sample(self) == 0.0
                    && !named.contains(&other.sites[0])
            });
            for floor in others.flat_map(|other| self.floors(other)) {
                if let Ok(at) = whole.binary_search_by_key(&floor.end_ns, |floor| floor.end_ns) {
                    whole[at].bytes = whole[at].bytes.saturating_sub(floor.bytes);
                }
            }
            found.extend(unseen(Levels::of(&whole, since_ns)?, &parts));
        }
        Some(found.into_iter().collect())
    }
}

/// The median floor in each quarter of a stretch. Medians ignore a start-up and brief swings.
#[derive(Clone, Copy)]
struct Levels([f64; 4]);

impl Levels {
    /// The levels from `since_ns` on, if there are enough floors.
    fn of(floors: &[Floor], since_ns: u64) -> Option<Levels> {
        let floors = since(floors, since_ns);
        let end_ns = floors.last()?.end_ns;
        let mut quarters = [const { Vec::new() }; 4];
        for floor in floors {
            let left = end_ns.saturating_sub(floor.end_ns) as f64;
            let quarter = 4.0 * left / end_ns.saturating_sub(since_ns) as f64;
            quarters[3 - (quarter as usize).min(3)].push(floor.bytes);
        }
        let mut levels = [0.0; 4];
        for (level, mut bytes) in levels.iter_mut().zip(quarters) {
            bytes.sort_unstable();
            let last = bytes.len().checked_sub(1)?;
            *level = (bytes[last / 2] as f64 + bytes[last.div_ceil(2)] as f64) / 2.0;
        }
        Some(Levels(levels))
    }

    fn steps(self) -> [f64; 3] {
        std::array::from_fn(|at| self.0[at + 1] - self.0[at])
    }

    fn rise(self) -> f64 {
        self.0[3] - self.0[0]
    }

    fn range(self) -> f64 {
        let levels = self.0.into_iter();
        levels.clone().fold(f64::MIN, f64::max) - levels.fold(f64::MAX, f64::min)
    }

    /// What is left of these without `part`, if they rose with it throughout.
    fn without(self, part: Levels) -> Option<Levels> {
        let mut steps = self.steps().into_iter().zip(part.steps());
        steps
            .all(|(whole, part)| whole >= part / 2.0)
            .then(|| Levels(std::array::from_fn(|at| self.0[at] - part.0[at])))
    }
}

/// The keys of the rising `parts` that `whole` does not show, if it is flat but for the others.
///
/// A whole that falls or swings proves nothing, since a leak may hide in it.
fn unseen(mut whole: Levels, parts: &[(usize, Levels)]) -> Vec<usize> {
    let mut parts = parts.to_vec();
    parts.retain(|(_, part)| part.rise() > 0.0);
    parts.sort_by(|a, b| b.1.rise().total_cmp(&a.1.rise()));
    let (mut unseen, mut unseen_bytes, mut last_seen) = (Vec::new(), 0.0, f64::INFINITY);
    for (key, part) in parts {
        if let Some(rest) = whole.without(part) {
            (whole, last_seen) = (rest, part.rise());
        } else if part.rise() < (1.0 - LIKE_SHARE) * last_seen {
            unseen.push(key);
            unseen_bytes += part.rise();
        }
    }
    if whole.range() > FLAT_SHARE * unseen_bytes {
        unseen.clear();
    }
    unseen
}
