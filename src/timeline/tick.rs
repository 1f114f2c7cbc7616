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

/// What the next tick is compared with.
pub(crate) struct Ticker {
    time_ns: u64,
    heap: Stats,
    /// Each region's entries, and whether it was occupied.
    regions: Vec<(u64, bool)>,
    /// The heap with all pools, or RSS, whichever is more.
    pub level_bytes: u64,
}

impl Ticker {
    pub fn new() -> Self {
        let heap = take(ROOT).stats;
        let regions = on_timeline()
            .map(|region| (take(region).entries, false))
            .collect();
        Ticker {
            time_ns: 0,
            heap,
            regions,
            level_bytes: 0,
        }
    }

    pub fn tick(&mut self, time_ns: u64, gpus: &[Gpu], tick: &mut Tick) {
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
        let spiked = |last: u64, high: u64| Point {
            last,
            min: last,
            max: high.max(last),
        };

        let heap = take(ROOT).stats;
        let added = heap.since(&std::mem::replace(&mut self.heap, heap));
        points.push((SeriesKind::Heap, spiked(heap.live_bytes, heap.peak_bytes)));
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
        // While debug info is being read, RSS says more of heapline than of the program.
        let rss = memory::rss_bytes().filter(|_| !stack::is_reading_debug_info());
        points.extend(rss.map(|rss| (SeriesKind::Rss, flat(rss))));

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

        let mut held = heap.live_bytes;
        for (index, pool) in (0..).zip(&mut books::lock().pools) {
            let (live, high) = pool.take_high();
            points.push((SeriesKind::Pool(index), spiked(live, high)));
            held = held.saturating_add(live);
        }
        self.level_bytes = held.max(rss.unwrap_or(0));

        let readings = || (0..).zip(gpus.iter().map(|gpu| &gpu.reading));
        points
            .extend(readings().filter_map(|(gpu, read)| {
                Some((SeriesKind::GpuUsed(gpu), flat(read.used_bytes?)))
            }));
        points.extend(readings().filter_map(|(gpu, read)| {
            Some((SeriesKind::GpuProcess(gpu), flat(read.process_bytes?)))
        }));
    }
}

/// Reads a region, with its high-water mark since the last call.
fn take(region: u32) -> Reading {
    regions::read_and_reset(region, Peak::Tick, Visit::Take)
}

fn on_timeline() -> std::ops::Range<u32> {
    FIRST..regions::count().min(FIRST + MAX_REGION_SERIES)
}
