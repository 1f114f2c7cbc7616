//! What changed between two profiles.

use std::cmp::Reverse;
use std::fmt;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::analysis::{OriginKey, Origins, calls};
use super::units::{Count, place, total};
use super::{Amount, Bytes, Counted, Origin, Printable, Profile, Stacks, Stats};

/// A change in an estimate is taken as real from this many standard errors.
const REAL_ERRORS: f64 = 3.0;
/// The most rows of each list that are displayed.
const ROWS: usize = 15;

/// What changed between two profiles; see [`Profile::diff`]. It displays as a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diff {
    /// The whole heap.
    pub totals: Change<Stats>,
    /// The regions that changed, by path, the largest change first.
    pub regions: Vec<NamedChange>,
    /// The pools that changed, by name, the largest change first.
    pub pools: Vec<NamedChange>,
    /// The sites that changed, the largest change first. `None` if either profile has no stacks.
    pub sites: Option<Vec<SiteChange>>,
}

/// Figures in the earlier profile and in the later. They are 0 in one that lacks the thing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change<T> {
    /// In the earlier profile.
    pub before: T,
    /// In the later.
    pub after: T,
}

impl<T> Change<T> {
    /// How much one figure rose, such as `|stats| stats.live_bytes`.
    pub fn by(&self, figure: impl Fn(&T) -> u64) -> i128 {
        i128::from(figure(&self.after)) - i128::from(figure(&self.before))
    }
}

/// How a region or a pool changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NamedChange {
    /// The region's path or the pool's name.
    pub name: String,
    /// Its counters.
    pub stats: Change<Stats>,
}

/// How the sites of one function changed, in one region and pool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SiteChange {
    /// The function, with the line whose allocated bytes are the most, in the later profile if it can be.
    pub origin: Origin,
    /// The region's path.
    pub region: Option<String>,
    /// The pool's name, or `None` for the heap.
    pub pool: Option<String>,
    /// Allocations and reallocations together, and their sizes.
    pub allocated: Change<Amount>,
    /// Held at the time of the profile.
    pub live: Change<Amount>,
    /// Held when the process's heap was at its peak.
    pub at_peak: Change<Amount>,
    /// Whether every block was recorded in both profiles.
    pub exact: bool,
    /// Whether sampling alone could have made the change.
    pub within_noise: bool,
}

impl Profile {
    /// What changed from `before` to this profile: two snapshots, or runs of two builds.
    ///
    /// Sites match by function name, since addresses and lines move from build to build.
    ///
    /// ```
    /// # let (before, after) = (heapline::Profile::default(), heapline::Profile::default());
    /// let diff = after.diff(&before);
    /// assert!(diff.totals.by(|stats| stats.live_bytes) <= 0, "{diff}");
    /// ```
    pub fn diff(&self, before: &Profile) -> Diff {
        let profiles = [before, self];
        let has_stacks = profiles
            .iter()
            .all(|profile| profile.sampling.stacks != Stacks::Off);
        Diff {
            totals: Change {
                before: before.totals,
                after: self.totals,
            },
            regions: named_changes(profiles.map(|profile| {
                profile
                    .regions
                    .iter()
                    .map(|region| (&region.path, region.stats))
            })),
            pools: named_changes(
                profiles.map(|profile| profile.pools.iter().map(|pool| (&pool.name, pool.stats))),
            ),
            sites: has_stacks.then(|| site_changes(profiles)),
        }
    }
}

impl<T> Change<T> {
    /// `before` for 0 and `after` for 1, as the two profiles are numbered here.
    fn side(&mut self, side: usize) -> &mut T {
        if side == 0 {
            &mut self.before
        } else {
            &mut self.after
        }
    }
}

