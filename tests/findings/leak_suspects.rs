//! Growth is told from filling, swinging and sampling noise.

use heapline::profile::SeriesKind;
use heapline::{Profile, Stacks};

use crate::synthetic::*;

const MB: f64 = 1e6;

/// Adds a site whose live bytes, in blocks of 1 KiB, move as `history` says.
fn add(profile: &mut Profile, name: &str, history: Vec<(u64, u64)>) {
    profile.history.window_ends_ns = window_ends(profile, 40);
    let (bytes, age) = (history[history.len() - 1].1, profile.duration_ns);
    let site = site(profile, &[name], bytes / KIB, bytes);
    (site.live, site.history, site.oldest_ns) = (site.allocated, history, Some(age));
}

fn add_series(profile: &mut Profile, kind: SeriesKind, live: impl Fn(f64) -> f64) {
    series(profile, kind, &history(&live));
    match kind {
        SeriesKind::Region(region) => {
            profile.regions[region as usize].stats.live_bytes = live(1.0) as u64
        }
        SeriesKind::Heap => profile.totals.live_bytes = live(1.0) as u64,
        _ => {}
    }
}

fn suspects(profile: &Profile) -> Vec<String> {
    let suspects = profile.leak_suspects();
    suspects
        .iter()
        .map(|suspect| suspect.origin.as_ref().map_or("?", function).into())
        .collect()
}

fn is_suspect(live: impl Fn(f64) -> f64) -> bool {
    let mut profile = profile();
    add(&mut profile, "app::f@1", history(&live));
    add_series(&mut profile, SeriesKind::Heap, live);
    let found = suspects(&profile);
    assert!(found.is_empty() || found == ["app::f"], "{found:?}");
    !found.is_empty()
}

#[test]
fn suspects_are_ranked_with_their_rate_and_the_time_left() {
    let mut profile = profile();
    (profile.memory.rss_bytes, profile.memory.cgroup_limit_bytes) =
        (Some(100_000_000), Some(700_000_000));
    add(&mut profile, "app::slow@1", history(|done| 0.4 * MB * done));
    add(&mut profile, "app::fast@2", history(|done| 4.0 * MB * done));
    assert_eq!(suspects(&profile), ["app::fast", "app::slow"]);
    let fast = &profile.leak_suspects()[0];
    assert!(
        (fast.bytes_per_hour / (3600.0 * MB) - 1.0).abs() < 0.001,
        "{fast:?}"
    );
    assert!(
        fast.time_to_limit_ns.unwrap().abs_diff(600 * SECOND) < SECOND,
        "{fast:?}"
    );
    assert_eq!(
        (fast.live_bytes, fast.growing_ns, fast.site),
        (4_000_000, 4 * SECOND, Some(1))
    );
}

#[test]
fn leaks_of_many_shapes_are_suspects() {
    assert!(is_suspect(|done| MB * (done * 7.0).floor()), "in steps");
    assert!(is_suspect(|done| MB * done * done), "speeding up");
    assert!(
        is_suspect(|done| MB * (done - 0.6).max(0.0)),
        "starting late"
    );
    assert!(is_suspect(|done| MB * done.min(0.95)), "just paused");
    assert!(
        is_suspect(|done| MB * (10.0 * done.min(0.2) + done)),
        "after a cache has filled"
    );
    assert!(
        is_suspect(|done| MB * (done + 10.0 * (done * 100.0).fract())),
        "under quick churn"
    );
    assert!(
        is_suspect(|done| MB * (3.0 * done + 10.0 * (done * 12.0).fract())),
        "under a sawtooth"
    );
}

#[test]
fn a_cache_that_fills_and_then_holds_is_not() {
    for full in 1..=16 {
        assert!(
            !is_suspect(|done| 50.0 * MB * done.min(f64::from(full) / 20.0)),
            "full at {full}/20"
        );
    }
    assert!(
        !is_suspect(|done| MB * (1.0 - (-5.0 * done).exp())),
        "filled by random keys"
    );
    assert!(
        !is_suspect(|done| if done < 0.6 { 0.0 } else { MB }),
        "loaded at once"
    );
}

#[test]
fn a_sawtooth_is_not_wherever_the_run_ends() {
    for tenths in 15..400 {
        let teeth = f64::from(tenths) / 10.0;
        assert!(
            !is_suspect(|done| MB * (done * teeth).fract()),
            "{teeth} teeth"
        );
    }
}

#[test]
fn a_short_job_or_a_trifle_is_not() {
    assert!(!is_suspect(|done| 4000.0 * done));
    let mut profile = profile();
    profile.duration_ns = SECOND * 9 / 10;
    add(
        &mut profile,
        "app::build@1",
        history(|done| 100.0 * MB * done),
    );
    assert_eq!(profile.leak_suspects(), []);
}

