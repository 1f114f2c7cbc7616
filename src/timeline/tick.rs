//! Reads every source for one tick.

use super::recorder::Tick;
use crate::hook::regions::{self, FIRST, ROOT, Reading};
use crate::hook::{Peak, Visit};
use crate::os::memory;
use crate::pool::books;
use crate::profile::{Gpu, Point, SeriesKind};
use crate::{Stats, stack};

/// Only the first so many regions have a series and spans.
pub(crate) const MAX_REGION_SERIES: u32 = 256;

/// How much memory the process holds, at one reading.
#[derive(Clone, Copy, Default)]
pub(crate) struct Level {
    /// The heap with all pools.
    pub held_bytes: u64,
    /// The most that any one of those was since the reading before.
    pub high_bytes: u64,
    pub rss_bytes: Option<u64>,
}

/// The heap or a pool, which keep a high-water mark.
#[derive(Clone, Copy, Default)]
struct Holder {
    live_bytes: u64,
    /// The most since the last tick.
    high_bytes: u64,
}

impl Holder {
    fn update(&mut self, (live_bytes, high_bytes): (u64, u64), level: &mut Level) {
        level.held_bytes = level.held_bytes.saturating_add(live_bytes);
        // Marks do not add up, since they may have come in turn.
        level.high_bytes = level.high_bytes.max(high_bytes);
        self.live_bytes = live_bytes;
        self.high_bytes = self.high_bytes.max(high_bytes);
    }

    fn take_point(&mut self) -> Point {
        spiked(self.live_bytes, std::mem::take(&mut self.high_bytes))
    }
}

/// What the next tick is compared with.
pub(crate) struct Ticker {
    time_ns: u64,
    counts: Stats,
    heap: Holder,
    pools: Vec<Holder>,
    /// Each region's entries, and whether it was occupied.
    regions: Vec<(u64, bool)>,
}

impl Ticker {
    pub fn new() -> Self {
        Ticker {
            time_ns: 0,
            counts: take(ROOT).stats,
            heap: Holder::default(),
            pools: Vec::new(),
            regions: on_timeline()
                .map(|region| (take(region).entries, false))
                .collect(),
        }
    }

    /// Reads the level between two ticks. The marks that it takes are kept for the next.
    pub fn look(&mut self) -> Level {
        self.read_level().0
    }

    fn read_level(&mut self) -> (Level, Stats) {
        let (mut heap, mut level) = (take(ROOT).stats, Level::default());
        // The mark is taken after the bytes are read. A large block that came in between must not
        // pass for a spike that is over.
        if heap.live_bytes < heap.peak_bytes - heap.peak_bytes / 10 {
            heap = Stats {
                peak_bytes: heap.peak_bytes,
                ..regions::read(ROOT, Peak::Tick, Visit::Look).stats
            };
        }
        self.heap
            .update((heap.live_bytes, heap.peak_bytes), &mut level);
        let mut books = books::lock();
        self.pools.resize(books.pools.len(), Holder::default());
        for (holder, pool) in self.pools.iter_mut().zip(&mut books.pools) {
            holder.update(pool.take_high(), &mut level);
        }
        drop(books);
        // While debug info is being read, RSS says more of heapline than of the program.
        level.rss_bytes = memory::rss_bytes().filter(|_| !stack::is_reading_debug_info());
        (level, heap)
    }

    pub fn tick(&mut self, time_ns: u64, gpus: &[Gpu], tick: &mut Tick) -> Level {
        let length_ns = time_ns - std::mem::replace(&mut self.time_ns, time_ns);
        tick.time_ns = time_ns;
        let Tick {
            points,
            active_regions,
            ..
        } = tick;
        points.clear();
        active_regions.clear();
        let flat = |value| Point::from([value; 3]);

        let (level, counts) = self.read_level();
        let added = counts.since(&std::mem::replace(&mut self.counts, counts));
        points.push((SeriesKind::Heap, self.heap.take_point()));
        if length_ns > 0 {
            let per_second = |count: u64| flat((count as f64 * 1e9 / length_ns as f64) as u64);
            points.push((
                SeriesKind::AllocatedBytesPerSecond,
                per_second(added.allocated_bytes),
            ));
            points.push((
                SeriesKind::AllocationsPerSecond,
                per_second(added.allocations + added.reallocations),
            ));
        }
        points.extend(level.rss_bytes.map(|rss| (SeriesKind::Rss, flat(rss))));

        let known = on_timeline();
        self.regions.resize(known.len(), (0, false));
        for (region, before) in known.zip(&mut self.regions) {
            let now = take(region);
            let (entries, was_occupied) = std::mem::replace(before, (now.entries, now.occupied));
            points.push((
                SeriesKind::Region(region - FIRST),
                spiked(now.stats.live_bytes, now.stats.peak_bytes),
            ));
            if now.occupied || was_occupied || now.entries != entries {
                active_regions.push(region - FIRST);
            }
        }

        for (index, pool) in (0..).zip(&mut self.pools) {
            points.push((SeriesKind::Pool(index), pool.take_point()));
        }

        let readings = || (0..).zip(gpus.iter().map(|gpu| &gpu.reading));
        points
            .extend(readings().filter_map(|(gpu, read)| {
                Some((SeriesKind::GpuUsed(gpu), flat(read.used_bytes?)))
            }));
        points.extend(readings().filter_map(|(gpu, read)| {
            Some((SeriesKind::GpuProcess(gpu), flat(read.process_bytes?)))
        }));
        level
    }
}

fn spiked(last: u64, high: u64) -> Point {
    Point {
        last,
        min: last,
        max: high.max(last),
    }
}

/// Reads a region, with its high-water mark since the last call.
fn take(region: u32) -> Reading {
    regions::read_and_reset(region, Peak::Tick, Visit::Take)
}

fn on_timeline() -> std::ops::Range<u32> {
    FIRST..regions::count().min(FIRST + MAX_REGION_SERIES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spikes_that_may_have_come_in_turn_do_not_add_up() {
        let mut level = Level::default();
        for reading in [(5, 70), (1, 91)] {
            Holder::default().update(reading, &mut level);
        }
        assert_eq!((level.held_bytes, level.high_bytes), (6, 91));
    }
}
