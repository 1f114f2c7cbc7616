use std::hint::black_box;

use heapline::{Stacks, profile_region};

use crate::start;
use crate::support::{alone, block};

/// Allocates each size in turn in a region of its own, and answers each one's estimate over the
/// truth, in blocks and in bytes, with the number of samples behind it.
fn estimates(stacks: Stacks, sizes: &[usize], rounds: usize) -> Vec<(f64, f64, f64)> {
    let profiler = start(stacks);
    for _ in 0..rounds {
        for &size in sizes {
            let _guard = profile_region!("{size}");
            drop(block(size));
        }
    }
    let profile = profiler.stop().unwrap();
    assert!(profile.sampling.gap_bytes > 0 && profile.sites.iter().all(|site| !site.exact));
    let estimate = |size: &usize| {
        let region = profile
            .regions
            .iter()
            .position(|region| region.name == size.to_string())
            .unwrap() as u32;
        let sites = profile
            .sites
            .iter()
            .filter(|site| site.region == Some(region));
        let sum = |figure: fn(&heapline::profile::Site) -> u64| {
            sites.clone().map(figure).sum::<u64>() as f64
        };
        assert_eq!(sum(|site| site.live.bytes), 0.0);
        (
            sum(|site| site.allocated.blocks) / rounds as f64,
            sum(|site| site.allocated.bytes) / (rounds * size) as f64,
            sum(|site| site.samples),
        )
    };
    sizes.iter().map(estimate).collect()
}

#[test]
fn estimates_are_unbiased_at_every_size_in_a_strict_rhythm() {
    alone(|| {
        let sizes = [24, 200, 1000, 1500, 4000, 4096, 9000];
        for (size, (blocks, bytes, samples)) in
            sizes
                .into_iter()
                .zip(estimates(Stacks::Sampled { bytes: 4096 }, &sizes, 150_000))
        {
            // Six standard errors: a false alarm once in 500 million, where weighing a sample by
            // the gap alone would be 36% off at 4,000 bytes.
            let allowed = if size >= 4096 {
                0.0
            } else {
                6.0 / samples.sqrt()
            };
            assert!(
                (blocks - 1.0).abs() <= allowed && (bytes - 1.0).abs() <= allowed,
                "{size}: {blocks}, {bytes}"
            );
        }
    });
}

#[test]
fn a_block_as_large_as_a_tiny_gap_is_never_skipped() {
    alone(|| {
        assert_eq!(
            estimates(Stacks::Sampled { bytes: 512 }, &[100, 600], 20_000)[1].0,
            1.0
        )
    });
}

#[test]
fn auto_stays_unbiased_as_its_gap_widens() {
    alone(|| {
        for (blocks, bytes, _) in estimates(Stacks::Auto, &[900, 3000], 1_000_000) {
            // At the widest gap there are still 1,700 samples of the smaller size.
            assert!(
                (blocks - 1.0).abs() < 0.15 && (bytes - 1.0).abs() < 0.15,
                "{blocks}, {bytes}"
            );
        }
    });
}

#[test]
fn a_thread_that_allocates_once_is_sampled_as_rarely_as_any() {
    alone(|| {
        let profiler = start(Stacks::Sampled { bytes: 10_000 });
        let once = || drop((profile_region!("once"), black_box(block(1000))));
        (0..10_000).for_each(|_| std::thread::spawn(once).join().unwrap());
        let profile = profiler.stop().unwrap();
        let estimate: u64 = profile
            .sites
            .iter()
            .filter(|site| site.region.is_some())
            .map(|site| site.allocated.blocks)
            .sum();
        assert!((8000..12_000).contains(&estimate), "{estimate}");
    });
}
