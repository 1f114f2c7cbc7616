//! The time from the end of the work to a file with names in it.

use super::Section;
use crate::contender::Contender;
use crate::results::Results;
use crate::table::{Page, Unit};

pub const SECTION: Section = Section {
    name: "report",
    title: "A symbolized report on one parse",
    task: "once",
    workloads: &["syn"],
    contenders: &[
        Contender::heapline("report-10-frames").against(&["dhat-10-frames"]),
        Contender::new("dhat-10-frames", "with-dhat", "default"),
        Contender::heapline("report-64-frames").against(&["dhat-64-frames"]),
        Contender::new("dhat-64-frames", "with-dhat", "deep"),
    ],
    rounds: 3,
    report,
};

fn report(results: &Results, page: &mut Page) {
    let figures = [
        ("report_ns", "Report", Unit::Nanos),
        ("process_ns", "Whole process", Unit::Nanos),
    ];
    page.figures(results, &figures);
    for frames in [10, 64] {
        let time = |who| results.get(&format!("{who}-{frames}-frames"), "syn", "report_ns");
        let what = format!("half of dhat's time, at {frames} frames");
        page.target(
            &what,
            "syn",
            time("report"),
            time("dhat").map(|ns| ns / 2.0),
            Unit::Nanos,
        );
    }
}
