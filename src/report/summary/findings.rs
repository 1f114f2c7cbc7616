//! The findings, each kind under its own heading.

use super::layout::{line, more, paragraph, section};
use super::sites::name_and_source;
use crate::profile::{
    Arena, Bytes, Counted, Evidence, Finding, LeakSuspect, Origin, Profile, RssBreakdown,
};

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
        None => text + &paragraph(DETAIL, LeakSuspect::NO_ORIGIN),
    }
}

pub(super) fn advice(found: &[Finding], rows: usize) -> String {
    let items = found.iter().filter_map(|finding| match &finding.evidence {
        Evidence::Advice(advice) => Some(
            line(&format!("{ITEM}{}", named(&advice.origin)))
                + &paragraph(DETAIL, &advice.describe()),
        ),
        _ => None,
    });
    list("Advice", items.collect(), rows.div_ceil(3))
}

pub(super) fn rss(profile: &Profile, found: &[Finding]) -> String {
    let Some(rss) = profile
        .rss_breakdown()
        .filter(|rss| rss.rss_bytes.abs_diff(rss.live_heap_bytes) >= NOTABLE_GAP_BYTES)
    else {
        return String::new();
    };
    let mut body = paragraph(ITEM, &sum(&rss));
    if let Some(reason) = &rss.allocator_unknown {
        body += &paragraph(
            ITEM,
            &format!("What the allocator keeps is unknown: {reason}"),
        );
    }
    if let Some(finding) = found
        .iter()
        .find(|finding| matches!(finding.evidence, Evidence::Fragmentation(_)))
    {
        body += &paragraph(ITEM, &(finding.sentence.clone() + &arenas(&rss.arenas)));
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
    let terms = parts.into_iter().filter_map(|(bytes, name)| {
        Some(format!(
            "{} {name}",
            Bytes(bytes.filter(|&bytes| bytes > 0)?)
        ))
    });
    let text = format!(
        "{} = {}",
        Bytes(rss.rss_bytes),
        terms.collect::<Vec<_>>().join(" + ")
    );
    match rss.untouched_bytes {
        0 => text,
        untouched => format!("{text} - {} never written or swapped out", Bytes(untouched)),
    }
}

/// How many arenas there are, and how full the one with the most free memory is.
fn arenas(arenas: &[Arena]) -> String {
    let emptiest = arenas
        .iter()
        .max_by_key(|arena| arena.free_bytes)
        .and_then(Arena::utilization);
    emptiest.map_or_else(String::new, |share| {
        format!(
            " Of {}, the one that keeps most is {:.0}% used.",
            Counted(arenas.len() as u64, "arena"),
            100.0 * share
        )
    })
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
