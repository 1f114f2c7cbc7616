//! Sites: each distinct stack, region and pool, and what the running profile has seen of it.
//!
//! A site is written once, under the index's writer lock, and never removed. Its tally has a lock
//! of its own, and starts afresh when a newer session touches it. Threads that keep colliding on
//! that lock each move to a *lane*, a copy of the site, and readers add the lanes up.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::records::SITE_BITS;
use super::session::{ONE_BLOCK, Sample, Weight};
use crate::profile::{LIFETIME_BUCKETS, SIZE_BUCKETS};
use crate::stack::Stack;
use crate::table::{Index, Lock, Sparse, Zeroable, count_table_bytes};

/// Past this a stack goes into its region's "other" site, which has none.
pub(crate) const MAX_SITES: u32 = 1 << 20;
/// To bound its memory `Auto` keeps ever fewer frames of new stacks: from this many sites, so many.
const THRIFT: [(u32, usize); 3] = [(24_000, 0), (15_000, 10), (11_000, 18)];
const COLLISIONS_TO_SPLIT: u32 = 256;
const LANES: u32 = 64;

/// What tells sites with one stack apart.
#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub region: u32,
    pub pool: Option<u32>,
}

impl Key {
    #[inline(always)]
    fn to_bits(self) -> u32 {
        self.pool.map_or(0, |pool| pool + 1) << 16 | self.region
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arrival {
    New,
    Resized { copied: usize, grew: bool },
}

/// Blocks are in 1024ths throughout. The fields are in the order of how often they are touched.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Tally {
    session: u32,
    collisions: u32,
    /// The process's peak when this was last touched. If it has risen since, `live` was live then.
    seen_peak: i64,
    pub live: Weight,
    /// The least and the most live bytes since the last [`end_window`].
    low: u64,
    high: u64,
    pub at_peak: Weight,
    pub allocated: Weight,
    pub peak: Weight,
    pub samples: u64,
    pub sizes: [u64; SIZE_BUCKETS],
    pub lifetimes: [u64; LIFETIME_BUCKETS],
    /// The bytes are those copied.
    pub reallocated: Weight,
    /// The part of `reallocated` that made no block larger.
    pub shrunk: Weight,
}

impl Tally {
    #[inline(always)]
    fn catch_up(&mut self, peak: i64) {
        if peak > self.seen_peak {
            (self.seen_peak, self.at_peak) = (peak, self.live);
        }
    }
}

#[repr(C, align(64))]
struct Site {
    key: AtomicU32,
    /// The session in which threads have moved to lanes.
    split_in: AtomicU32,
    tally: Lock<Tally>,
    /// Where its frames are in [`STACKS`].
    start: AtomicU32,
    len: AtomicU32,
    /// The site that this is a lane of, or itself.
    primary: AtomicU32,
}

// SAFETY: it holds only integers, and a lock of zeros is free.
unsafe impl Zeroable for Site {}

const STACK_LEAF: usize = 1 << 18;

static SITES: Sparse<Site, { 1 << (SITE_BITS - 12) }, { 1 << 12 }> = Sparse::new();
static COUNT: AtomicU32 = AtomicU32::new(0);
static COUNT_AT_START: AtomicU32 = AtomicU32::new(0);
static SHORTENED: AtomicU32 = AtomicU32::new(0);
static BY_HASH: Index = Index::new();
/// Every stack's frames, as indices into [`ADDRESSES`].
static STACKS: Sparse<AtomicU32, 4096, STACK_LEAF> = Sparse::new();
static STACKS_END: AtomicU32 = AtomicU32::new(0);
static ADDRESSES: Sparse<AtomicUsize, 1024, { 1 << 14 }> = Sparse::new();
static ADDRESS_COUNT: AtomicU32 = AtomicU32::new(0);
static BY_ADDRESS: Index = Index::new();

/// One more than the highest site.
pub(crate) fn count() -> u32 {
    COUNT.load(Acquire)
}

pub(super) fn begin_session() {
    COUNT_AT_START.store(count(), Relaxed);
    SHORTENED.store(0, Relaxed);
}

pub(super) fn added_this_session() -> u32 {
    count().saturating_sub(COUNT_AT_START.load(Relaxed))
}

/// Whether `Auto` has kept fewer frames of some stack than the depth asks for.
pub(crate) fn any_shortened() -> bool {
    SHORTENED.load(Relaxed) != 0
}

#[inline(always)]
fn site(id: u32) -> &'static Site {
    SITES.at(id as usize)
}

