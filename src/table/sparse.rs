//! A huge array of zeros whose pages are mapped as they are needed, and never move.

use std::alloc::{Layout, handle_alloc_error};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

use super::Lock;
use crate::os;

/// # Safety
/// All zero bytes are a valid value of the type, and its alignment is at most 128.
pub(crate) unsafe trait Zeroable: Sync {}

// SAFETY: zero is an integer.
unsafe impl Zeroable for AtomicU32 {}
// SAFETY: zero is an integer.
unsafe impl Zeroable for AtomicU64 {}
// SAFETY: zero is an integer.
unsafe impl Zeroable for AtomicUsize {}

/// `LEAVES` runs of `LEAF` elements each. A run is mapped on first use.
pub(crate) struct Sparse<T, const LEAVES: usize, const LEAF: usize> {
    leaves: [AtomicPtr<T>; LEAVES],
    /// Protects the mapping of a leaf, so that it happens once.
    mapping: Lock<()>,
}

impl<T: Zeroable, const LEAVES: usize, const LEAF: usize> Sparse<T, LEAVES, LEAF> {
    pub const fn new() -> Self {
        Sparse {
            leaves: [const { AtomicPtr::new(ptr::null_mut()) }; LEAVES],
            mapping: Lock::new(()),
        }
    }

    /// The element at `index`, if its leaf is mapped.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&T> {
        let leaf = self.leaves.get(index / LEAF)?.load(Acquire);
        // SAFETY: a leaf is `LEAF` zeroed elements, which is valid for `T`, and is never unmapped.
        (!leaf.is_null()).then(|| unsafe { &*leaf.add(index % LEAF) })
    }

    /// The `len` elements from `start`, or none unless they lie in one mapped leaf.
    pub fn run(&self, start: usize, len: usize) -> &[T] {
        let leaf = self
            .leaves
            .get(start / LEAF)
            .map_or(ptr::null_mut(), |leaf| leaf.load(Acquire));
        // SAFETY: as in `get`.
        let leaf = unsafe { leaf.cast::<[T; LEAF]>().as_ref() };
        leaf.and_then(|leaf| leaf[start % LEAF..].get(..len))
            .unwrap_or_default()
    }

    /// The element at `index`, unless that is past the end or the system is out of memory.
    #[inline]
    pub fn get_or_map(&self, index: usize) -> Option<&T> {
        self.get(index).or_else(|| self.map(index))
    }

    /// As [`Sparse::get_or_map`], for an element that there is no going on without.
    #[inline]
    pub fn at(&self, index: usize) -> &T {
        self.get_or_map(index)
            .unwrap_or_else(|| handle_alloc_error(Layout::new::<[T; LEAF]>()))
    }

    #[cold]
    fn map(&self, index: usize) -> Option<&T> {
        let leaf = self.leaves.get(index / LEAF)?;
        let _mapping = self.mapping.lock();
        if leaf.load(Acquire).is_null() {
            leaf.store(
                os::map_pages(size_of::<[T; LEAF]>())?.as_ptr().cast(),
                Release,
            );
        }
        self.get(index)
    }
}
