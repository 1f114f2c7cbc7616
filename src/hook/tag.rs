//! Each block's owner, in 32 bits: after a small block, or in a table for a large one.
//!
//! A stored tag is scrambled and mixed with the block's address, and erased when the block goes. So
//! when a block is freed with a wrong size, the data found in the tag's place names no owner.

use std::alloc::Layout;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::ledger::SMALL;
use super::{records, regions, threads};
use crate::os;
use crate::table::Sparse;

pub(crate) const TAG_BYTES: usize = 4;

/// Large blocks' tags, by address. No two of them start in the same [`SMALL`] bytes. Padding them
/// instead would push a 4 KiB block into its allocator's next size class.
static LARGE: Sparse<AtomicU32, { 1 << LEAF_BITS }, { 1 << 20 }> = Sparse::new();
/// Enough leaves of 1 GiB each for 48-bit addresses.
const LEAF_BITS: u32 = if usize::BITS == 64 { 18 } else { 2 };

fn large_index(block: *mut u8) -> usize {
    block.addr() / SMALL % (1 << (LEAF_BITS + 20))
}

/// A record's index with the top bit set, or else a shard's index and a region's, 15 and 16 bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tag(u32);

pub(super) enum Owner {
    Region { region: u32, shard: Option<u32> },
    Record(u32),
}

const RECORD: u32 = 1 << 31;
/// Stands for every shard from this one on.
const LAST_SHARD: u32 = (1 << 15) - 1;
const SCRAMBLE: u32 = 0x9e37_79b1;
const UNSCRAMBLE: u32 = 0x0e8b_2f51;
const _: () = assert!(SCRAMBLE.wrapping_mul(UNSCRAMBLE) == 1);

impl Tag {
    #[inline(always)]
    pub fn of_region(region: u32, shard: u32) -> Tag {
        Tag(shard.min(LAST_SHARD) << 16 | region)
    }

    #[inline(always)]
    pub fn of_record(record: u32) -> Tag {
        Tag(RECORD | record)
    }

    #[inline(always)]
    pub fn owner(self) -> Owner {
        if self.0 & RECORD != 0 {
            return Owner::Record(self.0 & !RECORD);
        }
        let shard = self.0 >> 16;
        Owner::Region {
            region: self.0 & 0xffff,
            shard: (shard != LAST_SHARD).then_some(shard),
        }
    }

    #[inline(always)]
    pub fn scrambled(self) -> u32 {
        self.0.wrapping_mul(SCRAMBLE)
    }

    #[inline(always)]
    pub fn unscramble(scrambled: u32) -> Tag {
        Tag(scrambled.wrapping_mul(UNSCRAMBLE))
    }

    /// The tag, if it names something that exists.
    #[inline(always)]
    fn checked(scrambled: u32, fits: impl FnOnce(usize) -> bool) -> Option<Tag> {
        let tag = Tag::unscramble(scrambled);
        let exists = match tag.owner() {
            Owner::Region { region, .. } => {
                region < regions::count() && tag.0 >> 16 < threads::shard_count()
            }
            Owner::Record(record) => records::live_size(record).is_some_and(fits),
        };
        exists.then_some(tag)
    }
}

#[inline(always)]
pub(super) fn padded_size(size: usize) -> usize {
    if size < SMALL { size + TAG_BYTES } else { size }
}

#[inline(always)]
pub(super) fn padded(layout: Layout) -> Layout {
    // SAFETY: the alignment is a layout's. Only a size under 1 KiB grows, which overflows
    // `isize` for no alignment that a non-empty layout can have.
    unsafe { Layout::from_size_align_unchecked(padded_size(layout.size()), layout.align()) }
}

/// To the optimizer a tag lies outside the block that was asked for, so it must not see the link.
#[inline(always)]
fn after(block: *mut u8, size: usize) -> *mut u32 {
    os::opaque(block).wrapping_add(size).cast()
}

/// # Safety
/// `block` is live, small and padded from `size`. The same holds for the next two functions.
#[inline(always)]
pub(super) unsafe fn write_after(block: *mut u8, size: usize, scrambled: u32) {
    // SAFETY: the padding is in the block.
    unsafe { after(block, size).write_unaligned(scrambled ^ block as u32) }
}

#[inline(always)]
pub(super) unsafe fn read_after(block: *mut u8, size: usize) -> u32 {
    // SAFETY: the padding is in the block.
    unsafe { after(block, size).read_unaligned() ^ block as u32 }
}

#[inline(always)]
pub(super) unsafe fn erase_after(block: *mut u8, size: usize) {
    // SAFETY: the padding is in the block.
    unsafe { after(block, size).write_unaligned(0) }
}

/// # Safety
/// `block` is live and padded from `size`.
#[inline(always)]
pub(super) unsafe fn put(block: *mut u8, size: usize, scrambled: u32) {
    if size < SMALL {
        // SAFETY: it is small.
        unsafe { write_after(block, size, scrambled) }
    } else if let Some(slot) = LARGE.get_or_map(large_index(block)) {
        slot.store(scrambled ^ block as u32, Relaxed);
    }
}

/// Takes a block's tag off it if that is `scrambled`, which needs no other check.
///
/// # Safety
/// `block` is live and padded from `size` or more.
#[inline(always)]
pub(super) unsafe fn take_if(block: *mut u8, size: usize, scrambled: u32) -> bool {
    if size < SMALL {
        // SAFETY: these bytes are in the block, and are written only if they are its tag.
        return unsafe { (read_after(block, size) == scrambled).then(|| erase_after(block, size)) }
            .is_some();
    }
    let slot = LARGE
        .get(large_index(block))
        .filter(|slot| slot.load(Relaxed) ^ block as u32 == scrambled);
    slot.map(|slot| slot.store(0, Relaxed)).is_some()
}

/// Takes a block's tag off it. There is none if `size` is not the block's.
///
/// # Safety
/// `block` is live and padded from `size` or more.
#[inline(always)]
pub(super) unsafe fn take(block: *mut u8, size: usize) -> Option<Tag> {
    if size >= SMALL {
        return take_large(block);
    }
    // SAFETY: these bytes are in the block, and are written only if they are its tag.
    unsafe {
        let tag = Tag::checked(read_after(block, size), |recorded| recorded == size)?;
        erase_after(block, size);
        Some(tag)
    }
}

/// Takes the tag off `block` if it is a large one, whatever size it was freed with.
#[inline]
pub(super) fn take_large(block: *mut u8) -> Option<Tag> {
    let slot = LARGE.get(large_index(block))?;
    let tag = Tag::checked(slot.load(Relaxed) ^ block as u32, |recorded| {
        recorded >= SMALL
    })?;
    slot.store(0, Relaxed);
    Some(tag)
}