#[inline(always)]
pub(crate) fn key(id: u32) -> Key {
    let bits = site(id).key.load(Relaxed);
    Key {
        region: bits & 0xffff,
        pool: (bits >> 16).checked_sub(1),
    }
}

pub(crate) fn primary(id: u32) -> u32 {
    site(id).primary.load(Relaxed)
}

/// A site's frames, innermost first, as small numbers for [`address`].
pub(crate) fn frames(id: u32) -> impl ExactSizeIterator<Item = u32> {
    let site = site(id);
    STACKS
        .run(
            site.start.load(Relaxed) as usize,
            site.len.load(Relaxed) as usize,
        )
        .iter()
        .map(|frame| frame.load(Relaxed))
}

pub(crate) fn address(frame: u32) -> usize {
    ADDRESSES.at(frame as usize).load(Relaxed)
}

#[inline(always)]
fn hash(stack: Stack<'_>, key: Key) -> u64 {
    stack.hash ^ (u64::from(key.to_bits()) + 1).wrapping_mul(0xd6e8_feb8_6659_fd93)
}

/// The site for a stack, and whether it had to be made. Without memory for one there is none.
#[inline(always)]
pub(super) fn intern(stack: Stack<'_>, key: Key, thrifty: bool) -> Option<(u32, bool)> {
    match BY_HASH.get(hash(stack, key)) {
        Some(id) => Some((id, false)),
        None => intern_new(stack, key, thrifty),
    }
}

#[cold]
fn intern_new(mut stack: Stack<'_>, key: Key, thrifty: bool) -> Option<(u32, bool)> {
    let thrift = THRIFT
        .iter()
        .find(|&&(sites, _)| thrifty && added_this_session() >= sites);
    let depth = if count() >= MAX_SITES {
        Some(0)
    } else {
        thrift.map(|&(_, depth)| depth)
    };
    if let Some(depth) = depth.filter(|&depth| depth < stack.addresses.len()) {
        stack = stack.innermost(depth);
        SHORTENED.store(1, Relaxed);
        if let Some(id) = BY_HASH.get(hash(stack, key)) {
            return Some((id, false));
        }
    }
    let id = BY_HASH.get_or_insert(hash(stack, key), || {
        let len = stack.addresses.len();
        let mut start = STACKS_END.load(Relaxed) as usize;
        if start % STACK_LEAF + len > STACK_LEAF {
            start = start.next_multiple_of(STACK_LEAF);
        }
        STACKS.get_or_map(start)?;
        for (frame, &address) in STACKS.run(start, len).iter().zip(stack.addresses) {
            frame.store(intern_address(address)?, Relaxed);
        }
        STACKS_END.store((start + len) as u32, Relaxed);
        count_table_bytes(len * size_of::<u32>());
        add(key.to_bits(), start as u32, len as u32, None)
    })?;
    Some((id, true))
}

fn intern_address(address: usize) -> Option<u32> {
    BY_ADDRESS.get(address as u64).or_else(|| {
        BY_ADDRESS.get_or_insert(address as u64, || {
            let frame = ADDRESS_COUNT.fetch_add(1, Relaxed);
            ADDRESSES
                .get_or_map(frame as usize)?
                .store(address, Relaxed);
            count_table_bytes(size_of::<usize>());
            Some(frame)
        })
    })
}

/// Runs under [`BY_HASH`]'s writer lock.
fn add(key: u32, start: u32, len: u32, primary: Option<u32>) -> Option<u32> {
    let id = count();
    let site = SITES.get_or_map(id as usize)?;
    site.key.store(key, Relaxed);
    site.start.store(start, Relaxed);
    site.len.store(len, Relaxed);
    site.primary.store(primary.unwrap_or(id), Relaxed);
    count_table_bytes(size_of::<Site>());
    COUNT.store(id + 1, Release);
    Some(id)
}

fn lane(id: u32, shard: u32) -> Option<u32> {
    let key =
        (u64::from(id) << 32 | u64::from(shard % LANES + 1)).wrapping_mul(0xa076_1d64_78bd_642f);
    BY_HASH.get(key).or_else(|| {
        let Site {
            key: bits,
            start,
            len,
            ..
        } = site(id);
        let add = || {
            add(
                bits.load(Relaxed),
                start.load(Relaxed),
                len.load(Relaxed),
                Some(id),
            )
        };
        (count() < MAX_SITES).then(|| BY_HASH.get_or_insert(key, add))?
    })
}

