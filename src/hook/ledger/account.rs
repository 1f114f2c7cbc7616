//! Regions' totals and threads' accounts in them: folding, peaks, and reading the sum.

use std::ptr;

use super::super::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use super::super::sync::{AtomicI64, AtomicPtr, AtomicU32, AtomicU64, back_off};
use super::Ledger;
use super::counts::{Counts, bump};

const DRIFT: i64 = 16 << 10;
const NOT_TAKEN: i64 = i64::MIN;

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
pub(super) fn follow(link: &AtomicPtr<Account>) -> Option<&'static Account> {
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
    pub(super) fn post(&self, change: &Counts, rise: i64) {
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

    /// Whether a fold would tell the total anything.
    pub(super) fn is_unfolded(&self) -> bool {
        let live = self.live_bytes();
        self.high.load(Relaxed) != live
            || self.folded.load(Relaxed) != live
            || self.taken.load(Relaxed) != NOT_TAKEN
    }

    #[cold]
    pub(super) fn fold(&self) {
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

    #[inline(always)]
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
    #[inline(always)]
    fn contains(&self, link: &AtomicPtr<Account>) -> bool {
        std::iter::successors(follow(link), |account| account.parent)
            .any(|account| ptr::eq(account, self))
    }
}
