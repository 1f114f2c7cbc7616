//! The cost of each public call. `cargo bench --profile dev` gives the costs that tests pay.

use std::future::poll_fn;
use std::hint::black_box;
use std::pin::pin;
use std::sync::Barrier;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{io, thread};

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use heapline::{Format, InRegion, LeakCheck, Pool, Profiler, Stacks, profile_region};
use peers::large::{ENDINGS, make_sites, regions};

#[global_allocator]
static ALLOC: heapline::Allocator = heapline::Allocator::system();

fn time<T>(c: &mut Criterion, name: &str, mut call: impl FnMut() -> T) {
    let (group, name) = name.split_once('/').unwrap();
    let mut group = c.benchmark_group(group);
    group.sampling_mode(SamplingMode::Flat);
    group.bench_function(name, |b| b.iter(&mut call));
}

fn pair() {
    drop(black_box(Box::new([0u8; 64])));
}

fn blocks(count: usize) {
    drop(black_box((0..count).map(Box::new).collect::<Vec<_>>()));
}

fn start(stacks: Stacks) -> Profiler {
    Profiler::builder().stacks(stacks).start().unwrap()
}

fn region_calls(c: &mut Criterion) {
    time(c, "region/fixed name", || profile_region!("fixed"));
    let mut ids = (0..1000).cycle();
    time(c, "region/run-time name", || {
        profile_region!("rule {}", ids.next().unwrap())
    });
    let region = profile_region!("entered").region();
    time(c, "region/enter", || region.enter());
    time(c, "region/stats", || region.stats());
    time(c, "region/find", || {
        heapline::Region::find("entered").unwrap()
    });

    let mut future = pin!(poll_fn(|_| Poll::<()>::Pending).in_region("task"));
    let mut context = Context::from_waker(Waker::noop());
    time(c, "future/poll", || future.as_mut().poll(&mut context));
    time(c, "future/create and drop", || async {}.in_region("task"));
}

fn counter_calls(c: &mut Criterion) {
    time(c, "allocate/counters", pair);
    time(c, "measure/empty", || heapline::measure(|| ()));
    time(c, "measure/1000 blocks", || {
        heapline::measure(|| blocks(1000))
    });
    time(c, "thread/start", || thread::spawn(pair).join());
    time(c, "stats/reset_peak", heapline::reset_peak);
    time(c, "stats/1 thread", heapline::stats);
}

fn check_calls(c: &mut Criterion) {
    time(c, "check/empty", LeakCheck::start);
    time(c, "check/whole process", LeakCheck::whole_process);
    time(c, "check/1000 blocks", || {
        heapline::assert_no_leaks(|| blocks(1000))
    });
    time(c, "check/one leak", || {
        let check = LeakCheck::start();
        let _held = black_box(Box::new(1));
        check.finish().to_string()
    });
    time(c, "check/no alloc", || heapline::assert_no_alloc(|| ()));
    time(c, "check/no growth", || heapline::assert_no_growth(pair));
    time(c, "check/permit leaks", || heapline::permit_leaks(|| ()));
}

fn pool_calls(c: &mut Criterion) {
    let pool = Pool::named("device");
    time(c, "pool/track", || pool.track(4096));
    time(c, "pool/by id", || {
        pool.record_alloc(1, 4096);
        pool.record_free(1);
    });
    time(c, "pool/stats", || pool.stats());
    let _profiler = start(Stacks::Every);
    time(c, "pool/track with its stack", || pool.track(4096));
}

fn profiler_calls(c: &mut Criterion) {
    time(c, "profiler/start and stop", || start(Stacks::Auto).stop());
    for mode in ["off", "auto", "512KiB", "every"] {
        let _profiler = start(mode.parse().unwrap());
        time(c, &format!("allocate/stacks {mode}"), pair);
    }
    let _profiler = start(Stacks::Auto);
    time(c, "thread/start under a profiler", || {
        thread::spawn(pair).join()
    });
    time(c, "profiler/checkpoint", || heapline::checkpoint("step"));
}

fn profile_calls(c: &mut Criterion) {
    for sites in [100, 10_000] {
        let profiler = start(Stacks::Every);
        make_sites(sites, &regions());
        let profile = profiler.snapshot();
        let name = |call: &str| format!("{sites} sites/{call}");
        time(c, &name("snapshot"), || profiler.snapshot());
        time(c, &name("snapshot unnamed"), || profiler.snapshot_unnamed());
        drop(profiler);

        time(c, &name("findings"), || profile.findings());
        time(c, &name("diff"), || profile.diff(&profile));
        for ending in ENDINGS {
            let format = Format::from_path(format!("run.{ending}").as_ref()).unwrap();
            time(c, &name(&format!("write {ending}")), || {
                profile.write(format, io::sink()).unwrap()
            });
        }
        let mut json = Vec::new();
        profile.write(Format::Json, &mut json).unwrap();
        time(c, &name("read json"), || {
            heapline::Profile::read(&json[..]).unwrap()
        });
    }
}

/// Last, since the threads' counters stay to be read.
fn many_threads(c: &mut Criterion) {
    let barrier = Barrier::new(1000);
    thread::scope(|scope| {
        for _ in 1..1000 {
            scope.spawn(|| {
                pair();
                barrier.wait();
                barrier.wait();
            });
        }
        barrier.wait();
        time(c, "stats/1000 threads", heapline::stats);
        barrier.wait();
    });
}

criterion_group! {
    name = calls;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400))
        .sample_size(10)
        .nresamples(2000);
    targets = counter_calls, region_calls, check_calls, pool_calls, profiler_calls, profile_calls, many_threads
}
criterion_main!(calls);
