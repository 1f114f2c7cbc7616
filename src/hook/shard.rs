//! A thread's share of the hook's state. A shard outlives its thread, and goes to the next one.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::context::{self, Abandoned};
use super::ledger::{Account, Ledger};
use super::measure::Measure;
use super::records::Shelf;
use super::regions::{self, OWN, ROOT};
use super::session::Sampler;
use super::tag::Tag;
use super::threads;
use crate::os;
use crate::stack::Unwinder;
use crate::table::{OffHeap, OffHeapVec, leak};

/// The part of a shard that other threads use too.
#[repr(C)]
pub(super) struct Shard {
    pub ledger: Ledger,
    pub index: u32,
    /// The open leak checks that see this shard's thread.
    pub watchers: AtomicU32,
    /// Goes up when a `measure` or a check begins, and when the thread ends. A block's stamp tells
    /// which of them it came after.
    pub stamp: AtomicU64,
    pub shelf: Shelf,
    local: RefCell<Option<Local>>,
}

// SAFETY: `local` is touched only by `with`, on the one thread that the registry has lent the shard
// to. The registry's lock orders one such thread after the other.
unsafe impl Sync for Shard {}

/// The part of a shard that only its thread uses.
pub(super) struct Local {
    pub shard: &'static Shard,
    /// By region.
    accounts: OffHeapVec<Option<&'static Account>>,
    pub root: &'static Account,
    /// Where blocks go now, and its account.
    pub region: u32,
    pub account: &'static Account,
    /// Whether a leak check wants the stack of every block.
    pub watched: bool,
    /// The open `measure` calls, outermost first.
    pub measures: OffHeapVec<Measure>,
    pub sampler: Sampler,
    pub unwinder: Option<&'static mut Unwinder>,
    pub abandoned: OffHeapVec<Abandoned>,
}

/// What a thread has before its first call. Its gate is shut, so the fast path needs no check.
// SAFETY: a ledger is atomic integers and pointers.
static NO_LEDGER: Ledger = unsafe { std::mem::zeroed() };

thread_local! {
    /// [`NO_LEDGER`], or the start of a leaked [`Shard`].
    static LEDGER: Cell<*const Ledger> = const { Cell::new(&raw const NO_LEDGER) };
}

#[inline(always)]
pub(super) fn ledger() -> &'static Ledger {
    // SAFETY: both kinds of pointer are good for ever.
    unsafe { &*LEDGER.get() }
}

#[inline(always)]
pub(super) fn current() -> Option<&'static Shard> {
    let ledger = LEDGER.get();
    // SAFETY: any other pointer was made from a whole shard.
    (!ptr::eq(ledger, &NO_LEDGER)).then(|| unsafe { &*ledger.cast::<Shard>() })
}

/// Runs `work` on this thread's shard. The answer is `None` only to a signal handler that has
/// interrupted such a call.
#[inline(always)]
pub(super) fn with<T>(work: impl FnOnce(&mut Local) -> T) -> Option<T> {
    with_first_free(None, work)
}

/// As [`with`], for a call that frees a block of this tag and size. A thread's first call tells its spawner.
#[inline(always)]
pub(super) fn with_first_free<T>(
    freed: Option<(Tag, usize)>,
    work: impl FnOnce(&mut Local) -> T,
) -> Option<T> {
    let (shard, keep) = current().map_or_else(|| attach(freed), |shard| (shard, true));
    let done = shard.local.try_borrow_mut().ok()?.as_mut().map(|local| {
        if shard.ledger.is_poked() {
            local.refresh();
        }
        work(local)
    });
    if !keep {
        detach(true);
    }
    done
}

/// Gets a shard. It is only borrowed for the call if the thread is past its exit hooks.
#[cold]
fn attach(first_free: Option<(Tag, usize)>) -> (&'static Shard, bool) {
    let shard = threads::arrive(first_free);
    LEDGER.set(ptr::from_ref(shard).cast());
    if let Ok(mut local) = shard.local.try_borrow_mut() {
        let local = local.get_or_insert_with(|| Local::new(shard));
        local.switch(context::effective_region());
        local.refresh();
    }
    super::fork::register();
    (shard, os::on_thread_exit(|| detach(false)))
}

