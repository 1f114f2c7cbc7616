//! Every pool's blocks and counters, and the log that orders their events.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::Stats;
use crate::hook::regions::OTHER;
use crate::os::clock;
use crate::profile::{PoolBlock, PoolEvent, PoolEventKind, PoolFaults, PoolProfile};
use crate::region::path;
use crate::table::{Guard, Lock, OffHeapMap, hold_over_forks};

/// Past this a name goes into the pool called [`OTHER`].
pub(crate) const MAX_POOLS: usize = 256;
const LOG_ENTRIES: usize = 4096;
const BLOCKS_IN_PROFILE: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Guard(u64),
    Id(u64),
}

impl Key {
    fn id(self) -> Option<u64> {
        match self {
            Key::Guard(_) => None,
            Key::Id(id) => Some(id),
        }
    }
}

#[derive(Clone)]
pub(super) struct Block {
    serial: u64,
    bytes: u64,
    born_ns: u64,
    region: u32,
    /// The hook's record of it.
    pub record: Option<u32>,
    name: Option<Arc<str>>,
}

#[derive(Default)]
pub(super) struct Tally {
    pub stats: Stats,
    pub faults: PoolFaults,
}

#[derive(Default)]
pub(crate) struct Book {
    pub name: &'static str,
    /// Since the pool was made or reset.
    pub(super) own: Tally,
    /// Since the latest profile began.
    profiled: Tally,
    /// The most live bytes since the timeline last took this.
    high_bytes: u64,
    blocks: OffHeapMap<Key, Block>,
}

impl Book {
    /// The live bytes, and the most since the last call.
    pub fn take_high(&mut self) -> (u64, u64) {
        let live = self.own.stats.live_bytes;
        (live, std::mem::replace(&mut self.high_bytes, live))
    }

    #[inline]
    fn count(&mut self, change: impl Fn(&mut Tally)) {
        change(&mut self.own);
        change(&mut self.profiled);
    }
}

impl Tally {
    #[inline]
    fn gain(&mut self, bytes: u64) {
        let stats = &mut self.stats;
        stats.allocations += 1;
        stats.live_blocks += 1;
        stats.allocated_bytes = stats.allocated_bytes.saturating_add(bytes);
        stats.live_bytes = stats.live_bytes.wrapping_add(bytes);
        stats.peak_bytes = stats.peak_bytes.max(stats.live_bytes);
    }

    #[inline]
    fn lose(&mut self, blocks: u64, bytes: u64) {
        let stats = &mut self.stats;
        stats.deallocations += blocks;
        stats.live_blocks -= blocks;
        stats.freed_bytes = stats.freed_bytes.saturating_add(bytes);
        stats.live_bytes = stats.live_bytes.wrapping_sub(bytes);
    }
}

struct Event {
    time_ns: u64,
    kind: PoolEventKind,
    /// The pool, the block's key and its size.
    block: Option<(u32, Key, u64)>,
    name: Option<Arc<str>>,
}

pub(crate) struct Books {
    pub pools: Vec<Book>,
    log: VecDeque<Event>,
    last_serial: u64,
}

/// Protects all pools and the log, which needs one order for all of them anyway.
static BOOKS: Lock<Books> = Lock::new(Books {
    pools: Vec::new(),
    log: VecDeque::new(),
    last_serial: 0,
});

#[inline]
pub(crate) fn lock() -> Guard<'static, Books> {
    BOOKS.lock()
}

/// As [`lock`], for heapline's own code that may be the first to write.
pub(crate) fn open() -> Guard<'static, Books> {
    hold_over_forks!(BOOKS);
    clock::calibrate();
    let mut books = lock();
    if books.log.capacity() == 0 {
        // All at once, so that logging never allocates on the program's account.
        books.log.reserve_exact(LOG_ENTRIES);
    }
    books
}

impl Books {
    #[inline]
    pub(super) fn pool(&mut self, pool: u32) -> &mut Book {
        &mut self.pools[pool as usize]
    }

    pub(super) fn find_or_add(&mut self, name: &str) -> u32 {
        match self.pools.iter().position(|pool| pool.name == name) {
            Some(pool) => pool as u32,
            None if self.pools.len() >= MAX_POOLS && name != OTHER => self.find_or_add(OTHER),
            None => {
                self.pools.push(Book {
                    name: String::from(name).leak(),
                    ..Book::default()
                });
                self.pools.len() as u32 - 1
            }
        }
    }

    /// Answers the block's serial, and the record of any block that it replaces.
    #[inline]
    pub(super) fn allocate(
        &mut self,
        pool: u32,
        id: Option<u64>,
        bytes: u64,
        region: u32,
        record: Option<u32>,
        now_ns: u64,
    ) -> (u64, Option<u32>) {
        self.last_serial += 1;
        let serial = self.last_serial;
        let key = id.map_or(Key::Guard(serial), Key::Id);
        let block = Block {
            serial,
            bytes,
            born_ns: now_ns,
            region,
            record,
            name: None,
        };
        let replaced = self.pool(pool).blocks.insert(key, block).and_then(|older| {
            self.pool(pool).count(|tally| tally.faults.reused_ids += 1);
            self.count_free(pool, key, older, now_ns)
        });
        let book = self.pool(pool);
        book.count(|tally| tally.gain(bytes));
        book.high_bytes = book.high_bytes.max(book.own.stats.live_bytes);
        self.append(Event {
            time_ns: now_ns,
            kind: PoolEventKind::Alloc,
            block: Some((pool, key, bytes)),
            name: None,
        });
        (serial, replaced)
    }

