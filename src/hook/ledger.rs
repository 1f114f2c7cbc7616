//! The counting protocol: how threads count alone, and how anyone reads their sum.
//!
//! Each region has a [`Total`], and the process is the root region. Each thread has a [`Ledger`],
//! and an [`Account`] in every region that it touched. An account includes its nested regions.
//!
//! **The owner** is the only thread that writes a ledger's words and its accounts' counts, so it
//! needs no locked instruction. The fast path adds to two packed words, which stand for the current
//! account. *Settling* moves them into that account and its parents. An account that has drifted by
//! [`DRIFT`] is *folded*: its net bytes go into the total, and its high-water mark into the peaks.
//! So a thread hides under 32 KiB, and a peak is off by under 64 KiB per thread.
//!
//! **Readers** copy an account together with the words. All but the fast path runs inside
//! [`Ledger::write`], between two steps of a sequence count, so a reader never keeps half of it.
//! The fast path stores with `Release`, and a reader that finds `freed` unchanged around its other
//! loads has a state that really was.
//!
//! **The gate** is how others get the owner's attention. They change a setting and *poke* the gate
//! shut (`Release`). The owner's next call then takes the slow path, acknowledges (`Acquire`), reads
//! the settings, and reopens with a compare-and-swap, which fails if it was poked again.
//!
//! **Taking.** A reader can publish an idle thread's high-water mark for it, and notes in `taken`
//! that it did, so that the mark is not published again after a peak has been reset.
//!
//! It can also fold for an idle thread, in two steps, during which the total is marked `lent`. An owner
//! that meets the first step waits for the second.
//!
//! This file depends only on `super::sync`, so that loom can check it as it is.

use std::ptr;

use super::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use super::sync::{AtomicI64, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, back_off, fence};

/// Blocks under this size can take the fast path.
pub(crate) const SMALL: usize = 1024;
/// The gate is the size that a block must be under, so these two let none through.
const SHUT: usize = 1;
const POKED: usize = 0;

/// The most bytes that either word counts before it is settled.
const BUDGET: u64 = 16 << 10;
const DRIFT: i64 = 16 << 10;
const NOT_TAKEN: i64 = i64::MIN;

/// A word with no events that carries once `budget` bytes are added. Bytes are its upper half, and
/// the number of events its lower.
const fn empty_word(budget: u64) -> u64 {
    (budget << 32).wrapping_neg()
}

#[inline(always)]
const fn event(size: usize) -> u64 {
    ((size as u64) << 32) + 1
}

/// Cumulative counts, or a change to them. All arithmetic wraps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts<T = u64> {
    pub allocations: T,
    pub deallocations: T,
    pub reallocations: T,
    pub allocated_bytes: T,
    pub freed_bytes: T,
    /// Not allocations less deallocations, since a `realloc` can move a block between accounts.
    pub live_blocks: T,
}

impl Counts {
    /// A block that begins: allocated, or `resized` from another.
    #[inline(always)]
    pub fn gained(size: usize, resized: bool) -> Counts {
        Counts {
            allocations: !resized as u64,
            reallocations: resized as u64,
            allocated_bytes: size as u64,
            live_blocks: 1,
            ..Counts::default()
        }
    }

    /// A block that ends: freed, or `resized` into another.
    #[inline(always)]
    pub fn lost(size: usize, resized: bool) -> Counts {
        Counts {
            deallocations: !resized as u64,
            freed_bytes: size as u64,
            live_blocks: u64::MAX,
            ..Counts::default()
        }
    }

    #[inline(always)]
    pub fn live_bytes(&self) -> i64 {
        self.allocated_bytes.wrapping_sub(self.freed_bytes) as i64
    }

    #[inline(always)]
    pub fn add(&mut self, other: &Counts) {
        self.allocations = self.allocations.wrapping_add(other.allocations);
        self.deallocations = self.deallocations.wrapping_add(other.deallocations);
        self.reallocations = self.reallocations.wrapping_add(other.reallocations);
        self.allocated_bytes = self.allocated_bytes.wrapping_add(other.allocated_bytes);
        self.freed_bytes = self.freed_bytes.wrapping_add(other.freed_bytes);
        self.live_blocks = self.live_blocks.wrapping_add(other.live_blocks);
    }
}

