//! An add-only map from `u64` to `u32` that is read with no lock.
//!
//! One writer at a time fills a slot's value and then, with `Release`, its key. To grow, it fills a
//! larger table and publishes that. Old tables stay mapped, so a reader still in one at worst
//! misses a new key. Every state on the way is valid, so a `fork` may come at any point.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use super::{Lock, count_table_bytes};
use crate::os;

/// A key of 0 marks it empty.
struct Slot {
    key: AtomicU64,
    value: AtomicU32,
}

pub(crate) struct Index {
    /// The table, with the logarithm of its length in the low bits of its address.
    slots: AtomicPtr<Slot>,
    /// Protects all writing, and counts the keys.
    len: Lock<usize>,
}

impl Index {
    pub const fn new() -> Self {
        Index {
            slots: AtomicPtr::new(ptr::null_mut()),
            len: Lock::new(0),
        }
    }

    #[inline]
    pub fn get(&self, key: u64) -> Option<u32> {
        let (slot, found) = probe(self.slots()?, key);
        found.then(|| slot.value.load(Relaxed))
    }

    /// The value of `key`, which `make` gives if there is none yet. `make` runs under the writer's
    /// lock. The answer is `None` if that is `make`'s, or if memory is out.
    #[cold]
    pub fn get_or_insert(&self, key: u64, make: impl FnOnce() -> Option<u32>) -> Option<u32> {
        let mut len = self.len.lock();
        if let Some(value) = self.get(key) {
            return Some(value);
        }
        let slots = match self.slots() {
            Some(slots) if *len < slots.len() / 2 => slots,
            full => self.grow(full.unwrap_or_default())?,
        };
        let value = make()?;
        *len += 1;
        fill(slots, key, value);
        Some(value)
    }

    #[inline]
    fn slots(&self) -> Option<&'static [Slot]> {
        let marked = self.slots.load(Acquire);
        let start = marked.map_addr(|address| address & !63);
        // SAFETY: `grow` mapped that many slots there, for good.
        (!start.is_null())
            .then(|| unsafe { std::slice::from_raw_parts(start, 1 << (marked.addr() & 63)) })
    }

    fn grow(&self, old: &[Slot]) -> Option<&'static [Slot]> {
        let len = (old.len() * 2).max(256);
        let pages = os::map_pages(len * size_of::<Slot>())?;
        // SAFETY: the pages are zeroed, which is an empty slot, and are never unmapped.
        let slots = unsafe { std::slice::from_raw_parts(pages.as_ptr().cast::<Slot>(), len) };
        count_table_bytes(size_of_val(slots));
        for slot in old.iter().filter(|slot| slot.key.load(Relaxed) != 0) {
            fill(slots, slot.key.load(Relaxed), slot.value.load(Relaxed));
        }
        self.slots.store(
            pages
                .as_ptr()
                .map_addr(|address| address | len.ilog2() as usize)
                .cast(),
            Release,
        );
        Some(slots)
    }
}

fn fill(slots: &[Slot], key: u64, value: u32) {
    let (slot, _) = probe(slots, key);
    slot.value.store(value, Relaxed);
    slot.key.store(key.max(1), Release);
}

/// The slot that has `key`, or else the empty one where it belongs. Half of all slots are empty.
#[inline]
fn probe(slots: &[Slot], key: u64) -> (&Slot, bool) {
    let key = key.max(1);
    let mut at = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 36) as usize;
    loop {
        let slot = &slots[at & (slots.len() - 1)];
        match slot.key.load(Acquire) {
            0 => return (slot, false),
            found if found == key => return (slot, true),
            _ => at += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_every_key_as_it_grows() {
        let index = Index::new();
        for n in 1..5000u32 {
            assert_eq!(index.get_or_insert(u64::from(n) << 12, || Some(n)), Some(n));
        }
        for n in 1..5000u32 {
            assert_eq!(index.get_or_insert(u64::from(n) << 12, || None), Some(n));
        }
        assert_eq!(index.get(7), None);
    }
}
