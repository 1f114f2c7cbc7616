use heapline::profile::{PoolEventKind, SeriesKind};
use heapline::{LeakCheck, Pool, Profiler, checkpoint, measure, profile_region};

use crate::support::{alone, sites_under};

#[test]
fn blocks_are_listed_in_order_and_stay_out_of_the_heap() {
    let region = profile_region!("gpu work");
    let ((pool, _weights), heap) = measure(|| {
        let pool = Pool::named("listed");
        let weights = pool.track(5 << 30).named("weights");
        pool.record_alloc(7, 100);
        pool.name_block(7, "scratch");
        drop(pool.track(50));
        (pool, weights)
    });
    assert_eq!(
        (heap.allocations, region.region().stats().allocations),
        (0, 0)
    );
    let stats = pool.stats();
    assert_eq!(
        (stats.allocations, stats.live_bytes, stats.peak_bytes),
        (3, (5 << 30) + 100, (5 << 30) + 150)
    );
    let blocks = pool.live_blocks();
    let listed: Vec<_> = blocks
        .iter()
        .map(|block| {
            (
                block.id,
                block.name.as_deref(),
                block.bytes,
                block.region.as_deref(),
            )
        })
        .collect();
    assert_eq!(
        listed,
        [
            (None, Some("weights"), 5 << 30, Some("gpu work")),
            (Some(7), Some("scratch"), 100, Some("gpu work"))
        ]
    );
    assert!(blocks[0].age_ns >= blocks[1].age_ns);
}

#[test]
fn faults_are_counted_and_corrupt_nothing() {
    let pool = Pool::named("faulty");
    pool.record_alloc(1, 100);
    pool.record_alloc(1, 30);
    pool.record_alloc(2, 5);
    [2, 2, 99].into_iter().for_each(|id| pool.record_free(id));
    let faults = pool.faults();
    assert_eq!(
        (faults.reused_ids, faults.double_frees, faults.unknown_frees),
        (1, 1, 1)
    );
    assert_eq!((pool.stats().live_blocks, pool.stats().live_bytes), (1, 30));
}

#[test]
fn a_reset_forgets_blocks_whose_guards_live_on() {
    let _check = LeakCheck::start();
    let pool = Pool::named("arena");
    let old = pool.track(64);
    pool.record_alloc(1, 64);
    pool.reset();
    let _new = pool.track(8);
    drop(old);
    assert_eq!(
        (
            pool.stats().allocations,
            pool.stats().live_bytes,
            pool.faults().total()
        ),
        (1, 8, 0)
    );
}

#[test]
fn a_leak_check_counts_them_apart_from_the_heap() {
    let check = LeakCheck::start();
    Pool::named("leaky").record_alloc(1, 4096);
    let leaks = check.finish();
    assert_eq!(
        (
            leaks.is_empty(),
            leaks.bytes(),
            leaks.pool_bytes(),
            leaks.pool_blocks()
        ),
        (false, 0, 4096, 1)
    );
    assert!(leaks.to_string().contains("pool leaky"), "{leaks}");
}

#[test]
fn a_profile_counts_only_what_came_after_it_began() {
    alone(|| {
        let pool = Pool::named("cuda");
        let _weights = pool.track(500);
        let misuse = || {
            drop(pool.track(1 << 30));
            pool.record_free(7);
        };
        misuse();
        let profiler = Profiler::builder().start().unwrap();
        for _ in 0..2 {
            drop(pool.track(1000));
            let profiled = profiler.snapshot_unnamed().pools.remove(0);
            let stats = profiled.stats;
            assert_eq!(
                (
                    stats.allocations,
                    stats.freed_bytes,
                    profiled.faults.total()
                ),
                (1, 1000, 0)
            );
            assert_eq!((stats.live_bytes, stats.peak_bytes), (500, 1500));
            misuse();
            profiler.reset("again");
        }
        assert_eq!((pool.stats().allocations, pool.faults().total()), (6, 3));
    });
}

#[test]
fn to_a_profile_a_reset_frees_the_blocks_and_hides_nothing() {
    alone(|| {
        let pool = Pool::named("arena");
        pool.record_alloc(1, 100);
        let profiler = Profiler::builder().start().unwrap();
        pool.record_alloc(2, 9000);
        pool.record_free(7);
        pool.reset();
        pool.record_alloc(1, 30);
        let profile = profiler.stop().unwrap();
        let (stats, faults) = (profile.pools[0].stats, profile.pools[0].faults);
        assert_eq!(
            (stats.allocations, stats.deallocations, stats.freed_bytes),
            (2, 2, 9100)
        );
        assert_eq!(
            (stats.live_blocks, stats.live_bytes, stats.peak_bytes),
            (1, 30, 9100)
        );
        let series = profile.timeline.series(SeriesKind::Pool(0)).unwrap();
        assert_eq!((series.overall.peak, faults.total()), (9100, 1));
        assert_eq!((pool.stats().peak_bytes, pool.faults().total()), (30, 0));
    });
}

#[test]
fn a_profile_has_their_sites_series_and_a_bounded_log() {
    #[inline(never)]
    fn upload(pool: Pool) -> heapline::PoolGuard {
        std::hint::black_box(pool.track(1000))
    }
    alone(|| {
        let (profiler, pool) = (Profiler::builder().start().unwrap(), Pool::named("cuda"));
        (0..5000).for_each(|_| drop(upload(pool)));
        checkpoint("uploaded");
        drop(pool.track(9000).named("spike"));
        let profile = profiler.stop().unwrap();

        let [site] = sites_under(&profile, "::upload")[..] else {
            panic!("{profile}")
        };
        assert_eq!(
            (
                site.pool,
                site.allocated.blocks,
                site.lifetimes.iter().sum()
            ),
            (Some(0), 5000, 5000)
        );
        assert!(profile.head(site).unwrap().function.ends_with("::upload"));
        assert_eq!(
            profile
                .timeline
                .series(SeriesKind::Pool(0))
                .unwrap()
                .overall
                .peak,
            9000
        );
        assert_eq!(profile.pool_log.len(), 4096);
        assert!(profile.pool_log.is_sorted_by_key(|event| event.time_ns));
        let last: Vec<_> = profile.pool_log[4093..]
            .iter()
            .map(|event| (event.kind, event.name.as_deref().unwrap()))
            .collect();
        assert_eq!(
            last,
            [
                (PoolEventKind::Checkpoint, "uploaded"),
                (PoolEventKind::Alloc, "spike"),
                (PoolEventKind::Free, "spike")
            ]
        );
    });
}
