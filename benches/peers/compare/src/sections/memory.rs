//! heapline's own memory, at the usual size and at ten times that.

use super::Section;
use crate::contender::Contender;
use crate::results::Results;
use crate::table::{Page, Unit};

pub const SECTION: Section = Section {
    name: "memory",
    title: "Memory added to the bare allocator",
    task: "hold",
    workloads: &["syn", "syn-10x", "json", "json-10x", "blocks", "blocks-10x"],
    contenders: &[
        Contender::bare("bare"),
        Contender::heapline("counters").against(&["bare"]),
        Contender::heapline("auto").against(&["bare", "counters"]),
        Contender::heapline("every").against(&["bare"]),
        Contender::bare("bare-mimalloc"),
        Contender::new("counters-mimalloc", "with-heapline-mimalloc", "counters")
            .against(&["bare-mimalloc"]),
        Contender::bare("bare-jemalloc"),
        Contender::new("counters-jemalloc", "with-heapline-jemalloc", "counters")
            .against(&["bare-jemalloc"]),
    ],
    rounds: 2,
    report,
};

/// Ten times the work may take ten times as much, and a quarter more for noise and colder caches.
const LINEAR: f64 = 12.5;

fn report(results: &Results, page: &mut Page) {
    page.added(results, "RSS", "rss_bytes", Unit::Bytes);
    page.added(
        results,
        "RSS less files",
        "rss_anonymous_bytes",
        Unit::Bytes,
    );
    page.added(results, "Time to build it", "ns", Unit::Nanos);

    for mode in ["counters", "counters-mimalloc", "counters-jemalloc"] {
        for on in ["syn", "syn-10x", "json", "json-10x"] {
            let share = results.added_share(mode, on, "rss_bytes");
            page.target(
                &format!("{mode} adds little RSS"),
                on,
                share,
                Some(0.03),
                Unit::Share,
            );
        }
    }
    for on in &results.workloads {
        let after_report = results.get("auto", on, "rss_after_report_bytes");
        let held = after_report.zip(results.get("counters", on, "rss_bytes"));
        let held = held.map(|(auto, counters)| auto - counters);
        page.target(
            "auto's RSS over counters', after a report",
            on,
            held,
            Some(16e6),
            Unit::Bytes,
        );
    }
    for on in ["blocks", "blocks-10x"] {
        let added = results.added("every", on, "rss_bytes");
        let per_block = added
            .zip(results.get("every", on, "blocks"))
            .map(|(rss, n)| rss / n);
        page.target(
            "every's RSS per live block",
            on,
            per_block,
            Some(32.0),
            Unit::Bytes,
        );
    }
    for (figure, label) in [("ns", "time"), ("rss_bytes", "RSS")] {
        for mode in ["counters", "auto", "every"] {
            for on in ["syn", "json", "blocks"] {
                let large = results.get(mode, &format!("{on}-10x"), figure);
                let ratio = large.zip(results.get(mode, on, figure)).map(|(a, b)| a / b);
                let what = format!("{mode}: {label} at ten times the size");
                page.target(&what, on, ratio, Some(LINEAR), Unit::Times);
            }
        }
    }
}
