//! The first lines and the last: the totals, and what heapline itself cost.

use super::layout::{line, paragraph};
use crate::profile::units::{Count, Elapsed, per_second, total};
use crate::profile::{Bytes, Counted, Hotspot, Pattern, Patterns, Profile, SeriesKind, calls};

pub(super) fn totals(profile: &Profile, hotspots: &[Hotspot]) -> String {
    let label = profile
        .label
        .as_ref()
        .map(|label| format!(", {label}"))
        .unwrap_or_default();
    let title = format!(
        "heapline: {} (pid {}){label}, {}",
        profile.program,
        profile.pid,
        Elapsed(profile.duration_ns)
    );
    let facts = [
        ("Heap", Some(heap(profile))),
        ("Allocated", Some(allocated(profile))),
        ("Rate", rate(profile)),
        (
            "Lifetimes",
            profile
                .patterns_among(hotspots)
                .as_ref()
                .and_then(lifetimes),
        ),
        ("RSS", rss(profile)),
    ];
    let lines = facts
        .into_iter()
        .filter_map(|(name, fact)| Some(paragraph(&format!("  {name:11}"), &fact?)));
    line(&title) + &lines.collect::<String>()
}

fn heap(profile: &Profile) -> String {
    let totals = &profile.totals;
    let (peak, live) = (Bytes(totals.peak_bytes), Bytes(totals.live_bytes));
    let text = format!(
        "peak {peak}, live {live} in {}",
        Counted(totals.live_blocks, "block")
    );
    match profile.live_bytes_at_start {
        0 => text,
        older => format!("{text} ({} at the start)", Bytes(older)),
    }
}

fn allocated(profile: &Profile) -> String {
    let totals = &profile.totals;
    format!(
        "{} in {} and {}",
        Bytes(totals.allocated_bytes),
        Counted(totals.allocations, "allocation"),
        Counted(totals.reallocations, "reallocation"),
    )
}

fn rate(profile: &Profile) -> Option<String> {
    let rate = |amount, kind, show: fn(u64) -> String| {
        let mean = show(per_second(amount, profile.duration_ns)? as u64);
        Some(
            match profile.timeline.series(kind).map(|series| series.overall) {
                Some(ticks) if ticks.min < ticks.peak => {
                    format!("{mean}/s ({} to {})", show(ticks.min), show(ticks.peak))
                }
                _ => format!("{mean}/s"),
            },
        )
    };
    let totals = &profile.totals;
    let blocks = rate(calls(totals), SeriesKind::AllocationsPerSecond, |count| {
        Count(count).to_string()
    })?;
    let bytes = rate(
        totals.allocated_bytes,
        SeriesKind::AllocatedBytesPerSecond,
        |bytes| Bytes(bytes).to_string(),
    )?;
    Some(format!("blocks {blocks}, bytes {bytes}"))
}

fn lifetimes(patterns: &Patterns) -> Option<String> {
    let blocks = patterns.blocks;
    let classes = [
        (blocks.short_lived, Pattern::ShortLived.to_string()),
        (blocks.medium, Pattern::Medium.to_string()),
        (blocks.long_lived, Pattern::LongLived.to_string()),
        (blocks.leaked, Pattern::Leaked.to_string()),
        (blocks.undecided, "too young to tell".into()),
    ];
    let all = total(classes.iter().map(|&(count, _)| count));
    let shares = classes
        .iter()
        .filter(|&&(count, _)| count > 0)
        .map(|(count, name)| match 100.0 * *count as f64 / all as f64 {
            ..1.0 => format!("<1% {name}"),
            99.0..100.0 => format!(">99% {name}"),
            percent => format!("{percent:.0}% {name}"),
        });
    let mut text = shares.collect::<Vec<_>>().join(", ");
    if !patterns.exact {
        text += " (estimated)";
    }
    if let Some(&count) = patterns.hotspots.get(&Pattern::Cyclic) {
        text += &format!("; {}", Counted(count, "cyclic site"));
    }
    (all > 0).then_some(text)
}

fn rss(profile: &Profile) -> Option<String> {
    let memory = &profile.memory;
    let figures = [
        ("peak", memory.peak_rss_bytes),
        ("now", memory.rss_bytes),
        ("cgroup limit", memory.cgroup_limit_bytes),
    ];
    let known: Vec<_> = figures
        .into_iter()
        .filter_map(|(name, bytes)| Some(format!("{name} {}", Bytes(bytes?))))
        .collect();
    (!known.is_empty()).then(|| known.join(", "))
}

pub(super) fn footer(profile: &Profile) -> String {
    let own = &profile.overhead;
    let times = [
        (own.recording_ns, "on stacks"),
        (Some(own.polling_ns), "polling"),
        (Some(own.reporting_ns), "reporting"),
    ];
    let times: Vec<_> = times
        .into_iter()
        .filter_map(|(ns, work)| Some(format!("{} {work}", Elapsed(ns?))))
        .collect();
    let cost = format!(
        "heapline itself: {}; {}",
        Bytes(own.bytes()),
        times.join(", ")
    );
    let naming = own.naming_peak_rss_bytes.map(|rss| {
        line(&format!(
            "  RSS reached {} while it read debug info",
            Bytes(rss)
        ))
    });
    // What follows in brackets is the loader's own message, and most machines have no GPU to miss.
    let reasons = profile
        .gpus_unknown
        .iter()
        .filter_map(|reason| reason.split(" (").next());
    let gpus = reasons.map(|reason| line(&format!("GPU memory: unknown ({reason})")));
    gpus.chain([line(&cost)]).chain(naming).collect()
}