impl Counts<AtomicU64> {
    #[inline(always)]
    fn load(&self) -> Counts {
        Counts {
            allocations: self.allocations.load(Relaxed),
            deallocations: self.deallocations.load(Relaxed),
            reallocations: self.reallocations.load(Relaxed),
            allocated_bytes: self.allocated_bytes.load(Relaxed),
            freed_bytes: self.freed_bytes.load(Relaxed),
            live_blocks: self.live_blocks.load(Relaxed),
        }
    }

    #[inline(always)]
    fn add(&self, change: &Counts) {
        bump(&self.allocations, change.allocations);
        bump(&self.deallocations, change.deallocations);
        bump(&self.reallocations, change.reallocations);
        bump(&self.allocated_bytes, change.allocated_bytes);
        bump(&self.freed_bytes, change.freed_bytes);
        bump(&self.live_blocks, change.live_blocks);
    }
}

/// Adds to a counter that only this thread writes.
#[inline(always)]
fn bump(counter: &AtomicU64, by: u64) {
    if by != 0 {
        counter.store(counter.load(Relaxed).wrapping_add(by), Relaxed);
    }
}

/// The peaks of a total differ only in who resets them.
#[derive(Clone, Copy)]
pub(crate) enum Peak {
    User,
    Tick,
    Profile,
}

/// A region's shared state. All zeros is its start.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Total {
    /// The sum of its accounts' `folded`.
    folded: AtomicI64,
    lent: AtomicU32,
    peaks: [AtomicI64; 3],
    /// The head of the list of its accounts, which only grows.
    accounts: AtomicPtr<Account>,
}

/// What a reader does for the threads that it reads, besides publishing their high-water marks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Visit {
    Look,
    /// Marks them as taken. Needed before a peak is reset. One such reader at a time.
    Take,
    /// Also folds the root's net bytes, so that a thread that then works alone has an exact peak.
    Fold,
}

/// A region's sum over all threads.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reading {
    pub counts: Counts,
    pub entries: u64,
    /// Whether some thread is in the region now.
    pub occupied: bool,
}

impl Total {
    pub fn peak(&self, peak: Peak) -> i64 {
        self.peaks[peak as usize].load(Relaxed)
    }

    /// Starts a peak afresh from `live`, and answers what it was.
    pub fn reset_peak(&self, peak: Peak, live: i64) -> i64 {
        self.peaks[peak as usize].swap(live, Relaxed)
    }

    fn raise(&self, live: i64) {
        for peak in &self.peaks {
            if live > peak.load(Relaxed) {
                peak.fetch_max(live, Relaxed);
            }
        }
    }

    fn accounts(&self) -> impl Iterator<Item = &'static Account> {
        std::iter::successors(follow(&self.accounts), |account| follow(&account.next))
    }

    #[inline(always)]
    fn wait_while_lent(&self) {
        let mut attempts = 0u32;
        while self.lent.load(Acquire) != 0 {
            back_off(attempts);
            attempts = attempts.saturating_add(1);
        }
    }

    /// Ends any fold that a `fork` cut short. For the only thread of the child.
    pub fn end_interrupted_folds(&self) {
        let folded = self.accounts().fold(0i64, |sum, account| {
            sum.wrapping_add(account.folded.load(Relaxed))
        });
        // Writing would copy the page.
        if folded != self.folded.load(Relaxed) || self.lent.load(Relaxed) != 0 {
            self.folded.store(folded, Relaxed);
            self.lent.store(0, Relaxed);
        }
    }

    pub fn read(&self, visit: Visit) -> Reading {
        let mut attempts = 3;
        loop {
            let mut reading = Reading::default();
            let folded = self.accounts().fold(0i64, |sum, account| {
                sum.wrapping_add(account.visit(visit, &mut reading))
            });
            attempts -= 1;
            // If a fold came in between, the sum mixes moments and may be a level that never was.
            if folded == self.folded.load(Relaxed) {
                self.raise(reading.counts.live_bytes());
                return reading;
            } else if attempts == 0 {
                return reading;
            }
        }
    }
}

