//! The registry: which thread has which shard, and which thread spawned it.
//!
//! A `std` thread's first allocator call frees a box that its spawner made, so that box's tag names
//! the spawner. `std` does not promise this; [`descent_is_visible`] tries it.

use std::cell::Cell;
use std::io;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::thread::{self, JoinHandle};

use super::checks::Checks;
use super::shard::{self, Shard};
use super::tag::{Owner, Tag};
use super::{context, records, regions};
use crate::os;
use crate::table::{Lock, OffHeap, OffHeapVec, back_off};

/// The size of that box. If `std` changes it, threads lose their names, but not their spawners.
pub(crate) const START_BOX_BYTES: usize = 3 * size_of::<usize>();
/// How many generations back a thread's ancestors are known.
const GENERATIONS: usize = 8;
/// A dead thread's shard waits behind this many others, so that a child that is slow to start
/// still finds its spawner in it.
const QUARANTINE: usize = 32;

/// One step up a thread's ancestry.
#[derive(Clone, Copy)]
pub(crate) struct Spawn {
    pub spawner: u64,
    /// Where the spawner was, if its stack was being recorded.
    pub site: Option<u32>,
    pub permitted: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Thread {
    /// Never reused.
    pub serial: u64,
    name: ([u8; 48], usize),
    /// Its own spawn first.
    pub(super) ancestry: [Option<Spawn>; GENERATIONS],
}

impl Thread {
    pub fn name(&self) -> Option<&str> {
        str::from_utf8(&self.name.0[..self.name.1])
            .ok()
            .filter(|name| !name.is_empty())
    }

    pub fn spawns(&self) -> impl Iterator<Item = &Spawn> {
        self.ancestry.iter().flatten()
    }
}

/// A shard, and the last thread that had it.
pub(super) struct Seat {
    pub shard: &'static Shard,
    pub thread: Thread,
    pub is_taken: bool,
}

pub(super) struct Registry {
    pub seats: OffHeapVec<Seat>,
    /// Free seats: those still in quarantine, oldest first, and the rest.
    cooling: OffHeapVec<u32>,
    ready: OffHeapVec<u32>,
    last_serial: u64,
    pub checks: Checks,
}

/// Protects the seats and the open checks. No allocator call is made while it is held.
pub(super) static REGISTRY: Lock<Registry> = Lock::new(Registry {
    seats: OffHeapVec::new_in(OffHeap),
    cooling: OffHeapVec::new_in(OffHeap),
    ready: OffHeapVec::new_in(OffHeap),
    last_serial: 0,
    checks: Checks::new(),
});
static SHARD_COUNT: AtomicU32 = AtomicU32::new(0);
/// heapline's threads that are spawned and not yet running.
static OWN_STARTING: AtomicU32 = AtomicU32::new(0);
static OWN_RUNNING: AtomicU32 = AtomicU32::new(0);

thread_local!(static HAS_ARRIVED: Cell<bool> = const { Cell::new(false) });

#[inline(always)]
pub(super) fn shard_count() -> u32 {
    SHARD_COUNT.load(Acquire)
}

/// Lends this thread a shard. `first_free` is the tag and size of the block that its first call frees.
pub(super) fn arrive(first_free: Option<(Tag, usize)>) -> &'static Shard {
    let first_free = first_free.filter(|_| !HAS_ARRIVED.get());
    // Asking any other thread's name could panic, if it is far into its exit.
    let is_std_starting = first_free.is_some_and(|(_, size)| size == START_BOX_BYTES);
    let first_free = first_free.map(|(tag, _)| tag.owner());
    HAS_ARRIVED.set(true);
    let mut thread = Thread {
        serial: 0,
        name: ([0; 48], 0),
        ancestry: [None; GENERATIONS],
    };
    if is_std_starting && let Some(name) = thread::current().name() {
        let name = &name.as_bytes()[..name.floor_char_boundary(thread.name.0.len())];
        thread.name.0[..name.len()].copy_from_slice(name);
        thread.name.1 = name.len();
    }
    let (spawner, record) = match first_free {
        Some(Owner::Region {
            region: regions::OWN,
            shard,
        }) if is_std_starting && OWN_STARTING.load(Acquire) > 0 => {
            context::become_own();
            (shard, None)
        }
        Some(Owner::Region { shard, .. }) => (shard, None),
        Some(Owner::Record(index)) => (
            Some(records::maker(index)),
            records::read(index).map(|record| (index, record)),
        ),
        None => (None, None),
    };
    let scope = record
        .as_ref()
        .filter(|(_, record)| record.scoped)
        .map(|&(index, _)| records::scope(index));

