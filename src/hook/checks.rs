//! The open leak checks, and which blocks each one owns.
//!
//! A block's [`Place`] is its shard and that shard's stamp at the time. A check lists the stretches
//! of stamps in which a shard's thread was one of its own. It owns the blocks placed in those, and
//! the blocks of any thread that carries a region taken in those. So a block holds no reference to
//! a check, and a check that has closed leaves nothing behind.

use std::cell::Cell;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering::Relaxed;

use super::records::{self, Scope};
use super::shard::{self, Local, Shard};
use super::threads::{REGISTRY, Seat, Thread};
use super::{context, sites};
use crate::profile::Amount;
use crate::stack::Registers;
use crate::table::{OffHeap, OffHeapMap, OffHeapVec};

const STAMP_BITS: u32 = 44;
const UNTRACED: u64 = 1 << 63;
const STILL_RUNNING: u64 = u64::MAX;

/// A shard at one stamp. Stamps start at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place(NonZeroU64);

impl Place {
    #[inline(always)]
    pub(super) fn new(shard: u32, stamp: u64) -> Place {
        Place(NonZeroU64::new(u64::from(shard) << STAMP_BITS | stamp).unwrap_or(NonZeroU64::MIN))
    }

    pub(super) fn to_bits(self) -> u64 {
        self.0.get()
    }

    pub(super) fn from_bits(bits: u64) -> Option<Place> {
        NonZeroU64::new(bits).map(Place)
    }

    /// The same place, no longer standing for the one site at which a region was taken.
    pub(super) fn untraced(self) -> Place {
        Place(self.0 | UNTRACED)
    }

    fn shard(self) -> u32 {
        ((self.0.get() & !UNTRACED) >> STAMP_BITS) as u32
    }

    #[inline(always)]
    pub(super) fn stamp(self) -> u64 {
        self.0.get() % (1 << STAMP_BITS)
    }
}

/// How a thread came to be in a check.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It started the check.
    Starter,
    /// It was spawned before the check.
    Elder,
    /// It was spawned during the check.
    Child,
    /// Only what it allocates in a region that carries the check, or by resizing the check's blocks.
    Guest,
}

#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub thread: Thread,
    pub role: Role,
    from: u64,
    until: u64,
}

impl Member {
    pub fn is_running(&self) -> bool {
        self.until == STILL_RUNNING
    }
}

struct Check {
    id: u64,
    /// The thread whose descendants are in, or `None` if every thread is.
    starter: Option<u64>,
    /// By shard, oldest first.
    members: OffHeapMap<u32, OffHeapVec<Member>>,
    /// The records of its blocks that some other thread has resized.
    kept: OffHeapMap<u32, ()>,
    /// The place that stands for the regions taken by each thread at each site.
    takings: OffHeapMap<(u64, u32), Place>,
}

impl Check {
    fn member_at(&self, place: Place) -> Option<&Member> {
        let members = self.members.get(&place.shard())?;
        let member = members.get(
            members
                .partition_point(|member| member.from <= place.stamp())
                .checked_sub(1)?,
        )?;
        (place.stamp() <= member.until).then_some(member)
    }

    fn owns_place(&self, place: Place) -> bool {
        self.member_at(place)
            .is_some_and(|member| member.role != Role::Guest)
    }

    fn is_carried_by(&self, scope: &Scope) -> bool {
        scope.carried.is_some_and(|origin| self.owns_place(origin))
    }

    fn owns(&self, scope: &Scope) -> bool {
        scope.watched && (self.owns_place(scope.place) || self.is_carried_by(scope))
    }

    fn sees(&self, thread: &Thread) -> bool {
        self.starter.is_none_or(|starter| {
            thread.serial == starter || thread.spawns().any(|spawn| spawn.spawner == starter)
        })
    }

    fn add(&mut self, seat: &Seat, role: Role, from: u64) {
        let members = self
            .members
            .entry(seat.shard.index)
            .or_insert_with(|| OffHeapVec::new_in(OffHeap));
        if members.last().is_some_and(Member::is_running) {
            return;
        }
        members.push(Member {
            thread: seat.thread,
            role,
            from,
            until: STILL_RUNNING,
        });
        if role != Role::Guest {
            seat.shard.watchers.fetch_add(1, Relaxed);
            seat.shard.ledger.poke();
        }
    }

    fn add_guest(&mut self, seat: &Seat) {
        self.add(seat, Role::Guest, seat.shard.stamp.load(Relaxed));
    }
}

pub(super) struct Checks {
    open: OffHeapVec<Check>,
    last_id: u64,
}

impl Checks {
    pub const fn new() -> Self {
        Checks {
            open: OffHeapVec::new_in(OffHeap),
            last_id: 0,
        }
    }

