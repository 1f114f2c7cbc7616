//! The series' peak, mean and minimum: overall, between checkpoints, and while each region ran.

use std::cmp::Reverse;

use super::layout::{Table, UNKNOWN, more};
use crate::profile::{Bytes, Period, Profile, Series, SeriesKind, Summary};

/// A table has room for this many series side by side.
const SIDE_BY_SIDE: usize = 2;
/// This many series are broken down by period. The rest get one row each.
const IN_DETAIL: usize = 2 * SIDE_BY_SIDE;

pub(super) fn periods(profile: &Profile, rows: usize) -> String {
    let mut named: Vec<_> = profile
        .timeline
        .series
        .iter()
        .filter_map(|series| Some((title(profile, series.kind)?, series)))
        .collect();
    named.sort_by_key(|(_, series)| match series.kind {
        SeriesKind::Heap => (0, Reverse(0)),
        SeriesKind::Rss => (1, Reverse(0)),
        _ => (2, Reverse(series.overall.peak)),
    });
    let (detailed, rest) = named.split_at(named.len().min(IN_DETAIL));
    let mut text: String = detailed
        .chunks(SIDE_BY_SIDE)
        .map(|series| table(profile, series, rows))
        .collect();

    let mut others = Table::new("Timeline", ["peak", "mean", "min"]);
    for (title, series) in rest.iter().take(rows) {
        others.row(title, cells(Some(series.overall)));
    }
    others.below(&more(rest.len(), rows));
    text += &others.finish();
    text
}

/// The name of a series that belongs here. Rates are with the totals, and regions in their tree.
fn title(profile: &Profile, kind: SeriesKind) -> Option<String> {
    Some(match kind {
        SeriesKind::Heap => "heap".into(),
        SeriesKind::Rss => "RSS".into(),
        SeriesKind::Pool(pool) => profile.pools[pool as usize].name.clone(),
        SeriesKind::GpuUsed(gpu) => format!("gpu{gpu}"),
        SeriesKind::GpuProcess(gpu) => format!("gpu{gpu} own"),
        _ => return None,
    })
}

fn table(profile: &Profile, series: &[(String, &Series)], rows: usize) -> String {
    let timeline = &profile.timeline;
    let columns = series
        .iter()
        .flat_map(|(title, _)| [format!("{title} peak"), "mean".into(), "min".into()]);
    let mut table = Table::new("Timeline", columns);
    table.row(
        "whole run",
        series
            .iter()
            .flat_map(|(_, series)| cells(Some(series.overall))),
    );

    // With no checkpoint, the one phase is the whole run.
    let phases = if timeline.phases.len() > 1 {
        &timeline.phases[..]
    } else {
        &[]
    };
    for (periods, rows, when) in [
        (phases, rows, "from"),
        (&timeline.regions, rows.div_ceil(3), "during"),
    ] {
        for period in highest(periods, series[0].1.kind, rows) {
            let cells = series
                .iter()
                .flat_map(|(_, series)| cells(period.summary(series.kind)));
            table.row(&format!("{when} {}", period.name), cells);
        }
        table.below(&more(periods.len(), rows));
    }
    table.finish()
}

/// The `rows` periods in which a series peaked highest, in their own order.
fn highest(periods: &[Period], kind: SeriesKind, rows: usize) -> impl Iterator<Item = &Period> {
    let mut chosen: Vec<_> = (0..periods.len()).collect();
    chosen.sort_by_cached_key(|&period| {
        Reverse(periods[period].summary(kind).map(|summary| summary.peak))
    });
    chosen.truncate(rows);
    chosen.sort_unstable();
    chosen.into_iter().map(|period| &periods[period])
}

fn cells(summary: Option<Summary>) -> [String; 3] {
    match summary {
        Some(summary) => {
            [summary.peak, summary.mean, summary.min].map(|bytes| Bytes(bytes).to_string())
        }
        None => [UNKNOWN; 3].map(String::from),
    }
}