fn named_changes<'a>(sides: [impl Iterator<Item = (&'a String, Stats)>; 2]) -> Vec<NamedChange> {
    let mut by_name = std::collections::BTreeMap::<_, Change<Stats>>::new();
    for (side, named) in sides.into_iter().enumerate() {
        for (name, stats) in named {
            *by_name.entry(name).or_default().side(side) = stats;
        }
    }
    let changed = by_name
        .into_iter()
        .filter(|(_, stats)| stats.before != stats.after);
    let mut changes: Vec<_> = changed
        .map(|(name, stats)| NamedChange {
            name: name.clone(),
            stats,
        })
        .collect();
    changes.sort_by_key(|change| Row::of_stats(&change.stats).rank());
    changes
}

/// What a site is matched by.
#[derive(PartialEq, Eq, Hash)]
enum Name<'a> {
    Functions(&'a str, Option<&'a str>),
    /// Offsets mean the same in two profiles only if the build does, and the origin has both.
    Unnamed(Origin),
}

fn site_changes(profiles: [&Profile; 2]) -> Vec<SiteChange> {
    let mut places = HashMap::new();
    let mut changes: Vec<SiteChange> = Vec::new();
    for (side, profile) in profiles.into_iter().enumerate() {
        let mut origins = Origins::new(profile);
        let mut sites: Vec<_> = profile.sites.iter().collect();
        // The last site to be added gives the line.
        sites.sort_by_cached_key(|site| site.allocated.bytes);
        for site in sites {
            let origin = origins.of(site);
            let name = match origin {
                OriginKey::Named(head, via) => Name::Functions(&head.function, via),
                _ => Name::Unnamed(origin.to_origin(profile)),
            };
            let region = site
                .region
                .map(|region| &profile.regions[region as usize].path);
            let pool = site.pool.map(|pool| &profile.pools[pool as usize].name);
            let place = *places.entry((name, region, pool)).or_insert_with(|| {
                changes.push(SiteChange::new(region.cloned(), pool.cloned()));
                changes.len() - 1
            });
            let change = &mut changes[place];
            change.origin = origin.to_origin(profile);
            change.exact &= site.exact;
            *change.allocated.side(side) += site.allocated;
            *change.live.side(side) += site.live;
            *change.at_peak.side(side) += site.at_peak;
        }
    }
    changes.retain(|change| {
        change
            .amounts()
            .iter()
            .any(|amount| amount.before != amount.after)
    });
    changes
        .iter_mut()
        .for_each(|change| change.weigh_noise(profiles));
    changes.sort_by_cached_key(|change| (change.within_noise, Row::of_site(change).rank()));
    changes
}

impl SiteChange {
    fn new(region: Option<String>, pool: Option<String>) -> SiteChange {
        let none = Change::default();
        SiteChange {
            origin: Origin::Other,
            region,
            pool,
            allocated: none,
            live: none,
            at_peak: none,
            exact: true,
            within_noise: false,
        }
    }

    fn amounts(&self) -> [Change<Amount>; 3] {
        [self.allocated, self.live, self.at_peak]
    }

    fn weigh_noise(&mut self, [before, after]: [&Profile; 2]) {
        let gaps = [before, after].map(|profile| profile.sampling.gap_bytes);
        // Two snapshots of one run share their samples, so only those taken in between are noise.
        let one_run = (before.pid, before.started_unix_ms) == (after.pid, after.started_unix_ms);
        // A site that a sampled profile lacks may just have been skipped.
        let Change {
            before: earlier,
            after: later,
        } = self.allocated;
        let skippable = |seen: Amount, gap, other: Amount| {
            seen.blocks == 0 && other.bytes / other.blocks.max(1) < gap
        };
        self.exact &=
            one_run || !skippable(earlier, gaps[0], later) && !skippable(later, gaps[1], earlier);

        let is_noise = |amount: &Change<Amount>| {
            let change = amount.by(|amount| amount.bytes).abs() as f64;
            let larger = amount.before.bytes.max(amount.after.bytes) as f64;
            let variance = match one_run {
                true => change * gaps[0].max(gaps[1]) as f64,
                false => larger * total(gaps) as f64,
            };
            change <= REAL_ERRORS * variance.sqrt()
        };
        self.within_noise = !self.exact && self.amounts().iter().all(is_noise);
    }
}

