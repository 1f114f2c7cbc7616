use std::time::Duration;

use heapline::{InRegion, Profiler, Region, Stacks, profile_region};
use rayon::prelude::*;

use crate::support::{alone, block};

fn live(path: &str) -> u64 {
    Region::find(path).unwrap().stats().live_bytes
}

#[test]
fn a_parent_includes_its_children_and_has_a_peak_of_its_own() {
    let train = profile_region!("train");
    let _weights = block(100);
    for (name, bytes) in [("load", 700), ("step", 500)] {
        let _inner = profile_region!(name);
        drop(block(bytes));
    }
    let stats = train.region().stats();
    assert_eq!(
        (stats.allocations, stats.live_bytes, stats.peak_bytes),
        (3, 100, 800)
    );
    assert_eq!(Region::find("train/step").unwrap().stats().peak_bytes, 500);
    assert_eq!(Region::find("step"), None);
    assert_eq!(
        std::thread::spawn(Region::current).join().unwrap().path(),
        ""
    );
}

#[test]
fn a_resized_block_goes_to_whoever_resized_it() {
    let mut buffer = {
        let _first = profile_region!("first owner");
        block(10)
    };
    let second = profile_region!("second owner");
    buffer.reserve_exact(40);
    let (first, second) = (
        Region::find("first owner").unwrap().stats(),
        second.region().stats(),
    );
    assert_eq!(
        (first.freed_bytes, first.deallocations, first.live_blocks),
        (10, 0, 0)
    );
    assert_eq!(
        (
            second.allocations,
            second.reallocations,
            second.live_blocks,
            second.live_bytes
        ),
        (0, 1, 1, 40)
    );
}