/// One thread's part of one region.
#[repr(align(64))]
pub(crate) struct Account {
    counts: Counts<AtomicU64>,
    /// The most live bytes since the last fold.
    high: AtomicI64,
    /// The live bytes that the total knows of.
    folded: AtomicI64,
    taken: AtomicI64,
    entries: AtomicU64,
    parent: Option<&'static Account>,
    total: &'static Total,
    ledger: &'static Ledger,
    next: AtomicPtr<Account>,
}

#[inline(always)]
fn follow(link: &AtomicPtr<Account>) -> Option<&'static Account> {
    // SAFETY: every such link is null or was stored from a `&'static Account`.
    unsafe { link.load(Acquire).as_ref() }
}

/// An account and its share of the words, at one moment.
struct Snapshot {
    counts: Counts,
    high: i64,
    folded: i64,
    /// What all other threads have folded.
    others: i64,
    is_occupied: bool,
}

impl Account {
    pub fn new(
        ledger: &'static Ledger,
        total: &'static Total,
        parent: Option<&'static Account>,
    ) -> Self {
        Account {
            counts: Counts::default(),
            high: AtomicI64::new(0),
            folded: AtomicI64::new(0),
            taken: AtomicI64::new(NOT_TAKEN),
            entries: AtomicU64::new(0),
            parent,
            total,
            ledger,
            next: AtomicPtr::default(),
        }
    }

    /// Makes it known to readers.
    pub fn publish(&'static self) {
        let _ = self.total.accounts.fetch_update(AcqRel, Acquire, |head| {
            self.next.store(head, Relaxed);
            Some(ptr::from_ref(self).cast_mut())
        });
    }

    #[inline(always)]
    pub fn count_entry(&self) {
        bump(&self.entries, 1);
    }

    #[inline(always)]
    fn live_bytes(&self) -> i64 {
        self.counts
            .allocated_bytes
            .load(Relaxed)
            .wrapping_sub(self.counts.freed_bytes.load(Relaxed)) as i64
    }

    /// Applies a change that rose by at most `rise` bytes on its way, here and in every parent.
    #[inline(always)]
    fn post(&self, change: &Counts, rise: i64) {
        let mut next = Some(self);
        while let Some(account) = next {
            let before = account.live_bytes();
            account.counts.add(change);
            let mut high = account.high.load(Relaxed);
            if before.wrapping_add(rise) > high {
                high = before.wrapping_add(rise);
                account.high.store(high, Relaxed);
            }
            let folded = account.folded.load(Relaxed);
            let live = before.wrapping_add(change.live_bytes());
            if high.wrapping_sub(folded) >= DRIFT || folded.wrapping_sub(live) >= DRIFT {
                account.fold();
            }
            next = account.parent;
        }
    }

    #[cold]
    fn fold(&self) {
        let (live, mut high) = (self.live_bytes(), self.high.load(Relaxed));
        if self.taken.load(Relaxed) != NOT_TAKEN && high <= self.taken.swap(NOT_TAKEN, Relaxed) {
            high = live;
        }
        self.high.store(live, Relaxed);
        // Readers fold only the root's accounts, so the others need no locked instruction.
        let folded = if self.parent.is_none() {
            let folded = self.folded.swap(live, AcqRel);
            self.total.wait_while_lent();
            folded
        } else {
            let folded = self.folded.load(Relaxed);
            self.folded.store(live, Relaxed);
            folded
        };
        let total = self
            .total
            .folded
            .fetch_add(live.wrapping_sub(folded), Relaxed);
        self.total
            .raise(total.wrapping_sub(folded).wrapping_add(high));
    }

