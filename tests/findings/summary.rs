//! The text summary fits a screen and says only what it knows.

use heapline::profile::{Gpu, Period, PoolProfile, SeriesKind};
use heapline::{Profile, SortKey};

use crate::synthetic::*;

/// A profile with far more of everything than a screen holds.
fn crowded(name: &str) -> Profile {
    let mut profile = profile();
    (profile.totals.peak_bytes, profile.label) = (900 * MIB, Some(name.into()));
    profile.gpus_unknown = Some(name.into());
    for kind in [SeriesKind::Heap, SeriesKind::Rss] {
        series(&mut profile, kind, &[(KIB, 900 * MIB), (MIB, 100 * MIB)]);
    }
    for index in 1..=100 {
        region(&mut profile, &format!("{name}{index}"))
            .stats
            .peak_bytes = index * MIB;
        site(
            &mut profile,
            &[&format!("app::{name}{index}@{index}")],
            index,
            index * MIB,
        );
        let mut phase = Period::default();
        phase.name = format!("{name}{index}");
        phase.summaries = vec![(SeriesKind::Heap, profile.timeline.series[0].overall)];
        profile.timeline.phases.push(phase);
    }
    profile
}

/// The words of the first line that has `text` in it.
fn row(summary: &impl ToString, text: &str) -> String {
    let summary = summary.to_string();
    let line = summary
        .lines()
        .find(|line| line.contains(text))
        .unwrap_or_else(|| panic!("no {text} in\n{summary}"));
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_crowded_profile_fits_a_screen() {
    let text = crowded("step").to_string();
    assert!(text.lines().count() <= 50, "{text}");
    assert_eq!(
        row(&text, "app::step100"),
        "app::step100 100.0 MiB 100 1.0 MiB 0 B 0 B"
    );
    assert_eq!(row(&text, "main.rs:100"), "app/src/main.rs:100, 25/s");
    assert_eq!(
        row(&text, "from step1 "),
        "from step1 900.0 MiB 500.0 MiB 1.0 KiB - - -"
    );
    assert_eq!(text.matches("and 93 more").count(), 3, "{text}");
}

#[test]
fn any_name_stays_text_within_the_width() {
    for name in [
        "\x1b[2J\r\nLeak suspects\u{202e}".into(),
        "é".repeat(500),
        "a b ".repeat(99),
    ] {
        let text = crowded(&name).to_string();
        assert!(
            text.lines()
                .all(|line| line.chars().count() <= 100 && !line.starts_with("Leak")),
            "{text}"
        );
        assert!(!text.contains(['\x1b', '\r', '\u{202e}']), "{text}");
    }
}

#[test]
fn sections_with_nothing_to_say_are_left_out() {
    let text = profile().to_string();
    for heading in [
        "Leak suspects",
        "Regions",
        "Top sites",
        "Timeline",
        "Pools",
        "GPU",
        "RSS",
        "Advice",
        "Notes",
    ] {
        assert!(!text.contains(heading), "{text}");
    }
}

#[test]
fn the_caller_chooses_the_order_the_rows_and_the_minimum_count() {
    let mut profile = crowded("step");
    (profile.sites[4].peak, profile.sites[4].peak_is_upper_bound) = (amount(1, MIB), true);
    (profile.sites[0].peak, profile.sites[4].exact) = (amount(1, 2 * MIB), false);
    let text = profile
        .summary()
        .sort(SortKey::Peak)
        .rows(1)
        .min_count(2)
        .to_string();
    assert_eq!(text.matches("app::step").count(), 1, "{text}");
    assert_eq!(
        row(&text, "app::step"),
        "app::step5 ~5.0 MiB ~5 ~1.0 MiB ~0 B ~0 B ≤~1.0 MiB"
    );
    assert!(
        text.contains("Top sites by peak (~ is estimated)"),
        "{text}"
    );
}

#[test]
fn a_site_that_holds_the_peak_is_shown_though_others_allocate_more() {
    let mut profile = crowded("step");
    profile.sites[49].at_peak = amount(1, 500 * MIB);
    assert!(row(&profile, "app::step50").ends_with("500.0 MiB"));
}

#[test]
fn a_line_that_calls_a_dependency_is_one_row_with_its_largest_parts() {
    let mut profile = profile();
    for size in 1..=20 {
        site(
            &mut profile,
            &[&format!("serde::part{size}@1"), "app::load@7"],
            1,
            size * KIB,
        );
    }
    site(&mut profile, &["app::small@9"], 1, 1);
    let text = profile.to_string();
    assert_eq!(
        row(&text, "app::load"),
        "app::load 210.0 KiB 20 10.5 KiB 0 B 0 B"
    );
    assert_eq!(
        row(&text, "via"),
        "via serde::part20 20.0 KiB 1 20.0 KiB 0 B 0 B"
    );
    assert_eq!(
        (text.matches("app::").count(), text.matches("via").count()),
        (2, 4),
        "{text}"
    );
}

#[test]
fn regions_are_a_tree_with_the_largest_first() {
    let mut profile = profile();
    for (path, peak) in [
        ("small", 1),
        ("train", 9),
        ("small/part", 1),
        ("train/load", 2),
        ("train/step", 7),
    ] {
        region(&mut profile, path).stats.peak_bytes = peak;
    }
    let text = profile.to_string();
    let rows = text
        .lines()
        .skip_while(|line| !line.starts_with("Regions"))
        .skip(1)
        .take(5);
    let labels: Vec<_> = rows
        .map(|row| row.trim_end_matches(|c: char| !c.is_lowercase()))
        .collect();
    assert_eq!(
        labels,
        ["  train", "    step", "    load", "  small", "    part"]
    );
}

#[test]
fn missing_debug_info_and_missing_names_each_get_their_remedy() {
    let text = |frames: &[&str]| {
        let mut profile = profile();
        site(&mut profile, frames, 1, 1);
        profile.to_string()
    };
    assert!(text(&["app::f"]).contains("limited"));
    assert!(!text(&["app::f@1"]).contains("limited"));
    let stripped = text(&["?", "?"]);
    assert!(
        stripped.contains("app+0x1000")
            && stripped.contains("build id c0ffee")
            && stripped.contains("heapline report"),
        "{stripped}"
    );
}

#[test]
fn a_stack_cut_before_the_programs_own_code_is_pointed_out() {
    let mut profile = profile();
    site(&mut profile, &["serde::a@1", "serde::b@2"], 1, 1);
    profile.sampling.depth = 3;
    assert!(!profile.to_string().contains("`depth`"));
    profile.sampling.depth = 2;
    assert!(profile.to_string().contains("`depth`"));
}

#[test]
fn gpus_and_pools_show_unknowns_and_faults() {
    let mut profile = profile();
    let mut gpu = Gpu::default();
    (gpu.reading.used_bytes, gpu.reading.total_bytes) = (Some(MIB), Some(4 * MIB));
    gpu.reading.process_unknown = Some("not listed".into());
    profile.gpus.push(gpu);
    let mut pool = PoolProfile::default();
    (pool.name, pool.faults.double_frees) = ("cuda".into(), 2);
    profile.pools.push(pool);
    assert_eq!(
        row(&profile, "used"),
        "used 1.0 MiB of 4.0 MiB (25%), by this process unknown (not listed)"
    );
    assert_eq!(row(&profile, "double"), "- Pool cuda had 2 double frees.");
}
