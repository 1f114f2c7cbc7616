//! The calls that have a target. The Criterion benchmarks time all the others.

use super::Section;
use crate::contender::Contender;
use crate::results::Results;
use crate::table::{Page, Unit};

pub const SECTION: Section = Section {
    name: "calls",
    title: "Single calls",
    task: "call",
    workloads: &["region", "pool", "empty-check", "passing-check"],
    contenders: &[Contender::heapline("counters")],
    rounds: 5,
    report,
};

fn report(results: &Results, page: &mut Page) {
    let targets = [
        ("enter and leave a region with a fixed name", "region", 15.0),
        ("`Pool::track` and its drop", "pool", 100.0),
        ("start and finish a leak check", "empty-check", 20e3),
    ];
    for (what, on, limit) in targets {
        page.target(
            what,
            on,
            results.get("counters", on, "ns"),
            Some(limit),
            Unit::Nanos,
        );
    }
    let on = "passing-check";
    let share = results.get("counters", on, "share_of_leaking_check");
    let what = "a passing check resolves no name: its time over that of one that does";
    page.target(what, on, share, Some(0.1), Unit::Share);
}
