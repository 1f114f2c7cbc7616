//! Real programs with a planted fault each. The fault must be found, and nothing else.

use std::collections::VecDeque;
use std::hint::black_box;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, mem, thread};

use heapline::profile::{Evidence, Pattern};
use heapline::{Profile, Profiler};

use crate::synthetic::function;

const STACKS: &str = "PLANTED_STACKS";
const RUN: Duration = Duration::from_secs(3);

/// Profiles `program` under `Every`, under `Auto`, and sampled as `Auto` would a busier program.
/// Each is a process of its own, since a profiler sees all of one.
/// What the program returns stays live.
fn profile_of<T>(test: &str, program: impl FnOnce() -> T, check: impl FnOnce(&Profile)) {
    if let Ok(stacks) = env::var(STACKS) {
        let profiler = Profiler::builder()
            .stacks(stacks.parse().unwrap())
            .start()
            .unwrap();
        let _held = black_box(program());
        let profile = profiler.stop().unwrap();
        println!("{profile}");
        return check(&profile);
    }
    let children = ["every", "auto", "128KiB"].map(|stacks| {
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args(["--exact", &format!("planted::{test}"), "--nocapture"])
            .env(STACKS, stacks);
        (
            stacks,
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    });
    for (stacks, output) in
        children.map(|(stacks, child)| (stacks, child.wait_with_output().unwrap()))
    {
        let [out, err] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(
            output.status.success() && out.contains("1 passed"),
            "under {stacks}:\n{out}\n{err}"
        );
    }
}

/// Calls `step` `count` times, evenly over the run. After a stall it catches up.
fn paced(count: u32, mut step: impl FnMut(u32)) {
    let start = Instant::now();
    for index in 0..count {
        thread::sleep((RUN * index / count).saturating_sub(start.elapsed()));
        step(index);
    }
}

/// Each finding's title, and the name of the function that it blames.
fn found(profile: &Profile) -> Vec<String> {
    let findings = profile.findings().into_iter().map(|finding| {
        let (what, origin) = match finding.evidence {
            Evidence::LeakSuspect(suspect) => (finding.title, suspect.origin),
            Evidence::Advice(advice) => (format!("{:?}", advice.remedy), Some(advice.origin)),
            _ => (finding.title, None),
        };
        let name = origin
            .as_ref()
            .and_then(|origin| function(origin).rsplit("::").next());
        format!("{what} {}", name.unwrap_or("-"))
    });
    findings.collect()
}

#[inline(never)]
fn leak(bytes: usize) {
    mem::forget(black_box(vec![1u8; bytes]));
}

#[inline(never)]
fn entry(bytes: usize) -> Vec<u8> {
    black_box(vec![2u8; bytes])
}

#[inline(never)]
fn churn(temporaries: usize) {
    for index in 0..temporaries {
        black_box(Vec::<u8>::with_capacity(512 + index % 512));
    }
}

#[inline(never)]
fn regrow(length: u64) -> Vec<u64> {
    let mut numbers = Vec::new();
    for number in 0..length {
        black_box(&mut numbers).push(number);
    }
    numbers
}

#[test]
fn steady_leak() {
    let program = || paced(3000, |_| leak(10_000));
    profile_of("steady_leak", program, |profile| {
        assert_eq!(found(profile), ["Leak suspect leak"]);
        let per_second = profile.leak_suspects()[0].bytes_per_hour / 3600.0;
        assert!((6e6..14e6).contains(&per_second), "{per_second}");
    });
}

#[test]
fn slow_leak_under_heavy_churn() {
    let program = || {
        paced(3000, |_| {
            leak(1000);
            churn(200);
        })
    };
    profile_of("slow_leak_under_heavy_churn", program, |profile| {
        assert_eq!(found(profile), ["Leak suspect leak", "Reuse churn"]);
    });
}

#[inline(never)]
fn append(log: &mut Vec<u8>) {
    log.extend_from_slice(&[3; 10_000]);
}

#[test]
#[cfg(target_os = "linux")]
fn ever_growing_vec() {
    let program = || {
        let mut log = Vec::new();
        paced(3000, |_| append(&mut log));
        log
    };
    profile_of("ever_growing_vec", program, |profile| {
        assert_eq!(found(profile), ["Leak suspect append"])
    });
}

#[test]
fn bounded_cache() {
    let program = || {
        let mut cache = VecDeque::with_capacity(1000);
        paced(3000, |_| {
            if cache.len() == 1000 {
                cache.pop_front();
            }
            cache.push_back(entry(10_000));
        });
        cache
    };
    profile_of("bounded_cache", program, |profile| {
        assert_eq!(found(profile), [""; 0])
    });
}

#[test]
fn sawtooth() {
    let program = || {
        let mut batch = Vec::with_capacity(600);
        paced(3000, |_| {
            if batch.len() == 600 {
                batch.clear();
            }
            batch.push(entry(20_000));
        });
        batch
    };
    profile_of("sawtooth", program, |profile| {
        assert_eq!(found(profile), [""; 0]);
        assert_eq!(profile.hotspots()[0].figures.pattern, Some(Pattern::Cyclic));
    });
}

#[test]
fn regrown_vec() {
    let program = || (0..500).for_each(|_| drop(regrow(10_000)));
    profile_of("regrown_vec", program, |profile| {
        assert_eq!(found(profile), ["WithCapacity regrow"])
    });
}

#[inline(never)]
fn cut_to_size() -> Box<[u8]> {
    let mut bytes = black_box(Vec::with_capacity(4096));
    bytes.resize(100, 1);
    bytes.into_boxed_slice()
}

#[test]
fn buffers_cut_to_size_and_kept() {
    let program = || (0..2000).map(|_| cut_to_size()).collect::<Vec<_>>();
    profile_of("buffers_cut_to_size_and_kept", program, |profile| {
        assert_eq!(profile.advice(), []);
        let hotspot = &profile.hotspots()[0];
        assert_eq!(hotspot.figures.lifetimes.iter().sum::<u64>(), 0);
        for &site in &hotspot.sites {
            let site = &profile.sites[site as usize];
            assert_eq!(site.shrunk, Some(site.reallocated));
        }
    });
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn fragmented_heap() {
    const HALF: u64 = 50_000_000;
    let program = || {
        let mut blocks: Vec<_> = (0..HALF / 2000).map(|_| Some(entry(4000))).collect();
        blocks.iter_mut().step_by(2).for_each(|block| *block = None);
        // On a busy machine the filling is slow enough to be growth, so show that it has ended.
        thread::sleep(RUN / 6);
        blocks
    };
    profile_of("fragmented_heap", program, |profile| {
        let rss = profile.rss_breakdown().unwrap();
        let Some(kept) = rss.kept_free_bytes else {
            return assert!(rss.allocator_unknown.unwrap().contains("2.33"));
        };
        assert_eq!(found(profile), ["Fragmentation -"]);
        assert!(kept.abs_diff(HALF) < HALF / 5, "{rss:?}");
        assert!((0.4..0.6).contains(&rss.fragmentation.unwrap()), "{rss:?}");
    });
}