#[test]
fn growth_that_was_freed_before_the_snapshot_is_not() {
    let mut profile = profile();
    add(&mut profile, "app::build@1", history(|done| MB * done));
    profile.sites[0].live = amount(0, 0);
    assert_eq!(profile.leak_suspects(), []);
}

#[test]
fn stacks_that_become_notable_in_turn_have_not_grown() {
    let mut profile = profile();
    for windows in 1..=40 {
        add(&mut profile, "app::f@1", vec![(MIB, MIB); windows]);
    }
    assert_eq!(profile.leak_suspects(), []);
}

#[test]
fn a_buffer_that_doubles_is_a_suspect_for_as_long_as_it_fills() {
    let is_suspect = |last_step: f64, full: f64| {
        let written = move |done: f64| 16.0 * MB * done.min(full) / last_step;
        let capacity =
            move |done: f64| 16.0 * MB * (written(done) / (16.0 * MB)).log2().ceil().exp2();
        let mut profile = profile();
        add(&mut profile, "app::log@1", history(capacity));
        profile.sites[0].live.blocks = 1;
        add_series(&mut profile, SeriesKind::Heap, capacity);
        add_series(&mut profile, SeriesKind::Rss, written);
        suspects(&profile) == ["app::log"]
    };
    for last_step in [0.52, 0.6, 0.7, 0.8, 0.9, 0.96] {
        assert!(is_suspect(last_step, 1.0), "last doubled at {last_step}");
    }
    for last_step in [0.2, 0.4, 0.55, 0.65] {
        assert!(
            !is_suspect(last_step, last_step * 1.1),
            "full soon after {last_step}"
        );
    }
}

#[test]
fn growth_that_no_stack_explains_is_put_down_to_the_innermost_region() {
    let mut profile = profile();
    for (index, path) in (0..).zip(["serve", "serve/sessions"]) {
        region(&mut profile, path);
        add_series(&mut profile, SeriesKind::Region(index), |done| MB * done);
    }
    add_series(&mut profile, SeriesKind::Heap, |done| MB * (5.0 + done));
    let [suspect] = &profile.leak_suspects()[..] else {
        panic!("{profile}")
    };
    assert_eq!(
        (&suspect.origin, suspect.region.as_deref()),
        (&None, Some("serve/sessions"))
    );
}

/// A hotspot's name, and its live megabytes by the share of the run that is over.
type Part<'a> = (&'a str, &'a dyn Fn(f64) -> f64);

/// The suspects among `parts`, beside `older` megabytes from before the profile.
fn suspects_beside(older: impl Fn(f64) -> f64, parts: &[Part]) -> Vec<String> {
    let mut profile = profile();
    for (name, live) in parts {
        add(
            &mut profile,
            &format!("app::{name}@1"),
            history(|done| MB * live(done)),
        );
    }
    add_series(&mut profile, SeriesKind::Heap, |done| {
        MB * (older(done) + parts.iter().map(|(_, live)| live(done)).sum::<f64>())
    });
    suspects(&profile)
}

const REFRESH: Part = ("refresh", &|done| 12.0 * done);
const LEAK: Part = ("leak", &|done| 2.0 * done);
const BATCH: Part = ("batch", &|done| 80.0 * (done * 2.7).fract());

#[test]
fn blocks_that_only_replace_others_are_not_suspects() {
    let cache = |done| 16.0 - 12.0 * done;
    assert_eq!(suspects_beside(cache, &[REFRESH]), [""; 0]);
    assert_eq!(suspects_beside(cache, &[REFRESH, BATCH]), [""; 0]);
    let parts: [Part; 2] = [("key", &|done| done), ("value", &|done| 11.0 * done)];
    assert_eq!(suspects_beside(cache, &parts), [""; 0]);
    let source: Part = ("load", &|done| if done > 0.0 { cache(done) } else { 0.0 });
    assert_eq!(suspects_beside(|_| 0.0, &[source, REFRESH]), [""; 0]);
}

#[test]
fn a_region_that_only_takes_over_from_another_is_not_a_suspect() {
    let mut profile = profile();
    region(&mut profile, "serve");
    add_series(&mut profile, SeriesKind::Region(0), |done| 12.0 * MB * done);
    add_series(&mut profile, SeriesKind::Heap, |_| 16.0 * MB);
    assert_eq!(profile.leak_suspects(), []);
}

#[test]
fn a_leak_beside_turnover_is_the_only_suspect() {
    let cache = |done| 16.0 - 12.0 * done;
    assert_eq!(suspects_beside(cache, &[REFRESH, LEAK]), ["app::leak"]);
    let fast: Part = ("leak", &|done| 50.0 * done);
    assert_eq!(suspects_beside(cache, &[REFRESH, fast]), ["app::leak"]);
    assert_eq!(
        suspects_beside(|done| cache(done) + done, &[REFRESH]),
        ["?"]
    );

    let alike: Part = ("leak", &|done| 11.5 * done);
    let found = suspects_beside(cache, &[REFRESH, alike]);
    assert_eq!(found, ["app::refresh", "app::leak"], "either may be it");
}

