//! One 16-byte record for each live block that a profile, a `measure` or a leak check follows.
//!
//! Records come in chunks, and a chunk belongs to one shard for good. Its thread takes and returns
//! records with plain stores. Any other thread returns one by pushing it on the shard's `returned`
//! stack, which the owner empties as a whole, so there is no ABA.
//!
//! A record is written tail first and cleared head first, each with `Release`. A free list's
//! links are in the tail's upper half, so a scanner that meets one finds no sample in it.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use super::checks::Place;
use super::session::Mark;
use super::shard::{Local, Shard};
use crate::table::{Sparse, Zeroable, count_table_bytes};

const CHUNK: u32 = 256;
pub(crate) const MAX_RECORDS: u32 = 1 << 30;
const LEAF: usize = 1 << 16;
const LEAVES: usize = MAX_RECORDS as usize / LEAF;
const NONE: u32 = u32::MAX;

/// A larger block is recorded as this large.
pub(super) const MAX_SIZE: u64 = (1 << 40) - 1;
pub(super) const SITE_BITS: u32 = 21;
const LIVE: u64 = 1 << 63;
const SCOPED: u64 = 1 << 62;
/// On a returned record: its block was resized, not freed.
const RESIZED: u64 = 1 << 61;
/// Births are kept in units of 1,024 ns, and wrap after two years.
const BORN_BITS: u32 = 46;

struct Slot {
    /// The size, the site and the flags above.
    head: AtomicU64,
    /// The birth and the sample's mark, or the next record of a free list.
    tail: AtomicU64,
}

impl Slot {
    #[inline(always)]
    fn link_to(&self, next: u32) {
        self.tail.store(u64::from(next) << 32, Release);
    }

    #[inline(always)]
    fn link(&self) -> u32 {
        (self.tail.load(Relaxed) >> 32) as u32
    }
}

/// What a `measure` or a check needs besides. Other records never touch these pages.
struct ScopeSlot {
    /// The stamp and the flags below.
    stamp: AtomicU64,
    carried: AtomicU64,
}

const WATCHED: u64 = 1 << 63;
const PERMITTED: u64 = 1 << 62;
const KEPT: u64 = 1 << 61;

struct Chunk {
    owner: AtomicPtr<Shard>,
    /// The owner's chunk before this one.
    previous: AtomicU32,
    /// The latest stamp in it, so that a check can skip it.
    stamp: AtomicU64,
}

// SAFETY: it holds only atomic integers.
unsafe impl Zeroable for Slot {}
// SAFETY: it holds only atomic integers.
unsafe impl Zeroable for ScopeSlot {}
// SAFETY: it holds only atomic integers and a pointer.
unsafe impl Zeroable for Chunk {}

static SLOTS: Sparse<Slot, LEAVES, LEAF> = Sparse::new();
static SCOPES: Sparse<ScopeSlot, LEAVES, LEAF> = Sparse::new();
static CHUNKS: Sparse<Chunk, 1024, { (MAX_RECORDS / CHUNK / 1024) as usize }> = Sparse::new();
static CHUNK_COUNT: AtomicU32 = AtomicU32::new(0);
static REFUSED: AtomicU64 = AtomicU64::new(0);

/// A shard's records.
pub(super) struct Shelf {
    /// Only the owner uses it.
    free: AtomicU32,
    last_chunk: AtomicU32,
    returned: AtomicU32,
}

impl Shelf {
    pub const fn new() -> Self {
        Shelf {
            free: AtomicU32::new(NONE),
            last_chunk: AtomicU32::new(NONE),
            returned: AtomicU32::new(NONE),
        }
    }

    #[inline(always)]
    fn put_back(&self, index: u32) {
        slot(index).link_to(self.free.load(Relaxed));
        self.free.store(index, Relaxed);
    }
}

pub(crate) struct Record {
    pub size: u64,
    pub site: u32,
    pub(super) scoped: bool,
    pub(super) born_ns: u64,
    pub sample: Option<Mark>,
}

