//! Sites, grouped by the line of code that they share.

use std::cmp::Reverse;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::origin::Origins;
use super::{Figures, Origin, SortKey};
use crate::profile::Profile;

/// All the sites with one [`Origin`]. One line of code may be reached by thousands of stacks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hotspot {
    /// Where in the program it is.
    pub origin: Origin,
    /// The pool, or `None` for the heap. A hotspot never mixes the two.
    pub pool: Option<u32>,
    /// The region, if all its sites are in the same one.
    pub region: Option<u32>,
    /// Its sites, as indices into [`Profile::sites`], most allocated bytes first.
    pub sites: Vec<u32>,
    /// Their figures together.
    pub figures: Figures,
}

impl Profile {
    /// Every hotspot, most allocated bytes first.
    ///
    /// ```
    /// # let profile = heapline::Profile::default();
    /// for hotspot in profile.hotspots().iter().take(5) {
    ///     let bytes = heapline::Bytes(hotspot.figures.allocated.bytes);
    ///     println!("{bytes} at {}", hotspot.origin);
    /// }
    /// ```
    pub fn hotspots(&self) -> Vec<Hotspot> {
        self.hotspots_by(SortKey::Allocated, 0)
    }

    /// The hotspots with at least `min_count` allocations and reallocations, largest `key` first.
    pub fn hotspots_by(&self, key: SortKey, min_count: u64) -> Vec<Hotspot> {
        let mut hotspots = self.group_sites();
        hotspots.retain(|hotspot| hotspot.figures.allocated.blocks >= min_count);
        hotspots.sort_by_cached_key(|hotspot| hotspot.rank(key));
        hotspots
    }

    fn group_sites(&self) -> Vec<Hotspot> {
        let mut origins = Origins::new(self);
        let mut places = HashMap::new();
        let mut hotspots: Vec<Hotspot> = Vec::new();
        for (index, site) in (0..).zip(&self.sites) {
            let origin = origins.of(site);
            let place = *places.entry((origin, site.pool)).or_insert(hotspots.len());
            match hotspots.get_mut(place) {
                Some(hotspot) => hotspot.add(site.region, &[index], &Figures::of(site)),
                None => hotspots.push(Hotspot {
                    origin: origin.to_origin(self),
                    pool: site.pool,
                    region: site.region,
                    sites: vec![index],
                    figures: Figures::of(site),
                }),
            }
        }
        hotspots.iter_mut().for_each(|hotspot| hotspot.finish(self));
        hotspots
    }
}

impl Hotspot {
    /// `parts` as one hotspot, without their `via`. They must share a head and a pool.
    pub(crate) fn whole_line(parts: &[&Hotspot], profile: &Profile) -> Hotspot {
        let mut whole = parts[0].clone();
        for part in &parts[1..] {
            whole.add(part.region, &part.sites, &part.figures);
        }
        if let Origin::Named { via, .. } = &mut whole.origin {
            *via = None;
        }
        whole.finish(profile);
        whole
    }

    fn add(&mut self, region: Option<u32>, sites: &[u32], figures: &Figures) {
        self.region = self.region.filter(|_| self.region == region);
        self.sites.extend(sites);
        self.figures.add(figures);
    }

    fn finish(&mut self, profile: &Profile) {
        self.figures.finish(profile, self.pool);
        self.sites
            .sort_by_cached_key(|&site| Reverse(profile.sites[site as usize].allocated.bytes));
    }

    /// Sorts the largest `key` first, and breaks ties by allocated bytes.
    pub(crate) fn rank(&self, key: SortKey) -> Reverse<(u64, u64)> {
        Reverse((self.figures.value(key), self.figures.allocated.bytes))
    }

    /// The sums over those of `hotspots` that are on the heap, if any is.
    pub(super) fn heap_total(hotspots: &[Hotspot]) -> Option<Figures> {
        let mut heap = hotspots.iter().filter(|hotspot| hotspot.pool.is_none());
        let mut sum = heap.next()?.figures.clone();
        heap.for_each(|hotspot| sum.add(&hotspot.figures));
        Some(sum)
    }
}
