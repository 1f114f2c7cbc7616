//! A thread's side of the protocol: the ledger calls of `allocator.rs`, `events.rs` and `shard.rs`.

use crate::ledger::{Account, Counts, Ledger, Total};

/// The whole process, and one region in it.
#[derive(Clone, Copy)]
pub struct Totals {
    pub root: &'static Total,
    pub region: &'static Total,
}

impl Totals {
    pub fn new() -> Totals {
        Totals {
            root: leak(Total::default()),
            region: leak(Total::default()),
        }
    }
}

pub fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

#[derive(Clone, Copy)]
pub struct Owner {
    pub ledger: &'static Ledger,
    pub root: &'static Account,
    current: &'static Account,
}

impl Owner {
    pub fn arrive(totals: Totals) -> Owner {
        let ledger = leak(Ledger::default());
        ledger.set_countdown(u64::MAX);
        let root = leak(Account::new(ledger, totals.root, None));
        root.publish();
        let mut owner = Owner {
            ledger,
            root,
            current: root,
        };
        owner.switch(root);
        owner.refresh();
        owner
    }

    pub fn open_account(&self, totals: Totals) -> &'static Account {
        let account = leak(Account::new(self.ledger, totals.region, Some(self.root)));
        account.publish();
        account
    }

    pub fn switch(&mut self, account: &'static Account) {
        self.current = account;
        self.ledger.switch(account, 0);
    }

    pub fn allocate(&self, size: usize) {
        if !(self.ledger.admits(size) && self.ledger.try_allocate(size)) {
            self.post(Counts::gained(size, false));
        }
    }

    pub fn free(&self, size: usize) {
        if !(self.ledger.admits(size) && self.ledger.try_free(size)) {
            self.post(Counts::lost(size, false));
        }
    }

    pub fn resize(&self, old: usize, new: usize) {
        if !(self.ledger.admits(old | new) && self.ledger.try_resize(old, new)) {
            self.post(Counts::lost(old, true));
            self.post(Counts::gained(new, true));
        }
    }

    pub fn depart(&mut self) {
        self.switch(self.root);
        self.ledger.fold(self.root);
    }

    pub fn refresh(&self) {
        self.ledger.acknowledge();
        self.ledger.settle();
        self.ledger.fold(self.root);
        self.ledger.open(u64::MAX);
    }

    fn post(&self, change: Counts) {
        if self.ledger.is_poked() {
            self.refresh();
        }
        self.ledger.settle();
        self.ledger.post(self.current, &change);
    }
}
