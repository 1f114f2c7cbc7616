//! The findings, each kind under its own heading.

use super::layout::{more, paragraph, section, wrap};
use super::sites::name_and_source;
use crate::profile::{Arena, Bytes, Evidence, Finding, LeakSuspect, Origin, Profile, RssBreakdown};

const ITEM: &str = "  ";
const DETAIL: &str = "      ";
/// RSS is explained once it is this far from the live heap. Any process's code is nearly as large.
const NOTABLE_GAP_BYTES: u64 = 4 << 20;

/// An origin on one line, with its path cut short.
fn named(origin: &Origin) -> String {
    match name_and_source(origin) {
        (name, source) if source.is_empty() => name,
        (name, source) => format!("{name}  {source}"),
    }
}

fn list(heading: &str, items: Vec<String>, rows: usize) -> String {
    let rest = more(items.len(), rows);
    section(
        heading,
        items.into_iter().take(rows).chain([rest]).collect(),
    )
}

pub(super) fn leak_suspects(found: &[Finding], rows: usize) -> String {
    let items = found.iter().filter_map(|finding| match &finding.evidence {
        Evidence::LeakSuspect(suspect) => Some(leak_suspect(suspect)),
        _ => None,
    });
    list("Leak suspects", items.collect(), rows)
}

fn leak_suspect(suspect: &LeakSuspect) -> String {
    let name = suspect.origin.as_ref().map_or("Memory".into(), named);
    let text =
        paragraph(ITEM, &(name + &suspect.place())) + &paragraph(DETAIL, &suspect.describe());
    match suspect.origin {
        Some(_) => text,
        None => text + &paragraph(DETAIL, suspect.why_no_origin()),
    }
}

pub(super) fn advice(found: &[Finding], rows: usize) -> String {
    let items = found.iter().filter_map(|finding| match &finding.evidence {
        Evidence::Advice(advice) => {
            Some(paragraph(ITEM, &named(&advice.origin)) + &paragraph(DETAIL, &advice.describe()))
        }
        _ => None,
    });
    list("Advice", items.collect(), rows.div_ceil(4))
}

pub(super) fn rss(profile: &Profile, found: &[Finding]) -> String {
    let Some(rss) = profile
        .rss_breakdown()
        .filter(|rss| rss.rss_bytes.abs_diff(rss.live_heap_bytes) >= NOTABLE_GAP_BYTES)
    else {
        return String::new();
    };
    let mut body = sum(&rss);
    if let Some(reason) = &rss.allocator_unknown {
        body += &paragraph(
            ITEM,
            &format!("What the allocator keeps is unknown: {reason}"),
        );
    }
    let is_fragmented = found
        .iter()
        .any(|finding| matches!(finding.evidence, Evidence::Fragmentation(_)));
    if let Some(kept) = rss.describe_kept().filter(|_| is_fragmented) {
        body += &paragraph(ITEM, &format!("{kept}{}", arenas(&rss.arenas)));
        body += &paragraph(ITEM, RssBreakdown::REMEDY);
    }
    section("Why RSS is not the heap", body)
}

fn sum(rss: &RssBreakdown) -> String {
    let parts = [
        (Some(rss.live_heap_bytes), "live heap"),
        (rss.kept_free_bytes, "kept free"),
        (rss.rounding_bytes, "rounding"),
        (rss.file_bytes, "files"),
        (Some(rss.heapline_bytes), "heapline"),
        (Some(rss.other_bytes), "other"),
    ];
    let known = parts
        .into_iter()
        .filter_map(|(bytes, name)| Some((bytes.filter(|&bytes| bytes > 0)?, name)));
    let signs = std::iter::once('=').chain(std::iter::repeat('+'));
    let untouched = (rss.untouched_bytes > 0)
        .then_some(('-', (rss.untouched_bytes, "never written or swapped out")));
    let terms = signs
        .zip(known)
        .chain(untouched)
        .map(|(sign, (bytes, name))| format!("{sign} {} {name}", Bytes(bytes)));
    wrap(&format!("{ITEM}{} ", Bytes(rss.rss_bytes)), terms)
}

/// How full the arena with the most free memory is.
fn arenas(arenas: &[Arena]) -> String {
    let emptiest = arenas
        .iter()
        .max_by_key(|arena| arena.free_bytes)
        .and_then(Arena::utilization);
    match (arenas.len(), emptiest.map(|share| 100.0 * share)) {
        (_, None) => String::new(),
        (1, Some(percent)) => format!("; its arena is {percent:.0}% used"),
        (count, Some(percent)) => format!("; the worst of {count} arenas is {percent:.0}% used"),
    }
}

/// The findings that have no section of their own, and the profile's notes.
pub(super) fn notes(profile: &Profile, found: &[Finding]) -> String {
    let sentences = found.iter().filter_map(|finding| match &finding.evidence {
        Evidence::LeakSuspect(_) | Evidence::Advice(_) | Evidence::Fragmentation(_) => None,
        Evidence::OldBlocks(old) => Some(old.describe(&named(&old.largest))),
        _ => Some(finding.sentence.clone()),
    });
    section(
        "Notes",
        sentences
            .chain(profile.notes.iter().cloned())
            .map(|note| paragraph("  - ", &note))
            .collect(),
    )
}
