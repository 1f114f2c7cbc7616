//! Each test is one race, which loom runs in many orders, with every stale read that it allows.

use loom::sync::atomic::AtomicBool;
use loom::sync::atomic::Ordering::Relaxed;
use loom::thread;

use crate::ledger::{Counts, Peak, Total, Visit};
use crate::owner::{Owner, Totals, leak};

/// Folds at once.
const LARGE: usize = 100_000;

fn model(race: impl Fn(Totals) + Send + Sync + 'static) {
    model_within(3, race);
}

/// For a race with so many stale reads that more preemptions take minutes. `LOOM_MAX_PREEMPTIONS`
/// overrides the bound.
fn model_within(preemptions: usize, race: impl Fn(Totals) + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 20_000;
    builder.check(move || race(Totals::new()));
}

/// Runs `work` on this thread and `meanwhile` on a new one. Loom begins with this thread. It finds
/// the other orders from a load that follows a store, but not from an owner's store that follows
/// its own load, so the owner must go first.
fn race<T: 'static>(work: impl FnOnce(), meanwhile: impl FnOnce() -> T + 'static) -> T {
    let other = thread::spawn(meanwhile);
    work();
    other.join().unwrap()
}

/// Allocations, deallocations, reallocations and live bytes.
fn state(counts: Counts) -> [i64; 4] {
    [
        counts.allocations as i64,
        counts.deallocations as i64,
        counts.reallocations as i64,
        counts.live_bytes(),
    ]
}

fn look(total: &Total) -> [i64; 4] {
    state(total.read(Visit::Look).counts)
}

#[track_caller]
fn assert_among(seen: [i64; 4], states: &[[i64; 4]]) {
    assert!(states.contains(&seen), "{seen:?} never was");
}

fn peak(total: &Total, peak: Peak) -> i64 {
    total.read(Visit::Look);
    total.peak(peak)
}

#[test]
fn the_fast_path_is_read_as_it_once_was() {
    model(|totals| {
        let owner = Owner::arrive(totals);
        owner.allocate(100);
        let work = move || {
            owner.free(100);
            owner.allocate(70);
        };
        let seen = race(work, move || look(totals.root));
        assert_among(seen, &[[1, 0, 0, 100], [1, 1, 0, 0], [2, 1, 0, 70]]);
        assert_eq!(look(totals.root), [2, 1, 0, 70]);
        assert_eq!(peak(totals.root, Peak::User), 100);
    });
}

#[test]
fn a_free_is_never_seen_before_its_allocation() {
    model(|totals| {
        let owner = Owner::arrive(totals);
        let work = move || {
            owner.allocate(100);
            owner.free(100);
        };
        let seen = race(work, move || look(totals.root));
        assert_among(seen, &[[0, 0, 0, 0], [1, 0, 0, 100], [1, 1, 0, 0]]);
        assert_eq!(peak(totals.root, Peak::User), 100);
    });
}

#[test]
fn a_resize_is_seen_whole() {
    model(|totals| {
        let owner = Owner::arrive(totals);
        owner.allocate(100);
        let seen = race(move || owner.resize(100, 300), move || look(totals.root));
        assert_among(seen, &[[1, 0, 0, 100], [1, 0, 1, 300]]);
        assert_eq!(peak(totals.root, Peak::User), 300);
    });
}

#[test]
fn settling_counts_nothing_twice() {
    model_within(1, |totals| {
        let owner = Owner::arrive(totals);
        owner.allocate(100);
        let seen = race(move || owner.ledger.settle(), move || look(totals.root));
        assert_eq!(seen, [1, 0, 0, 100]);
    });
}

#[test]
fn a_fold_keeps_counts_and_peak_beside_each_kind_of_reader() {
    const BOTH: i64 = LARGE as i64 + 100;
    for visit in [Visit::Look, Visit::Take, Visit::Fold] {
        model_within(1, move |totals| {
            let owner = Owner::arrive(totals);
            owner.allocate(100);
            owner.ledger.settle();
            let seen = race(
                move || owner.allocate(LARGE),
                move || totals.root.read(visit),
            );
            assert_among(state(seen.counts), &[[1, 0, 0, 100], [2, 0, 0, BOTH]]);
            owner.free(LARGE);
            assert_eq!(look(totals.root), [2, 1, 0, 100]);
            assert_eq!(peak(totals.root, Peak::User), BOTH);
        });
    }
}

