use std::time::Duration;

use heapline::{ErrorKind, Profile, Profiler, Stacks, profile_region};

use crate::start;
use crate::support::{alone, block};

#[test]
fn misuse_is_refused_at_the_start_with_the_remedy() {
    alone(|| {
        let builder = Profiler::builder;
        for (builder, kind, words) in [
            (builder().output("profile.xml"), ErrorKind::Setting, ".json"),
            (
                builder().output("missing/profile.json"),
                ErrorKind::Io,
                "missing",
            ),
            (builder().depth(0), ErrorKind::Setting, "1 to 492"),
            (
                builder().interval(Duration::ZERO),
                ErrorKind::Setting,
                "10 ms",
            ),
            (
                builder().stacks(Stacks::Sampled { bytes: 0 }),
                ErrorKind::Setting,
                "Stacks::Every",
            ),
        ] {
            let error = builder.start().unwrap_err();
            assert!(
                error.kind() == kind && error.to_string().contains(words),
                "{error}"
            );
        }
        let first = builder()
            .interval(Duration::MAX)
            .write_interval(Duration::MAX)
            .output("first.txt")
            .start()
            .unwrap();
        assert_eq!(
            builder().start().unwrap_err().kind(),
            ErrorKind::AlreadyRunning
        );
        assert!(first.stop().is_ok() && builder().start().is_ok());
    });
}

#[test]
fn outputs_are_written_on_drop_where_they_were_named() {
    alone(|| {
        let profiler = Profiler::builder()
            .output("heap.json")
            .output("heap.folded")
            .output("heap-%p.txt")
            .start()
            .unwrap();
        let _held = block(12_345);
        std::fs::create_dir("elsewhere")
            .and_then(|()| std::env::set_current_dir("elsewhere"))
            .unwrap();
        drop(profiler);
        assert_eq!(
            Profile::load("../heap.json")
                .unwrap()
                .totals
                .allocated_bytes,
            12_345
        );
        assert!(
            std::fs::read_to_string("../heap.folded")
                .unwrap()
                .ends_with(" 12345\n")
        );
        assert!(
            std::fs::read_to_string(format!("../heap-{}.txt", std::process::id()))
                .unwrap()
                .contains("12.1 KiB")
        );
    });
}

#[test]
fn blocks_from_before_a_profile_never_drive_a_figure_below_zero() {
    alone(|| {
        let _region = profile_region!("old");
        let make = || [100, 100_000].map(block);
        let before_any = make();
        let first = start(Stacks::Every);
        let in_first = make();
        drop((block(1 << 24), first));
        let second = start(Stacks::Every);
        let before_reset = make();
        second.reset("again");
        drop((before_any, in_first, before_reset));
        let _own = make();
        let profile = second.stop().unwrap();

        assert_eq!(
            (
                profile.label.as_deref(),
                profile.totals.allocations,
                profile.totals.deallocations
            ),
            (Some("again"), 2, 6)
        );
        assert_eq!(
            profile
                .sites
                .iter()
                .map(|site| site.live.bytes)
                .sum::<u64>(),
            100_100
        );
        assert_eq!(profile.totals.peak_bytes, profile.live_bytes_at_start);
        let region = profile.region("old").unwrap().stats;
        assert_eq!((region.live_bytes, region.peak_bytes), (100_100, 300_300));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn the_peak_rss_is_the_profiles_own() {
    const SPIKE: u64 = 256 << 20;
    alone(|| {
        let profiler = Profiler::builder()
            .interval(Duration::from_secs(3600))
            .start()
            .unwrap();
        drop(std::hint::black_box(vec![1u8; SPIKE as usize]));
        assert!(profiler.snapshot_unnamed().memory.peak_rss_bytes.unwrap() > SPIKE / 2);
        profiler.reset("after the spike");
        let _held = block(500);
        let profile = profiler.stop().unwrap();
        let (now, peak) = (profile.memory.rss_bytes, profile.memory.peak_rss_bytes);
        assert!(now <= peak && peak < Some(SPIKE / 2), "{now:?}, {peak:?}");
        // Nor is the earlier peak put down to naming.
        assert!(profile.overhead.naming_peak_rss_bytes < Some(SPIKE));
    });
}

#[test]
fn making_one_report_does_not_show_in_the_next() {
    alone(|| {
        let profiler = Profiler::builder()
            .stacks(Stacks::Every)
            .output("heap.html")
            .output("heap.json")
            .start()
            .unwrap();
        let _held = block(500);
        let first = profiler.snapshot();
        first.save("first.json").unwrap();
        std::thread::sleep(Duration::from_millis(200));
        let second = profiler.stop().unwrap();
        assert_eq!((second.totals, second.sites.len()), (first.totals, 1));
        assert_eq!(second.totals.allocations, 1);
        if let (Some(before), Some(after)) = (first.memory.rss_bytes, second.memory.rss_bytes) {
            assert!(after < before + (12 << 20), "RSS {before}, then {after}");
        }
        if let (Some(before), Some(after)) =
            (first.memory.peak_rss_bytes, second.memory.peak_rss_bytes)
        {
            assert!(
                after < before + (12 << 20),
                "peak RSS {before}, then {after}"
            );
        }
        assert!(
            second.overhead.heap_bytes < 4 << 20,
            "the debug info is given back: {:?}",
            second.overhead
        );
    });
}

#[test]
fn reset_peak_leaves_a_running_profile_alone() {
    alone(|| {
        let profiler = start(Stacks::Off);
        drop(block(1 << 20));
        heapline::reset_peak();
        assert!(
            heapline::stats().peak_bytes < 1 << 20
                && profiler.stop().unwrap().totals.peak_bytes > 1 << 20
        );
    });
}

#[test]
#[ignore = "takes a minute unless optimized"]
fn a_billion_allocations_leave_memory_and_the_file_small() {
    alone(|| {
        let profiler = Profiler::builder().output("heap.json").start().unwrap();
        drop(block(1 << 30));
        (0..1_000_000_000).for_each(|_| drop(block(64)));
        let profile = profiler.stop().unwrap();
        assert_eq!(profile.totals.allocations, 1_000_000_001);
        assert!(profile.totals.peak_bytes >= 1 << 30 && profile.overhead.table_bytes < 1 << 20);
        assert!(std::fs::metadata("heap.json").unwrap().len() < 1 << 20);
    });
}
