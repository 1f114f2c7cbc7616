//! Gauges and counters for the `metrics` crate.

use std::collections::{BTreeSet, HashMap};

use metrics::{Label, Unit, counter, describe_counter, describe_gauge, gauge};
use parking_lot::Mutex;

use crate::hook::{self, regions};
use crate::{Pool, Region, Stats, os};

/// Names made at run time must not flood a metrics store.
const MAX_REGIONS: usize = 256;
/// So that one region's many children leave room for the regions that are made after them.
const MAX_CHILDREN: usize = 64;
const MAX_POOLS: usize = 64;
const MAX_LABEL_BYTES: usize = 256;

/// Gives the heap, regions, pools, RSS and GPUs to the installed [`metrics`] recorder.
///
/// Call it before each scrape, or on a timer. It needs no [`Profiler`](crate::Profiler). The first
/// call starts the GPU's driver, which can take seconds. At most 256 regions, 64 of them directly
/// inside any one, and 64 pools get a series.
///
/// ```
/// # #[global_allocator] static ALLOC: heapline::Allocator = heapline::Allocator::system();
/// # fn main() {
/// heapline::record_metrics();
/// # }
/// ```
///
/// # Panics
/// If heapline's [`Allocator`](crate::Allocator) is not installed.
#[track_caller]
pub fn record_metrics() {
    let heap = crate::stats();
    hook::own(|| {
        record_held("heap", &[], &heap);
        record_allocated("heap", &[], &heap);
        record_regions();
        record_pools();
        record_process();
        record_gpus();
    });
}

/// Regions are listed oldest first, so one that has a series keeps it.
fn record_regions() {
    // Only regions that have a series are in here, with the number of their children that do.
    let mut children = HashMap::from([(regions::ROOT, 0)]);
    let mut omitted = 0;
    for (id, region) in (regions::FIRST..).zip(Region::all()) {
        let has_room = children.len() <= MAX_REGIONS;
        let siblings = regions::parent(id).and_then(|parent| children.get_mut(&parent));
        if let Some(siblings) = siblings.filter(|siblings| has_room && **siblings < MAX_CHILDREN)
            && let Some(labels) = label("region", region.path())
        {
            *siblings += 1;
            children.insert(id, 0);
            let stats = region.stats();
            record_held("region", &labels, &stats);
            record_allocated("region", &labels, &stats);
        } else {
            omitted += 1;
        }
    }
    let help = "Regions that are past the limit on labels";
    set("omitted_regions", &[], Some(omitted), help);
}

/// A pool has no counters, since a reset takes its counts back, which a recorder would ignore.
fn record_pools() {
    let pools = Pool::all();
    let labelled = pools
        .iter()
        .filter_map(|pool| Some((label("pool", pool.name().into())?, pool)));
    let mut omitted = pools.len() as u64;
    for (labels, pool) in labelled.take(MAX_POOLS) {
        record_held("pool", &labels, &pool.stats());
        omitted -= 1;
    }
    let help = "Pools that are past the limit on labels";
    set("omitted_pools", &[], Some(omitted), help);
}

fn record_process() {
    let memory = os::memory::process_memory();
    for (name, bytes, help) in [
        ("rss_bytes", memory.rss_bytes, "Resident set size"),
        ("peak_rss_bytes", memory.peak_rss_bytes, "The largest RSS"),
        (
            "memory_limit_bytes",
            memory.limit_bytes(),
            "The cgroup's limit or the machine's RAM",
        ),
    ] {
        set(name, &[], bytes, help);
    }
}

fn record_gpus() {
    /// The gauges that the last call set. One that cannot be read now must not keep its old value.
    static KNOWN: Mutex<BTreeSet<(&str, [Label; 1])>> = Mutex::new(BTreeSet::new());

    let mut known = KNOWN.lock();
    let mut unknown = std::mem::take(&mut *known);
    for gpu in crate::gpus().unwrap_or_default() {
        let (labels, reading) = ([Label::new("gpu", gpu.uuid)], gpu.reading);
        for (name, bytes, help) in [
            (
                "gpu_used_bytes",
                reading.used_bytes,
                "VRAM used by all processes",
            ),
            ("gpu_total_bytes", reading.total_bytes, "All the GPU's VRAM"),
            (
                "gpu_process_bytes",
                reading.process_bytes,
                "VRAM used by this process",
            ),
        ] {
            set(name, &labels, bytes, help);
            known.extend(bytes.map(|_| (name, labels.clone())));
        }
    }
    unknown.retain(|gauge| !known.contains(gauge));
    for (name, labels) in unknown {
        gauge!(format!("heapline_{name}"), labels.to_vec()).set(f64::NAN);
    }
}

fn record_held(owner: &str, labels: &[Label], stats: &Stats) {
    for (name, value, help) in [
        ("live_bytes", stats.live_bytes, "Bytes held now"),
        ("live_blocks", stats.live_blocks, "Blocks held now"),
        (
            "peak_bytes",
            stats.peak_bytes,
            "The most bytes held at once",
        ),
    ] {
        set(&format!("{owner}_{name}"), labels, Some(value), help);
    }
}

fn record_allocated(owner: &str, labels: &[Label], stats: &Stats) {
    let calls = stats.allocations + stats.reallocations;
    for (name, value, help) in [
        ("allocated_bytes", stats.allocated_bytes, "Bytes allocated"),
        ("allocations", calls, "Allocations and reallocations"),
    ] {
        let key = format!("heapline_{owner}_{name}_total");
        describe_counter!(key.clone(), unit(name), help);
        counter!(key, labels.to_vec()).absolute(value);
    }
}

/// A figure that is not known gets no series.
fn set(name: &str, labels: &[Label], value: Option<u64>, help: &'static str) {
    if let Some(value) = value {
        let key = format!("heapline_{name}");
        describe_gauge!(key.clone(), unit(name), help);
        gauge!(key, labels.to_vec()).set(value as f64);
    }
}

fn unit(name: &str) -> Unit {
    if name.ends_with("_bytes") {
        Unit::Bytes
    } else {
        Unit::Count
    }
}

fn label(key: &'static str, value: String) -> Option<[Label; 1]> {
    (value.len() <= MAX_LABEL_BYTES).then(|| [Label::new(key, value)])
}
