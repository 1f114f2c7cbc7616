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
    let advised = |frame, count: u64, bytes| {
        let mut profile = profile();
        site(&mut profile, &[frame, "app::f@1"], count + count / 8, bytes).reallocated =
            amount(count, bytes / 2);
        remedies(&profile)
    };
    assert_eq!(
        advised("alloc::grow", 8000, 500 * KIB),
        [(Remedy::WithCapacity, 8000)]
    );
    assert_eq!(
        advised("alloc::grow", 20, 16 * MIB),
        [(Remedy::WithCapacity, 20)]
    );
    assert_eq!(advised("alloc::grow", 20, 4 * KIB), []);
    assert_eq!(
        advised("alloc::vec::Vec<T>::shrink_to_fit", 8000, 16 * MIB),
        []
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
