//! Leak suspects: the parts of a running program whose live bytes keep growing.
//!
//! A hotspot is a suspect on its own evidence if its growth is well beyond sampling noise. The
//! timeline's series are exact, so growth there vouches for a hotspot that few samples show, and
//! is reported by itself when no hotspot explains it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::growth::{self, Floor, Growth};
use super::{Hotspot, Origin};
use crate::profile::units::{Elapsed, about, per_hour, place};
use crate::profile::{Bytes, Profile, Series, SeriesKind};

/// Suspects explain a series if they make up this much of its growth, which they only estimate.
const EXPLAINED_SHARE: f64 = 0.25;
/// The most series that are reported without a hotspot, or searched for one.
const MAX_GROWING_SERIES: usize = 100;

/// Live bytes that keep growing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LeakSuspect {
    /// Where they are allocated. `None` if the counters show growth that no recorded stack does.
    pub origin: Option<Origin>,
    /// The site there that holds the most, as an index into [`Profile::sites`].
    pub site: Option<u32>,
    /// The path of the region that holds them, if one does.
    pub region: Option<String>,
    /// The pool's name, or `None` for the heap.
    pub pool: Option<String>,
    /// The bytes held now.
    pub live_bytes: u64,
    /// How long they have been seen to grow.
    pub growing_ns: u64,
    /// How fast.
    pub bytes_per_hour: f64,
    /// When this growth alone would take RSS to the [memory limit](crate::profile::ProcessMemory::limit_bytes).
    /// `None` for a pool, and where RSS or the limit is unknown.
    pub time_to_limit_ns: Option<u64>,
    /// Whether every block was counted.
    pub exact: bool,
}

/// A growth, and the part of the program's memory that it is in.
#[derive(Clone, Copy)]
struct Lead<'a> {
    hotspot: Option<&'a Hotspot>,
    region: Option<u32>,
    pool: Option<u32>,
    live_bytes: u64,
    growth: Growth,
}

impl Profile {
    /// The parts of the program whose live bytes keep growing, fastest first.
    ///
    /// ```
    /// # let profile = heapline::Profile::default();
    /// for suspect in profile.leak_suspects() {
    ///     eprintln!("{suspect}");
    /// }
    /// ```
    pub fn leak_suspects(&self) -> Vec<LeakSuspect> {
        self.leak_suspects_among(&self.hotspots())
    }

    pub(super) fn leak_suspects_among(&self, hotspots: &[Hotspot]) -> Vec<LeakSuspect> {
        let (mut leads, mut unsure) = (Vec::new(), Vec::new());
        for hotspot in hotspots
            .iter()
            .filter(|hotspot| !hotspot.figures.history.is_empty())
        {
            match self.sure_growth(hotspot) {
                Some(growth) => leads.push(self.lead(hotspot, growth)),
                None if hotspot.figures.bytes_per_sample(self) > 0.0 => unsure.push(hotspot),
                None => {}
            }
        }
        for series in self.growing_series() {
            let is_inside = self.inside(&series);
            let inside = leads.iter().filter(|lead| is_inside(lead));
            let enough = EXPLAINED_SHARE * series.growth.bytes_per_hour;
            if inside.map(|lead| lead.growth.bytes_per_hour).sum::<f64>() >= enough {
                continue;
            }
            let vouched = unsure.iter().enumerate().filter_map(|(index, hotspot)| {
                Some((index, self.sparse_lead(hotspot, series.growth.since_ns)?))
            });
            let likeliest = vouched
                .filter(|(_, lead)| lead.growth.bytes_per_hour >= enough && is_inside(lead))
                .max_by_key(|(_, lead)| lead.growth.bytes);
            leads.push(likeliest.map_or(series, |(index, lead)| {
                unsure.swap_remove(index);
                lead
            }));
        }
        leads.sort_by(|a, b| b.growth.bytes_per_hour.total_cmp(&a.growth.bytes_per_hour));
        leads.iter().map(|lead| self.suspect(lead)).collect()
    }