#[test]
fn a_path_shows_any_name_unambiguously() {
    let _outer = profile_region!("paths");
    let long = "é".repeat(200);
    let [slashed, backslashed, long_named] =
        ["GET /users", r"GET \", &long].map(|name| profile_region!("{name}").region());
    let nested = {
        let _get = profile_region!("GET ");
        Region::named("users")
    };
    assert_eq!(
        [slashed.path(), backslashed.path(), nested.path()],
        [r"paths/GET \/users", r"paths/GET \\", "paths/GET /users"]
    );
    for region in [slashed, backslashed, nested, long_named] {
        assert_eq!(Region::find(&region.path()), Some(region));
    }
    assert_eq!(long_named.name(), long);
    assert_eq!(
        Some(Region::named("PUT /a/b")),
        Region::find("paths/PUT /a/b")
    );
}

#[test]
fn guards_may_be_dropped_out_of_order_forgotten_or_unwound() {
    let base = profile_region!("disorder");
    let (a, b, c) = (
        profile_region!("a"),
        profile_region!("b"),
        profile_region!("c"),
    );
    drop(a);
    assert_eq!(Region::current().path(), "disorder/a/b/c");
    drop(c);
    assert_eq!(Region::current().path(), "disorder/a/b");
    drop(b);
    assert_eq!(Region::current(), base.region());

    let unwound = std::panic::catch_unwind(|| {
        let _guard = profile_region!("unwound");
        std::panic::resume_unwind(Box::new(()));
    });
    assert!(unwound.is_err() && Region::current() == base.region());

    let forgets = std::thread::spawn(|| {
        std::mem::forget(profile_region!("forgotten"));
        Region::current().name()
    });
    assert_eq!(forgets.join().unwrap(), "forgotten");
    for _ in 0..100 {
        assert_eq!(
            std::thread::spawn(Region::current).join().unwrap().path(),
            ""
        );
    }
}

#[test]
fn recursion_stays_in_one_region_and_mutual_recursion_within_the_limit() {
    fn descend(depth: usize, names: &[&str]) -> Vec<u8> {
        let _guard = profile_region!(names[depth % names.len()]);
        if depth == 0 {
            block(55)
        } else {
            std::hint::black_box(descend(depth - 1, names))
        }
    }
    let deep = std::thread::Builder::new().stack_size(64 << 20).spawn(|| {
        (
            descend(10_000, &["deep"]),
            descend(10_000, &["ping", "pong"]),
        )
    });
    let _blocks = deep.unwrap().join().unwrap();
    assert_eq!((live("deep"), Region::find("deep/deep")), (55, None));
    assert_eq!(
        (live("ping"), live(&("ping/pong/".repeat(32) + "(other)"))),
        (55, 55)
    );
}

#[test]
fn a_million_names_overflow_into_other_and_totals_stay_exact() {
    alone(|| {
        let profiler = Profiler::builder().stacks(Stacks::Off).start().unwrap();
        let rules = profile_region!("rules");
        let room = 32_000 - Region::all().len() as u64;
        for id in 0..1_000_000 {
            let _rule = profile_region!("rule {id}");
            drop(block(8));
        }
        let profile = profiler.stop().unwrap();
        assert_eq!(rules.region().stats().allocations, 1_000_000);
        assert_eq!(profile.regions.len(), 32_001);
        assert_eq!(
            profile.region("rules/(other)").unwrap().stats.allocations,
            1_000_000 - room
        );
        assert!(profile.to_string().contains("limit of 32000"));
        assert!(profile.overhead.table_bytes < 16 << 20);
    });
}

#[test]
fn rayon_jobs_count_in_the_region_that_they_enter() {
    let region = Region::named("rayon jobs");
    let blocks: Vec<_> = (0..1000)
        .into_par_iter()
        .map(|_| (region.enter(), block(64)).1)
        .collect();
    assert_eq!(region.stats().live_bytes, 64_000);
    blocks.into_par_iter().for_each(drop);
    assert_eq!(
        (region.stats().live_bytes, region.stats().allocations),
        (0, 1000)
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn interleaved_futures_keep_separate_totals_when_one_is_cancelled() {
    struct AllocatesOnDrop;
    impl Drop for AllocatesOnDrop {
        fn drop(&mut self) {
            std::mem::forget(block(3));
        }
    }
    /// Unlike tokio's own, it allocates nothing.
    async fn yield_now() {
        let mut yielded = false;
        let poll = std::future::poll_fn(|task| {
            task.waker().wake_by_ref();
            if std::mem::replace(&mut yielded, true) {
                std::task::Poll::Ready(())
            } else {
                std::task::Poll::Pending
            }
        });
        poll.await;
    }
    async fn hoard(bytes: usize) -> [Vec<u8>; 200] {
        let mut blocks = [const { Vec::new() }; 200];
        for slot in &mut blocks {
            *slot = block(bytes);
            yield_now().await;
        }
        blocks
    }

    let (finishing, cancelled) = {
        let _server = profile_region!("server");
        let cancelled = async {
            let _held = (hoard(70).await, AllocatesOnDrop);
            std::future::pending::<()>().await;
        };
        (
            hoard(10).in_region("finishing"),
            cancelled.in_region(format!("cancel{}", "led")),
        )
    };
    let (finishing, cancelled) = (tokio::spawn(finishing), tokio::spawn(cancelled));
    let _blocks = finishing.await.unwrap();
    while live("server/cancelled") < 14_000 {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    cancelled.abort();
    assert!(cancelled.await.unwrap_err().is_cancelled());
    assert_eq!(
        (live("server/finishing"), live("server/cancelled")),
        (2000, 3)
    );
    assert_eq!(
        Region::find("server/cancelled")
            .unwrap()
            .stats()
            .allocated_bytes,
        14_003
    );
}

#[test]
fn a_guard_held_across_an_await_stays_with_its_future() {
    let work = |name, bytes| {
        let future = async move {
            let _guard = profile_region!("held");
            let mut first = true;
            std::future::poll_fn(|_| {
                if std::mem::take(&mut first) {
                    std::task::Poll::Pending
                } else {
                    std::task::Poll::Ready(())
                }
            })
            .await;
            block(bytes)
        };
        Box::pin(future.in_region(name))
    };
    let (mut futures, mut task) = (
        [work("left", 11), work("right", 22)],
        std::task::Context::from_waker(std::task::Waker::noop()),
    );
    let _polls = [0, 1, 0, 1].map(|turn| {
        let poll = futures[turn].as_mut().poll(&mut task);
        assert_eq!(Region::current().path(), "");
        poll
    });
    assert_eq!((live("left/held"), live("right/held")), (11, 22));
}