    let registry = &mut *REGISTRY.lock();
    registry.last_serial += 1;
    thread.serial = registry.last_serial;
    if let Some(spawner) = spawner.and_then(|shard| registry.seats.get(shard as usize)) {
        thread.ancestry = spawner.thread.ancestry;
        thread.ancestry.rotate_right(1);
        thread.ancestry[0] = Some(Spawn {
            spawner: spawner.thread.serial,
            site: record.map(|(_, record)| record.site),
            permitted: scope.is_some_and(|scope| scope.permitted),
        });
    }
    let index = registry.ready.pop().unwrap_or_else(|| {
        let index = registry.seats.len() as u32;
        registry.seats.push(Seat {
            shard: Shard::new(index),
            thread,
            is_taken: false,
        });
        SHARD_COUNT.store(index + 1, Release);
        index
    });
    let seat = &mut registry.seats[index as usize];
    (seat.thread, seat.is_taken) = (thread, true);
    registry.checks.admit(seat, scope);
    seat.shard
}

/// A shard that `was_borrowed` for one call has spawned nobody, and needs no quarantine.
pub(super) fn depart(shard: &'static Shard, was_borrowed: bool) {
    let registry = &mut *REGISTRY.lock();
    registry.seats[shard.index as usize].is_taken = false;
    registry.checks.dismiss(shard);
    if was_borrowed {
        return registry.ready.push(shard.index);
    }
    registry.cooling.push(shard.index);
    if registry.cooling.len() > QUARANTINE {
        registry.ready.push(registry.cooling.remove(0));
    }
}

/// Has every thread read the settings again.
pub(super) fn poke_all() {
    REGISTRY
        .lock()
        .seats
        .iter()
        .for_each(|seat| seat.shard.ledger.poke());
}

/// In a forked child the other threads are gone. Their shards keep their counts, but may be half
/// way through anything else, so they are never lent again.
pub(super) fn forget_other_threads() {
    let registry = &mut *REGISTRY.lock();
    let own = shard::current().map(|shard| shard.index);
    for seat in registry.seats.iter_mut() {
        seat.shard.ledger.end_interrupted_write();
        if seat.is_taken && Some(seat.shard.index) != own {
            seat.is_taken = false;
            registry.checks.dismiss(seat.shard);
        }
    }
    OWN_STARTING.store(0, Relaxed);
    OWN_RUNNING.store(0, Relaxed);
}

/// Starts a thread of heapline's own: it blocks every signal, and is in none of the figures.
pub(crate) fn spawn_own<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    struct Running;
    impl Drop for Running {
        fn drop(&mut self) {
            OWN_RUNNING.fetch_sub(1, SeqCst);
        }
    }
    OWN_STARTING.fetch_add(1, Release);
    let run = || {
        context::become_own();
        shard::with(|local| local.switch(regions::OWN));
        OWN_RUNNING.fetch_add(1, SeqCst);
        let _running = Running;
        OWN_STARTING.fetch_sub(1, Release);
        work()
    };
    context::own(|| {
        let builder = thread::Builder::new().name(format!("heapline-{name}"));
        // `RUST_MIN_STACK` is meant for the program's threads, and may be too little.
        os::with_signals_blocked(|| builder.stack_size(2 << 20).spawn(run))
    })
    .inspect_err(|_| {
        OWN_STARTING.fetch_sub(1, Release);
    })
}

/// Whether the program's threads have all ended, and only heapline's keep the process alive.
pub(crate) fn only_own_are_left() -> bool {
    let before = OWN_RUNNING.load(SeqCst);
    os::threads_after_main().is_some_and(|left| left <= before.min(OWN_RUNNING.load(SeqCst)))
}

/// A thread that is starting holds a lock of `std`'s, which a forked child needs in order to exit.
/// It may itself be waiting for the caller, so this gives up after about a tenth of a second.
pub(super) fn let_own_start() {
    (0..1000)
        .take_while(|_| OWN_STARTING.load(Acquire) > 0)
        .for_each(back_off);
}

/// Whether this is a signal handler that has interrupted the hook, and so may hold its locks.
pub(crate) fn is_interrupting_the_hook() -> bool {
    shard::with(|_| ()).is_none()
}

/// This thread, as the registry knows it.
pub(crate) fn current() -> Option<Thread> {
    let index = shard::with(|local| local.shard.index)?;
    Some(REGISTRY.lock().seats[index as usize].thread)
}

/// Whether a new thread's spawner can be told, with this build of `std`. `None` if none will start.
pub(crate) fn descent_is_visible() -> Option<bool> {
    let child = context::own(|| spawn_own("probe", current).ok()?.join().ok()?)?;
    Some(child.spawns().next().map(|spawn| spawn.spawner) == Some(current()?.serial))
}
