//! The regions that the page lists.

use std::borrow::Cow;
use std::cmp::Reverse;

use serde::Serialize;

use super::embed;
use crate::profile::Figures;
use crate::{Profile, Stats};

const MOST_REGIONS: usize = 1000;

#[derive(Serialize)]
pub(super) struct Regions<'a> {
    regions: Vec<Region<'a>>,
    folded_regions: usize,
    /// For each of the profile's regions, itself if it is listed, or else the nearest listed one
    /// around it.
    #[serde(skip)]
    shown_as: Vec<Option<u32>>,
}

#[derive(Serialize)]
struct Region<'a> {
    id: u32,
    name: Cow<'a, str>,
    path: Cow<'a, str>,
    parent: Option<u32>,
    entries: u64,
    stats: Stats,
    figures: Option<Figures>,
}

impl<'a> Regions<'a> {
    /// Lists the regions with the highest peaks. None is higher than its parent's.
    pub fn new(profile: &'a Profile) -> Self {
        let mut by_peak: Vec<usize> = (0..profile.regions.len()).collect();
        by_peak.sort_by_key(|&index| Reverse(profile.regions[index].stats.peak_bytes));
        by_peak.truncate(MOST_REGIONS);
        by_peak.sort_unstable();

        let mut regions = Vec::new();
        let mut shown_as = Vec::new();
        for ((id, region), figures) in (0..).zip(&profile.regions).zip(profile.region_figures()) {
            let parent = profile.parent(id as usize).and_then(|up| shown_as[up]);
            if by_peak.binary_search(&(id as usize)).is_err() {
                shown_as.push(parent);
                continue;
            }
            shown_as.push(Some(id));
            regions.push(Region {
                id,
                name: embed::clip(&region.name),
                path: embed::clip(&region.path),
                parent,
                entries: region.entries,
                stats: region.stats,
                figures: figures.sites.map(without_history),
            });
        }
        Regions {
            folded_regions: shown_as.len() - regions.len(),
            regions,
            shown_as,
        }
    }

    pub fn shown_as(&self, region: u32) -> Option<u32> {
        self.shown_as[region as usize]
    }
}

/// The page draws no site's history, which would be most of its size.
pub(super) fn without_history(figures: Figures) -> Figures {
    Figures {
        history: Vec::new(),
        ..figures
    }
}
