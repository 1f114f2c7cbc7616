use std::sync::mpsc;
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use heapline::profile::SeriesKind;
use heapline::{Profiler, Stacks, checkpoint, profile_region};

use crate::start;
use crate::support::{alone, block};

const MB: u64 = 1_000_000;

#[test]
fn a_spike_between_two_ticks_is_seen_in_its_phase() {
    alone(|| {
        let profiler = Profiler::builder()
            .interval(Duration::from_secs(3600))
            .start()
            .unwrap();
        for (label, bytes) in [("large", 50 * MB), ("small", 300), ("none", 0)] {
            checkpoint(label);
            drop(block(bytes as usize));
        }
        let profile = profiler.stop().unwrap();
        let rise = |phase: &heapline::profile::Period| {
            phase.summary(SeriesKind::Heap).unwrap().peak - profile.live_bytes_at_start
        };
        let rises: Vec<_> = profile
            .timeline
            .phases
            .iter()
            .map(|phase| (phase.name.as_str(), rise(phase)))
            .collect();
        assert_eq!(
            rises,
            [
                ("start", 0),
                ("large", 50 * MB),
                ("small", 300),
                ("none", 0)
            ]
        );
    });
}

/// Takes no tick but those of checkpoints and snapshots.
fn unticked() -> heapline::ProfilerBuilder {
    Profiler::builder()
        .stacks(Stacks::Off)
        .interval(Duration::from_secs(3600))
}

#[test]
fn a_regions_spike_is_seen_in_its_phase_alone_and_its_peaks_stay_exact() {
    alone(|| {
        let spike = |bytes: u64| {
            let _outer = profile_region!("outer");
            let _inner = profile_region!("inner");
            drop(block(bytes as usize));
        };
        spike(64 * MB);
        let profiler = unticked().start().unwrap();
        for sizes in [&[300, 0, 32 * MB, 0, MB, 900][..], &[200, 0]] {
            for &bytes in sizes {
                checkpoint("phase");
                spike(bytes);
            }
            let profile = profiler.snapshot_unnamed();
            for (region, profiled) in (0..).zip(&profile.regions) {
                let peaks = profile.timeline.phases[1..]
                    .iter()
                    .map(|phase| phase.summary(SeriesKind::Region(region)).unwrap().peak);
                assert_eq!(peaks.collect::<Vec<_>>(), sizes);
                assert_eq!(Some(&profiled.stats.peak_bytes), sizes.iter().max());
            }
            profiler.reset("again");
        }
        let inner = heapline::Region::find("outer/inner").unwrap();
        assert_eq!(inner.stats().peak_bytes, 64 * MB);
    });
}

#[test]
fn a_phase_includes_the_level_it_starts_at_but_not_the_rate_before() {
    alone(|| {
        let profiler = unticked().start().unwrap();
        checkpoint("load");
        let _held = block(50 * MB as usize);
        checkpoint("rest");
        let profile = profiler.stop().unwrap();
        let [_, load, rest] = &profile.timeline.phases[..] else {
            panic!("{profile}")
        };
        let heap = load.summary(SeriesKind::Heap).unwrap();
        assert!(heap.min < MB, "{heap:?}");
        assert!(heap.mean >= 50 * MB, "the start has no weight");
        let rate = rest.summary(SeriesKind::AllocatedBytesPerSecond).unwrap();
        assert!(
            rate.peak
                < load
                    .summary(SeriesKind::AllocatedBytesPerSecond)
                    .unwrap()
                    .peak
        );
    });
}

#[test]
fn heap_rss_and_regions_share_one_clock() {
    alone(|| {
        let before = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
        let profiler = Profiler::builder()
            .interval(Duration::from_millis(2))
            .label("job")
            .start()
            .unwrap();
        sleep(Duration::from_millis(30));
        checkpoint("load");
        {
            let _load = profile_region!("load");
            let _data = std::hint::black_box(vec![1u8; 40 * MB as usize]);
            sleep(Duration::from_millis(100));
            checkpoint("loaded");
        }
        sleep(Duration::from_millis(100));
        let profile = profiler.stop().unwrap();
        let timeline = &profile.timeline;

        assert_eq!(profile.label.as_deref(), Some("job"));
        assert!((before..before + 5000).contains(&profile.started_unix_ms));
        assert!(timeline.ticks > 10 && timeline.times_ns.last() == Some(&profile.duration_ns));
        let overall = |kind| timeline.series(kind).unwrap().overall;
        assert_eq!(
            (
                overall(SeriesKind::Region(0)).peak,
                overall(SeriesKind::Region(0)).min
            ),
            (40 * MB, 0)
        );
        assert!((MB..39 * MB).contains(&overall(SeriesKind::Heap).mean));
        assert!(overall(SeriesKind::AllocatedBytesPerSecond).peak > 40 * MB);
        if cfg!(target_os = "linux") {
            assert!(overall(SeriesKind::Rss).peak > overall(SeriesKind::Rss).min + 38 * MB);
            assert!(profile.memory.peak_rss_bytes.unwrap() > 40 * MB);
        }
        let ([span], [load, loaded]) = (&timeline.spans[..], &timeline.checkpoints[..]) else {
            panic!("{timeline:?}")
        };
        assert!(
            load.time_ns <= span.start_ns
                && span.start_ns < loaded.time_ns
                && loaded.time_ns < span.end_ns
        );
        assert!(timeline.regions[0].summary(SeriesKind::Heap).unwrap().peak >= 40 * MB);
    });
}