#[cold]
fn detach(was_borrowed: bool) {
    let Some(shard) = current() else { return };
    let Ok(mut borrowed) = shard.local.try_borrow_mut() else {
        return;
    };
    if let Some(local) = borrowed.as_mut() {
        // Only a `measure` in the very last destructor gets here, and it still needs the shard.
        if !local.measures.is_empty() {
            return;
        }
        local.switch(ROOT);
        shard.ledger.pause(None);
        local.fold_all();
        local.abandoned.clear();
        if let Some(unwinder) = &mut local.unwinder {
            unwinder.change_thread();
        }
    }
    drop(borrowed);
    LEDGER.set(&NO_LEDGER);
    threads::depart(shard, was_borrowed);
}

impl Shard {
    pub fn new(index: u32) -> &'static Shard {
        leak(Shard {
            ledger: Ledger::default(),
            index,
            watchers: AtomicU32::new(0),
            stamp: AtomicU64::new(1),
            shelf: Shelf::new(),
            local: RefCell::new(None),
        })
    }

    /// A stamp that no block has yet.
    pub fn next_stamp(&self) -> u64 {
        self.stamp.fetch_add(1, Relaxed) + 1
    }

    fn open_account(
        &'static self,
        region: u32,
        parent: Option<&'static Account>,
    ) -> &'static Account {
        let account = &*leak(Account::new(&self.ledger, regions::total(region), parent));
        account.publish();
        account
    }
}

impl Local {
    fn new(shard: &'static Shard) -> Local {
        shard.ledger.set_countdown(u64::MAX);
        let root = shard.open_account(ROOT, None);
        let mut accounts = OffHeapVec::new_in(OffHeap);
        accounts.push(Some(root));
        Local {
            shard,
            accounts,
            root,
            region: ROOT,
            account: root,
            watched: false,
            measures: OffHeapVec::new_in(OffHeap),
            sampler: Sampler::new(shard.index),
            unwinder: None,
            abandoned: OffHeapVec::new_in(OffHeap),
        }
    }

    #[inline(always)]
    pub fn account_in(&mut self, region: u32) -> &'static Account {
        match self.accounts.get(region as usize) {
            Some(&Some(account)) => account,
            _ => self.open_account(region),
        }
    }

    #[cold]
    fn open_account(&mut self, region: u32) -> &'static Account {
        let parent = regions::parent(region).map(|parent| self.account_in(parent));
        let account = self.shard.open_account(region, parent);
        self.accounts
            .resize(self.accounts.len().max(region as usize + 1), None);
        self.accounts[region as usize] = Some(account);
        account
    }

    #[inline(always)]
    pub fn switch(&mut self, region: u32) {
        (self.region, self.account) = (region, self.account_in(region));
        self.shard.ledger.switch(
            self.account,
            Tag::of_region(region, self.shard.index).scrambled(),
        );
    }

    /// Whether a block needs a record for a `measure` or a check. So does the start box of a thread
    /// that is spawned in `permit_leaks`, for the checks to come.
    #[inline(always)]
    pub fn is_scoped(&self, size: u64) -> bool {
        let may_be_permitted_spawn =
            || size == threads::START_BOX_BYTES as u64 && context::permits_leaks();
        (self.watched || !self.measures.is_empty() || may_be_permitted_spawn())
            && self.region != OWN
    }

    /// Reads every setting again, and opens the fast path if none of them needs each block.
    #[cold]
    pub fn refresh(&mut self) {
        let ledger = &self.shard.ledger;
        ledger.acknowledge();
        ledger.settle();
        ledger.fold(self.root);
        if self.sampler.refresh(ledger) {
            // A new profile has reset the regions' peaks too.
            self.fold_all();
        }
        self.watched = self.shard.watchers.load(Relaxed) > 0 || context::carried().is_some();
        if !self.watched && self.measures.is_empty() && !context::permits_leaks() {
            ledger.open(self.sampler.certain_from());
        }
    }

    fn fold_all(&self) {
        self.accounts
            .iter()
            .flatten()
            .for_each(|account| self.shard.ledger.fold(account));
    }
}
