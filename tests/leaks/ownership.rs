//! Which blocks are a check's.

use std::sync::{Barrier, LazyLock, Mutex, OnceLock, mpsc};
use std::thread;

use heapline::{InRegion, LeakCheck, Profiler, Region, Stacks, profile_region};
use rayon::prelude::*;

use crate::support::{alone, block, sum_under};
use crate::{assert_leaks, leak};

/// `std` does not promise what this rests on.
#[test]
fn every_way_to_spawn_shows_the_spawner_over_generations() {
    assert_leaks((111, 3), || {
        thread::spawn(|| thread::spawn(|| leak(1)).join().unwrap())
            .join()
            .unwrap();
        thread::Builder::new()
            .name("named".into())
            .spawn(|| leak(10))
            .unwrap()
            .join()
            .unwrap();
        thread::scope(|scope| drop(scope.spawn(|| leak(100))));
    });
}

#[test]
fn a_grandchild_from_before_the_check_is_in_from_its_start() {
    let turn = Barrier::new(2);
    let grandchild = || {
        leak(1000);
        turn.wait();
        turn.wait();
        leak(7);
        turn.wait();
    };
    thread::scope(|scope| {
        scope
            .spawn(|| drop(scope.spawn(grandchild)))
            .join()
            .unwrap();
        turn.wait();
        assert_leaks((7, 1), || _ = [turn.wait(), turn.wait()]);
    });
}

#[test]
fn checks_nest_and_may_end_in_any_order() {
    assert_leaks((30, 2), || {
        leak(10);
        assert_leaks((20, 1), || leak(20));
    });
    let (first, early) = (LeakCheck::start(), block(1));
    let (second, late) = (LeakCheck::start(), block(20));
    assert_eq!(first.finish().bytes(), 21);
    let later = block(300);
    assert_eq!(second.finish().bytes(), 320);
    drop((early, late, later));
}

#[test]
fn a_region_carries_the_check_to_a_shared_pool() {
    rayon::join(|| (), || ());
    assert_leaks((0, 0), || (0..4).into_par_iter().for_each(|_| leak(9)));
    let leaks = assert_leaks((36, 4), || {
        let region = profile_region!("carried").region();
        (0..4)
            .into_par_iter()
            .for_each(|_| drop((region.enter(), leak(9))));
    });
    assert_eq!(leaks.sites()[0].region.as_deref(), Some("carried"));
}

#[test]
fn a_region_in_a_static_carries_no_check() {
    static SHARED: OnceLock<Region> = OnceLock::new();
    static STRANGER: LazyLock<rayon::ThreadPool> =
        LazyLock::new(|| rayon::ThreadPoolBuilder::new().build().unwrap());
    assert_leaks((3011, 5), || {
        let _request = Region::named("request").enter();
        let (shared, own) = (
            SHARED.get_or_init(|| Region::named("db")),
            Region::named("db"),
        );
        STRANGER.install(|| drop((shared.enter(), leak(100))));
        STRANGER.install(|| drop((own.enter(), leak(10))));
        for (outer, inner) in [(own, *shared), (*shared, own)] {
            STRANGER.install(|| drop((outer.enter(), inner.enter(), leak(1000))));
        }
        let _shared = shared.enter();
        leak(1);
        let query = Region::named("query");
        STRANGER.install(|| drop((query.enter(), leak(1000))));
    });
}

#[test]
fn a_thread_that_is_permitted_leaks_stays_so() {
    fn while_it_leaks(start: fn() -> LeakCheck, spawns_first: bool) {
        let turn = Barrier::new(2);
        let stay = || _ = (turn.wait(), leak(777), turn.wait());
        thread::scope(|scope| {
            let early = (!spawns_first).then(start);
            heapline::permit_leaks(|| drop(scope.spawn(stay)));
            let check = early.unwrap_or_else(start);
            _ = [turn.wait(), turn.wait()];
            let leaks = check.finish();
            assert!(
                leaks.is_empty() && leaks.excused().iter().any(|kept| kept.bytes == 777),
                "{leaks:#?}"
            );
        });
    }
    alone(|| {
        for spawns_first in [true, false] {
            while_it_leaks(LeakCheck::start, spawns_first);
            while_it_leaks(LeakCheck::whole_process, spawns_first);
        }
    });
}