    /// Brings the profile's peak up to date before live bytes change by `coming`, and answers it.
    /// For the owner, with nothing unsettled. A peak that is about to be passed is not worth a
    /// write to shared memory.
    #[inline]
    pub fn profile_peak(&self, coming: i64) -> i64 {
        let peak = &self.total.peaks[Peak::Profile as usize];
        let (known, high) = (peak.load(Relaxed), self.high.load(Relaxed));
        if high < self.live_bytes().wrapping_add(coming) || high <= self.taken.load(Relaxed) {
            return known;
        }
        loop {
            let folded = self.folded.load(Acquire);
            self.total.wait_while_lent();
            let level = self
                .total
                .folded
                .load(Acquire)
                .wrapping_sub(folded)
                .wrapping_add(high);
            if level <= known {
                return known;
            } else if folded == self.folded.load(Relaxed) {
                return peak.fetch_max(level, Relaxed).max(level);
            }
        }
    }

    /// Adds this account to `reading`, and answers its `folded`.
    fn visit(&self, visit: Visit, reading: &mut Reading) -> i64 {
        let Snapshot {
            counts,
            high,
            folded,
            others,
            is_occupied,
        } = self.ledger.read(|| self.snapshot());
        let live = counts.live_bytes();
        reading.counts.add(&counts);
        reading.entries += self.entries.load(Relaxed);
        reading.occupied |= is_occupied;
        if high > self.taken.load(Relaxed) && (high != live || live != folded) {
            self.total.raise(others.wrapping_add(high));
            if visit >= Visit::Take {
                self.taken.store(high, Relaxed);
                self.ledger.poke();
            }
        }
        if visit != Visit::Fold || live == folded || self.parent.is_some() {
            return folded;
        }
        self.total.lent.store(1, Relaxed);
        let won = self
            .folded
            .compare_exchange(folded, live, AcqRel, Relaxed)
            .is_ok();
        if won {
            self.total
                .folded
                .fetch_add(live.wrapping_sub(folded), Release);
        }
        self.total.lent.store(0, Release);
        if won { live } else { folded }
    }

    fn snapshot(&self) -> Snapshot {
        let (mut counts, mut high) = (self.counts.load(), self.high.load(Relaxed));
        let is_current = self.contains(&self.ledger.current);
        if is_current {
            let (change, rise) = self.ledger.unsettled();
            high = high.max(counts.live_bytes().wrapping_add(rise));
            counts.add(&change);
        }
        let folded = self.folded.load(Relaxed);
        let others = self.total.folded.load(Relaxed).wrapping_sub(folded);
        Snapshot {
            counts,
            high,
            folded,
            others,
            is_occupied: is_current || self.contains(&self.ledger.paused),
        }
    }

    /// Whether `link` leads to this account or to one nested in it.
    fn contains(&self, link: &AtomicPtr<Account>) -> bool {
        std::iter::successors(follow(link), |account| account.parent)
            .any(|account| ptr::eq(account, self))
    }
}

/// One thread's fast-path state. All zeros lets nothing through the gate.
#[derive(Default)]
#[repr(C, align(64))]
pub(crate) struct Ledger {
    gate: AtomicUsize,
    allocated: AtomicU64,
    freed: AtomicU64,
    /// The most that `allocated - freed` was before a free. A free or a read follows every peak.
    high: AtomicI64,
    /// `allocated` with nothing in it.
    origin: AtomicU64,
    /// How many of the events in both words were one `realloc`.
    resized: AtomicU64,
    /// What the current account's blocks are marked with.
    tag: AtomicU32,
    /// Odd while the owner writes.
    sequence: AtomicU32,
    current: AtomicPtr<Account>,
    /// Bytes until the next sample, as of `origin`.
    countdown: AtomicU64,
    /// What the gate would be if all blocks had their tag after them.
    medium: AtomicUsize,
    /// Readers that keep losing the race against the owner.
    starving: AtomicU32,
    /// The program's account, while the thread does heapline's own work.
    paused: AtomicPtr<Account>,
}

impl Ledger {
    #[inline(always)]
    pub fn admits(&self, size: usize) -> bool {
        size < self.gate.load(Relaxed)
    }

