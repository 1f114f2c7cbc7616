//! The global allocator, and its fast path.

use std::alloc::{GlobalAlloc, Layout, System};
use std::any::type_name;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::ledger::{Peak, SMALL, Visit};
use super::tag::{self, Tag};
use super::{events, own, regions, shard};

static IS_OVER_SYSTEM: AtomicBool = AtomicBool::new(true);

/// Whether the inner allocator is the system's. Known once [`is_installed`] has been asked.
pub(crate) fn is_over_system() -> bool {
    IS_OVER_SYSTEM.load(Relaxed)
}

/// Whether [`Allocator`] is this program's global allocator.
pub fn is_installed() -> bool {
    static SEEN: AtomicBool = AtomicBool::new(false);
    if !SEEN.load(Relaxed) {
        let allocations = || {
            regions::read(regions::OWN, Peak::User, Visit::Look)
                .stats
                .allocations
        };
        let before = allocations();
        own(|| drop(std::hint::black_box(Vec::<u8>::with_capacity(SMALL))));
        SEEN.fetch_or(allocations() > before, Relaxed);
    }
    SEEN.load(Relaxed)
}

/// Counts every allocation, and passes it on to another allocator.
///
/// ```
/// #[global_allocator]
/// static ALLOC: heapline::Allocator = heapline::Allocator::system();
///
/// fn main() {
///     let data = vec![0u8; 4096];
///     assert!(heapline::stats().live_bytes >= data.len() as u64);
/// }
/// ```
///
/// This alone starts no thread, takes no stack and writes no file. The inner allocator is asked for
/// 4 more bytes for each block under 1 KiB, which name the block's owner.
#[derive(Debug, Default)]
pub struct Allocator<A = System> {
    inner: A,
}

impl Allocator {
    /// Over the system allocator, which a Rust program has by default.
    pub const fn system() -> Self {
        Allocator::new(System)
    }
}

impl<A> Allocator<A> {
    /// Over any allocator.
    ///
    /// ```
    /// use mimalloc::MiMalloc;
    ///
    /// #[global_allocator]
    /// static ALLOC: heapline::Allocator<MiMalloc> = heapline::Allocator::new(MiMalloc);
    /// # fn main() {}
    /// ```
    pub const fn new(inner: A) -> Self {
        Allocator { inner }
    }
}

impl<A: GlobalAlloc> Allocator<A> {
    /// Apart from `dealloc`, so that its fast path needs no stack frame.
    ///
    /// # Safety
    /// As for `dealloc`.
    #[cold]
    #[inline(never)]
    unsafe fn dealloc_slowly(&self, block: *mut u8, layout: Layout) {
        // Noted here because the fast path has no time for it, and `is_installed` comes this way.
        if type_name::<A>() != type_name::<System>() && is_over_system() {
            IS_OVER_SYSTEM.store(false, Relaxed);
        }
        // SAFETY: the block is live and was padded when it was allocated.
        unsafe {
            events::freed(block, layout.size());
            self.inner.dealloc(block, tag::padded(layout));
        }
    }
}

/// # Safety
/// `block` is null, or is new and padded from `size`.
#[inline(always)]
unsafe fn count_allocation(block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() {
        return block;
    }
    let ledger = shard::ledger();
    if ledger.admits(size) && ledger.try_allocate(size) {
        // SAFETY: an admitted block is small, so it is padded.
        unsafe { tag::write_after(block, size, ledger.tag()) };
        block
    } else {
        // SAFETY: as the caller promised.
        unsafe { count_slowly(block, size) }
    }
}

/// # Safety
/// `block` is new, and padded from `size`.
#[cold]
#[inline(never)]
unsafe fn count_slowly(block: *mut u8, size: usize) -> *mut u8 {
    let ledger = shard::ledger();
    // SAFETY: as the caller promised.
    unsafe {
        if ledger.admits_medium(size) && ledger.try_allocate(size) {
            tag::put(block, size, ledger.tag());
            return block;
        }
        events::allocated(block, size)
    }
}

// SAFETY: every call goes to the inner allocator, with a layout padded the same way for the same
// size, and its pointers are passed on unchanged. Only the padding is written.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Allocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the padded layout is no smaller than the caller's, so it is not empty.
        unsafe { count_allocation(self.inner.alloc(tag::padded(layout)), layout.size()) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        unsafe { count_allocation(self.inner.alloc_zeroed(tag::padded(layout)), layout.size()) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let (ledger, size) = (shard::ledger(), layout.size());
        // SAFETY: the block is live, and an admitted one is small, so it has a tag after it.
        unsafe {
            if ledger.admits(size)
                && tag::read_after(block, size) == ledger.tag()
                && ledger.try_free(size)
            {
                tag::erase_after(block, size);
                self.inner.dealloc(block, tag::padded(layout));
            } else {
                self.dealloc_slowly(block, layout);
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let old_size = layout.size();
        // SAFETY: `old` is live until the inner call succeeds, and `new` from then on. The tag comes
        // off first, since another thread may get the old address at once.
        unsafe {
            let ledger = shard::ledger();
            let current = ledger.tag();
            let is_current = ledger.admits_medium(old_size) && tag::take_if(old, old_size, current);
            let owner = if is_current {
                Some(Tag::unscramble(current))
            } else {
                tag::take(old, old_size)
            };
            let new = self
                .inner
                .realloc(old, tag::padded(layout), tag::padded_size(size));
            if new.is_null() {
                if let Some(owner) = owner {
                    tag::put(old, old_size, owner.scrambled());
                }
            } else if is_current && ledger.admits_medium(size) && ledger.try_resize(old_size, size)
            {
                tag::put(new, size, current);
            } else {
                events::resized(owner, old_size, new, size, new != old);
            }
            new
        }
    }
}
