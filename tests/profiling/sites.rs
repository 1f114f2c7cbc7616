use std::hint::black_box;
use std::time::Duration;

use heapline::profile::Amount;
use heapline::{Profiler, Stacks, Thresholds};

use crate::start;
use crate::support::{alone, block, sites_under, sum_under};

macro_rules! allocating_functions {
    ($($name:ident $extra:literal),*) => {$(
        #[inline(never)]
        fn $name(bytes: usize) -> Vec<u8> {
            // Different bodies, or the optimizer makes them one function.
            black_box($extra);
            block(bytes)
        }
    )*};
}
allocating_functions!(early 1, at_the_peak 2, late 3);

#[test]
fn a_site_has_exact_figures_and_is_headed_by_the_programs_function() {
    #[inline(never)]
    fn regrow() -> Vec<u64> {
        let mut numbers = Vec::new();
        (0..black_box(64)).for_each(|n| black_box(&mut numbers).push(n));
        numbers
    }
    alone(|| {
        let profiler = start(Stacks::Auto);
        let _numbers = regrow();
        let profile = profiler.stop().unwrap();
        let sum =
            |figure: fn(&heapline::profile::Site) -> u64| sum_under(&profile, "::regrow", figure);
        assert_eq!(
            (
                sum(|site| site.allocated.blocks),
                sum(|site| site.allocated.bytes)
            ),
            (5, 32 + 64 + 128 + 256 + 512)
        );
        assert_eq!(
            (
                sum(|site| site.reallocated.blocks),
                sum(|site| site.live.bytes)
            ),
            (4, 512)
        );
        for site in sites_under(&profile, "::regrow") {
            let head = profile.head(site).unwrap();
            assert!(site.exact && head.function.contains("::regrow"), "{head}");
            assert!(
                !profile
                    .symbols(site)
                    .any(|symbol| symbol.function.contains("heapline::hook"))
            );
            if cfg!(debug_assertions) {
                assert!(head.file.as_ref().unwrap().ends_with("sites.rs") && head.line.is_some());
            }
        }
    });
}

#[test]
fn bytes_at_the_peak_are_those_live_then() {
    alone(|| {
        for scale in [1, 1000] {
            let profiler = start(Stacks::Every);
            drop(early(400 * scale));
            let (kept, spike) = (early(100 * scale), at_the_peak(500 * scale));
            drop(spike);
            let _late = late(450 * scale);
            drop(kept);
            let profile = profiler.stop().unwrap();
            let at_peak = ["::early", "::at_the_peak", "::late"]
                .map(|name| sum_under(&profile, name, |site| site.at_peak.bytes));
            assert_eq!(at_peak, [100, 500, 0].map(|bytes| bytes * scale as u64));
            assert_eq!(
                profile.totals.peak_bytes - profile.live_bytes_at_start,
                600 * scale as u64
            );
        }
    });
}

#[test]
fn peaks_sizes_lifetimes_and_old_blocks_are_measured() {
    alone(|| {
        let [short, long, leaked] = [200, 250, 300].map(Duration::from_millis);
        let thresholds = Thresholds {
            short,
            long,
            leaked,
        };
        let profiler = Profiler::builder()
            .stacks(Stacks::Every)
            .thresholds(thresholds)
            .start()
            .unwrap();
        let mut blocks = Vec::with_capacity(4);
        for &size in black_box(&[16, 17, 64, 5000][..]) {
            blocks.push(early(size));
        }
        std::thread::sleep(Duration::from_millis(320));
        blocks.truncate(1);
        let _young = late(9);
        let profile = profiler.stop().unwrap();

        let [site] = sites_under(&profile, "::early")[..] else {
            panic!("{profile}")
        };
        assert_eq!(
            (site.peak, site.peak_is_upper_bound),
            (
                Amount {
                    blocks: 4,
                    bytes: 5097
                },
                false
            )
        );
        assert_eq!(site.sizes, [1, 2, 0, 0, 0, 1, 0, 0, 0, 0]);
        assert_eq!(
            (site.lifetimes[6], site.ages[6], site.old),
            (
                3,
                1,
                Amount {
                    blocks: 1,
                    bytes: 16
                }
            )
        );
        assert!((315_000_000..=profile.duration_ns * 101 / 100).contains(&site.oldest_ns.unwrap()));
        assert_eq!(sum_under(&profile, "::late", |site| site.old.blocks), 0);
    });
}

#[test]
fn threads_that_share_a_site_lose_no_count() {
    alone(|| {
        let profiler = start(Stacks::Every);
        std::thread::scope(|scope| {
            drop([(); 4].map(|()| scope.spawn(|| (0..100_000).for_each(|_| drop(early(8))))))
        });
        let profile = profiler.stop().unwrap();
        let sum =
            |figure: fn(&heapline::profile::Site) -> u64| sum_under(&profile, "::early", figure);
        assert_eq!(
            (
                sum(|site| site.allocated.blocks),
                sum(|site| site.live.blocks)
            ),
            (400_000, 0)
        );
    });
}

#[test]
fn the_depth_setting_keeps_the_innermost_frames() {
    alone(|| {
        let profiler = Profiler::builder().depth(12).start().unwrap();
        let _blocks = [0, 1].map(|path| fan_out(30, path, &|| early(5)));
        let profile = profiler.stop().unwrap();
        assert_eq!(
            sum_under(&profile, "::early", |site| site.allocated.blocks),
            2
        );
        assert_eq!(
            profile.sites.iter().map(|site| site.stack.len()).max(),
            Some(12)
        );
    });
}

/// Calls `leaf` under a different stack for each `path`.
#[inline(never)]
pub fn fan_out<T>(levels: u32, path: u32, leaf: &dyn Fn() -> T) -> T {
    match (levels, path % 2) {
        (0, _) => black_box(leaf()),
        (_, 0) => black_box((fan_out(levels - 1, path / 2, leaf), 0u8)).0,
        _ => black_box((1u64, fan_out(levels - 1, path / 2, leaf))).1,
    }
}

#[test]
fn auto_bounds_its_memory_however_many_stacks_there_are() {
    alone(|| {
        let profiler = start(Stacks::Auto);
        (0..1 << 17).for_each(|path| drop(fan_out(17, path, &|| early(1 << 20))));
        let profile = profiler.stop().unwrap();
        assert_eq!(
            sum_under(&profile, "::early", |site| site.allocated.blocks),
            1 << 17
        );
        assert!(
            profile.overhead.table_bytes < 14 << 20,
            "{:?}",
            profile.overhead
        );
        assert!(
            profile
                .notes
                .iter()
                .any(|note| note.contains("too many distinct stacks"))
        );
    });
}

#[test]
#[ignore = "takes a gigabyte and most of a minute"]
fn stacks_past_the_limit_go_into_other() {
    alone(|| {
        let profiler = start(Stacks::Every);
        (0..1_100_000).for_each(|path| drop(fan_out(21, path, &|| early(8))));
        let profile = profiler.stop().unwrap();
        let other = profile
            .sites
            .iter()
            .find(|site| site.stack.is_empty())
            .unwrap();
        assert!(other.allocated.blocks >= 1_100_000 - (1 << 20));
        assert_eq!(
            profile
                .sites
                .iter()
                .map(|site| site.allocated.bytes)
                .sum::<u64>(),
            profile.totals.allocated_bytes
        );
    });
}
