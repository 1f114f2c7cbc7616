//! Without the allocator line, nothing passes by counting nothing.

mod support;

use heapline::{ErrorKind, LeakCheck, Profiler, Region};
use support::{child, panic_message};

const LINE: &str =
    "#[global_allocator] static ALLOC: heapline::Allocator = heapline::Allocator::system();";

#[test]
fn every_assertion_fails_and_shows_the_line_to_add() {
    for message in [
        panic_message(LeakCheck::start),
        panic_message(LeakCheck::whole_process),
        panic_message(|| heapline::assert_no_leaks(|| ())),
        panic_message(|| heapline::assert_no_growth(|| ())),
        panic_message(|| heapline::assert_no_alloc(|| ())),
        panic_message(|| heapline::measure(|| vec![1])),
        panic_message(heapline::stats),
        panic_message(|| Region::named("load").stats()),
    ] {
        assert!(message.contains(LINE), "{message}");
    }
}

#[test]
fn a_profiler_does_not_start() {
    let error = Profiler::builder().start().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotInstalled);
    assert!(error.to_string().contains(LINE));
}

#[test]
fn a_library_can_still_mark_regions() {
    let guard = heapline::profile_region!("library");
    heapline::checkpoint("harmless");
    assert_eq!(
        (heapline::is_installed(), guard.region().name()),
        (false, "library")
    );
}

#[test]
fn the_variable_says_why_it_is_ignored() {
    let Some(mut child) = child(|| ()) else {
        return;
    };
    assert!(child.env("HEAPLINE", "1").succeeds().contains(LINE));
}
