//! The region tree.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};

use super::TextSummary;
use super::layout::{Table, UNKNOWN, more};
use super::sites::extra_column;
use crate::profile::units::Count;
use crate::profile::{Bytes, Profile, SeriesKind, SortKey, Stats, calls};

/// Deeper regions are indented no further.
const MAX_INDENT: usize = 8;

pub(super) fn tree(summary: &TextSummary) -> String {
    let profile = summary.profile;
    let key = summary.sort.unwrap_or(SortKey::Peak);
    let figures = profile.region_figures();
    let is_used = |&region: &usize| {
        profile.regions[region].entries > 0 || figures[region].stats != Stats::default()
    };
    let mut ranked: Vec<_> = (0..figures.len()).filter(is_used).collect();
    ranked.sort_by_cached_key(|&region| Reverse(figures[region].value(key)));
    let shown = &ranked[..ranked.len().min(summary.rows)];

    let extra = extra_column(key).filter(|_| key != SortKey::Peak);
    let over_time = extra.is_none()
        && profile
            .timeline
            .series
            .iter()
            .any(|series| matches!(series.kind, SeriesKind::Region(_)));
    let columns = ["allocated", "count", "per sec", "live", "peak"].into_iter();
    let columns = columns
        .chain(extra.map(|_| key.name()))
        .chain(["mean", "min"].into_iter().filter(|_| over_time));
    let mut table = Table::new("Regions", columns);
    for (region, depth) in in_tree_order(profile, shown) {
        let (named, figures) = (&profile.regions[region], &figures[region]);
        let stats = &figures.stats;
        let or_unknown = |cell: Option<String>| cell.unwrap_or(UNKNOWN.into());
        let mut cells = vec![
            Bytes(stats.allocated_bytes).to_string(),
            Count(calls(stats)).to_string(),
            or_unknown(
                figures
                    .allocations_per_second
                    .map(|rate| Count(rate as u64).to_string()),
            ),
            Bytes(stats.live_bytes).to_string(),
            Bytes(stats.peak_bytes).to_string(),
        ];
        cells.extend(extra.map(|show| or_unknown(figures.value(key).map(show))));
        if over_time {
            let ticks = profile
                .timeline
                .series(SeriesKind::Region(region as u32))
                .map(|series| series.overall);
            cells.extend(
                [ticks.map(|ticks| ticks.mean), ticks.map(|ticks| ticks.min)]
                    .map(|bytes| or_unknown(bytes.map(|bytes| Bytes(bytes).to_string()))),
            );
        }
        let name = if depth == 0 { &named.path } else { &named.name };
        table.row(&("  ".repeat(depth.min(MAX_INDENT)) + name), cells);
    }
    table.below(&more(ranked.len(), shown.len()));
    table.finish()
}

/// Each of `shown` with its depth, after its parent. One whose parent is not shown is a root.
fn in_tree_order(profile: &Profile, shown: &[usize]) -> Vec<(usize, usize)> {
    let is_shown: HashSet<_> = shown.iter().collect();
    let mut children = HashMap::<_, Vec<_>>::new();
    for &region in shown.iter().rev() {
        let parent = profile
            .parent(region)
            .filter(|parent| is_shown.contains(parent));
        children.entry(parent).or_default().push(region);
    }
    let mut below = |parent, depth| {
        children
            .remove(&parent)
            .into_iter()
            .flatten()
            .map(move |region| (region, depth))
    };
    let (mut order, mut pending) = (Vec::new(), below(None, 0).collect::<Vec<_>>());
    while let Some((region, depth)) = pending.pop() {
        order.push((region, depth));
        pending.extend(below(Some(region), depth + 1));
    }
    order
}
