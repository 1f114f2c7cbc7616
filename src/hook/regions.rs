//! The tree of regions, and each one's sum over all threads.

use std::hash::BuildHasher;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use super::ledger::{Counts, Peak, Total, Visit};
use crate::profile::Stats;
use crate::table::{Index, Lock, OffHeap, OffHeapVec, Sparse, Zeroable, leak};

/// The whole process, which every region is nested in.
pub(crate) const ROOT: u32 = 0;
/// heapline's own memory, outside the tree.
pub(crate) const OWN: u32 = 1;
/// The first region that has a name.
pub(crate) const FIRST: u32 = 2;

/// Past either limit a name goes into its parent's [`OTHER`], for which a tag's 16 bits leave room.
pub(crate) const MAX_REGIONS: u32 = 32_000;
pub(crate) const MAX_NESTING: u32 = 64;
pub(crate) const OTHER: &str = "(other)";

struct Node {
    total: Total,
    label: AtomicPtr<Label>,
}

// SAFETY: it holds only atomic integers and pointers.
unsafe impl Zeroable for Node {}

struct Label {
    parent: u32,
    nesting: u32,
    name: &'static str,
    is_other: bool,
    /// LeakSanitizer does not look in mapped pages, so labels are also chained from a static.
    _older: Option<&'static Label>,
}

static NEWEST_LABEL: Lock<Option<&'static Label>> = Lock::new(None);

static NODES: Sparse<Node, 64, 1024> = Sparse::new();
static NAMED: AtomicU32 = AtomicU32::new(0);
/// From the hash of a parent and a name. Its writer's lock also protects adding a node.
static BY_NAME: Index = Index::new();
/// Protects taking high-water marks, resetting peaks, and every read of the root, since a reader
/// may be folding for another thread.
static TAKING: Lock<()> = Lock::new(());

/// One more than the highest region.
#[inline(always)]
pub(crate) fn count() -> u32 {
    FIRST + NAMED.load(Acquire)
}

pub(super) fn total(region: u32) -> &'static Total {
    &NODES.at(region as usize).total
}

#[inline(always)]
fn label(region: u32) -> Option<&'static Label> {
    // SAFETY: the pointer is null or was leaked by `add`.
    unsafe { NODES.get(region as usize)?.label.load(Acquire).as_ref() }
}

/// `None` for [`ROOT`] and [`OWN`].
pub(crate) fn parent(region: u32) -> Option<u32> {
    label(region).map(|label| label.parent)
}

pub(crate) fn name(region: u32) -> &'static str {
    label(region).map_or("", |label| label.name)
}

/// Whether it takes the names that are past a limit.
pub(crate) fn is_other(region: u32) -> bool {
    label(region).is_some_and(|label| label.is_other)
}

/// The region called `name` directly in `parent`, or else the key that it would have.
#[inline(always)]
fn look_up(parent: u32, name: &str) -> Result<u32, u64> {
    let mut key = foldhash::fast::FixedState::with_seed(parent.into()).hash_one(name);
    loop {
        let region = BY_NAME.get(key).ok_or(key)?;
        if label(region).is_some_and(|label| label.parent == parent && label.name == name) {
            return Ok(region);
        }
        key = key.wrapping_add(1);
    }
}

pub(crate) fn find(parent: u32, name: &str) -> Option<u32> {
    look_up(parent, name).ok()
}

/// The region that entering `name` from `parent` leads to.
#[inline]
pub(crate) fn child(parent: u32, name: &str) -> u32 {
    look_up(parent, name).unwrap_or_else(|_| add(parent, name, false))
}

#[cold]
fn add(parent: u32, name: &str, is_other: bool) -> u32 {
    let above = label(parent);
    // A function that recurses stays in one region.
    if above.is_some_and(|above| above.name == name || above.is_other) {
        return parent;
    }
    let nesting = above.map_or(0, |above| above.nesting) + 1;
    loop {
        let key = match look_up(parent, name) {
            Ok(region) => return region,
            Err(key) => key,
        };
        let has_room = || is_other || nesting <= MAX_NESTING && NAMED.load(Relaxed) < MAX_REGIONS;
        let added = has_room().then(|| {
            BY_NAME.get_or_insert(key, || {
                let region = count();
                let node = NODES.get_or_map(region as usize).filter(|_| has_room())?;
                let mut copy = OffHeapVec::new_in(OffHeap);
                copy.extend_from_slice(name.as_bytes());
                let name = str::from_utf8(copy.leak()).ok()?;
                let mut newest = NEWEST_LABEL.lock();
                let label = &*leak(Label {
                    parent,
                    nesting,
                    name,
                    is_other,
                    _older: *newest,
                });
                *newest = Some(label);
                node.label.store(ptr::from_ref(label).cast_mut(), Release);
                NAMED.fetch_add(1, Release);
                Some(region)
            })
        });
        if added.flatten().is_none() {
            return if is_other {
                parent
            } else {
                add(parent, OTHER, true)
            };
        }
    }
}

/// A region's figures, and whether it is in use.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reading {
    pub stats: Stats,
    pub entries: u64,
    pub occupied: bool,
}

/// Reads a region, with the given one of its peaks.
pub(crate) fn read(region: u32, peak: Peak, visit: Visit) -> Reading {
    let _taking = (region == ROOT || visit > Visit::Look).then(|| TAKING.lock());
    read_total(total(region), peak, visit)
}

/// Reads a region, and starts that peak afresh.
pub(crate) fn read_and_reset(region: u32, peak: Peak, visit: Visit) -> Reading {
    debug_assert!(visit > Visit::Look);
    let (total, _taking) = (total(region), TAKING.lock());
    let mut reading = read_total(total, peak, visit);
    let stats = &mut reading.stats;
    // Every tick comes here for every region, and most have no spike to forget.
    if stats.peak_bytes > stats.live_bytes {
        let latest = total.reset_peak(peak, stats.live_bytes as i64);
        stats.peak_bytes = stats.peak_bytes.max(latest.max(0) as u64);
    }
    reading
}

fn read_total(total: &Total, peak: Peak, visit: Visit) -> Reading {
    let reading = total.read(visit);
    Reading {
        stats: stats(&reading.counts, total.peak(peak)),
        entries: reading.entries,
        occupied: reading.occupied,
    }
}

pub(super) fn stats(counts: &Counts, peak_bytes: i64) -> Stats {
    let peak_bytes = peak_bytes.max(0);
    // Threads are read in turn, so while blocks pass between them the sum can overshoot either way.
    let live_bytes = counts.live_bytes().clamp(0, peak_bytes) as u64;
    Stats {
        allocations: counts.allocations,
        deallocations: counts.deallocations,
        reallocations: counts.reallocations,
        allocated_bytes: counts.allocated_bytes,
        freed_bytes: counts.allocated_bytes.saturating_sub(live_bytes),
        live_blocks: (counts.live_blocks as i64).max(0) as u64,
        live_bytes,
        peak_bytes: peak_bytes as u64,
    }
}