#[test]
fn a_leak_beside_a_heap_that_shrinks_or_swings_is_a_suspect() {
    for fall in [0.5, 1.5, 2.5, 4.0, 90.0] {
        let found = suspects_beside(|done| 100.0 - fall * done, &[LEAK]);
        assert_eq!(found, ["app::leak"], "beside a fall of {fall} MB");
    }
    for tenths in 15..200 {
        let teeth = f64::from(tenths) / 10.0;
        let batch: Part = ("batch", &|done| {
            (30.0 * (done * teeth).fract() - 1.0).max(0.0)
        });
        let found = suspects_beside(|_| 5.0, &[LEAK, batch]);
        assert_eq!(found, ["app::leak"], "beside {teeth} teeth");
    }
}

#[test]
fn a_leak_is_a_suspect_after_its_line_has_freed_a_far_larger_block() {
    for freed in [0.4, 0.5, 0.7] {
        let block = |done| if done < freed { 100.0 * MB } else { 0.0 };
        let after = |done: f64| block(done) + 10.0 * MB * (done - freed).max(0.0);
        assert!(is_suspect(after), "since {freed}");
        assert!(
            is_suspect(|done| block(done) + 10.0 * MB * done),
            "around {freed}"
        );
    }
    let round = |done: f64| match (done * 1.9).fract() {
        ..0.1 => 0.0,
        share => MB * (100.0 + 10.0 * share),
    };
    assert!(!is_suspect(round), "a large block in each round");
}

/// Whether `blocks` buffers that last doubled at `last_step`, over a twentieth of the run, are a
/// suspect. RSS is `resident` of their capacity and of what is written.
fn buffers_are_suspects(blocks: u64, last_step: f64, resident: fn(f64, f64) -> f64) -> bool {
    let written = |done: f64| 16.0 * MB * done / last_step;
    let capacity = |done: f64| {
        let size = |lead: f64| (done * lead / last_step).log2().ceil().exp2();
        8.0 * MB * (size(1.0) + size(1.05))
    };
    let mut profile = profile();
    add(&mut profile, "app::log@1", history(capacity));
    let site = &mut profile.sites[0];
    (site.live.blocks, site.allocated) = (blocks, amount(12 * blocks, 2 * site.live.bytes));
    add_series(&mut profile, SeriesKind::Heap, capacity);
    add_series(&mut profile, SeriesKind::Rss, |done| {
        resident(capacity(done), written(done))
    });
    suspects(&profile) == ["app::log"]
}

#[test]
fn many_buffers_that_double_together_are_a_suspect() {
    for percent in 54..=96 {
        let last_step = f64::from(percent) / 100.0;
        assert!(
            buffers_are_suspects(200, last_step, |_, written| written),
            "last doubled at {last_step}"
        );
    }
    assert!(!buffers_are_suspects(200, 0.6, |_, written| written.min(17.0 * MB)));
}

#[test]
fn a_table_that_touches_all_its_pages_is_a_suspect_only_soon_after_it_doubles() {
    let is_suspect = |last_step| buffers_are_suspects(1, last_step, |capacity, _| capacity);
    assert_eq!(
        [0.9, 0.82, 0.7, 0.55].map(is_suspect),
        [true, true, false, false]
    );
}

/// A heap that gains 4 MB, and a line that holds as much in 4,000 blocks from 100 stacks, none
/// with a history. `young` of each stack's 40 blocks are under a second old.
fn scattered(young: u64, freed: u64) -> Profile {
    let mut profile = profile();
    profile.sampling.stacks = Stacks::Every;
    for _ in 0..100 {
        let site = site(&mut profile, &["app::f@1"], 40 + freed, (40 + freed) * 1000);
        (site.live, site.oldest_ns) = (amount(40, 40_000), Some(4 * SECOND));
        (site.ages[3], site.ages[4], site.lifetimes[4]) = (young, 40 - young, freed);
    }
    add_series(&mut profile, SeriesKind::Heap, |done| {
        4.0 * MB * (1.0 + done)
    });
    profile
}

#[test]
fn a_leak_through_stacks_with_no_history_is_named_from_its_ages() {
    let profile = scattered(10, 0);
    assert_eq!(suspects(&profile), ["app::f"]);
    let rate = profile.leak_suspects()[0].bytes_per_hour;
    assert!((rate / (3600.0 * MB) - 1.0).abs() < 0.01, "{rate}");
    assert_eq!(suspects(&scattered(0, 0)), ["?"], "a cache that is full");
    assert_eq!(suspects(&scattered(20, 80)), ["?"], "one that turns over");
}

