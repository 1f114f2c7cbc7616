//! Sites are grouped by the line of the program that they share.

use heapline::SortKey;
use heapline::profile::{Origin, PoolProfile};

use crate::synthetic::*;

const GROW: &str = "alloc::raw_vec::grow@1";

fn origins(profile: &heapline::Profile) -> Vec<String> {
    profile
        .hotspots()
        .iter()
        .map(|hotspot| hotspot.origin.to_string())
        .collect()
}

#[test]
fn stacks_through_one_line_are_one_hotspot_whose_peak_is_a_bound() {
    let mut profile = profile();
    profile.totals.peak_bytes = 700;
    site(&mut profile, &[GROW, "app::load@7", "app::a@1"], 10, 1000).peak = amount(4, 400);
    site(
        &mut profile,
        &["alloc::vec::push@2 inlined in app::load@7", "app::b@2"],
        30,
        3000,
    )
    .peak = amount(5, 500);
    site(&mut profile, &[GROW, "app::load@8"], 1, 50).peak = amount(1, 50);

    let [both, single] = &profile.hotspots()[..] else {
        panic!("{:?}", origins(&profile))
    };
    assert_eq!(
        both.origin.to_string(),
        "app::load (/home/me/app/src/main.rs:7)"
    );
    assert_eq!(both.sites, [1, 0]);
    assert_eq!(both.figures.allocated, amount(40, 4000));
    assert_eq!(
        (both.figures.allocations_per_second, both.figures.mean_bytes),
        (Some(10.0), Some(100))
    );
    assert_eq!(
        (both.figures.peak, both.figures.peak_is_upper_bound),
        (amount(9, 700), true)
    );
    assert_eq!(
        (single.figures.peak, single.figures.peak_is_upper_bound),
        (amount(1, 50), false)
    );
    assert_eq!(single.figures, profile.site_figures(&profile.sites[2]));
}

#[test]
fn a_dependencys_function_divides_the_line_that_calls_it() {
    let mut profile = profile();
    site(
        &mut profile,
        &[GROW, "serde::string@1", "serde::parse@9", "app::load@7"],
        1,
        30,
    );
    site(
        &mut profile,
        &[GROW, "serde::string::<fn(u8) -> Vec<é>>@2", "app::load@7"],
        1,
        30,
    );
    site(
        &mut profile,
        &[GROW, "serde::array@3", "serde::parse@9", "app::load@7"],
        1,
        40,
    );
    let load = "app::load (/home/me/app/src/main.rs:7)";
    assert_eq!(
        origins(&profile),
        [
            format!("{load} via serde::string"),
            format!("{load} via serde::array")
        ]
    );
}

#[test]
fn without_debug_info_the_programs_crate_is_told_by_its_name() {
    let mut profile = profile();
    profile.program = "my-app-0123456789abcdef".into();
    site(
        &mut profile,
        &[
            "alloc::raw_vec::grow",
            "serde::string",
            "my_app::load",
            "main",
        ],
        1,
        3,
    );
    site(
        &mut profile,
        &[
            "serde::string",
            "<std::fs::File as my_app::Load>::load",
            "my_app::run",
        ],
        1,
        2,
    );
    site(
        &mut profile,
        &["alloc::raw_vec::grow", "worker::job", "tokio::run"],
        1,
        1,
    );
    assert_eq!(
        origins(&profile),
        [
            "my_app::load via serde::string",
            "my_app::run via serde::string",
            "worker::job"
        ]
    );
    for hotspot in profile.hotspots() {
        let head = profile
            .head(&profile.sites[hotspot.sites[0] as usize])
            .unwrap();
        assert_eq!(&*head.function, function(&hotspot.origin));
    }
}

#[test]
fn stacks_without_names_stay_apart_and_show_their_build() {
    let mut profile = profile();
    site(&mut profile, &["?", "?", "__libc_start_main"], 1, 30);
    site(&mut profile, &[GROW, "?", "app::main@1"], 1, 20);
    site(&mut profile, &[], 1, 10);
    assert_eq!(
        origins(&profile),
        [
            "app+0x1000 < app+0x1001 < app+0x1002 (build id c0ffee)",
            "app+0x1004 < app+0x1005 (build id c0ffee)",
            "(other stacks)"
        ]
    );
    assert_eq!(profile.hotspots()[2].origin, Origin::Other);
}

#[test]
fn pool_bytes_are_never_added_to_heap_bytes() {
    let mut profile = profile();
    profile.pools.push(PoolProfile::default());
    site(&mut profile, &["app::load@7"], 1, 10);
    site(&mut profile, &["app::load@7"], 1, 20).pool = Some(0);
    let found: Vec<_> = profile
        .hotspots()
        .iter()
        .map(|hotspot| (hotspot.pool, hotspot.figures.allocated.bytes))
        .collect();
    assert_eq!(found, [(Some(0), 20), (None, 10)]);
}

#[test]
fn any_figure_ranks_and_a_minimum_count_filters() {
    let mut profile = profile();
    site(&mut profile, &["app::large@1"], 2, 9000).lifetimes[0] = 2;
    site(&mut profile, &["app::busy@2"], 500, 4000).reallocated = amount(9, 100);
    site(&mut profile, &["app::kept@3"], 10, 100).ages[5] = 10;
    let first = |key: &str, min_count| {
        function(&profile.hotspots_by(key.parse().unwrap(), min_count)[0].origin).to_owned()
    };
    assert_eq!(first("allocated", 0), "app::large");
    assert_eq!(first("allocated", 3), "app::busy");
    assert_eq!(first(" Mean_Size", 0), "app::large");
    assert_eq!(first("copied", 0), "app::busy");
    assert_eq!(first("lifetime", 0), "app::kept");
    assert!(
        "biggest"
            .parse::<SortKey>()
            .unwrap_err()
            .contains("at-peak")
    );
}

#[test]
fn a_region_has_its_nested_regions_sites_and_no_figure_that_was_not_recorded() {
    let mut profile = profile();
    region(&mut profile, "train").stats.allocations = 40;
    region(&mut profile, "train/load");
    region(&mut profile, "idle");
    for (region, copied) in [(0, 100), (1, 20)] {
        let site = site(&mut profile, &["app::f@1"], 20, 1000);
        (site.region, site.reallocated, site.sizes[1]) = (Some(region), amount(1, copied), 20);
    }
    let regions = profile.region_figures();
    let copied: Vec<_> = regions
        .iter()
        .map(|region| region.value(SortKey::Copied))
        .collect();
    assert_eq!(copied, [Some(120), Some(20), None]);
    assert_eq!(regions[0].sites.as_ref().unwrap().sizes[1], 40);
    assert_eq!(regions[0].allocations_per_second, Some(10.0));
}