#[test]
fn a_span_goes_on_while_its_thread_is_in_a_call_to_heapline() {
    alone(|| {
        let profiler = Profiler::builder()
            .interval(Duration::from_secs(3600))
            .start()
            .unwrap();
        {
            let _train = profile_region!("train");
            let _epoch = profile_region!("epoch");
            ["1", "2", "3", "4"].into_iter().for_each(checkpoint);
        }
        ["left", "later"].into_iter().for_each(checkpoint);
        let timeline = profiler.stop().unwrap().timeline;
        let ends: Vec<_> = timeline.spans.iter().map(|span| span.end_ns).collect();
        assert_eq!(ends, [timeline.checkpoints[4].time_ns; 2]);
    });
}

#[test]
fn a_region_entered_a_million_times_does_not_flood_it() {
    alone(|| {
        let profiler = start(Stacks::Off);
        (0..1_000_000).for_each(|_| drop(profile_region!("hot")));
        let profile = profiler.stop().unwrap();
        assert_eq!(profile.region("hot").unwrap().entries, 1_000_000);
        assert!((1..=128).contains(&profile.timeline.spans.len()));
    });
}

#[test]
fn reports_come_at_intervals_off_the_programs_threads_and_survive_a_panic() {
    alone(|| {
        let (sender, reports) = mpsc::channel();
        let report = move |profile: heapline::Profile| {
            sender
                .send((profile.duration_ns, std::thread::current().id()))
                .unwrap();
            std::panic::resume_unwind(Box::new(()));
        };
        let profiler = Profiler::builder()
            .on_report(Duration::from_millis(20), report)
            .start()
            .unwrap();
        let seen: Vec<_> = reports.iter().take(3).collect();
        drop(profiler);
        assert!(
            seen[0].0 >= 20_000_000
                && seen[2].0 >= 60_000_000
                && seen.is_sorted_by_key(|&(time, _)| time)
        );
        assert_ne!(seen[0].1, std::thread::current().id());
    });
}

#[test]
fn a_threshold_calls_back_once_per_crossing() {
    alone(|| {
        let (sender, alarms) = mpsc::channel();
        let _profiler = Profiler::builder()
            .on_threshold(900 * MB, move |profile| sender.send(profile).unwrap())
            .start()
            .unwrap();
        for _ in 0..2 {
            assert!(alarms.recv_timeout(Duration::from_millis(500)).is_err());
            let _held = block(1000 * MB as usize);
            assert!(alarms.recv().unwrap().totals.live_bytes >= 1000 * MB);
            assert!(alarms.recv_timeout(Duration::from_millis(200)).is_err());
        }
    });
}

#[test]
fn a_threshold_sees_crossings_that_no_tick_falls_in() {
    alone(|| {
        let (sender, alarms) = mpsc::channel();
        let profiler = unticked()
            .on_threshold(900 * MB, move |_| sender.send(()).unwrap())
            .start()
            .unwrap();
        drop(block(1000 * MB as usize));
        checkpoint("after the heap's");
        drop(heapline::Pool::named("cuda").track(1000 * MB));
        profiler.reset("after the pool's");
        assert_eq!(alarms.iter().take(2).count(), 2);
        // Nor does it wait an hour for the next tick.
        let _held = block(1000 * MB as usize);
        alarms.recv().unwrap();
    });
}

#[test]
fn stopping_does_not_wait_for_a_callback_that_waits_for_it() {
    alone(|| {
        let ((entered, is_inside), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let report = move |_| _ = (entered.send(()), released.recv());
        let profiler = Profiler::builder()
            .on_report(Duration::from_millis(1), report)
            .start()
            .unwrap();
        is_inside.recv().unwrap();
        assert!(profiler.stop().is_ok());
        drop(release);
    });
}
