//! The time that each contender adds to the bare allocator.

use super::Section;
use crate::contender::Contender;
use crate::results::Results;
use crate::table::{Page, Unit};

pub const SECTION: Section = Section {
    name: "overhead",
    title: "Time added to the bare allocator",
    task: "time",
    workloads: &[
        "pair",
        "pair2",
        "deep",
        "syn",
        "json",
        "regex",
        "other-region",
        "other-thread",
        "realloc",
        "large",
        "growing",
        "recursion",
    ],
    contenders: &[
        Contender::bare("bare"),
        Contender::new("bare-fp", "bare", "-").with_frame_pointers(),
        Contender::new("bare-threaded", "bare", "threaded").against(&["bare"]),
        Contender::heapline("counters").against(&["bare", "alloc_tracker"]),
        Contender::new("alloc_tracker", "with-alloc-tracker", "-").against(&["bare"]),
        Contender::heapline("unsampled").against(&["bare", "counters"]),
        Contender::heapline("beside-check").against(&["bare", "counters"]),
        Contender::heapline("auto").against(&["bare", "bare-threaded"]),
        Contender::heapline("sampled").against(&["bare", "bare-fp", "heapscope-sampled"]),
        heapscope("heapscope-sampled", "sampled"),
        Contender::heapline("every").against(&["bare", "bare-fp", "heapscope-every", "heaptrack"]),
        Contender::heapline("in-check").against(&["bare", "every"]),
        heapscope("heapscope-every", "every"),
        // With `--raw` no second process competes for a core, and no window opens afterwards.
        Contender::new("heaptrack", "bare", "-")
            .under(&["heaptrack", "--raw", "--output", "heaptrack"])
            .against(&["bare"]),
    ],
    rounds: 5,
    report,
};

const fn heapscope(name: &'static str, mode: &'static str) -> Contender {
    Contender::new(name, "with-heapscope", mode)
        .with_frame_pointers()
        .against(&["bare-fp"])
}

const PAIRS: [&str; 2] = ["pair", "pair2"];
const REAL: [&str; 3] = ["syn", "json", "regex"];

/// Two runs of the same code differ, so "no slower than" allows this much of the whole time.
const NOISE: f64 = 1.05;

fn report(results: &Results, page: &mut Page) {
    page.added(results, "Per operation", "ns", Unit::Nanos);
    let all = &results.workloads[..];

    let against_peers: [(_, _, _, &[_], &[_]); 6] = [
        ("counters", 1.0, "alloc_tracker", &["alloc_tracker"], &PAIRS),
        ("counters", 0.5, "alloc_tracker", &["alloc_tracker"], &PAIRS),
        (
            "sampled",
            0.5,
            "heapscope",
            &["heapscope-sampled"],
            &["pair", "pair2", "deep", "syn"],
        ),
        ("sampled", 0.15, "heapscope", &["heapscope-sampled"], &PAIRS),
        (
            "every",
            1.0,
            "the better peer",
            EVERY_STACK,
            &["pair", "deep", "syn"],
        ),
        ("every", 0.5, "the better peer", EVERY_STACK, all),
    ];
    for (mode, factor, label, peers, workloads) in against_peers {
        for on in workloads {
            let mut added = peers.iter().map(|peer| results.added(peer, on, "ns"));
            let best = added.try_fold(f64::INFINITY, |best, peer| Some(best.min(peer?)));
            let what = format!("{mode} adds at most {factor} × {label}");
            let limit = best.map(|best| best * factor);
            page.target(&what, on, results.added(mode, on, "ns"), limit, Unit::Nanos);
        }
    }

    for (mode, limit) in [("counters", 0.03), ("auto", 0.05)] {
        for on in REAL {
            let share = results.added_share(mode, on, "ns");
            page.target(
                &format!("{mode} adds little"),
                on,
                share,
                Some(limit),
                Unit::Share,
            );
        }
    }

    for (mode, other) in [
        ("unsampled", "counters"),
        ("beside-check", "counters"),
        ("in-check", "every"),
    ] {
        for on in ["pair", "deep", "syn"] {
            let what = format!("{mode} is no slower than {other}");
            let limit = results.get(other, on, "ns").map(|ns| ns * NOISE);
            page.target(&what, on, results.get(mode, on, "ns"), limit, Unit::Nanos);
        }
    }
}

const EVERY_STACK: &[&str] = &["heapscope-every", "heaptrack"];
