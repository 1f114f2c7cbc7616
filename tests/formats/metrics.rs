use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use heapline::{Pool, profile_region};
use metrics::*;

/// Keeps each series under `name` or `name{label}`.
#[derive(Default)]
struct Store(Mutex<BTreeMap<String, Arc<AtomicU64>>>);

impl Store {
    fn series(&self, key: &Key) -> Arc<AtomicU64> {
        let labels: String = key
            .labels()
            .map(|it| format!("{{{}}}", it.value()))
            .collect();
        let mut all = self.0.lock().unwrap();
        all.entry(format!("{}{labels}", key.name()))
            .or_default()
            .clone()
    }
}

impl Recorder for Store {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata) -> Counter {
        Counter::from_arc(self.series(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata) -> Gauge {
        Gauge::from_arc(self.series(key))
    }

    fn register_histogram(&self, _: &Key, _: &Metadata) -> Histogram {
        Histogram::noop()
    }
}

fn scrape() -> BTreeMap<String, f64> {
    let store = Store::default();
    with_local_recorder(&store, heapline::record_metrics);
    let all = store.0.into_inner().unwrap().into_iter();
    all.map(
        |(name, bits)| match name.split('{').next().unwrap().ends_with("_total") {
            true => (name, bits.load(Relaxed) as f64),
            false => (name, f64::from_bits(bits.load(Relaxed))),
        },
    )
    .collect()
}

/// One test, since regions and pools belong to the whole process.
#[test]
fn figures_are_exact_and_labels_bounded() {
    let count = |all: &BTreeMap<String, f64>, start: &str| {
        all.keys().filter(|name| name.starts_with(start)).count()
    };
    let requests = profile_region!("requests");
    for number in 0..100 {
        let _request = profile_region!("request {}", number);
    }
    drop(requests);
    drop(profile_region!("{}", "long".repeat(100)));
    let _held = {
        let _cache = profile_region!("cache");
        black_box(vec![1u8; 5000]);
        black_box(vec![1u8; 1000])
    };
    let _block = Pool::named("device").track(1 << 40);

    let all = scrape();
    assert_eq!(all["heapline_region_live_bytes{cache}"], 1000.0);
    assert_eq!(all["heapline_region_peak_bytes{cache}"], 5000.0);
    assert_eq!(all["heapline_region_allocated_bytes_total{cache}"], 6000.0);
    assert_eq!(all["heapline_region_allocations_total{cache}"], 2.0);
    assert_eq!(all["heapline_pool_live_bytes{device}"], (1u64 << 40) as f64);
    assert!((1000.0..1e11).contains(&all["heapline_heap_live_bytes"]));
    assert_eq!(
        all.contains_key("heapline_rss_bytes"),
        cfg!(all(target_os = "linux", not(heapline_portable)))
    );
    assert_eq!(count(&all, "heapline_region_live_bytes{requests/"), 64);
    assert_eq!(all["heapline_omitted_regions"], 37.0);

    for number in 0..100 {
        Pool::named(format!("pool {number}"));
        let _outer = profile_region!("outer {}", number);
        (0..10).for_each(|inner| drop(profile_region!("inner {}", inner)));
    }
    let later = scrape();
    assert_eq!(count(&later, "heapline_region_live_bytes"), 256);
    assert_eq!(count(&later, "heapline_pool_live_bytes"), 64);
    assert_eq!(later["heapline_omitted_pools"], 37.0);
    assert!(all.keys().all(|name| later.contains_key(name)));
}

#[cfg(all(target_os = "linux", feature = "gpu"))]
#[path = "../gpu/stand_in.rs"]
#[allow(dead_code, reason = "the GPU tests use the rest")]
mod stand_in;

#[cfg(all(target_os = "linux", feature = "gpu"))]
#[test]
fn a_gpu_figure_that_is_unknown_is_absent_and_one_that_is_lost_is_not_left_stale() {
    use stand_in::{GIB, GPU_LOST, UNAVAILABLE};

    stand_in::with_gpus(2, |driver| {
        driver.devices[1].compute.set(UNAVAILABLE);
        let all = scrape();
        assert_eq!(all["heapline_gpu_used_bytes{GPU-a0}"], (2 * GIB) as f64);
        assert_eq!(all["heapline_gpu_process_bytes{GPU-a0}"], GIB as f64);
        assert_eq!(all["heapline_gpu_total_bytes{GPU-b1}"], (8 * GIB) as f64);
        assert!(!all.contains_key("heapline_gpu_process_bytes{GPU-b1}"));

        driver.devices[0].memory_error.set(GPU_LOST);
        let all = scrape();
        assert!(all["heapline_gpu_used_bytes{GPU-a0}"].is_nan());
        assert_eq!(all["heapline_gpu_used_bytes{GPU-b1}"], (2 * GIB) as f64);
    });
}
