//! The figures of each region.

use serde::{Deserialize, Serialize};

use super::{Figures, SortKey};
use crate::profile::units::{per_second, total};
use crate::profile::{Profile, Stats};

/// A region's part of the heap, nested regions included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RegionFigures {
    /// The region's path.
    pub path: String,
    /// Its counters, which are exact however stacks were sampled. Its true peak is here.
    pub stats: Stats,
    /// Its allocations and reallocations over the profile's duration.
    pub allocations_per_second: Option<f64>,
    /// Its sites together, for what counters cannot tell: histograms, bytes copied, the pattern.
    /// `None` if none of its blocks was recorded.
    pub sites: Option<Figures>,
}

impl RegionFigures {
    /// The figure that `key` ranks by, from the counters where they have it.
    pub fn value(&self, key: SortKey) -> Option<u64> {
        let stats = &self.stats;
        match key {
            SortKey::Allocated => Some(stats.allocated_bytes),
            SortKey::Count => Some(calls(stats)),
            SortKey::Live => Some(stats.live_bytes),
            SortKey::LiveBlocks => Some(stats.live_blocks),
            SortKey::Peak => Some(stats.peak_bytes),
            SortKey::MeanSize => stats.allocated_bytes.checked_div(calls(stats)),
            SortKey::Reallocations => Some(stats.reallocations),
            _ => self.sites.as_ref().map(|sites| sites.value(key)),
        }
    }
}

/// Allocations and reallocations together, as a site counts them.
pub(crate) fn calls(stats: &Stats) -> u64 {
    total([stats.allocations, stats.reallocations])
}

impl Profile {
    /// The figures of each of [`Profile::regions`], in the same order.
    ///
    /// ```
    /// use heapline::profile::SortKey;
    /// # let profile = heapline::Profile::default();
    ///
    /// let mut regions = profile.region_figures();
    /// regions.sort_by_key(|region| std::cmp::Reverse(region.value(SortKey::Copied)));
    /// ```
    pub fn region_figures(&self) -> Vec<RegionFigures> {
        let mut sums: Vec<Option<Figures>> = vec![None; self.regions.len()];
        let add = |sum: &mut Option<Figures>, more: Figures| match sum {
            Some(sum) => sum.add(&more),
            None => *sum = Some(more),
        };
        for site in self.sites.iter().filter(|site| site.pool.is_none()) {
            if let Some(region) = site.region {
                add(&mut sums[region as usize], Figures::of(site));
            }
        }
        for region in (0..sums.len()).rev() {
            if let (Some(parent), Some(sum)) = (self.parent(region), sums[region].clone()) {
                add(&mut sums[parent], sum);
            }
        }
        let figures = self.regions.iter().zip(sums).map(|(region, mut sites)| {
            if let Some(sites) = &mut sites {
                sites.finish(self, None);
                // Sampling may have skipped a whole site, which then cannot say so itself.
                sites.exact &=
                    self.sampling.gap_bytes == 0 || sites.samples == calls(&region.stats);
                if sites.peak_is_upper_bound {
                    sites.peak.bytes = sites.peak.bytes.min(region.stats.peak_bytes);
                }
            }
            RegionFigures {
                path: region.path.clone(),
                stats: region.stats,
                allocations_per_second: per_second(calls(&region.stats), self.duration_ns),
                sites,
            }
        });
        figures.collect()
    }

    /// A region's parent. One that does not come first is ignored, so that no walk up can loop.
    pub(crate) fn parent(&self, region: usize) -> Option<usize> {
        let parent = self.regions[region].parent? as usize;
        (parent < region).then_some(parent)
    }
}
