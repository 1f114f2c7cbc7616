//! Uses all of heapline from several threads at once, and checks the figures. `.ci/sanitize` runs
//! it under memory and race checkers. The argument is how many rounds each thread makes.

use std::hint::black_box;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use heapline::{LeakCheck, Pool, Profiler, Region, Stacks, profile_region};

#[global_allocator]
static ALLOC: heapline::Allocator = heapline::Allocator::system();

const WORKERS: usize = 3;
/// On both sides of the size at which a block's tag moves from its end to a table.
const SIZES: [usize; 8] = [1, 24, 100, 1020, 1023, 1024, 5000, 200_000];

fn block(size: usize) -> Vec<u8> {
    black_box(vec![7; size])
}

/// Sends blocks to the next worker, and resizes or frees those of the one before.
fn work(rounds: usize, passed: Region, next: Sender<Vec<u8>>, inbox: Receiver<Vec<u8>>) {
    for round in 0..rounds {
        let size = SIZES[round % SIZES.len()];
        let sent = {
            let _passed = passed.enter();
            let _nested = profile_region!("round {}", round % 5);
            block(size)
        };
        next.send(sent).unwrap();
        for mut received in inbox.try_iter() {
            received.reserve_exact(SIZES[round % 7]);
            assert!(received.iter().take(2000).all(|&byte| byte == 7));
        }
        let mut grown = block(10);
        for size in SIZES {
            grown.resize(size, 0);
            grown.shrink_to_fit();
        }
        let _texture = Pool::named("textures").track(size as u64);
        match round % 16 {
            0 => measure_a_block(size),
            8 => find_a_leak(size),
            _ => {}
        }
    }
    drop(next);
    inbox.into_iter().for_each(drop);
}

fn measure_a_block(size: usize) {
    let ((), stats) = heapline::measure(|| drop(block(size)));
    assert_eq!(
        (stats.allocations, stats.peak_bytes, stats.live_bytes),
        (1, size as u64, 0)
    );
}

/// The block comes from a thread that ends, so shards also change hands.
fn find_a_leak(size: usize) {
    let check = LeakCheck::start();
    let kept = thread::spawn(move || block(size)).join().unwrap();
    let leaks = check.finish();
    assert_eq!(leaks.bytes(), kept.len() as u64, "{leaks}");
}

fn stress(stacks: Stacks, rounds: usize) {
    let profiler = Profiler::builder()
        .stacks(stacks)
        .interval(Duration::from_millis(1))
        .start()
        .unwrap();
    let passed = Region::named(&format!("{stacks:?}"));
    let (mut senders, inboxes): (Vec<_>, Vec<_>) = (0..WORKERS).map(|_| mpsc::channel()).unzip();
    senders.rotate_left(1);
    let workers: Vec<_> = senders
        .into_iter()
        .zip(inboxes)
        .map(|(next, inbox)| thread::spawn(move || work(rounds, passed, next, inbox)))
        .collect();
    for look in 0.. {
        black_box((heapline::stats(), passed.stats()));
        match look % 4 {
            0 => drop(profiler.snapshot_unnamed()),
            1 => heapline::reset_peak(),
            2 => heapline::checkpoint("look"),
            _ => profiler.reset("again"),
        }
        if workers.iter().all(|worker| worker.is_finished()) {
            break;
        }
        thread::sleep(Duration::from_millis(5));
    }
    for worker in workers {
        worker.join().unwrap();
    }
    assert_eq!(profiler.stop().unwrap().bad_frees, 0);
    let stats = passed.stats();
    assert_eq!(
        (stats.allocations, stats.live_blocks, stats.live_bytes),
        ((WORKERS * rounds) as u64, 0, 0)
    );
    assert_eq!(Pool::named("textures").stats().live_bytes, 0);
}

fn main() {
    let rounds = std::env::args().nth(1);
    let rounds = rounds.map_or(200, |rounds| rounds.parse().expect("a number of rounds"));
    for stacks in [
        Stacks::Off,
        Stacks::Auto,
        Stacks::Sampled { bytes: 4096 },
        Stacks::Every,
    ] {
        stress(stacks, rounds);
        println!("{stacks:?}: the figures are right");
    }
}
