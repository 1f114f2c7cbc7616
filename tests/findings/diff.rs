//! Diffs match sites and regions by name.

use heapline::profile::Diff;
use heapline::{Profile, Stacks};

use crate::synthetic::*;

#[test]
fn sites_match_across_builds_whose_lines_and_addresses_moved() {
    let (mut before, mut after) = (profile(), profile());
    site(&mut before, &["app::same@1"], 5, 500);
    site(&mut before, &["app::grew@10"], 1, KIB).live = amount(1, KIB);
    site(&mut before, &["app::gone@20"], 3, 300);
    site(&mut after, &["app::new@5"], 1, 100);
    site(&mut after, &["app::grew@14", "app::caller@1"], 9, 9 * KIB).live = amount(9, 9 * KIB);
    site(&mut after, &["app::same@3"], 5, 500);

    let diff = after.diff(&before);
    let sites = diff.sites.as_ref().unwrap();
    let changes: Vec<_> = sites
        .iter()
        .map(|site| {
            (
                function(&site.origin),
                site.allocated.by(|amount| amount.bytes),
            )
        })
        .collect();
    assert_eq!(
        changes,
        [("app::grew", 8192), ("app::gone", -300), ("app::new", 100)]
    );
    let text = diff.to_string();
    let row = text
        .lines()
        .find(|line| line.contains("main.rs:14"))
        .unwrap();
    assert!(
        row.split_whitespace()
            .take(6)
            .eq(["+8.0", "KiB", "0", "+8.0", "KiB", "+8"]),
        "{text}"
    );
    assert_eq!(
        serde_json::from_str::<Diff>(&serde_json::to_string(&diff).unwrap()).unwrap(),
        diff
    );
}

#[test]
fn regions_match_by_path_in_any_order() {
    let (mut before, mut after) = (profile(), profile());
    region(&mut before, "a").stats.live_bytes = 10;
    region(&mut before, "b").stats.live_bytes = 90;
    region(&mut after, "b").stats.live_bytes = 40;
    region(&mut after, "c\x1b[2J").stats.live_bytes = 7;
    region(&mut after, "a").stats.live_bytes = 10;
    let diff = after.diff(&before);
    let changes: Vec<_> = diff
        .regions
        .iter()
        .map(|region| (&*region.name, region.stats.by(|stats| stats.live_bytes)))
        .collect();
    assert_eq!(changes, [("b", -50), ("c\x1b[2J", 7)]);
    assert!(!diff.to_string().contains('\x1b'));
}

#[test]
fn a_change_that_sampling_explains_is_not_shown_as_one() {
    let run = |pid, sizes: &[(&str, u64)]| -> Profile {
        let mut profile = profile();
        (profile.pid, profile.sampling.gap_bytes) = (pid, 512 * KIB);
        for &(name, bytes) in sizes {
            site(&mut profile, &[name], bytes / 64, bytes).exact = false;
        }
        profile
    };
    let before = run(
        1,
        &[
            ("app::steady@1", 100 * MIB),
            ("app::doubled@2", 100 * MIB),
            ("app::rare@3", MIB / 2),
        ],
    );
    let text = run(
        2,
        &[("app::steady@1", 108 * MIB), ("app::doubled@2", 200 * MIB)],
    )
    .diff(&before)
    .to_string();
    assert!(
        text.contains("(estimated) app::doubled") && text.contains("2 sites changed by no more"),
        "{text}"
    );
    assert!(
        !text.contains("app::steady") && !text.contains("app::rare"),
        "{text}"
    );

    let later = run(1, &[("app::steady@1", 108 * MIB)])
        .diff(&before)
        .to_string();
    assert!(
        later.contains("app::steady"),
        "snapshots of one run share their samples: {later}"
    );
}

#[test]
fn sites_are_not_compared_with_a_profile_that_has_no_stacks() {
    let (mut before, mut after) = (profile(), profile());
    before.sampling.stacks = Stacks::Off;
    site(&mut after, &["app::f@1"], 1, 100);
    assert_eq!(after.diff(&before).sites, None);
}
