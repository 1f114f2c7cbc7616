//! The sites that fit in the page. The smallest are folded into remainders, so sums stay right.

use std::collections::BTreeMap;

use serde::Serialize;

use super::embed;
use super::regions::{Regions, without_history};
use super::stacks::Stacks;
use crate::Profile;
use crate::profile::{self, Figures, Origin};

/// More than this would only make the page slower to open.
const MOST_SITE_BYTES: usize = 6_000_000;

#[derive(Default, Serialize)]
pub(super) struct Sites<'a> {
    sites: Vec<Site>,
    /// By their place in [`Profile::hotspots`].
    hotspots: BTreeMap<usize, Hotspot>,
    stacks: Stacks<'a>,
}

/// A site or, without an `id`, the remainder of one region and pool.
#[derive(Clone, Default, Serialize)]
struct Site {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hotspot: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    region: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pool: Option<u32>,
    /// How many sites a remainder stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    folded: Option<usize>,
    exact: bool,
    weights: Weights,
    /// Only where the page's region filter can part the site from the rest of its hotspot.
    #[serde(skip_serializing_if = "Option::is_none")]
    figures: Option<Box<Figures>>,
}

#[derive(Serialize)]
struct Hotspot {
    origin: Origin,
    region: Option<u32>,
    site_count: usize,
    figures: Figures,
}

/// What the flame graph can show: bytes allocated, live and at the peak, and the count.
#[derive(Clone, Copy, Default, Serialize)]
struct Weights([u64; 4]);

impl Weights {
    fn of(site: &profile::Site) -> Weights {
        let (all, live, at_peak) = (site.allocated, site.live, site.at_peak);
        Weights([all.bytes, live.bytes, at_peak.bytes, all.blocks])
    }

    fn add(&mut self, other: Weights) {
        self.0 = std::array::from_fn(|index| self.0[index].saturating_add(other.0[index]));
    }

    /// The largest share that any of these is of the `whole`.
    fn share(self, whole: Weights) -> f64 {
        let shares = std::iter::zip(self.0, whole.0).map(|(a, b)| a as f64 / b.max(1) as f64);
        shares.fold(0.0, f64::max)
    }
}

/// The region that a site is shown in, and its pool.
type Place = (Option<u32>, Option<u32>);

impl<'a> Sites<'a> {
    /// Keeps the sites that are `cited`, then the largest, until they take `room` bytes.
    pub fn new(
        profile: &'a Profile,
        hotspots: &[profile::Hotspot],
        regions: &Regions,
        cited: impl Iterator<Item = u32>,
        room: usize,
    ) -> Self {
        let place = |site: &profile::Site| {
            let region = site.region.and_then(|region| regions.shown_as(region));
            (region, site.pool)
        };
        let all_folded = remainders(profile.sites.iter(), place);
        let room = room.saturating_sub(all_folded.values().map(embed::size).sum());
        let ranked = rank(profile, hotspots, &all_folded, place, cited);

        let mut kept = Sites::default();
        let mut size = 0;
        let mut rest = ranked.iter();
        while size + kept.stacks.size() < room.min(MOST_SITE_BYTES)
            && let Some(&Ranked { id, hotspot, .. }) = rest.next()
        {
            let (site, whole) = (&profile.sites[id], &hotspots[hotspot]);
            kept.hotspots.entry(hotspot).or_insert_with(|| {
                let row = Hotspot {
                    origin: whole.origin.clone(),
                    region: whole.region.and_then(|region| regions.shown_as(region)),
                    site_count: whole.sites.len(),
                    figures: without_history(whole.figures.clone()),
                };
                size += embed::size(&(hotspot, &row));
                row
            });
            let (region, pool) = place(site);
            let can_be_parted = region.is_some() && whole.region.is_none();
            let row = Site {
                id: Some(id),
                hotspot: Some(hotspot),
                call: kept.stacks.add(profile, &site.stack),
                region,
                pool,
                folded: None,
                exact: site.exact,
                weights: Weights::of(site),
                figures: can_be_parted.then(|| without_history(profile.site_figures(site)).into()),
            };
            size += embed::size(&row);
            kept.sites.push(row);
        }
        let folded = remainders(rest.map(|ranked| &profile.sites[ranked.id]), place);
        kept.sites.extend(folded.into_values());
        kept
    }
}

fn remainders<'a>(
    sites: impl Iterator<Item = &'a profile::Site>,
    place: impl Fn(&profile::Site) -> Place,
) -> BTreeMap<Place, Site> {
    let mut remainders = BTreeMap::new();
    for site in sites {
        let (region, pool) = place(site);
        let remainder = remainders.entry((region, pool)).or_insert_with(|| Site {
            region,
            pool,
            exact: true,
            ..Site::default()
        });
        *remainder.folded.get_or_insert(0) += 1;
        remainder.exact &= site.exact;
        remainder.weights.add(Weights::of(site));
    }
    remainders
}

struct Ranked {
    id: usize,
    hotspot: usize,
    worth: f64,
}

/// Every site, the most worth showing first.
fn rank(
    profile: &Profile,
    hotspots: &[profile::Hotspot],
    places: &BTreeMap<Place, Site>,
    place: impl Fn(&profile::Site) -> Place,
    cited: impl Iterator<Item = u32>,
) -> Vec<Ranked> {
    let cited: hashbrown::HashSet<u32> = cited.collect();
    let mut pools = BTreeMap::<Option<u32>, Weights>::new();
    for (&(_, pool), all) in places {
        pools.entry(pool).or_default().add(all.weights);
    }

    let mut ranked = Vec::with_capacity(profile.sites.len());
    for (hotspot, whole) in hotspots.iter().enumerate() {
        let pool = pools[&whole.pool];
        let mut together = Weights::default();
        let first = ranked.len();
        for &id in &whole.sites {
            let site = &profile.sites[id as usize];
            let weights = Weights::of(site);
            together.add(weights);
            // So that filtering by a small region still finds its main sites.
            let in_region = weights.share(places[&place(site)].weights) / places.len() as f64;
            let worth = match cited.contains(&id) {
                true => f64::INFINITY,
                false => weights.share(pool).max(in_region),
            };
            let id = id as usize;
            ranked.push(Ranked { id, hotspot, worth });
        }
        // A large hotspot made of many small sites needs one of them to be listed at all.
        ranked[first].worth = ranked[first].worth.max(together.share(pool));
    }
    ranked.sort_by(|a, b| b.worth.total_cmp(&a.worth));
    ranked
}