/// Tallies a sample, while the process's peak stands at `peak`. Answers the lane that took it.
#[inline(always)]
pub(super) fn allocated(
    mut id: u32,
    shard: u32,
    sample: &Sample,
    size: u64,
    arrival: Arrival,
    peak: i64,
) -> u32 {
    let weight = sample.weigh(size);
    let mut site = self::site(id);
    if site.split_in.load(Relaxed) == sample.session {
        id = lane(id, shard).unwrap_or(id);
        site = self::site(id);
    }
    let (mut tally, collided) = site
        .tally
        .try_lock()
        .map_or_else(|| (site.tally.lock(), true), |tally| (tally, false));
    let tally = &mut *tally;
    if tally.session != sample.session {
        if tally.session > sample.session {
            return id;
        }
        *tally = Tally {
            session: sample.session,
            ..Tally::default()
        };
    }
    if collided {
        tally.collisions = tally.collisions.saturating_add(1);
        if tally.collisions == COLLISIONS_TO_SPLIT {
            site.split_in.store(sample.session, Relaxed);
        }
    }
    tally.catch_up(peak);
    tally.samples += 1;
    tally.allocated.add(weight);
    tally.live.add(weight);
    tally.high = tally.high.max(tally.live.bytes);
    tally.peak = Weight {
        blocks: tally.peak.blocks.max(tally.live.blocks),
        bytes: tally.peak.bytes.max(tally.live.bytes),
    };
    let bucket = &mut tally.sizes[size_bucket(size)];
    *bucket = bucket.wrapping_add(weight.blocks);
    if let Arrival::Resized { copied, grew } = arrival {
        let bytes = u128::from(weight.blocks) * copied as u128 / u128::from(ONE_BLOCK);
        let copy = Weight {
            bytes: bytes as u64,
            ..weight
        };
        tally.reallocated.add(copy);
        if !grew {
            tally.shrunk.add(copy);
        }
    }
    id
}

/// A block that is resized lives on, so it leaves its site with no `age_bucket`.
#[inline(always)]
pub(super) fn freed(id: u32, sample: &Sample, size: u64, age_bucket: Option<usize>, peak: i64) {
    let weight = sample.weigh(size);
    let tally = &mut *site(id).tally.lock();
    if tally.session == sample.session {
        tally.catch_up(peak);
        tally.live.blocks = tally.live.blocks.saturating_sub(weight.blocks);
        tally.live.bytes = tally.live.bytes.saturating_sub(weight.bytes);
        tally.low = tally.low.min(tally.live.bytes);
        if let Some(age_bucket) = age_bucket {
            let bucket = &mut tally.lifetimes[age_bucket % LIFETIME_BUCKETS];
            *bucket = bucket.wrapping_add(weight.blocks);
        }
    }
}

/// The edges are the powers of four from 16.
#[inline(always)]
fn size_bucket(size: u64) -> usize {
    (((size.saturating_sub(1) | 15).ilog2() as usize - 2) / 2).min(SIZE_BUCKETS - 1)
}

/// A site's tally, if `session` has touched it, while the process's peak stands at `peak`.
pub(crate) fn tally(id: u32, session: u32, peak: i64) -> Option<Tally> {
    let mut tally = *site(id).tally.lock();
    tally.catch_up(peak);
    (tally.session == session).then_some(tally)
}

/// The least and the most bytes that a site held since the last call.
pub(crate) fn end_window(id: u32, session: u32) -> (u64, u64) {
    let tally = &mut *site(id).tally.lock();
    if tally.session != session {
        return (0, 0);
    }
    let live = tally.live.bytes;
    (
        std::mem::replace(&mut tally.low, live),
        std::mem::replace(&mut tally.high, live),
    )
}

#[cfg(test)]
mod tests {
    use super::size_bucket;
    use crate::profile::SIZE_EDGES;

    #[test]
    fn size_buckets_end_at_the_profiles_edges() {
        for (bucket, edge) in SIZE_EDGES.into_iter().enumerate() {
            assert_eq!(
                (size_bucket(edge), size_bucket(edge + 1)),
                (bucket, bucket + 1)
            );
        }
        assert_eq!(
            (size_bucket(0), size_bucket(u64::MAX)),
            (0, SIZE_EDGES.len())
        );
    }
}
