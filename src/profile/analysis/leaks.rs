//! Leak suspects: the parts of a running program whose live bytes keep growing.
//!
//! A hotspot is a suspect on its own evidence if its growth is well beyond sampling noise. The
//! timeline's series are exact, so growth there vouches for a hotspot that few samples show, and
//! is reported by itself when no hotspot explains it. A flat heap shows a rise to be turnover.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::growth::{self, Floor, Growth};
use super::{Hotspot, Origin};
use crate::profile::units::{Elapsed, about, per_hour, place, total};
use crate::profile::{Bytes, Profile, Series, SeriesKind, Stacks};

/// Suspects explain a series if they make up this much of its growth, which they only estimate.
const EXPLAINED_SHARE: f64 = 0.25;
/// Random samples of a steady leak pause for this many mean gaps once in 150 times, and once in
/// 160,000. The longer pause is believed only if nothing else explains a series.
const SAMPLE_PAUSES: [f64; 2] = [5.0, 12.0];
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
    /// Whether every block had its stack recorded, so that recording more would name no origin.
    #[serde(default)]
    pub all_stacks_recorded: bool,
}

/// A growth, and the part of the program's memory that it is in.
#[derive(Clone, Copy)]
pub(super) struct Lead<'a> {
    pub hotspot: Option<&'a Hotspot>,
    pub region: Option<u32>,
    pub pool: Option<u32>,
    pub live_bytes: u64,
    pub growth: Growth,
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
        for hotspot in hotspots {
            match self.sure_growth(hotspot) {
                Some(growth) => leads.push(self.lead(hotspot, growth)),
                None if self.may_hide_growth(hotspot) => unsure.push(hotspot),
                None => {}
            }
        }
        let growing = self.growing_series();
        let (regions, wholes) = growing.split_at(growing.partition_point(|it| it.region.is_some()));
        for &region in regions {
            leads.extend(self.explain(region, &leads, &mut unsure));
        }
        // Turnover goes first, or it would pass for the cause of a real rise in the whole.
        let pools: BTreeSet<_> = leads.iter().map(|lead| lead.pool).collect();
        for pool in pools {
            let turnover = self.turnover(pool, &leads, hotspots).unwrap_or_default();
            for index in turnover.into_iter().rev() {
                leads.remove(index);
            }
        }
        for &whole in wholes {
            leads.extend(self.explain(whole, &leads, &mut unsure));
        }
        leads.sort_by(|a, b| b.growth.bytes_per_hour.total_cmp(&a.growth.bytes_per_hour));
        leads.iter().map(|lead| self.suspect(lead)).collect()
    }

    /// The lead to add for a growing series, unless `leads` explain it: the likeliest of the
    /// `unsure` hotspots, which is taken from them, or else the series itself.
    fn explain<'a>(
        &self,
        series: Lead<'a>,
        leads: &[Lead],
        unsure: &mut Vec<&'a Hotspot>,
    ) -> Option<Lead<'a>> {
        let is_inside = self.inside(&series);
        let inside = leads.iter().filter(|lead| is_inside(lead));
        let enough = EXPLAINED_SHARE * series.growth.bytes_per_hour;
        if inside.map(|lead| lead.growth.bytes_per_hour).sum::<f64>() >= enough {
            return None;
        }
        let likeliest = SAMPLE_PAUSES.into_iter().find_map(|max_pause| {
            let vouched = unsure.iter().enumerate().filter_map(|(index, hotspot)| {
                let growth = self
                    .sparse_growth(hotspot, series.growth.since_ns, max_pause)
                    .filter(|growth| growth.bytes_per_hour >= enough)
                    .or_else(|| self.growth_by_age(hotspot, series.growth))?;
                Some((index, self.lead(hotspot, growth)))
            });
            vouched
                .filter(|(_, lead)| is_inside(lead))
                .max_by_key(|(_, lead)| lead.growth.bytes)
        });
        Some(likeliest.map_or(series, |(index, lead)| {
            unsure.swap_remove(index);
            lead
        }))
    }

    pub(super) fn floors(&self, hotspot: &Hotspot) -> Vec<Floor> {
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
        let error = figures.standard_error(figures.live.bytes, self);
        growth::steady(&floors, error).or_else(|| {
            let growth = growth::doubling(&floors, is_filling)?;
            let (bytes, live) = (growth.bytes as f64, figures.live);
            let is_sure = if live.blocks <= 2 * hotspot.sites.len() as u64 {
                bytes >= figures.bytes_per_sample(self)
            } else {
                // Many blocks step up together as batches arrive too, but then they are no larger.
                let have_grown = live.bytes / live.blocks / 3 >= figures.mean_bytes? / 2;
                have_grown && bytes >= growth::SURE_ERRORS * error
            };
            is_sure.then_some(growth)
        })
    }

    /// Whether a hotspot could be growing though its history does not show it for sure.
    fn may_hide_growth(&self, hotspot: &Hotspot) -> bool {
        let figures = &hotspot.figures;
        !figures.history.is_empty() && figures.bytes_per_sample(self) > 0.0
            || self.is_scattered(hotspot)
    }

    /// Whether most of what a hotspot holds is in sites too small or too many to have been
    /// followed from their first block.
    fn is_scattered(&self, hotspot: &Hotspot) -> bool {
        let sites = hotspot.sites.iter().map(|&site| &self.sites[site as usize]);
        let unfollowed = sites.filter(|site| !matches!(site.history[..], [(0, _), ..]));
        let bytes = total(unfollowed.map(|site| site.live.bytes));
        bytes >= growth::MIN_BYTES.max(hotspot.figures.live.bytes / 2)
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

    /// The floors of a series since it was last unknown.
    pub(super) fn series_floors(&self, series: &Series) -> Vec<Floor> {
        let known = series
            .points
            .rsplit(Option::is_none)
            .next()
            .unwrap_or_default();
        let least = known.iter().flatten().map(|point| point.min);
        growth::floors(&self.timeline.times_ns, least)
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
        let floors = self.series_floors(series);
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
    fn sparse_growth(&self, hotspot: &Hotspot, since_ns: u64, max_pause: f64) -> Option<Growth> {
        let figures = &hotspot.figures;
        let bytes_per_sample = figures.bytes_per_sample(self);
        if bytes_per_sample == 0.0
            || figures.oldest_ns? < self.duration_ns.saturating_sub(since_ns) / 4
        {
            return None;
        }
        growth::sparse(&self.floors(hotspot), since_ns, bytes_per_sample, max_pause)
    }

    /// A scattered hotspot's part in the growth of a `series`, if its blocks' ages show a like rate.
    fn growth_by_age(&self, hotspot: &Hotspot, series: Growth) -> Option<Growth> {
        let figures = &hotspot.figures;
        let series_ns = self.duration_ns.saturating_sub(series.since_ns);
        let span_ns = figures.oldest_ns?.min(series_ns);
        if span_ns < series_ns / 2 || !self.is_scattered(hotspot) {
            return None;
        }
        let (bytes, within_ns) = figures.gained_lately(span_ns / 4 * 3, self)?;
        let rate = per_hour(bytes, within_ns)?;
        let is_like =
            (EXPLAINED_SHARE..=1.0 / EXPLAINED_SHARE).contains(&(rate / series.bytes_per_hour));
        let is_sure = bytes as f64 >= growth::SURE_ERRORS * figures.standard_error(bytes, self);
        let bytes_per_hour = rate.min(series.bytes_per_hour);
        (is_like && is_sure).then_some(Growth {
            since_ns: self.duration_ns - span_ns,
            bytes: (bytes_per_hour * span_ns as f64 / 3600e9) as u64,
            bytes_per_hour,
        })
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
            all_stacks_recorded: self.sampling.stacks != Stacks::Off
                && (self.sampling.gap_bytes == 0 || lead.pool.is_some()),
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
    pub(crate) fn why_no_origin(&self) -> &'static str {
        if self.all_stacks_recorded {
            "No one line explains it. Sort the sites by live bytes, or diff two snapshots."
        } else {
            "No one recorded stack explains it. HEAPLINE_STACKS=every records them all."
        }
    }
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
                self.why_no_origin()
            ),
        }
    }
}
