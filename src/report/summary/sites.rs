//! The top sites. A row is a hotspot: all the stacks that share a line of code.

use super::TextSummary;
use super::layout::{Table, UNKNOWN, line, more, paragraph};
use crate::profile::units::{Count, place};
use crate::profile::{Bytes, Hotspot, Origin, Profile, SortKey, Stacks};

/// Below the top rows, this many sites may be added for the memory that they hold.
const HOLDERS: usize = 2;
const DETAIL_INDENT: &str = "      ";

/// Words a figure as a size or as a count.
type Show = fn(u64) -> String;

pub(super) fn top(summary: &TextSummary, hotspots: &[Hotspot]) -> String {
    let profile = summary.profile;
    let key = summary.sort.unwrap_or_default();
    let mut ranked: Vec<_> = hotspots
        .iter()
        .filter(|hotspot| hotspot.figures.allocated.blocks >= summary.min_count)
        .collect();
    ranked.sort_by_cached_key(|hotspot| hotspot.rank(key));
    let (top, rest) = ranked.split_at(ranked.len().min(summary.rows));
    let mut shown = top.to_vec();
    if summary.sort.is_none() {
        // Whoever holds the memory is always of interest, however little they allocate.
        let holders = holders(profile, rest)
            .into_iter()
            .take(HOLDERS.min(top.len().saturating_sub(1)))
            .collect::<Vec<_>>();
        let spare = top
            .iter()
            .rev()
            .take(holders.len())
            .take_while(|hotspot| !holds_much(profile, hotspot))
            .count();
        shown.splice(top.len() - spare.., holders.into_iter().take(spare));
    }

    let exact = shown.iter().all(|hotspot| hotspot.figures.exact);
    let title = format!(
        "Top sites by {key} ({})",
        if exact { "exact" } else { "~ is estimated" }
    );
    let extra = extra_column(key).filter(|_| key != SortKey::AtPeak);
    let columns = ["allocated", "count", "mean size", "live", "at peak"].into_iter();
    let mut table = Table::new(&title, columns.chain(extra.map(|_| key.name())));
    for hotspot in &shown {
        let (name, source) = name_and_source(&hotspot.origin);
        table.row(&name, cells(hotspot, extra.map(|show| (key, show))));
        table.below(&details(profile, hotspot, source));
    }
    table.below(&more(ranked.len(), shown.len()));
    table.finish() + &hints(profile, &shown)
}

fn holds_much(profile: &Profile, hotspot: &Hotspot) -> bool {
    held(hotspot) > profile.totals.peak_bytes / 10
}

fn held(hotspot: &Hotspot) -> u64 {
    hotspot
        .figures
        .at_peak
        .bytes
        .max(hotspot.figures.live.bytes)
}

/// Those of `hotspots` that hold or held over a tenth of the heap's peak, the largest first.
fn holders<'a>(profile: &Profile, hotspots: &[&'a Hotspot]) -> Vec<&'a Hotspot> {
    let mut holders: Vec<_> = hotspots
        .iter()
        .copied()
        .filter(|hotspot| holds_much(profile, hotspot))
        .collect();
    holders.sort_by_key(|hotspot| std::cmp::Reverse(held(hotspot)));
    holders
}

/// How to show a key's figure, unless every table has it anyway or it is no number to show.
pub(super) fn extra_column(key: SortKey) -> Option<Show> {
    match key {
        SortKey::AtPeak | SortKey::Peak | SortKey::Copied | SortKey::Old => {
            Some(|bytes| Bytes(bytes).to_string())
        }
        SortKey::LiveBlocks | SortKey::PeakBlocks | SortKey::Reallocations => {
            Some(|count| Count(count).to_string())
        }
        _ => None,
    }
}

