use heapline::{LeakCheck, profile_region};

use crate::support::{block, panic_message};

#[inline(never)]
fn lose_large() {
    std::mem::forget(block(3000));
}

#[test]
fn a_failure_leads_with_the_amount_then_each_site_largest_first() {
    let line = line!() + 2;
    let message = panic_message(|| {
        let _check = LeakCheck::start();
        crate::leak(72);
        let _region = profile_region!("load\x1b[2J");
        lose_large();
    });
    let lines: Vec<&str> = message.lines().collect();
    assert!(
        lines[0].starts_with("heapline: 3.0 KiB in 2 blocks leaked"),
        "{message}"
    );
    assert!(
        lines[0].contains(&format!("messages.rs:{line}")),
        "{message}"
    );
    let at = |words: &str| {
        message
            .find(words)
            .unwrap_or_else(|| panic!("no {words:?} in {message}"))
    };
    assert!(
        at("messages::lose_large")
            < at(
                "2.9 KiB in 1 block, region load\\u{1b}[2J, thread messages::a_failure_leads_with_the_amount_then_each_site_largest_first"
            )
    );
    assert!(at("2.9 KiB in") < at("72 B in 1 block") && at("72 B") < at("permit_leaks"));
    assert!(
        at(if cfg!(debug_assertions) {
            "messages.rs:7)"
        } else {
            "limited"
        }) > 0
    );
}

#[test]
fn a_long_one_is_cut_to_a_screen() {
    let message = panic_message(|| {
        heapline::assert_no_leaks(|| {
            (0..100).for_each(|n| drop((profile_region!("place {n}"), crate::leak(10))))
        });
    });
    assert!(
        message.lines().count() <= 40 && message.contains("950 B from 95 more places"),
        "{message}"
    );
}

#[test]
fn it_says_when_the_leak_may_be_an_error_on_its_way_out() {
    let message = panic_message(|| -> serde_json::Result<u8> {
        let _check = LeakCheck::start();
        serde_json::from_str("oops")
    });
    assert!(
        message.contains("An error that the test returns"),
        "{message}"
    );
}

#[test]
fn it_says_when_a_stack_is_too_deep_to_judge() {
    #[inline(never)]
    fn lose_under(frames: u32) {
        if frames == 0 {
            lose_large()
        } else {
            lose_under(frames - 1)
        }
        std::hint::black_box(frames);
    }
    let says_so = |frames| {
        panic_message(|| heapline::assert_no_leaks(|| lose_under(frames))).contains("frames deep")
    };
    assert!(says_so(600) && !says_so(100));
}

#[test]
fn threads_spawned_before_the_check_did_not_outlive_it() {
    // Some of them first run after the check has begun.
    let _runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(16)
        .build()
        .unwrap();
    let message = panic_message(|| heapline::assert_no_leaks(lose_large));
    assert!(!message.contains("outlived"), "{message}");
}

#[test]
#[should_panic(expected = "the test's own message")]
fn a_test_that_is_panicking_keeps_its_own() {
    let _check = LeakCheck::start();
    crate::leak(10);
    panic!("the test's own message");
}

#[cfg(target_os = "linux")]
#[test]
fn a_stripped_test_says_that_symbols_are_missing() {
    let body = || {
        heapline::assert_no_leaks(|| heapline::permit_leaks(lose_large));
        assert!(
            panic_message(|| heapline::assert_no_leaks(lose_large)).contains("Symbols are missing")
        );
    };
    if let Some(child) = crate::support::child(body) {
        child
            .with_edited_program(&[&["--strip-all", "program"]])
            .succeeds();
    }
}
