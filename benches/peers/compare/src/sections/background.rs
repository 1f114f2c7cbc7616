//! What heapline's own threads cost.

use super::Section;
use crate::contender::Contender;
use crate::results::Results;
use crate::table::{Page, Unit};

pub const SECTION: Section = Section {
    name: "background",
    title: "heapline's threads, as a share of one core",
    task: "background",
    workloads: &["poller", "writer-small", "writer-large"],
    contenders: &[Contender::heapline("every")],
    rounds: 1,
    report,
};

fn report(results: &Results, page: &mut Page) {
    let (poller, writer) = ("heapline-poll", "heapline-write");
    let figures = [
        (poller, "Poller", Unit::Share),
        (writer, "Writer", Unit::Share),
        ("writes", "Writes", Unit::Count),
        ("watched_ns", "Watched for", Unit::Nanos),
    ];
    page.figures(results, &figures);
    let targets = [
        ("10 ms ticks with 100 regions", "poller", poller, 0.005),
        ("rewriting 1,000 sites", "writer-small", writer, 0.02),
        ("rewriting 100,000 sites", "writer-large", writer, 0.02),
    ];
    for (what, on, thread, limit) in targets {
        page.target(
            what,
            on,
            results.get("every", on, thread),
            Some(limit),
            Unit::Share,
        );
    }
}