    /// Answers the block's record.
    #[inline]
    pub(super) fn free(&mut self, pool: u32, key: Key, now_ns: u64) -> Option<u32> {
        if let Some(block) = self.pool(pool).blocks.remove(&key) {
            return self.count_free(pool, key, block, now_ns);
        }
        // A guard's block is missing only after a reset.
        key.id()?;
        let was_freed = self.latest_event(pool, key).is_some();
        self.pool(pool).count(|Tally { faults, .. }| {
            if was_freed {
                faults.double_frees += 1;
            } else {
                faults.unknown_frees += 1;
            }
        });
        None
    }

    #[inline]
    fn count_free(&mut self, pool: u32, key: Key, block: Block, now_ns: u64) -> Option<u32> {
        self.pool(pool).count(|tally| tally.lose(1, block.bytes));
        self.append(Event {
            time_ns: now_ns,
            kind: PoolEventKind::Free,
            block: Some((pool, key, block.bytes)),
            name: block.name,
        });
        block.record
    }

    pub(super) fn rename(&mut self, pool: u32, key: Key, name: Arc<str>) {
        let Some(block) = self.pool(pool).blocks.get_mut(&key) else {
            return;
        };
        block.name = Some(name.clone());
        if let Some(event) = self.latest_event(pool, key) {
            event.name = Some(name);
        }
    }

    /// Answers the blocks that were live. To a profile they are freed, as they are to their sites.
    pub(super) fn reset(&mut self, pool: u32) -> OffHeapMap<Key, Block> {
        self.log
            .retain(|event| event.block.is_none_or(|(of, ..)| of != pool));
        let book = self.pool(pool);
        let held = std::mem::take(&mut book.own).stats;
        book.profiled.lose(held.live_blocks, held.live_bytes);
        std::mem::take(&mut book.blocks)
    }

    /// Starts afresh what [`profiles`] answers.
    pub fn begin_profile(&mut self) {
        for book in &mut self.pools {
            let now = book.own.stats;
            book.high_bytes = now.live_bytes;
            book.profiled = Tally {
                stats: Stats {
                    peak_bytes: now.live_bytes,
                    ..now.since(&now)
                },
                faults: PoolFaults::default(),
            };
        }
    }

    pub fn checkpoint(&mut self, label: &str) {
        self.append(Event {
            time_ns: clock::now_ns(),
            kind: PoolEventKind::Checkpoint,
            block: None,
            name: Some(label.into()),
        });
    }

    fn latest_event(&mut self, pool: u32, key: Key) -> Option<&mut Event> {
        self.log.iter_mut().rfind(|event| {
            event
                .block
                .is_some_and(|(of, by, _)| (of, by) == (pool, key))
        })
    }

    #[inline]
    fn append(&mut self, mut event: Event) {
        if self.log.len() == LOG_ENTRIES {
            self.log.pop_front();
        }
        // The clock is read before the lock is taken, so two threads may arrive out of turn.
        event.time_ns = event
            .time_ns
            .max(self.log.back().map_or(0, |last| last.time_ns));
        self.log.push_back(event);
    }

    /// The events from `since_ns` on, with times counted from there and multiplied by `scale`.
    pub fn log(&self, since_ns: u64, scale: f64) -> Vec<PoolEvent> {
        let describe = |event: &Event| {
            Some(PoolEvent {
                time_ns: (event.time_ns.checked_sub(since_ns)? as f64 * scale) as u64,
                kind: event.kind,
                pool: event
                    .block
                    .map(|(pool, ..)| self.pools[pool as usize].name.into()),
                id: event.block.and_then(|(_, key, _)| key.id()),
                name: event.name.as_deref().map(String::from),
                bytes: event.block.map(|(.., bytes)| bytes),
            })
        };
        self.log.iter().filter_map(describe).collect()
    }
}

pub(super) fn copy_blocks(pool: u32) -> Vec<(Key, Block)> {
    lock()
        .pool(pool)
        .blocks
        .iter()
        .map(|(&key, block)| (key, block.clone()))
        .collect()
}

pub(super) fn describe(mut blocks: Vec<(Key, Block)>) -> Vec<PoolBlock> {
    blocks.sort_unstable_by_key(|(_, block)| block.serial);
    let now_ns = clock::now_ns();
    let describe = |(key, block): (Key, Block)| PoolBlock {
        id: key.id(),
        name: block.name.as_deref().map(String::from),
        bytes: block.bytes,
        region: path::of_named(block.region),
        age_ns: now_ns.saturating_sub(block.born_ns),
    };
    blocks.into_iter().map(describe).collect()
}

pub(crate) fn profiles() -> Vec<PoolProfile> {
    let summarize = |book: &Book| PoolProfile {
        name: book.name.into(),
        stats: book.profiled.stats,
        faults: book.profiled.faults,
        largest_blocks: Vec::new(),
    };
    let mut pools: Vec<_> = lock().pools.iter().map(summarize).collect();
    for (index, pool) in (0..).zip(&mut pools) {
        let mut blocks = copy_blocks(index);
        blocks.sort_unstable_by_key(|(_, block)| (std::cmp::Reverse(block.bytes), block.serial));
        blocks.truncate(BLOCKS_IN_PROFILE);
        pool.largest_blocks = describe(blocks);
    }
    pools
}