    fn floors(&self, hotspot: &Hotspot) -> Vec<Floor> {
        let figures = &hotspot.figures;
        // A resize frees the old block first, so the least of a buffer that only ever grows is 0
        // in each window that it grows in.
        let site = &self.sites[hotspot.sites[0] as usize];
        let fresh = site
            .allocated
            .blocks
            .saturating_sub(site.reallocated.blocks);
        let only_resizes = site.reallocated.blocks > fresh && fresh <= site.live.blocks;
        let least = figures
            .history
            .iter()
            .map(|&(least, most)| if only_resizes { most } else { least });
        growth::floors(&self.history.window_ends_ns, least)
    }

    fn sure_growth(&self, hotspot: &Hotspot) -> Option<Growth> {
        let (figures, floors) = (&hotspot.figures, self.floors(hotspot));
        if !growth::is_held(&floors, figures.live.bytes) {
            return None;
        }
        let is_filling =
            |growth, idle_ns| hotspot.pool.is_none() && self.pages_are_filling(growth, idle_ns);
        let is_one_buffer = figures.live.blocks <= 2 * hotspot.sites.len() as u64;
        growth::steady(&floors, figures.standard_error(figures.live.bytes, self)).or_else(|| {
            let growth = growth::doubling(&floors, is_filling)?;
            (is_one_buffer && growth.bytes as f64 >= figures.bytes_per_sample(self))
                .then_some(growth)
        })
    }

    /// Whether RSS has lately gained on the heap as it would if a buffer were filling at this rate.
    fn pages_are_filling(&self, growth: Growth, idle_ns: u64) -> bool {
        let watched_ns = idle_ns / 4 * 3;
        let since_ns = self.duration_ns.saturating_sub(watched_ns);
        let first = self
            .timeline
            .times_ns
            .partition_point(|&time| time < since_ns);
        let rise = |kind| {
            let points = self.timeline.series(kind)?.points.get(first..)?;
            let mut least = points.iter().flatten().map(|point| point.min);
            Some(least.next_back()?.saturating_sub(least.min()?))
        };
        let gain = rise(SeriesKind::Rss)
            .zip(rise(SeriesKind::Heap))
            .map(|(rss, heap)| rss.saturating_sub(heap));
        // The kernel counts RSS in batches, so a small gain may be anything.
        let rate = gain
            .filter(|&gain| gain >= 256 << 10)
            .and_then(|gain| per_hour(gain, watched_ns));
        rate.is_some_and(|rate| rate >= growth.bytes_per_hour / 3.0)
    }