    /// Whether the words may count a block whose tag is in the table.
    #[inline(always)]
    pub fn admits_medium(&self, size: usize) -> bool {
        self.gate.load(Relaxed) > SHUT && size < self.medium.load(Relaxed)
    }

    #[inline(always)]
    pub fn tag(&self) -> u32 {
        self.tag.load(Relaxed)
    }

    /// Counts an admitted allocation, unless it is time for the slow path.
    #[inline(always)]
    pub fn try_allocate(&self, size: usize) -> bool {
        let (allocated, carry) = self.allocated.load(Relaxed).overflowing_add(event(size));
        if !carry {
            self.allocated.store(allocated, Release);
        }
        !carry
    }

    /// Counts an admitted free of the current account's block, unless it is time for the slow path.
    #[inline(always)]
    pub fn try_free(&self, size: usize) -> bool {
        let before = self.freed.load(Relaxed);
        let (freed, carry) = before.overflowing_add(event(size));
        if !carry {
            let (level, high) = (
                self.allocated.load(Relaxed).wrapping_sub(before) as i64,
                self.high.load(Relaxed),
            );
            self.high
                .store(if level > high { level } else { high }, Release);
            self.freed.store(freed, Release);
        }
        !carry
    }

    /// Both of the above as one `realloc`.
    #[inline(always)]
    pub fn try_resize(&self, old_size: usize, new_size: usize) -> bool {
        self.allocated
            .load(Relaxed)
            .checked_add(event(new_size))
            .is_some()
            && self.write(|| {
                let counted = self.try_free(old_size) && self.try_allocate(new_size);
                bump(&self.resized, counted as u64);
                counted
            })
    }

    /// Counts a change in any of this thread's accounts. Nothing may be unsettled.
    #[inline(always)]
    pub fn post(&self, account: &Account, change: &Counts) {
        debug_assert!(self.is_settled());
        self.write(|| account.post(change, change.allocated_bytes as i64));
    }

    /// Makes `account` the one that the fast path counts for.
    #[inline(always)]
    pub fn switch(&self, account: &'static Account, tag: u32) {
        self.settle();
        self.write(|| {
            self.current
                .store(ptr::from_ref(account).cast_mut(), Release)
        });
        self.tag.store(tag, Relaxed);
    }

    /// Keeps `account` occupied while another is current, or with `None` ends that.
    pub fn pause(&self, account: Option<&'static Account>) {
        let link = account.map_or(ptr::null(), ptr::from_ref);
        self.write(|| self.paused.store(link.cast_mut(), Release));
    }

    /// Folds an account now, if it has anything to tell. Nothing may be unsettled.
    pub fn fold(&self, account: &Account) {
        let live = account.live_bytes();
        if account.high.load(Relaxed) != live
            || account.folded.load(Relaxed) != live
            || account.taken.load(Relaxed) != NOT_TAKEN
        {
            self.write(|| account.fold());
        }
    }

    #[inline(always)]
    fn is_settled(&self) -> bool {
        (self.allocated.load(Relaxed) | self.freed.load(Relaxed)) as u32 == 0
    }

    #[inline(always)]
    pub fn settle(&self) {
        if !self.is_settled() {
            self.settle_words();
        }
    }

    fn settle_words(&self) {
        let (change, rise) = self.unsettled();
        self.write(|| {
            if let Some(account) = follow(&self.current) {
                account.post(&change, rise);
            }
            self.clear_words(self.countdown() - change.allocated_bytes);
        });
    }

    /// Bytes until the next sample. Nothing may be unsettled.
    #[inline(always)]
    pub fn countdown(&self) -> u64 {
        self.countdown.load(Relaxed)
    }

    /// Sends the allocation that completes `bytes` to the slow path. Nothing may be unsettled.
    #[inline]
    pub fn set_countdown(&self, bytes: u64) {
        debug_assert!(self.is_settled() && bytes > 0);
        self.write(|| self.clear_words(bytes));
    }