impl Record {
    #[inline(always)]
    pub fn age_ns(&self, now_ns: u64) -> u64 {
        // Signed, since a scan meets blocks younger than its `now_ns`.
        let spare = 64 - BORN_BITS - 10;
        ((now_ns.wrapping_sub(self.born_ns) << spare) as i64 >> spare).max(0) as u64
    }
}

#[derive(Clone, Copy)]
pub(super) struct Scope {
    pub place: Place,
    pub carried: Option<Place>,
    pub watched: bool,
    pub permitted: bool,
    pub kept: bool,
}

/// How many records there is room for now: the most that were ever live, about.
pub(super) fn capacity() -> u32 {
    CHUNK_COUNT.load(Relaxed) * CHUNK
}

/// How many blocks went without the record that they should have had.
pub(crate) fn refused() -> u64 {
    REFUSED.load(Relaxed)
}

#[inline(always)]
fn slot(index: u32) -> &'static Slot {
    SLOTS.at(index as usize)
}

#[inline(always)]
fn chunk_of(index: u32) -> &'static Chunk {
    CHUNKS.at((index / CHUNK) as usize)
}

#[inline(always)]
fn owner(index: u32) -> &'static Shard {
    // SAFETY: a chunk's owner is set from a leaked shard before any of its records is handed out.
    unsafe { &*chunk_of(index).owner.load(Relaxed) }
}

/// The size in record `index`, which may be any number, if that record is live.
#[inline(always)]
pub(super) fn live_size(index: u32) -> Option<usize> {
    let head = SLOTS.get(index as usize)?.head.load(Relaxed);
    (head & LIVE != 0).then_some((head & MAX_SIZE) as usize)
}

#[inline(always)]
pub(super) fn write(index: u32, record: &Record) {
    let slot = slot(index);
    slot.tail.store(
        record.born_ns >> 10 << (64 - BORN_BITS)
            | u64::from(record.sample.map_or(0, Mark::to_bits)),
        Release,
    );
    let flags = if record.scoped { LIVE | SCOPED } else { LIVE };
    slot.head.store(
        flags | u64::from(record.site) << 40 | record.size.min(MAX_SIZE),
        Release,
    );
}

#[inline(always)]
fn site_of(head: u64) -> u32 {
    (head >> 40) as u32 % (1 << SITE_BITS)
}

#[inline(always)]
pub(super) fn read(index: u32) -> Option<Record> {
    let slot = SLOTS.get(index as usize)?;
    let (head, tail) = (slot.head.load(Acquire), slot.tail.load(Acquire));
    (head & LIVE != 0 && head == slot.head.load(Relaxed)).then(|| Record {
        size: head & MAX_SIZE,
        site: site_of(head),
        scoped: head & SCOPED != 0,
        born_ns: tail >> (64 - BORN_BITS) << 10,
        sample: Mark::from_bits(tail as u32 % (1 << (64 - BORN_BITS))),
    })
}

#[inline]
pub(super) fn set_scope(
    index: u32,
    shard: &Shard,
    watched: bool,
    permitted: bool,
    carried: Option<Place>,
) {
    let (scope, stamp) = (SCOPES.at(index as usize), shard.stamp.load(Relaxed));
    scope.stamp.store(
        stamp | if watched { WATCHED } else { 0 } | if permitted { PERMITTED } else { 0 },
        Relaxed,
    );
    scope
        .carried
        .store(carried.map_or(0, Place::to_bits), Relaxed);
    let chunk = chunk_of(index);
    if chunk.stamp.load(Relaxed) == 0 {
        count_table_bytes(CHUNK as usize * size_of::<ScopeSlot>());
    }
    chunk.stamp.store(stamp, Relaxed);
}

/// The scope of a record that has one.
#[inline]
pub(super) fn scope(index: u32) -> Scope {
    let scope = SCOPES.at(index as usize);
    let stamp = scope.stamp.load(Relaxed);
    Scope {
        place: Place::new(owner(index).index, stamp % KEPT),
        carried: Place::from_bits(scope.carried.load(Relaxed)),
        watched: stamp & WATCHED != 0,
        permitted: stamp & PERMITTED != 0,
        kept: stamp & KEPT != 0,
    }
}

pub(super) fn mark_kept(index: u32) {
    SCOPES.at(index as usize).stamp.fetch_or(KEPT, Relaxed);
}

