//! Lifetime patterns and old blocks.

use std::time::Duration;

use heapline::profile::{Pattern, Site};

use crate::synthetic::*;

/// The default buckets begin at 0, 10 µs, 1 ms, 100 ms, 1 s, 10 s, 1 min and 5 min.
fn pattern(shape: impl FnOnce(&mut Site)) -> Option<Pattern> {
    let mut profile = profile();
    shape(site(&mut profile, &["app::f@1"], 100, MIB));
    profile.hotspots()[0].figures.pattern
}

#[test]
fn a_site_lives_as_most_of_its_blocks_do() {
    assert_eq!(
        pattern(|site| (site.lifetimes[3], site.ages[7]) = (99, 1)),
        Some(Pattern::ShortLived)
    );
    assert_eq!(
        pattern(|site| (site.lifetimes[4], site.ages[5], site.lifetimes[0]) = (30, 30, 40)),
        Some(Pattern::Medium)
    );
    assert_eq!(pattern(|site| site.ages[6] = 100), Some(Pattern::LongLived));
    assert_eq!(
        pattern(|site| site.lifetimes[7] = 100),
        Some(Pattern::LongLived)
    );
    assert_eq!(pattern(|site| site.ages[7] = 100), Some(Pattern::Leaked));
    assert_eq!(
        pattern(|site| site.ages[2] = 100),
        None,
        "young live blocks may yet last"
    );
    assert_eq!(
        pattern(|site| site.ages[7] = 1),
        None,
        "the other 99 were resized elsewhere"
    );
}

#[test]
fn repeated_swings_are_cyclic_unless_they_are_temporaries() {
    let teeth = |count: f64| history(|done| (done * count).fract() * 1e6);
    let with = |history, bucket: usize| {
        pattern(|site| (site.history, site.lifetimes[bucket]) = (history, 100))
    };
    assert_eq!(with(teeth(5.0), 3), Some(Pattern::Cyclic));
    assert_eq!(with(teeth(200.0), 2), Some(Pattern::Cyclic));
    assert_eq!(with(teeth(200.0), 0), Some(Pattern::ShortLived));
    assert_eq!(with(teeth(1.2), 4), Some(Pattern::Medium));
    assert_eq!(
        with(history(|done| 1e7 + (done * 9.0).fract() * 1e6), 4),
        Some(Pattern::Medium)
    );
}

#[test]
fn a_swing_that_is_small_beside_the_heap_is_no_cycle() {
    let mut profile = profile();
    profile.totals.peak_bytes = 100 * MIB;
    let site = site(&mut profile, &["app::request@1"], 100, MIB);
    (site.history, site.lifetimes[2]) = (history(|done| (done * 9.0).fract() * 1e6), 100);
    assert_eq!(
        profile.hotspots()[0].figures.pattern,
        Some(Pattern::ShortLived)
    );
}

#[test]
fn every_block_counts_once_whatever_the_thresholds() {
    let mut profile = profile();
    let site = site(&mut profile, &["app::f@1"], 88, MIB);
    (site.lifetimes, site.ages) = ([1; 8], [10; 8]);
    let classes = |profile: &heapline::Profile| {
        let blocks = profile.patterns().unwrap().blocks;
        [
            blocks.short_lived,
            blocks.medium,
            blocks.long_lived,
            blocks.leaked,
            blocks.undecided,
        ]
    };
    assert_eq!(classes(&profile), [4, 22, 12, 10, 40]);
    profile.thresholds.leaked = Duration::from_millis(200);
    assert_eq!(classes(&profile), [5, 2, 1, 40, 40]);
    profile.thresholds.long = Duration::ZERO;
    assert_eq!(classes(&profile).iter().sum::<u64>(), 88);
}

#[test]
fn old_blocks_are_summed_with_their_oldest_age_and_rate() {
    let mut profile = profile();
    profile.duration_ns = 1800 * SECOND;
    site(&mut profile, &["app::young@1"], 1, 1);
    assert_eq!(profile.old_blocks(), None);
    for (name, bytes, age) in [
        ("app::config@2", KIB, 1700),
        ("app::sessions@3", 3 * KIB, 900),
    ] {
        let site = site(&mut profile, &[name], 5, bytes);
        (site.old, site.oldest_ns) = (amount(5, bytes), Some(age * SECOND));
    }
    let old = profile.old_blocks().unwrap();
    assert_eq!(
        (old.amount, old.oldest_ns),
        (amount(10, 4 * KIB), Some(1700 * SECOND))
    );
    assert_eq!(old.blocks_per_hour.map(f64::round), Some(20.0));
    assert_eq!(
        profile.findings()[0].sentence,
        "Live for over 5m: 4.0 KiB in 10 blocks (oldest 28m 20s, 8.0 KiB per hour), most from app::sessions (/home/me/app/src/main.rs:3)."
    );
}
