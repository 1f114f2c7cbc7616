//! The slow path: large blocks, other owners' blocks, and every block that gets a record.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::ledger::Counts;
use super::records::{self, Record};
use super::regions::{OWN, ROOT};
use super::session::Sample;
use super::shard::{self, Local};
use super::sites::{self, Arrival};
use super::tag::{self, Owner, Tag};
use super::{checks, context};
use crate::os::clock;
use crate::stack::{MAX_DEPTH, Registers, Stack, Unwinder};

static BAD_FREES: AtomicU64 = AtomicU64::new(0);

/// How many frees named a block that heapline does not know by that size.
pub(crate) fn bad_frees() -> u64 {
    BAD_FREES.load(Relaxed)
}

/// # Safety
/// `block` is new, and padded from `size`.
#[inline(never)]
pub(super) unsafe fn allocated(block: *mut u8, size: usize) -> *mut u8 {
    let start = Registers::here();
    if let Some(tag) = shard::with(|local| local.gain(size, Arrival::New, &start, false)) {
        // SAFETY: as the caller promised.
        unsafe { tag::put(block, size, tag.scrambled()) };
    }
    block
}

/// # Safety
/// `block` is live, and padded from `size` or more.
#[inline(never)]
pub(super) unsafe fn freed(block: *mut u8, size: usize) {
    // SAFETY: as the caller promised.
    let mut tag = unsafe { tag::take(block, size) };
    if tag.is_none() {
        tag = tag::take_large(block);
        // A record knows the true size, and counts the fault itself.
        if !tag.is_some_and(|tag| matches!(tag.owner(), Owner::Record(_))) {
            BAD_FREES.fetch_add(1, Relaxed);
        }
    }
    shard::with_first_free(tag.map(|tag| (tag, size)), |local| {
        local.lose(tag, size, false)
    });
}

/// # Safety
/// `block` is new, and padded from `size`.
#[inline(never)]
pub(super) unsafe fn resized(
    old: Option<Tag>,
    old_size: usize,
    block: *mut u8,
    size: usize,
    moved: bool,
) {
    let start = Registers::here();
    let arrival = Arrival::Resized {
        copied: if moved { old_size.min(size) } else { 0 },
        grew: size > old_size,
    };
    let tag = shard::with(|local| {
        let keepers = match old.map(Tag::owner) {
            Some(Owner::Record(record)) => checks::keepers(record, local),
            Some(Owner::Region { .. }) => None,
            None => {
                BAD_FREES.fetch_add(1, Relaxed);
                None
            }
        };
        local.lose(old, old_size, true);
        let tag = local.gain(size, arrival, &start, keepers.is_some());
        if let (Some(keepers), Owner::Record(record)) = (keepers, tag.owner()) {
            checks::keep(record, &keepers, local.shard);
        }
        tag
    });
    if let Some(tag) = tag {
        // SAFETY: as the caller promised.
        unsafe { tag::put(block, size, tag.scrambled()) };
    }
}

/// Gives a pool's block a record, if a profile or a leak check wants one.
#[inline(never)]
pub(crate) fn pool_allocated(pool: u32, size: u64) -> Option<u32> {
    let start = Registers::here();
    shard::with(|local| {
        let sample = local.sampler.certain();
        if sample.is_none() && !local.watched {
            return None;
        }
        local.shard.ledger.settle();
        local.record(size, Some(pool), sample, Arrival::New, &start, false)
    })?
}

pub(crate) fn pool_freed(record: u32) {
    shard::with(|local| {
        local.shard.ledger.settle();
        local.erase(record, false);
    });
}

impl Local {
    #[inline(always)]
    fn gain(&mut self, size: usize, arrival: Arrival, start: &Registers, kept: bool) -> Tag {
        let ledger = &self.shard.ledger;
        ledger.settle();
        let sample = self
            .sampler
            .draw(size as u64, ledger)
            .filter(|_| self.region != OWN);
        let record = if sample.is_some() || self.is_scoped(size as u64) || kept {
            self.record(size as u64, None, sample, arrival, start, kept)
        } else {
            None
        };
        ledger.post(self.account, &Counts::gained(size, arrival != Arrival::New));
        record.map_or(
            Tag::of_region(self.region, self.shard.index),
            Tag::of_record,
        )
    }

