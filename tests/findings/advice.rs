//! Advice is given only where the data shows it.

use heapline::Profile;
use heapline::profile::Remedy;

use crate::synthetic::*;

fn remedies(profile: &Profile) -> Vec<(Remedy, u64)> {
    profile
        .advice()
        .iter()
        .map(|advice| (advice.remedy, advice.count))
        .collect()
}

#[test]
fn buffers_regrown_often_or_to_a_large_size_want_a_capacity() {
    let advised = |count: u64, shrinks, bytes| {
        let mut profile = profile();
        let site = site(&mut profile, &["app::f@1"], count + count / 8, bytes);
        (site.reallocated, site.shrunk) = (amount(count, bytes / 2), Some(amount(shrinks, 0)));
        remedies(&profile)
    };
    assert_eq!(advised(8000, 0, 500 * KIB), [(Remedy::WithCapacity, 8000)]);
    assert_eq!(advised(20, 0, 16 * MIB), [(Remedy::WithCapacity, 20)]);
    assert_eq!(advised(20, 0, 4 * KIB), []);
    assert_eq!(advised(8000, 8000, 16 * MIB), []);
    assert_eq!(
        advised(8000, 1000, 16 * MIB),
        [(Remedy::WithCapacity, 7000)]
    );
}

#[test]
fn temporaries_want_reuse_if_they_are_a_notable_share() {
    let mut profile = profile();
    site(&mut profile, &["app::scratch@1"], 50_000, MIB).lifetimes[0] = 50_000;
    site(&mut profile, &["app::minor@2"], 2000, KIB).lifetimes[0] = 2000;
    site(&mut profile, &["app::records@3"], 50_000, MIB).lifetimes[3] = 50_000;
    assert_eq!(remedies(&profile), [(Remedy::Reuse, 50_000)]);
    assert!(profile.findings()[0].sentence.starts_with("app::scratch "));

    (profile.sites[0].exact, profile.sites[0].samples) = (false, 2);
    assert_eq!(remedies(&profile), [], "two samples show nothing");
}

#[test]
fn a_dependency_must_make_far_more_of_them() {
    let advised = |count| {
        let mut profile = profile();
        site(
            &mut profile,
            &["serde::string@1", "app::load@2"],
            count,
            KIB,
        )
        .lifetimes[0] = count;
        profile.totals.allocations = 100_000;
        remedies(&profile)
    };
    assert_eq!(advised(10_000), []);
    assert_eq!(advised(40_000), [(Remedy::Reuse, 40_000)]);
}

#[test]
fn blocks_that_are_cut_to_size_are_temporaries_only_if_they_are_freed() {
    let advised = |freed| {
        let mut profile = profile();
        let site = site(&mut profile, &["app::f@1"], 40_000, 80 * MIB);
        (site.reallocated, site.shrunk) = (amount(20_000, 0), Some(amount(20_000, 0)));
        site.lifetimes[0] = freed;
        remedies(&profile)
    };
    assert_eq!(advised(0), []);
    assert_eq!(advised(20_000), [(Remedy::Reuse, 20_000)]);
}