    /// Adds a new thread to the checks that see it. `spawn` is the scope that it was spawned in.
    pub fn admit(&mut self, seat: &Seat, spawn: Option<Scope>) {
        for check in &mut self.open {
            let stamp = seat.shard.stamp.load(Relaxed);
            if spawn.is_some_and(|spawn| check.owns(&spawn)) {
                check.add(seat, Role::Child, stamp);
            } else if check.sees(&seat.thread) {
                check.add(seat, Role::Elder, stamp);
            }
        }
    }

    /// Notes that a shard's thread has ended.
    pub fn dismiss(&mut self, shard: &Shard) {
        let until = shard.next_stamp() - 1;
        shard.watchers.store(0, Relaxed);
        for check in &mut self.open {
            let last = check
                .members
                .get_mut(&shard.index)
                .and_then(|members| members.last_mut());
            if let Some(member) = last.filter(|member| member.is_running()) {
                member.until = until;
            }
        }
    }
}

thread_local! {
    /// What this thread carried when it last started a check. A region taken in that state stands
    /// for the newer check.
    static CARRIED_AT_START: Cell<Option<Place>> = const { Cell::new(None) };
}

/// Opens a check on this thread, and answers its id.
pub(crate) fn open(whole_process: bool) -> Option<u64> {
    let own = shard::with(|local| local.shard.index)?;
    CARRIED_AT_START.set(context::carried());
    let registry = &mut *REGISTRY.lock();
    registry.checks.last_id += 1;
    let starter = (!whole_process).then_some(registry.seats[own as usize].thread.serial);
    let mut check = Check {
        id: registry.checks.last_id,
        starter,
        members: OffHeapMap::default(),
        kept: OffHeapMap::default(),
        takings: OffHeapMap::default(),
    };
    for seat in registry.seats.iter().filter(|seat| seat.is_taken) {
        if check.sees(&seat.thread) {
            let role = if seat.shard.index == own {
                Role::Starter
            } else {
                Role::Elder
            };
            check.add(seat, role, seat.shard.next_stamp());
        }
    }
    registry.checks.open.push(check);
    Some(registry.checks.last_id)
}

pub(crate) fn close(id: u64) {
    CARRIED_AT_START.set(None);
    let registry = &mut *REGISTRY.lock();
    let Some(at) = registry.checks.open.iter().position(|check| check.id == id) else {
        return;
    };
    for (&shard, members) in &registry.checks.open.swap_remove(at).members {
        if members
            .last()
            .is_some_and(|member| member.is_running() && member.role != Role::Guest)
        {
            let shard = registry.seats[shard as usize].shard;
            shard.watchers.fetch_sub(1, Relaxed);
            shard.ledger.poke();
        }
    }
}

/// What a region taken now needs in order to carry this thread's checks.
#[inline]
pub(crate) fn origin() -> Option<Place> {
    let carried = context::carried();
    match shard::current().filter(|shard| shard.watchers.load(Relaxed) > 0) {
        Some(shard) => Some(note_taking(shard, carried)),
        None => carried,
    }
}

/// A place on this thread that its checks can trace back to the caller's stack, unless `carried`
/// brings some other check.
#[cold]
#[inline(never)]
fn note_taking(shard: &Shard, carried: Option<Place>) -> Place {
    let (start, here) = (
        Registers::here(),
        Place::new(shard.index, shard.stamp.load(Relaxed)),
    );
    let Some(site) = shard::with(|local| local.site_at(&start)).flatten() else {
        return here;
    };
    let registry = &mut *REGISTRY.lock();
    let key = (registry.seats[shard.index as usize].thread.serial, site);
    let open = &mut registry.checks.open;
    if let Some(carried) = carried.filter(|_| carried != CARRIED_AT_START.get())
        && open
            .iter()
            .any(|check| check.owns_place(carried) && !check.owns_place(here))
    {
        return carried;
    }
    // A place that the newest check owns is the older ones' too.
    let newest = open
        .iter()
        .filter(|check| check.owns_place(here))
        .max_by_key(|check| check.id);
    if let Some(&place) = newest.and_then(|check| check.takings.get(&key)) {
        return place;
    }
    let place = Place::new(shard.index, shard.next_stamp());
    for check in open.iter_mut().filter(|check| check.owns_place(here)) {
        check.takings.insert(key, place);
    }
    place
}

