//! The figures of one site, or of several together.

use serde::{Deserialize, Serialize};

use super::{Pattern, history, patterns};
use crate::profile::units::per_second;
use crate::profile::{Amount, LIFETIME_BUCKETS, Profile, SIZE_BUCKETS, Site, add_buckets};

/// The figures of a site, a [`Hotspot`](super::Hotspot) or a region's sites. A field that a
/// [`Site`] has too means the same here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Figures {
    /// Whether every block was recorded. If not, all the rest are estimates.
    pub exact: bool,
    /// How many blocks were recorded.
    pub samples: u64,
    /// Allocations and reallocations together, and their sizes.
    pub allocated: Amount,
    /// The same blocks over the profile's duration.
    pub allocations_per_second: Option<f64>,
    /// Their mean size.
    pub mean_bytes: Option<u64>,
    /// The reallocations among them, and the bytes that those copied.
    pub reallocated: Amount,
    /// Held now.
    pub live: Amount,
    /// The most blocks held at once, and the most bytes.
    pub peak: Amount,
    /// Whether `peak` is a sum of peaks that need not have coincided, as it is for several sites.
    pub peak_is_upper_bound: bool,
    /// Held when the process's heap was at its peak.
    pub at_peak: Amount,
    /// Live blocks older than [`Thresholds::leaked`](crate::Thresholds::leaked).
    pub old: Amount,
    /// The age of the oldest live block.
    pub oldest_ns: Option<u64>,
    /// Blocks by size.
    pub sizes: [u64; SIZE_BUCKETS],
    /// Freed blocks by how long they lived.
    pub lifetimes: [u64; LIFETIME_BUCKETS],
    /// Live blocks by how old they are.
    pub ages: [u64; LIFETIME_BUCKETS],
    /// The least and the most live bytes in each of the latest windows, summed over the sites
    /// that have a history.
    pub history: Vec<(u64, u64)>,
    /// How its blocks live. `None` while most are live and too young to tell.
    pub pattern: Option<Pattern>,
}

impl Profile {
    /// One site's figures, with its rate, mean size and pattern.
    pub fn site_figures(&self, site: &Site) -> Figures {
        let mut figures = Figures::of(site);
        figures.finish(self, site.pool);
        figures
    }
}

impl Figures {
    /// A site's own figures. [`finish`](Self::finish) works out the rest.
    pub(super) fn of(site: &Site) -> Figures {
        Figures {
            exact: site.exact,
            samples: site.samples,
            allocated: site.allocated,
            reallocated: site.reallocated,
            live: site.live,
            peak: site.peak,
            peak_is_upper_bound: site.peak_is_upper_bound,
            at_peak: site.at_peak,
            old: site.old,
            oldest_ns: site.oldest_ns,
            sizes: site.sizes,
            lifetimes: site.lifetimes,
            ages: site.ages,
            history: site.history.clone(),
            ..Figures::default()
        }
    }

    pub(super) fn add(&mut self, other: &Figures) {
        self.exact &= other.exact;
        self.samples = self.samples.saturating_add(other.samples);
        self.allocated += other.allocated;
        self.reallocated += other.reallocated;
        self.live += other.live;
        self.peak += other.peak;
        self.peak_is_upper_bound = true;
        self.at_peak += other.at_peak;
        self.old += other.old;
        self.oldest_ns = self.oldest_ns.max(other.oldest_ns);
        add_buckets(&mut self.sizes, &other.sizes);
        add_buckets(&mut self.lifetimes, &other.lifetimes);
        add_buckets(&mut self.ages, &other.ages);
        history::add(&mut self.history, &other.history);
    }

    pub(super) fn finish(&mut self, profile: &Profile, pool: Option<u32>) {
        self.allocations_per_second = per_second(self.allocated.blocks, profile.duration_ns);
        self.mean_bytes = self.allocated.bytes.checked_div(self.allocated.blocks);
        self.pattern = patterns::of(self, profile);
        if self.peak_is_upper_bound && pool.is_none() {
            // No part of the heap was ever larger than the whole.
            let whole = profile
                .totals
                .peak_bytes
                .max(self.live.bytes)
                .max(self.at_peak.bytes);
            self.peak.bytes = self.peak.bytes.min(whole);
        }
    }

    /// The standard error of an estimate of `bytes` of these blocks: 0 if none was skipped.
    pub(crate) fn standard_error(&self, bytes: u64, profile: &Profile) -> f64 {
        (bytes as f64 * self.bytes_per_sample(profile)).sqrt()
    }

    /// The most unseen bytes that one sample stands for: the gap, as far as blocks were skipped.
    pub(super) fn bytes_per_sample(&self, profile: &Profile) -> f64 {
        if self.exact {
            return 0.0;
        }
        let recorded = self.samples as f64 / self.allocated.blocks.max(1) as f64;
        profile.sampling.gap_bytes as f64 * (1.0 - recorded).max(0.0)
    }
}
