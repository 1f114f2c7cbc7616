//! The text summary: one screen that reads at a glance.

mod devices;
mod findings;
mod layout;
mod overview;
mod regions;
mod sites;
mod timeline;

use crate::Profile;
use crate::profile::SortKey;

/// The text summary of a profile, with a choice of what to list. See [`Profile::summary`].
#[derive(Clone, Copy, Debug)]
#[must_use = "a summary does nothing until it is displayed"]
pub struct TextSummary<'a> {
    profile: &'a Profile,
    sort: Option<SortKey>,
    rows: usize,
    min_count: u64,
}

impl Profile {
    /// The summary that the profile itself displays as, for choosing what it lists.
    ///
    /// ```
    /// use heapline::SortKey;
    /// # let profile = heapline::Profile::default();
    ///
    /// println!("{}", profile.summary().sort(SortKey::Live).rows(20).min_count(100));
    /// ```
    pub fn summary(&self) -> TextSummary<'_> {
        TextSummary {
            profile: self,
            sort: None,
            rows: 7,
            min_count: 0,
        }
    }
}

impl TextSummary<'_> {
    /// Ranks sites and regions by `key`. By default sites go by allocated bytes, regions by peak.
    pub fn sort(self, key: SortKey) -> Self {
        TextSummary {
            sort: Some(key),
            ..self
        }
    }

    /// Shows at most `rows` of each list. The default, 7, fits a screen.
    pub fn rows(self, rows: usize) -> Self {
        TextSummary { rows, ..self }
    }

    /// Lists only the sites with at least `min_count` allocations and reallocations.
    pub fn min_count(self, min_count: u64) -> Self {
        TextSummary { min_count, ..self }
    }

    /// The text that it displays as.
    pub(crate) fn render(&self) -> String {
        let profile = self.profile;
        let hotspots = profile.hotspots();
        let found = profile.findings_among(&hotspots);
        let sections = [
            overview::totals(profile, &hotspots),
            findings::leak_suspects(&found, self.rows),
            regions::tree(self),
            sites::top(self, &hotspots),
            timeline::periods(profile, self.rows),
            devices::pools(profile, self.rows),
            devices::gpus(profile),
            findings::rss(profile, &found),
            findings::advice(&found, self.rows),
            findings::notes(profile, &found),
            overview::footer(profile),
        ];
        let said: Vec<_> = sections
            .into_iter()
            .filter(|section| !section.is_empty())
            .collect();
        said.join("\n")
    }
}
