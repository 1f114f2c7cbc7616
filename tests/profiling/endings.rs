use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::Duration;

use heapline::profile::AllocatorUsage;
use heapline::{ErrorKind, Profile, Profiler};

use crate::support::{alone, block, child, sum_under};

const STEP: u64 = 1 << 20;

#[inline(never)]
fn grow(steps: u64) {
    (0..steps).for_each(|_| std::mem::forget(block(STEP as usize)));
}

fn grown(profile: &Profile) -> u64 {
    sum_under(profile, "endings::grow", |site| site.live.bytes) / STEP
}

#[test]
fn exit_from_a_worker_writes_the_last_moment() {
    let worker = || {
        grow(3);
        std::process::exit(42)
    };
    let Some(mut child) = child(|| {
        std::thread::Builder::new()
            .stack_size(64 << 10)
            .spawn(worker)
            .unwrap()
            .join()
            .unwrap()
    }) else {
        return;
    };
    assert_eq!(child.env("HEAPLINE", "heap.json").run().0.code(), Some(42));
    assert_eq!(grown(&child.profile("heap.json")), 3);
    assert!(!child.profile("heap.json").unfinished);
}

#[test]
fn a_signal_leaves_a_whole_profile_from_after_the_last_growth() {
    let body = || {
        let _profiler = Profiler::builder()
            .output("heap.json")
            .write_interval(Duration::from_secs(3600))
            .start()
            .unwrap();
        for steps in [100, 100] {
            grow(steps);
            sleep(Duration::from_millis(300));
        }
        sleep(Duration::from_secs(3600));
    };
    let Some(mut child) = child(body) else { return };
    for signal in [libc::SIGTERM, libc::SIGKILL, libc::SIGABRT] {
        let path = child.path("heap.json");
        let (status, _) = child.run_until(|process| {
            // Whenever the file is there, it is whole.
            if path.exists() && grown(&Profile::load(&path).unwrap()) >= 160 {
                // SAFETY: it signals this test's own child, which has not been waited for.
                unsafe { libc::kill(process.id() as i32, signal) };
            }
        });
        assert_eq!(status.signal(), Some(signal));
        assert!(grown(&child.profile("heap.json")) >= 160);
        assert!(child.profile("heap.json").unfinished);
        std::fs::remove_file(path).unwrap();
    }
}

#[test]
fn a_stream_that_leads_to_a_file_is_written_only_at_the_end() {
    let body = || {
        while !std::fs::exists("heap.json").unwrap() {
            sleep(Duration::from_millis(5));
        }
    };
    let Some(mut child) = child(body) else { return };
    let printed = child.env("HEAPLINE", "/dev/stderr,heap.json").succeeds();
    assert_eq!(printed.matches("heapline itself:").count(), 1, "{printed}");
}

#[test]
fn a_full_disk_gets_one_message_and_keeps_the_last_good_file() {
    let body = || {
        while !std::fs::exists("heap.json").unwrap() {
            sleep(Duration::from_millis(5));
        }
        // SAFETY: the limit is a local. Past it a write fails, and raises `SIGXFSZ`.
        unsafe {
            libc::setrlimit(
                libc::RLIMIT_FSIZE,
                &libc::rlimit {
                    rlim_cur: 2000,
                    rlim_max: 2000,
                },
            )
        };
        grow(100);
        sleep(Duration::from_millis(1000));
    };
    let Some(mut child) = child(body) else { return };
    let printed = child.env("HEAPLINE", "heap.json").succeeds();
    assert_eq!(printed.matches("heapline:").count(), 1, "{printed}");
    assert!(printed.contains("heap.json") && grown(&child.profile("heap.json")) == 0);
    assert_eq!(std::fs::read_dir(child.path("")).unwrap().count(), 1);
}

#[test]
fn rewrites_stop_reading_allocator_statistics_that_are_slow() {
    static READINGS: AtomicU32 = AtomicU32::new(0);
    struct Slow;
    impl heapline::AllocatorStats for Slow {
        fn usage(&self) -> Result<AllocatorUsage, String> {
            (0..20_000_000).for_each(|n| _ = std::hint::black_box(n));
            READINGS.fetch_add(1, Relaxed);
            Ok(AllocatorUsage::default())
        }
    }
    alone(|| {
        let profiler = Profiler::builder()
            .allocator_stats(Slow)
            .output("heap.json")
            .start()
            .unwrap();
        assert!(profiler.snapshot().memory.allocator.is_some());
        while !Profile::load("heap.json").is_ok_and(|written| written.memory.allocator.is_none()) {
            sleep(Duration::from_millis(10));
        }
        assert!(READINGS.load(Relaxed) <= 2 && profiler.stop().unwrap().memory.allocator.is_some());
    });
}

#[test]
fn a_folder_that_vanishes_fails_that_output_alone() {
    alone(|| {
        std::fs::create_dir("gone").unwrap();
        let profiler = Profiler::builder()
            .output("gone/heap.json")
            .output("kept.json")
            .start()
            .unwrap();
        std::fs::rename("gone", "moved").unwrap();
        grow(1);
        let error = profiler.stop().unwrap_err();
        assert!(
            error.kind() == ErrorKind::Io && error.to_string().contains("gone"),
            "{error}"
        );
        assert_eq!(grown(&Profile::load("kept.json").unwrap()), 1);
        assert_eq!(grown(error.profile().unwrap()), 1);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn near_the_address_space_limit_new_frames_stay_unnamed_and_old_names_stay() {
    naming_stops_near(libc::RLIMIT_AS as _, 0);
}

#[cfg(target_os = "linux")]
#[test]
fn near_the_data_limit_too() {
    naming_stops_near(libc::RLIMIT_DATA as _, 5);
}

/// `column` is that of `/proc/self/statm` which counts towards the `resource`.
#[cfg(target_os = "linux")]
fn naming_stops_near(resource: u8, column: usize) {
    #[inline(never)]
    fn later() -> Vec<u8> {
        block(5000)
    }
    alone(|| {
        let profiler = Profiler::builder().start().unwrap();
        grow(1);
        drop(profiler.snapshot());
        let _later = later();
        let pages: u64 = std::fs::read_to_string("/proc/self/statm")
            .unwrap()
            .split(' ')
            .nth(column)
            .unwrap()
            .parse()
            .unwrap();
        let limit = pages * 4096 + (16 << 20);
        // SAFETY: the limit is a local.
        unsafe {
            libc::setrlimit(
                resource.into(),
                &libc::rlimit {
                    rlim_cur: limit,
                    rlim_max: limit,
                },
            )
        };
        let profile = profiler.snapshot();
        assert_eq!(
            (
                grown(&profile),
                sum_under(&profile, "::later", |site| site.live.bytes)
            ),
            (1, 0)
        );
        assert!(
            profile
                .notes
                .iter()
                .any(|note| note.contains("near its limit"))
        );
        assert!(
            profile.modules[0].build_id.is_some()
                && profile.frames.iter().all(|frame| frame.module.is_some())
        );
    });
}
