//! Snapshots and formats of a very large profile.

use super::Section;
use crate::contender::Contender;
use crate::results::Results;
use crate::table::{Page, Unit};

pub const SECTION: Section = Section {
    name: "sites",
    title: "100,000 sites and a full timeline",
    task: "sites",
    workloads: &["snapshot", "formats"],
    contenders: &[Contender::heapline("every")],
    rounds: 2,
    report,
};

fn report(results: &Results, page: &mut Page) {
    let figures = [
        ("sites", "Sites", Unit::Count),
        ("points", "Timeline points", Unit::Count),
        ("named_ns", "Snapshot with names", Unit::Nanos),
        (
            "idle_stall_ns",
            "Longest stall with no snapshot",
            Unit::Nanos,
        ),
    ];
    page.figures(results, &figures);
    let mut target = |what: &str, on, figure: &str, limit, unit| {
        page.target(
            what,
            on,
            results.get("every", on, figure),
            Some(limit),
            unit,
        );
    };
    target(
        "a snapshot, before names",
        "snapshot",
        "unnamed_ns",
        100e6,
        Unit::Nanos,
    );
    target(
        "the longest stall of an allocating thread",
        "snapshot",
        "stall_ns",
        1e6,
        Unit::Nanos,
    );
    for ending in ["txt", "json", "html", "pb.gz", "trace.json", "folded"] {
        let what = format!("write `.{ending}`");
        target(&what, "formats", &format!("{ending}_ns"), 2e9, Unit::Nanos);
    }
    target(
        "the page's size",
        "formats",
        "html_bytes",
        10e6,
        Unit::Bytes,
    );
}