    /// The exact series that grow, with each region before those around it, and the heap last.
    fn growing_series(&self) -> Vec<Lead<'static>> {
        let mut growing: Vec<_> = self
            .timeline
            .series
            .iter()
            .filter_map(|series| self.series_lead(series))
            .collect();
        growing.sort_by(|a, b| b.growth.bytes_per_hour.total_cmp(&a.growth.bytes_per_hour));
        growing.truncate(MAX_GROWING_SERIES);
        growing.sort_by_key(|lead| std::cmp::Reverse(lead.region));
        growing
    }

    fn series_lead(&self, series: &Series) -> Option<Lead<'static>> {
        let (region, pool, stats) = match series.kind {
            SeriesKind::Heap => (None, None, &self.totals),
            SeriesKind::Region(region) => {
                (Some(region), None, &self.regions[region as usize].stats)
            }
            SeriesKind::Pool(pool) => (None, Some(pool), &self.pools[pool as usize].stats),
            _ => return None,
        };
        let known = series.points.rsplit(Option::is_none).next()?;
        let floors = growth::floors(
            &self.timeline.times_ns,
            known.iter().flatten().map(|point| point.min),
        );
        let growth =
            growth::steady(&floors, 0.0).filter(|_| growth::is_held(&floors, stats.live_bytes))?;
        Some(Lead {
            hotspot: None,
            region,
            pool,
            live_bytes: stats.live_bytes,
            growth,
        })
    }

    /// The growth since `since_ns` of a hotspot that has too few samples to be sure of it.
    fn sparse_lead<'a>(&self, hotspot: &'a Hotspot, since_ns: u64) -> Option<Lead<'a>> {
        let figures = &hotspot.figures;
        if figures.oldest_ns? < self.duration_ns.saturating_sub(since_ns) / 4 {
            return None;
        }
        let growth = growth::sparse(
            &self.floors(hotspot),
            since_ns,
            figures.bytes_per_sample(self),
        )?;
        Some(self.lead(hotspot, growth))
    }

    fn lead<'a>(&self, hotspot: &'a Hotspot, growth: Growth) -> Lead<'a> {
        Lead {
            hotspot: Some(hotspot),
            region: hotspot.region,
            pool: hotspot.pool,
            live_bytes: hotspot.figures.live.bytes,
            growth,
        }
    }

    /// A test of whether some of a lead's live bytes count in `whole`.
    fn inside(&self, whole: &Lead) -> impl Fn(&Lead) -> bool + use<'_> {
        let (pool, outer) = (whole.pool, whole.region);
        let mut nested = Vec::new();
        for region in 0..self.regions.len() {
            nested.push(
                outer == Some(region as u32)
                    || self.parent(region).is_some_and(|parent| nested[parent]),
            );
        }
        move |part| {
            let in_region = |region: Option<u32>| {
                outer.is_none() || region.is_some_and(|region| nested[region as usize])
            };
            let sites = part.hotspot.iter().flat_map(|hotspot| &hotspot.sites);
            let mut holders = sites
                .map(|&site| &self.sites[site as usize])
                .filter(|site| site.live.bytes > 0);
            part.pool == pool
                && (in_region(part.region) || holders.any(|site| in_region(site.region)))
        }
    }

    fn suspect(&self, lead: &Lead) -> LeakSuspect {
        let sites = lead
            .hotspot
            .iter()
            .flat_map(|hotspot| &hotspot.sites)
            .copied();
        let limits = self
            .memory
            .limit_bytes()
            .zip(self.memory.rss_bytes)
            .filter(|_| lead.pool.is_none());
        let hours_left = limits
            .map(|(limit, rss)| limit.saturating_sub(rss) as f64 / lead.growth.bytes_per_hour);
        LeakSuspect {
            origin: lead.hotspot.map(|hotspot| hotspot.origin.clone()),
            site: sites.max_by_key(|&site| self.sites[site as usize].live.bytes),
            region: lead
                .region
                .map(|region| self.regions[region as usize].path.clone()),
            pool: lead.pool.map(|pool| self.pools[pool as usize].name.clone()),
            live_bytes: lead.live_bytes,
            growing_ns: self.duration_ns.saturating_sub(lead.growth.since_ns),
            bytes_per_hour: lead.growth.bytes_per_hour,
            time_to_limit_ns: hours_left.map(|hours| (hours * 3600e9) as u64),
            exact: lead.hotspot.is_none_or(|hotspot| hotspot.figures.exact),
        }
    }
}

impl LeakSuspect {
    /// The sentence, without its subject.
    pub(crate) fn describe(&self) -> String {
        let mut text = format!(
            "has grown for {} to {}, at {} per hour",
            Elapsed(self.growing_ns),
            about(self.live_bytes, self.exact),
            Bytes(self.bytes_per_hour as u64),
        );
        if let Some(left) = self.time_to_limit_ns {
            text += &format!(": {} until the memory limit", Elapsed(left));
        }
        text
    }

    /// The region and the pool, as far as it has them: ` in region a/b in pool cuda`.
    pub(crate) fn place(&self) -> String {
        place(self.region.as_deref(), self.pool.as_deref())
    }

    /// What to say of a suspect that has no origin.
    pub(crate) const NO_ORIGIN: &str =
        "No one recorded stack explains it. HEAPLINE_STACKS=every records them all.";
}

impl fmt::Display for LeakSuspect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Some(origin) => write!(
                f,
                "Memory from {origin}{} {}.",
                self.place(),
                self.describe()
            ),
            None => write!(
                f,
                "Memory{} {}. {}",
                self.place(),
                self.describe(),
                Self::NO_ORIGIN
            ),
        }
    }
}