/// The changes that one line of the table shows.
struct Row {
    live: i128,
    peak: i128,
    allocated: i128,
    calls: i128,
}

impl Row {
    fn of_stats(stats: &Change<Stats>) -> Row {
        Row {
            live: stats.by(|stats| stats.live_bytes),
            peak: stats.by(|stats| stats.peak_bytes),
            allocated: stats.by(|stats| stats.allocated_bytes),
            calls: stats.by(calls),
        }
    }

    fn of_site(site: &SiteChange) -> Row {
        let [allocated, live, peak] = site
            .amounts()
            .map(|amount| amount.by(|amount| amount.bytes));
        Row {
            live,
            peak,
            allocated,
            calls: site.allocated.by(|amount| amount.blocks),
        }
    }

    /// Memory held comes before memory passed through.
    fn rank(&self) -> Reverse<[i128; 3]> {
        Reverse([
            self.live.abs().max(self.peak.abs()),
            self.allocated.abs(),
            self.calls.abs(),
        ])
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let signed = |change: i128, show: fn(u64) -> String| match change.signum() {
            0 => "0".into(),
            sign => format!(
                "{}{}",
                if sign > 0 { '+' } else { '-' },
                show(change.unsigned_abs() as u64)
            ),
        };
        for bytes in [self.live, self.peak, self.allocated] {
            write!(f, "{:>12}", signed(bytes, |bytes| Bytes(bytes).to_string()))?;
        }
        write!(
            f,
            "{:>9}",
            signed(self.calls, |count| Count(count).to_string())
        )
    }
}

/// A heading, and the first rows under it.
fn list(
    f: &mut fmt::Formatter<'_>,
    [peak, title]: [&str; 2],
    rows: impl ExactSizeIterator<Item = (Row, String)>,
) -> fmt::Result {
    let count = rows.len();
    if count > 0 {
        writeln!(
            f,
            "\n{:>12}{peak:>12}{:>12}{:>9}  {title}",
            "live", "allocated", "count"
        )?;
    }
    for (row, name) in rows.take(ROWS) {
        writeln!(f, "{row}  {name}")?;
    }
    if count > ROWS {
        writeln!(f, "{:47}and {} more", "", count - ROWS)?;
    }
    Ok(())
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Change { before, after } = self.totals;
        let [live, peak] = [
            [before.live_bytes, after.live_bytes],
            [before.peak_bytes, after.peak_bytes],
        ]
        .map(|pair| pair.map(Bytes));
        writeln!(
            f,
            "Heap: live {} -> {}, peak {} -> {}",
            live[0], live[1], peak[0], peak[1]
        )?;
        list(
            f,
            ["peak", "Total"],
            [(Row::of_stats(&self.totals), "heap".into())].into_iter(),
        )?;
        for (title, changes) in [("Regions", &self.regions), ("Pools", &self.pools)] {
            let rows = changes.iter().map(|change| {
                (
                    Row::of_stats(&change.stats),
                    Printable(&change.name).to_string(),
                )
            });
            list(f, ["peak", title], rows)?;
        }
        let Some(sites) = &self.sites else {
            return writeln!(
                f,
                "\nSites are not compared, since a profile was taken with stacks off."
            );
        };
        let (noise, real): (Vec<_>, Vec<_>) = sites.iter().partition(|site| site.within_noise);
        let rows = real.iter().map(|site| {
            let estimated = if site.exact { "" } else { "(estimated) " };
            let place = place(site.region.as_deref(), site.pool.as_deref());
            (
                Row::of_site(site),
                format!("{estimated}{}{place}", site.origin),
            )
        });
        list(f, ["at peak", "Sites"], rows)?;
        match noise.len() as u64 {
            0 => Ok(()),
            count => writeln!(
                f,
                "\n{} changed by no more than sampling could explain.",
                Counted(count, "site")
            ),
        }
    }
}