/// The shard that made a record.
pub(super) fn maker(index: u32) -> u32 {
    owner(index).index
}

/// Every live record, as of about now.
pub(crate) fn all() -> impl Iterator<Item = Record> {
    (0..capacity()).filter_map(read)
}

/// The live records of `shard` that have a scope, leaving out most of those from before `stamp`.
pub(super) fn scoped_since(shard: &Shard, stamp: u64) -> impl Iterator<Item = (u32, Record)> {
    let chunk = |first: u32| (first != NONE).then_some(first);
    std::iter::successors(chunk(shard.shelf.last_chunk.load(Acquire)), move |&first| {
        chunk(chunk_of(first).previous.load(Relaxed))
    })
    .filter(move |&first| chunk_of(first).stamp.load(Relaxed) >= stamp)
    .flat_map(|first| (first..).zip(SLOTS.run(first as usize, CHUNK as usize)))
    .filter(|(_, slot)| slot.head.load(Relaxed) >= LIVE | SCOPED)
    .filter_map(|(index, _)| Some((index, read(index).filter(|record| record.scoped)?)))
}

impl Local {
    #[inline(always)]
    pub fn take_record(&mut self) -> Option<u32> {
        let shelf = &self.shard.shelf;
        // A `measure` must see others' frees before its next allocation, or its peak is too high.
        if shelf.free.load(Relaxed) == NONE || !self.measures.is_empty() {
            self.collect_returned();
        }
        if shelf.free.load(Relaxed) == NONE && self.add_chunk().is_none() {
            REFUSED.fetch_add(1, Relaxed);
            return None;
        }
        let index = shelf.free.load(Relaxed);
        shelf.free.store(slot(index).link(), Relaxed);
        Some(index)
    }

    #[inline(always)]
    pub fn return_record(&mut self, index: u32, resized: bool) {
        let (slot, owner) = (slot(index), owner(index));
        slot.head.store(
            slot.head.load(Relaxed) & !LIVE | if resized { RESIZED } else { 0 },
            Release,
        );
        if ptr::eq(owner, self.shard) {
            self.shelve(index);
        } else {
            let _ = owner.shelf.returned.fetch_update(Release, Relaxed, |next| {
                slot.link_to(next);
                Some(index)
            });
        }
    }

    #[inline(always)]
    pub fn collect_returned(&mut self) {
        let returned = &self.shard.shelf.returned;
        if returned.load(Relaxed) != NONE {
            let mut index = returned.swap(NONE, Acquire);
            while index != NONE {
                let next = slot(index).link();
                self.shelve(index);
                index = next;
            }
        }
    }

    #[inline(always)]
    fn shelve(&mut self, index: u32) {
        let head = slot(index).head.load(Relaxed);
        if head & SCOPED != 0
            && !self.measures.is_empty()
            && super::sites::key(site_of(head)).pool.is_none()
        {
            self.measure_loss(
                head & MAX_SIZE,
                head & RESIZED != 0,
                scope(index).place.stamp(),
            );
        }
        self.shard.shelf.put_back(index);
    }

    #[cold]
    fn add_chunk(&mut self) -> Option<()> {
        let has_room = |count: u32| {
            let first = (count * CHUNK) as usize;
            SLOTS.get_or_map(first)?;
            SCOPES.get_or_map(first)?;
            CHUNKS.get_or_map(count as usize).map(|_| count + 1)
        };
        let first = CHUNK_COUNT.fetch_update(Relaxed, Relaxed, has_room).ok()? * CHUNK;
        count_table_bytes(CHUNK as usize * size_of::<Slot>() + size_of::<Chunk>());
        let (shelf, chunk) = (&self.shard.shelf, chunk_of(first));
        chunk
            .owner
            .store(ptr::from_ref(self.shard).cast_mut(), Relaxed);
        chunk
            .previous
            .store(shelf.last_chunk.load(Relaxed), Relaxed);
        shelf.last_chunk.store(first, Release);
        (first..first + CHUNK)
            .rev()
            .for_each(|index| shelf.put_back(index));
        Some(())
    }
}