    /// A block with no tag is taken off the process's figures alone.
    #[inline(always)]
    fn lose(&mut self, tag: Option<Tag>, mut size: usize, resized: bool) {
        let ledger = &self.shard.ledger;
        let region = match tag.map(Tag::owner) {
            Some(Owner::Region { region, .. }) => {
                // A block of the current region, from whichever thread, needs nothing more.
                if region == self.region
                    && !resized
                    && ledger.admits_medium(size)
                    && ledger.try_free(size)
                {
                    return;
                }
                ledger.settle();
                region
            }
            Some(Owner::Record(index)) => {
                ledger.settle();
                let (region, recorded) = self.erase(index, resized);
                if recorded != size as u64 && recorded < records::MAX_SIZE {
                    BAD_FREES.fetch_add(1, Relaxed);
                    size = recorded as usize;
                }
                region
            }
            None => {
                ledger.settle();
                ROOT
            }
        };
        ledger.post(self.account_in(region), &Counts::lost(size, resized));
    }

    #[inline(never)]
    fn record(
        &mut self,
        size: u64,
        pool: Option<u32>,
        sample: Option<Sample>,
        arrival: Arrival,
        start: &Registers,
        kept: bool,
    ) -> Option<u32> {
        let on_heap = pool.is_none();
        let born = if sample.is_some() { clock::now_ns() } else { 0 };
        let trapped = on_heap && self.measures.iter().any(|measure| measure.wants_stack());
        let stack = if self.watched || kept || trapped || sample.is_some() {
            // A check looks far up the stack for what excuses a block.
            let depth = if self.watched {
                MAX_DEPTH
            } else {
                self.sampler.depth()
            };
            self.unwinder
                .get_or_insert_with(Unwinder::leak)
                .capture(start, depth)
        } else {
            Stack::EMPTY
        };
        let key = sites::Key {
            region: self.region,
            pool,
        };
        let thrifty = self.sampler.is_auto() && !self.watched && !trapped;
        let (mut site, is_new) = sites::intern(stack, key, thrifty)?;
        let index = self.take_record()?;
        if let Some(sample) = sample {
            let peak = self
                .root
                .profile_peak(if on_heap { size as i64 } else { 0 });
            site = sites::allocated(site, self.shard.index, &sample, size, arrival, peak);
        }
        let scoped = self.is_scoped(size) || kept;
        if scoped {
            records::set_scope(
                index,
                self.shard,
                self.watched,
                context::permits_leaks(),
                context::carried(),
            );
            if on_heap {
                self.measure_gain(size, arrival != Arrival::New, site);
            }
        }
        records::write(
            index,
            &Record {
                size,
                site,
                scoped,
                born_ns: born,
                sample: sample.and_then(|sample| sample.mark()),
            },
        );
        if sample.is_some() && self.sampler.charge(is_new, born) {
            self.refresh();
        }
        Some(index)
    }

    /// The site of the whole stack above `start`.
    pub fn site_at(&mut self, start: &Registers) -> Option<u32> {
        let unwinder = self.unwinder.get_or_insert_with(Unwinder::leak);
        let key = sites::Key {
            region: ROOT,
            pool: None,
        };
        Some(sites::intern(unwinder.capture(start, MAX_DEPTH), key, false)?.0)
    }

    /// Ends a record. Answers its region and its size.
    #[inline(never)]
    fn erase(&mut self, index: u32, resized: bool) -> (u32, u64) {
        let Some(record) = records::read(index) else {
            return (ROOT, 0);
        };
        if let Some(mark) = record.sample {
            // The block may come from a thread that heard of a new profile before this one did.
            if self.sampler.is_stale() {
                self.refresh();
            }
            if let Some(sample) = self.sampler.session().sample(mark) {
                let session = self.sampler.session();
                let age = (!resized).then(|| session.age_bucket(record.age_ns(clock::now_ns())));
                sites::freed(
                    record.site,
                    &sample,
                    record.size,
                    age,
                    self.root.profile_peak(0),
                );
            }
        }
        if record.scoped {
            checks::forget(index);
        }
        self.return_record(index, resized);
        (sites::key(record.site).region, record.size)
    }
}