fn cells(hotspot: &Hotspot, extra: Option<(SortKey, Show)>) -> Vec<String> {
    let figures = &hotspot.figures;
    let mark = if figures.exact { "" } else { "~" };
    let bytes = |bytes| format!("{mark}{}", Bytes(bytes));
    let mut cells = vec![
        bytes(figures.allocated.bytes),
        format!("{mark}{}", Count(figures.allocated.blocks)),
        figures.mean_bytes.map_or(UNKNOWN.into(), bytes),
        bytes(figures.live.bytes),
        bytes(figures.at_peak.bytes),
    ];
    cells.extend(extra.map(|(key, show)| {
        let is_bound =
            figures.peak_is_upper_bound && matches!(key, SortKey::Peak | SortKey::PeakBlocks);
        format!(
            "{}{mark}{}",
            if is_bound { "≤" } else { "" },
            show(figures.value(key))
        )
    }));
    cells
}

/// What to call an origin, and the rest of what is known of it, which may be nothing.
pub(super) fn name_and_source(origin: &Origin) -> (String, String) {
    match origin {
        Origin::Named { head, via } => {
            let line = head.line.map(|line| format!(":{line}")).unwrap_or_default();
            let file = head
                .file
                .iter()
                .map(|file| format!("{}{line}", short_path(file)));
            let source: Vec<_> = file
                .chain(via.iter().map(|via| format!("via {via}")))
                .collect();
            (head.function.to_string(), source.join(" "))
        }
        Origin::Unnamed {
            addresses,
            build_id,
        } => {
            let callers = addresses
                .iter()
                .skip(1)
                .map(|address| format!("< {address}"));
            let source: Vec<_> = callers
                .chain(build_id.iter().map(|id| format!("(build id {id})")))
                .collect();
            (
                addresses.first().cloned().unwrap_or_default(),
                source.join(" "),
            )
        }
        Origin::Other => (origin.to_string(), String::new()),
    }
}

/// A source file's path from its package's folder on, where Cargo's layout shows that folder.
fn short_path(file: &str) -> &str {
    let folders = ["/src/", "/tests/", "/examples/", "/benches/"];
    let package_end = folders.iter().filter_map(|folder| file.rfind(folder)).max();
    let package_start = package_end.and_then(|end| file[..end].rfind('/'));
    package_start.map_or(file, |slash| &file[slash + 1..])
}

fn details(profile: &Profile, hotspot: &Hotspot, source: String) -> String {
    let region = hotspot
        .region
        .map(|region| &*profile.regions[region as usize].path);
    let pool = hotspot.pool.map(|pool| &*profile.pools[pool as usize].name);
    let figures = &hotspot.figures;
    // A rate says nothing of a site that ran a few times.
    let rate = figures
        .allocations_per_second
        .filter(|&rate| rate >= 1.0 && figures.allocated.blocks >= 100);
    let facts = [
        Some(source + &place(region, pool)).filter(|place| !place.is_empty()),
        figures.pattern.map(|pattern| pattern.to_string()),
        rate.map(|rate| format!("{}/s", Count(rate as u64))),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    if facts.is_empty() {
        String::new()
    } else {
        paragraph(DETAIL_INDENT, facts.join(", ").trim_start())
    }
}

/// How to get more out of the next profile.
fn hints(profile: &Profile, shown: &[&Hotspot]) -> String {
    let heads = shown.iter().filter_map(|hotspot| match &hotspot.origin {
        Origin::Named { head, .. } => Some(head),
        _ => None,
    });
    let unnamed = shown
        .iter()
        .any(|hotspot| matches!(hotspot.origin, Origin::Unnamed { .. }));
    let lines: Vec<_> = heads.map(|head| head.file.is_some()).collect();
    let hint = if profile.sampling.stacks == Stacks::Off && shown.is_empty() {
        "Stacks were off, so there are no sites."
    } else if unnamed {
        "  To name these frames, give `heapline report` the .json profile and the unstripped binary."
    } else if !lines.is_empty() && !lines.contains(&true) {
        "  For files and lines, set `debug = \"line-tables-only\"` under [profile.release] in Cargo.toml."
    } else {
        return String::new();
    };
    line(hint)
}