#[test]
fn a_check_on_a_permitted_thread_still_sees_its_own_threads() {
    let test = || {
        for start in [LeakCheck::start, LeakCheck::whole_process] {
            let check = start();
            thread::spawn(|| leak(777)).join().unwrap();
            assert_eq!(check.finish().bytes(), 777);
        }
    };
    alone(|| {
        heapline::permit_leaks(|| thread::spawn(test))
            .join()
            .unwrap()
    });
}

#[test]
fn a_future_carries_the_check_to_a_runtime_of_someone_elses() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let test = || {
        assert_leaks((12, 1), || {
            runtime
                .block_on(runtime.spawn(async { leak(500) }))
                .unwrap();
            runtime
                .block_on(runtime.spawn(async { leak(12) }.in_region(Region::current())))
                .unwrap();
        })
    };
    thread::scope(|scope| drop(scope.spawn(test)));
}

#[test]
fn a_block_stays_the_checks_when_a_stranger_resizes_it_and_until_one_frees_it() {
    let (shared, turn) = (Mutex::new([Vec::new(), Vec::new()]), Barrier::new(2));
    drop(shared.lock());
    thread::scope(|scope| {
        scope.spawn(|| {
            turn.wait();
            assert_leaks((900, 1), || {
                let [kept, freed] = &mut *shared.lock().unwrap();
                [100, 900]
                    .into_iter()
                    .for_each(|bytes| kept.reserve_exact(bytes));
                freed.reserve_exact(50);
                *freed = Vec::new();
            });
            turn.wait();
        });
        scope.spawn(|| {
            assert_leaks((900, 1), || {
                *shared.lock().unwrap() = [block(10), block(10)];
                turn.wait();
                turn.wait();
            })
        });
    });
}

#[test]
fn whole_process_sees_a_pool_that_was_running() {
    alone(|| {
        rayon::join(|| (), || ());
        let check = LeakCheck::whole_process();
        (0..4).into_par_iter().for_each(|_| leak(9));
        let leaks = check.finish();
        assert_eq!((leaks.bytes(), leaks.blocks()), (36, 4), "{leaks}");
    });
}

#[test]
fn checks_and_a_profiler_do_not_disturb_each_other() {
    #[inline(never)]
    fn lose_large() {
        leak(std::hint::black_box(1 << 20));
        std::hint::black_box(());
    }
    alone(|| {
        for stacks in [
            Stacks::Off,
            Stacks::Sampled { bytes: 1 << 19 },
            Stacks::Every,
        ] {
            let whole = LeakCheck::whole_process();
            let profiler = Profiler::builder()
                .stacks(stacks)
                .output("heap.json")
                .start()
                .unwrap();
            assert_leaks(((1 << 20) + 3, 2), || {
                drop((lose_large(), leak(3), profiler.snapshot()))
            });
            let seen = sum_under(&profiler.stop().unwrap(), "::lose_large", |site| {
                site.live.bytes
            });
            assert_eq!(seen, if stacks == Stacks::Off { 0 } else { 1 << 20 });
            assert_eq!(whole.finish().blocks(), 2);
        }
    });
}

#[test]
fn a_thread_that_outlives_the_check_is_named() {
    let (release, released) = mpsc::channel::<()>();
    let check = LeakCheck::start();
    let lingerer = thread::Builder::new()
        .name("lingering worker thread".into())
        .spawn(move || released.recv());
    let leaks = check.finish();
    assert!(
        leaks
            .to_string()
            .contains("1 thread outlived the check: lingering worker thread"),
        "{leaks}"
    );
    drop((release, lingerer));
}