    #[inline(always)]
    fn clear_words(&self, countdown: u64) {
        let (allocated, freed) = (empty_word(countdown.min(BUDGET)), empty_word(BUDGET));
        self.countdown.store(countdown, Relaxed);
        self.origin.store(allocated, Relaxed);
        self.allocated.store(allocated, Relaxed);
        self.freed.store(freed, Relaxed);
        self.high
            .store(allocated.wrapping_sub(freed) as i64, Relaxed);
        self.resized.store(0, Relaxed);
    }

    /// What the words hold, and the most that live bytes rose meanwhile.
    #[inline(always)]
    fn unsettled(&self) -> (Counts, i64) {
        let (origin, resized) = (self.origin.load(Relaxed), self.resized.load(Relaxed));
        let freed = self.freed.load(Acquire).wrapping_sub(empty_word(BUDGET));
        let high = self
            .high
            .load(Acquire)
            .wrapping_sub(origin.wrapping_sub(empty_word(BUDGET)) as i64);
        let allocated = self.allocated.load(Acquire).wrapping_sub(origin);
        let (gained, lost) = (allocated & 0xffff_ffff, freed & 0xffff_ffff);
        let change = Counts {
            allocations: gained.wrapping_sub(resized),
            deallocations: lost.wrapping_sub(resized),
            reallocations: resized,
            allocated_bytes: allocated >> 32,
            freed_bytes: freed >> 32,
            live_blocks: gained.wrapping_sub(lost),
        };
        // Rounding drops the difference of the event counts, which may have borrowed.
        (
            change,
            (high.wrapping_add(1 << 31) >> 32).max(change.live_bytes()),
        )
    }

    #[inline(always)]
    fn write<T>(&self, write: impl FnOnce() -> T) -> T {
        let sequence = self.sequence.load(Relaxed);
        self.sequence.store(sequence.wrapping_add(1), Relaxed);
        fence(Release);
        let written = write();
        self.sequence.store(sequence.wrapping_add(2), Release);
        written
    }

    fn read<T>(&self, read: impl Fn() -> T) -> T {
        const PATIENCE: u32 = 8;
        let mut attempts = 0u32;
        loop {
            let (sequence, freed) = (self.sequence.load(Acquire), self.freed.load(Acquire));
            let value = read();
            fence(Acquire);
            if sequence % 2 == 0
                && freed == self.freed.load(Acquire)
                && sequence == self.sequence.load(Relaxed)
            {
                if attempts >= PATIENCE {
                    self.starving.fetch_sub(1, Relaxed);
                }
                return value;
            }
            attempts = attempts.saturating_add(1);
            if attempts == PATIENCE {
                self.starving.fetch_add(1, Relaxed);
            }
            if attempts >= PATIENCE {
                self.poke();
            }
            back_off(attempts);
        }
    }

    /// Sends the owner's next call to the slow path.
    pub fn poke(&self) {
        // A swap continues the release sequence of an earlier poke, where a store would end it.
        self.gate.swap(POKED, Release);
    }

    #[inline(always)]
    pub fn is_poked(&self) -> bool {
        self.gate.load(Relaxed) == POKED
    }

    /// Shuts the gate, after which the settings of every poke so far can be read.
    pub fn acknowledge(&self) {
        self.gate.swap(SHUT, Acquire);
        // A short, bounded pause is all that a reader needs.
        for _ in 0..64 {
            if self.starving.load(Relaxed) == 0 {
                break;
            }
            back_off(0);
        }
    }

    /// Opens the gate to blocks under `limit`, unless it was poked since [`Ledger::acknowledge`].
    pub fn open(&self, limit: u64) {
        let limit = limit.clamp(SHUT as u64, BUDGET) as usize;
        self.medium.store(limit, Relaxed);
        let _ = self
            .gate
            .compare_exchange(SHUT, limit.min(SMALL), Relaxed, Relaxed);
    }

    /// Ends any write that a `fork` cut short, so that the child's readers do not wait for it.
    pub fn end_interrupted_write(&self) {
        self.sequence
            .store(self.sequence.load(Relaxed).wrapping_add(1) & !1, Relaxed);
        self.starving.store(0, Relaxed);
    }
}
