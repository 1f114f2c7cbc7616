//! The series and checkpoints that the page draws.

use std::borrow::Cow;
use std::cmp::Reverse;

use serde::Serialize;

use super::embed;
use super::regions::Regions;
use crate::Profile;
use crate::profile::{Point, SeriesKind};

/// Of regions and pools together. The tallest are kept.
const MOST_PART_SERIES: usize = 320;
const MOST_CHECKPOINTS: usize = 1024;

#[derive(Serialize)]
pub(super) struct Timeline<'a> {
    interval_ns: u64,
    times_ns: &'a [u64],
    series: Vec<Series>,
    omitted_series: usize,
    checkpoints: Vec<Checkpoint<'a>>,
    omitted_checkpoints: usize,
}

#[derive(Serialize)]
struct Series {
    kind: SeriesKind,
    values: Vec<Option<u64>>,
    /// The most since the point before. Regions' and pools' are left out: they cannot be stacked.
    highs: Option<Vec<Option<u64>>>,
}

#[derive(Serialize)]
struct Checkpoint<'a> {
    label: Cow<'a, str>,
    time_ns: u64,
}

impl<'a> Timeline<'a> {
    pub fn new(profile: &'a Profile, regions: &Regions) -> Self {
        let timeline = &profile.timeline;
        let (mut parts, wholes): (Vec<_>, Vec<_>) =
            (timeline.series.iter()).partition(|series| is_part(series.kind));
        parts.retain(|series| match series.kind {
            SeriesKind::Region(region) => regions.shown_as(region) == Some(region),
            _ => true,
        });
        parts.sort_by_key(|series| Reverse(series.overall.peak));
        parts.truncate(MOST_PART_SERIES);
        let series: Vec<_> = wholes.into_iter().chain(parts).map(Series::new).collect();

        let stride = timeline.checkpoints.len().div_ceil(MOST_CHECKPOINTS).max(1);
        let checkpoints: Vec<_> = (timeline.checkpoints.iter().step_by(stride))
            .map(|checkpoint| Checkpoint {
                label: embed::clip(&checkpoint.label),
                time_ns: checkpoint.time_ns,
            })
            .collect();
        Timeline {
            interval_ns: timeline.interval_ns,
            times_ns: &timeline.times_ns,
            omitted_series: timeline.series.len() - series.len(),
            series,
            omitted_checkpoints: timeline.checkpoints.len() - checkpoints.len(),
            checkpoints,
        }
    }
}

fn is_part(kind: SeriesKind) -> bool {
    matches!(kind, SeriesKind::Region(_) | SeriesKind::Pool(_))
}

impl Series {
    fn new(series: &crate::profile::Series) -> Series {
        let each = |figure: fn(Point) -> u64| series.points.iter().map(|p| p.map(figure)).collect();
        Series {
            kind: series.kind,
            values: each(|point| point.last),
            highs: (!is_part(series.kind)).then(|| each(|point| point.max)),
        }
    }
}