#[test]
fn every_stack_is_asked_for_only_if_some_were_skipped() {
    let asks = |stacks, gap_bytes| {
        let mut profile = scattered(0, 0);
        (profile.sampling.stacks, profile.sampling.gap_bytes) = (stacks, gap_bytes);
        [profile.to_string(), profile.findings()[0].sentence.clone()]
            .map(|text| text.contains("HEAPLINE_STACKS=every"))
    };
    assert_eq!(asks(Stacks::Every, 0), [false; 2]);
    assert_eq!(asks(Stacks::Auto, 0), [false; 2]);
    assert_eq!(asks(Stacks::Auto, GAP), [true; 2]);
    assert_eq!(asks(Stacks::Off, 0), [true; 2]);
}

const GAP: u64 = 512 * KIB;

/// Adds a site that allocates `bytes` evenly until `stop` and frees each block after `lifetime`,
/// as sampling would see it. Both are shares of the run.
fn add_sampled(
    profile: &mut Profile,
    random: &mut fastrand::Rng,
    name: &str,
    bytes: f64,
    stop: f64,
    lifetime: f64,
) {
    let mut now = 0.0;
    let births = std::iter::repeat_with(|| {
        now -= (1.0 - random.f64()).ln() * GAP as f64 / bytes * stop;
        now
    });
    let births: Vec<_> = births.take_while(|&birth| birth < stop).collect();
    let born = |by: f64| births.partition_point(|&birth| birth <= by);
    let live = |done: f64| ((born(done) - born(done - lifetime)) as u64 * GAP) as f64;
    add(profile, name, history(live));

    let oldest = births
        .get(born(1.0 - lifetime))
        .map(|birth| ((1.0 - birth) * profile.duration_ns as f64) as u64);
    let site = profile.sites.last_mut().unwrap();
    let samples = births.len() as u64;
    (site.exact, site.samples, site.oldest_ns) = (false, samples, oldest);
    site.allocated = amount(samples * GAP / KIB, samples * GAP);
    profile.sampling.gap_bytes = GAP;
}

/// The suspects of 500 runs in which `leaked` bytes leak beside two caches and a queue.
fn sampled_runs(leaked: f64) -> Vec<Vec<String>> {
    let run = |seed| {
        let (mut profile, random) = (profile(), &mut fastrand::Rng::with_seed(seed));
        add_sampled(&mut profile, random, "app::cache@1", 8.0 * MB, 0.25, 9.0);
        add_sampled(&mut profile, random, "app::lru@2", 60.0 * MB, 1.0, 0.15);
        add_sampled(&mut profile, random, "app::queue@3", 500.0 * MB, 1.0, 0.004);
        if leaked > 0.0 {
            add_sampled(&mut profile, random, "app::leak@4", leaked, 1.0, 9.0);
        }
        add_series(&mut profile, SeriesKind::Heap, |done| {
            MB * (32.0 * done.min(0.25) + 60.0 * done.min(0.15) + 2.0) + leaked * done
        });
        suspects(&profile)
    };
    (0..500).map(run).collect()
}

#[test]
fn sampling_noise_makes_no_suspect() {
    assert_eq!(sampled_runs(0.0).concat(), [""; 0]);
}

#[test]
fn a_sampled_cache_whose_entries_turn_over_does_not_seem_to_grow_on() {
    for seed in 0..2000 {
        let (mut profile, random) = (profile(), &mut fastrand::Rng::with_seed(seed));
        add_sampled(&mut profile, random, "app::lru@1", 120.0 * MB, 1.0, 0.33);
        assert_eq!(suspects(&profile), [""; 0], "seed {seed}");
    }
}

#[test]
fn a_sampled_leak_is_always_seen_and_named_once_it_has_a_few_samples() {
    for (megabytes, least_named) in [(2.0, 350), (4.0, 470), (8.0, 490), (16.0, 490), (64.0, 500)] {
        let runs = sampled_runs(megabytes * MB);
        let count = |name| runs.iter().filter(|found| **found == [name]).count();
        let (named, unnamed) = (count("app::leak"), count("?"));
        assert!(
            named >= least_named && named + unnamed == 500,
            "{megabytes} MB: {named} named, {unnamed} not"
        );
    }
}

#[test]
fn a_sampled_leak_is_named_though_its_samples_happen_to_pause() {
    for seed in 0..2000 {
        let (mut profile, random) = (profile(), &mut fastrand::Rng::with_seed(seed));
        add_sampled(&mut profile, random, "app::leak@1", 12.0 * MB, 1.0, 9.0);
        add_series(&mut profile, SeriesKind::Heap, |done| 12.0 * MB * done);
        assert_eq!(suspects(&profile), ["app::leak"], "seed {seed}");
    }
}