#[test]
fn a_reader_that_folds_leaves_a_lone_spike_exact() {
    model_within(2, |totals| {
        let owner = Owner::arrive(totals);
        owner.allocate(100);
        owner.refresh();
        owner.free(100);
        owner.ledger.settle();
        // Here it is the reader's stores that the owner must come between.
        let fold = || _ = totals.root.read(Visit::Fold);
        race(fold, move || owner.allocate(LARGE));
        assert_eq!(peak(totals.root, Peak::User), LARGE as i64);
    });
}

#[test]
fn a_region_gets_only_the_blocks_made_in_it() {
    model(|totals| {
        let mut owner = Owner::arrive(totals);
        owner.allocate(100);
        let work = move || {
            owner.switch(owner.open_account(totals));
            owner.allocate(30);
        };
        let seen = race(work, move || look(totals.region));
        assert_among(seen, &[[0, 0, 0, 0], [1, 0, 0, 30]]);
        assert_eq!(look(totals.region), [1, 0, 0, 30]);
        assert_eq!(look(totals.root), [2, 0, 0, 130]);
    });
}

#[test]
fn two_threads_that_arrive_at_once_are_both_counted() {
    model(|totals| {
        race(
            move || Owner::arrive(totals).allocate(100),
            move || Owner::arrive(totals).allocate(30),
        );
        assert_eq!(look(totals.root), [2, 0, 0, 130]);
    });
}

#[test]
fn spikes_at_once_add_up() {
    model(|totals| {
        let (one, other) = (Owner::arrive(totals), Owner::arrive(totals));
        race(move || one.allocate(LARGE), move || other.allocate(LARGE));
        // Each frees the other's block.
        race(move || one.free(LARGE), move || other.free(LARGE));
        assert_eq!(look(totals.root), [2, 2, 0, 0]);
        assert_eq!(peak(totals.root, Peak::User), 2 * LARGE as i64);
    });
}

#[test]
fn a_shard_keeps_its_counts_from_one_thread_to_the_next() {
    model_within(1, |totals| {
        let mut owner = Owner::arrive(totals);
        owner.allocate(100);
        owner.ledger.settle();
        let work = move || {
            owner.depart();
            // Spawning orders the two as the registry's lock does.
            thread::spawn(move || owner.free(100)).join().unwrap();
        };
        let seen = race(work, move || look(totals.root));
        assert_among(seen, &[[1, 0, 0, 100], [1, 1, 0, 0]]);
        assert_eq!(look(totals.root), [1, 1, 0, 0]);
        assert_eq!(peak(totals.root, Peak::User), 100);
    });
}

#[test]
fn a_reset_forgets_an_old_spike_and_keeps_a_new_one() {
    for visit in [Visit::Take, Visit::Fold] {
        model(move |totals| {
            let owner = Owner::arrive(totals);
            owner.allocate(500);
            owner.free(500);
            let reset = move || {
                let live = totals.root.read(visit).counts.live_bytes();
                totals.root.reset_peak(Peak::Tick, live)
            };
            assert_eq!(race(move || owner.allocate(100), reset), 500);
            owner.free(100);
            assert_eq!(peak(totals.root, Peak::Tick), 100);
            assert_eq!(peak(totals.root, Peak::User), 500);
        });
    }
}

#[test]
fn a_poke_is_never_lost() {
    model(|totals| {
        let ledger = Owner::arrive(totals).ledger;
        let setting = leak(AtomicBool::new(false));
        let change = move || {
            setting.store(true, Relaxed);
            ledger.poke();
        };
        let has_seen = race(change, move || {
            ledger.acknowledge();
            let has_seen = setting.load(Relaxed);
            ledger.open(u64::MAX);
            has_seen
        });
        assert!(has_seen || ledger.is_poked() && !ledger.admits(1));
    });
}
