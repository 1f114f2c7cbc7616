//! What a profile from a file must satisfy before any report may rely on it.
//!
//! Only its shape is checked. Figures that disagree make an odd report, but no panic.

use std::fmt::Display;

use crate::Profile;
use crate::profile::{SeriesKind, Timeline};

/// These bound the recursion and the work of every report, and are far past what is recorded.
const MAX_REGION_DEPTH: u32 = 1024;
const MAX_STACK_FUNCTIONS: usize = 1 << 16;
const MAX_HISTORY_WINDOWS: usize = 64;

type Verdict = Result<(), String>;

/// Says what is wrong with the first part of `profile` that does not fit the rest.
pub(super) fn validate(profile: &Profile) -> Verdict {
    regions(profile)?;
    each("frame", &profile.frames, |frame| {
        refers("module", frame.module, &profile.modules)
    })?;
    sites(profile)?;
    timeline(profile, &profile.timeline)
}

fn regions(profile: &Profile) -> Verdict {
    let mut depths = Vec::with_capacity(profile.regions.len());
    each("region", &profile.regions, |region| {
        let outer = match region.parent {
            Some(parent) => *depths
                .get(parent as usize)
                .ok_or("does not come after its parent")?,
            None => 0,
        };
        depths.push(outer + 1);
        require(
            outer < MAX_REGION_DEPTH,
            format_args!("is nested more than {MAX_REGION_DEPTH} deep"),
        )
    })
}

fn sites(profile: &Profile) -> Verdict {
    let windows = &profile.history.window_ends_ns;
    require(
        windows.len() <= MAX_HISTORY_WINDOWS,
        format_args!("the history has more than {MAX_HISTORY_WINDOWS} windows"),
    )?;
    require(windows.is_sorted(), "the history goes back in time")?;
    each("site", &profile.sites, |site| {
        refers("region", site.region, &profile.regions)?;
        refers("pool", site.pool, &profile.pools)?;
        let mut functions = 0;
        for &frame in &site.stack {
            refers("frame", Some(frame), &profile.frames)?;
            functions += profile.frames[frame as usize].symbols.len().max(1);
            require(
                functions <= MAX_STACK_FUNCTIONS,
                format_args!("has more than {MAX_STACK_FUNCTIONS} functions in its stack"),
            )?;
        }
        require(
            site.history.len() <= windows.len(),
            "has more history than there are windows",
        )
    })
}

fn timeline(profile: &Profile, timeline: &Timeline) -> Verdict {
    let times = timeline.times_ns.len();
    require(
        timeline.times_ns.is_sorted(),
        "the timeline goes back in time",
    )?;
    each("series", &timeline.series, |series| {
        let points = series.points.len();
        measures(profile, series.kind)?;
        require(
            points == times,
            format_args!("has {points} points for {times} times"),
        )
    })?;
    each("span", &timeline.spans, |span| {
        refers("region", Some(span.region), &profile.regions)?;
        runs_forward(span.start_ns, span.end_ns)
    })?;
    for (noun, periods) in [
        ("phase", &timeline.phases),
        ("region period", &timeline.regions),
    ] {
        each(noun, periods, |period| {
            for &(kind, _) in &period.summaries {
                measures(profile, kind)?;
            }
            runs_forward(period.start_ns, period.end_ns)
        })?;
    }
    Ok(())
}

fn measures(profile: &Profile, kind: SeriesKind) -> Verdict {
    use SeriesKind::*;
    match kind {
        Heap | Rss | AllocatedBytesPerSecond | AllocationsPerSecond => Ok(()),
        Region(region) => refers("region", Some(region), &profile.regions),
        Pool(pool) => refers("pool", Some(pool), &profile.pools),
        GpuUsed(gpu) | GpuProcess(gpu) => refers("GPU", Some(gpu), &profile.gpus),
    }
}

fn runs_forward(start_ns: u64, end_ns: u64) -> Verdict {
    require(start_ns <= end_ns, "ends before it starts")
}

fn refers<T>(noun: &str, index: Option<u32>, list: &[T]) -> Verdict {
    let Some(index) = index else { return Ok(()) };
    require(
        (index as usize) < list.len(),
        format_args!("refers to {noun} {index}, which is not there"),
    )
}

/// Checks every item, and puts a faulty one's noun and index before its fault.
fn each<T>(noun: &str, items: &[T], mut check: impl FnMut(&T) -> Verdict) -> Verdict {
    items.iter().enumerate().try_for_each(|(index, item)| {
        check(item).map_err(|fault| format!("{noun} {index} {fault}"))
    })
}

fn require(holds: bool, fault: impl Display) -> Verdict {
    holds.then_some(()).ok_or_else(|| fault.to_string())
}
