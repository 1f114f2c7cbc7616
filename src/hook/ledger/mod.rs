//! The counting protocol: how threads count alone, and how anyone reads their sum.
//!
//! Each region has a [`Total`], and the process is the root region. Each thread has a [`Ledger`],
//! and an [`Account`] in every region that it touched. An account includes its nested regions.
//!
//! **The owner** is the only thread that writes a ledger's words and its accounts' counts, so it
//! needs no locked instruction. The fast path adds to two packed words, which stand for the current
//! account. *Settling* moves them into that account and its parents. An account that has drifted by
//! 16 KiB is *folded*: its net bytes go into the total, and its high-water mark into the peaks.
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
//! This module depends only on `super::sync`, so that loom can check it as it is.

mod account;
mod counts;

use std::ptr;

pub(crate) use account::{Account, Peak, Total, Visit};
pub(crate) use counts::Counts;

use self::account::follow;
use self::counts::bump;
use super::sync::Ordering::{Acquire, Relaxed, Release};
use super::sync::{AtomicI64, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, back_off, fence};

/// Blocks under this size can take the fast path.
pub(crate) const SMALL: usize = 1024;
/// The gate is the size that a block must be under, so these two let none through.
const SHUT: usize = 1;
const POKED: usize = 0;

/// The most bytes that either word counts before it is settled.
const BUDGET: u64 = 16 << 10;

/// A word with no events that carries once `budget` bytes are added. Bytes are its upper half, and
/// the number of events its lower.
const fn empty_word(budget: u64) -> u64 {
    (budget << 32).wrapping_neg()
}

#[inline(always)]
const fn event(size: usize) -> u64 {
    ((size as u64) << 32) + 1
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
        if account.is_unfolded() {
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

    #[inline(always)]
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
