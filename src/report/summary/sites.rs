//! The top sites. A row is a line of the program, with all the stacks that go through it.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::TextSummary;
use super::layout::{Table, UNKNOWN, line, more, wrap};
use crate::profile::units::{Count, place};
use crate::profile::{Bytes, Code, Hotspot, Origin, Profile, SortKey, Stacks};

/// Below the top rows, this many may be added for the memory that they hold.
const HOLDERS: usize = 2;
const DETAIL_INDENT: &str = "      ";

/// Words a figure as a size or as a count.
type Show = fn(u64) -> String;

/// A line of the program and, if it allocates in several ways, the hotspot of each.
struct Row<'a> {
    whole: Cow<'a, Hotspot>,
    parts: Vec<&'a Hotspot>,
}

pub(super) fn top(summary: &TextSummary, hotspots: &[Hotspot]) -> String {
    let profile = summary.profile;
    let key = summary.sort.unwrap_or_default();
    let is_listed = |hotspot: &Hotspot| hotspot.figures.allocated.blocks >= summary.min_count;
    let mut ranked = rows(profile, hotspots);
    ranked.retain(|row| is_listed(&row.whole));
    ranked.sort_by_cached_key(|row| row.whole.rank(key));
    let (top, rest) = ranked.split_at(ranked.len().min(summary.rows));
    // Whoever holds the memory is always of interest, however little they allocate.
    let holders = if summary.sort.is_none() && !top.is_empty() {
        holders(profile, rest)
    } else {
        Vec::new()
    };
    let shown: Vec<_> = top.iter().chain(holders).collect();

    let exact = shown.iter().all(|row| row.whole.figures.exact);
    let title = format!(
        "Top sites by {key} ({})",
        if exact { "exact" } else { "~ is estimated" }
    );
    let extra = extra_column(key)
        .filter(|_| key != SortKey::AtPeak)
        .map(|show| (key, show));
    let columns = ["allocated", "count", "mean size", "live", "at peak"].into_iter();
    let mut table = Table::new(&title, columns.chain(extra.map(|_| key.name())));
    let parts = largest_parts(&shown, key, is_listed, summary.rows.div_ceil(2));
    for (index, row) in shown.iter().enumerate() {
        if index == top.len() {
            table.below(&line("  and, for what they hold:"));
        }
        let (name, source) = name_and_source(&row.whole.origin);
        table.row(&name, cells(&row.whole, extra));
        table.below(&details(profile, &row.whole, source));
        for (_, via, part) in parts.iter().filter(|&&(of, ..)| of == index) {
            table.clipped_row(&format!("    via {via}"), cells(part, extra));
        }
    }
    table.below(&more(ranked.len(), shown.len()));
    table.finish() + &hints(profile, &shown)
}

fn rows<'a>(profile: &Profile, hotspots: &'a [Hotspot]) -> Vec<Row<'a>> {
    let (mut places, mut lines) = (HashMap::new(), Vec::<Vec<_>>::new());
    for hotspot in hotspots {
        let place = match &hotspot.origin {
            Origin::Named { head, .. } => {
                *places.entry((head, hotspot.pool)).or_insert(lines.len())
            }
            _ => lines.len(),
        };
        lines.resize_with(lines.len().max(place + 1), Vec::new);
        lines[place].push(hotspot);
    }
    let row = |parts: Vec<&'a Hotspot>| match parts[..] {
        [only] => Row {
            whole: Cow::Borrowed(only),
            parts: Vec::new(),
        },
        _ => Row {
            whole: Cow::Owned(Hotspot::whole_line(&parts, profile)),
            parts,
        },
    };
    lines.into_iter().map(row).collect()
}

/// The largest `count` of the ways in which `rows` allocate through a dependency, each with the
/// index of its row and the dependency's function.
fn largest_parts<'a>(
    rows: &[&Row<'a>],
    key: SortKey,
    is_listed: impl Fn(&Hotspot) -> bool,
    count: usize,
) -> Vec<(usize, &'a str, &'a Hotspot)> {
    let parts = rows
        .iter()
        .enumerate()
        .flat_map(|(index, row)| row.parts.iter().map(move |&part| (index, part)));
    let mut parts: Vec<_> = parts
        .filter_map(|(index, part)| match &part.origin {
            Origin::Named { via: Some(via), .. } if is_listed(part) => Some((index, &**via, part)),
            _ => None,
        })
        .collect();
    parts.sort_by_cached_key(|(.., part)| part.rank(key));
    parts.truncate(count);
    parts
}

/// The largest of `rows` that hold or held over a tenth of the heap's peak.
fn holders<'a, 'b>(profile: &Profile, rows: &'a [Row<'b>]) -> Vec<&'a Row<'b>> {
    let held = |row: &Row| {
        row.whole
            .figures
            .at_peak
            .bytes
            .max(row.whole.figures.live.bytes)
    };
    let mut holders: Vec<_> = rows
        .iter()
        .filter(|row| held(row) > profile.totals.peak_bytes / 10)
        .collect();
    holders.sort_by_key(|row| std::cmp::Reverse(held(row)));
    holders.truncate(HOLDERS);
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
        Some(source),
        Some(place(region, pool).trim_start().into()),
        figures.pattern.map(|pattern| pattern.to_string()),
        rate.map(|rate| format!("{}/s", Count(rate as u64))),
    ];
    let mut facts: Vec<_> = facts
        .into_iter()
        .flatten()
        .filter(|fact| !fact.is_empty())
        .collect();
    let Some(last) = facts.pop() else {
        return String::new();
    };
    wrap(
        DETAIL_INDENT,
        facts.into_iter().map(|fact| fact + ",").chain([last]),
    )
}

/// How to get more out of the next profile.
fn hints(profile: &Profile, shown: &[&Row]) -> String {
    let heads = shown.iter().filter_map(|row| match &row.whole.origin {
        Origin::Named { head, .. } => Some(head),
        _ => None,
    });
    let unnamed = shown
        .iter()
        .any(|row| matches!(row.whole.origin, Origin::Unnamed { .. }));
    let lines: Vec<_> = heads.map(|head| head.file.is_some()).collect();
    let hint = if profile.sampling.stacks == Stacks::Off && shown.is_empty() {
        "Stacks were off, so there are no sites."
    } else if unnamed {
        "  To name these frames, run `heapline report PROFILE.json --binary UNSTRIPPED_BINARY`."
    } else if !lines.is_empty() && !lines.contains(&true) {
        "  For files, lines and inlined callers, set `debug = \"limited\"` in [profile.release]."
    } else if shown.iter().any(|row| is_cut_short(profile, &row.whole)) {
        "  Some stacks are deeper than the profiler's `depth`, and end before the program's own code."
    } else {
        return String::new();
    };
    line(hint)
}

fn is_cut_short(profile: &Profile, hotspot: &Hotspot) -> bool {
    let depth = profile.sampling.depth as usize;
    let is_foreign =
        matches!(&hotspot.origin, Origin::Named { head, .. } if profile.code(head) < Code::Program);
    is_foreign && depth > 0 && profile.sites[hotspot.sites[0] as usize].stack.len() >= depth
}