/// Makes this thread a guest of the open checks that own `origin`. Answers whether there are any.
#[cold]
pub(super) fn join(origin: Place) -> bool {
    let Some(own) = shard::with(|local| local.shard.index) else {
        return false;
    };
    let registry = &mut *REGISTRY.lock();
    let carried = registry
        .checks
        .open
        .iter_mut()
        .filter(|check| check.owns_place(origin));
    carried
        .map(|check| check.add_guest(&registry.seats[own as usize]))
        .count()
        > 0
}

/// The checks that own a block that is being resized here, and would not own the new block.
#[inline]
pub(super) fn keepers(record: u32, local: &Local) -> Option<OffHeapVec<u64>> {
    let old = records::read(record)?
        .scoped
        .then(|| records::scope(record))
        .filter(|old| old.watched || old.kept)?;
    let place = Place::new(local.shard.index, local.shard.stamp.load(Relaxed));
    let new = Scope {
        place,
        carried: context::carried(),
        watched: local.watched,
        ..old
    };
    if !old.kept && (old.place, old.carried) == (new.place, new.carried) {
        return None;
    }
    let mut keepers = OffHeapVec::new_in(OffHeap);
    let registry = REGISTRY.lock();
    let loses = |check: &&Check| {
        (check.owns(&old) || check.kept.contains_key(&record)) && !check.owns(&new)
    };
    keepers.extend(
        registry
            .checks
            .open
            .iter()
            .filter(loses)
            .map(|check| check.id),
    );
    (!keepers.is_empty()).then_some(keepers)
}

pub(super) fn keep(record: u32, keepers: &[u64], resizer: &Shard) {
    records::mark_kept(record);
    let registry = &mut *REGISTRY.lock();
    for check in registry
        .checks
        .open
        .iter_mut()
        .filter(|check| keepers.contains(&check.id))
    {
        check.kept.insert(record, ());
        check.add(
            &registry.seats[resizer.index as usize],
            Role::Guest,
            records::scope(record).place.stamp(),
        );
    }
}

/// A record with a scope is ending.
#[inline]
pub(super) fn forget(record: u32) {
    if records::scope(record).kept {
        REGISTRY
            .lock()
            .checks
            .open
            .iter_mut()
            .for_each(|check| _ = check.kept.remove(&record));
    }
}

/// A check's live blocks from one site and thread.
pub(crate) struct Remains {
    pub site: u32,
    pub member: Member,
    pub permitted: bool,
    pub brought: Option<Brought>,
    pub amount: Amount,
}

/// What makes a block a check's, besides its thread.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Brought {
    /// A region that carries the check, with the site at which it was taken.
    Region { taken_at: Option<u32> },
    /// It is one of the check's blocks, resized.
    Resized,
}

pub(crate) fn remains(id: u64) -> OffHeapVec<Remains> {
    let mut groups = OffHeapMap::default();
    let registry = REGISTRY.lock();
    for check in registry.checks.open.iter().filter(|check| check.id == id) {
        let taken_at: OffHeapMap<_, _> = (check.takings.iter())
            .map(|(&(_, site), place)| (place.to_bits(), site))
            .collect();
        for (&shard, members) in &check.members {
            let since = members.first().map_or(0, |member| member.from);
            for (index, record) in
                records::scoped_since(registry.seats[shard as usize].shard, since)
            {
                let scope = records::scope(index);
                let brought = if scope.kept && check.kept.contains_key(&index) {
                    Some(Brought::Resized)
                } else {
                    let origin = scope.carried.filter(|_| check.is_carried_by(&scope));
                    origin.map(|origin| Brought::Region {
                        taken_at: taken_at.get(&origin.to_bits()).copied(),
                    })
                };
                if let Some(&member) = check
                    .member_at(scope.place)
                    .filter(|_| brought.is_some() || check.owns(&scope))
                {
                    let (site, permitted) = (sites::primary(record.site), scope.permitted);
                    let group = groups.entry((site, member.thread.serial, permitted, brought));
                    let remains = group.or_insert(Remains {
                        site,
                        member,
                        permitted,
                        brought,
                        amount: Amount::default(),
                    });
                    remains.amount += Amount {
                        blocks: 1,
                        bytes: record.size,
                    };
                }
            }
        }
    }
    let mut remains = OffHeapVec::new_in(OffHeap);
    remains.extend(groups.into_values());
    remains
}

/// The check's threads that are still running, but for the one that started it.
pub(crate) fn running(id: u64) -> OffHeapVec<Member> {
    let mut running = OffHeapVec::new_in(OffHeap);
    let registry = REGISTRY.lock();
    let members = registry
        .checks
        .open
        .iter()
        .filter(|check| check.id == id)
        .flat_map(|check| check.members.values());
    running.extend(
        members
            .filter_map(|members| members.last())
            .filter(|member| member.is_running() && member.role != Role::Starter),
    );
    running
}
