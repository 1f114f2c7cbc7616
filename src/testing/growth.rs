//! Tells memory that fills and then holds from memory that keeps growing.

use std::time::{Duration, Instant};

use super::LeakCheck;
use crate::Bytes;

/// Each round is as long as all before it, so a `Vec` that doubles does so in every round.
const FIRST_ROUND: u32 = 8;
/// A quiet round passes from this many runs on. Until then growth may just be rare.
const FEWEST_RUNS: u32 = 256;
const MOST_RUNS: u32 = 16_384;
/// Slow work is judged by the round in which this runs out, if that is not the first.
const TIME_ALLOWED: Duration = Duration::from_secs(10);
const READINGS_PER_ROUND: u32 = 8;

/// Runs `work` again and again, and fails if the memory that it keeps does not stop growing.
///
/// Memory is counted as in a [`LeakCheck`], but initialisers and libraries' caches must stop
/// growing too. `work` runs in rounds, each as long as all before it, from 256 to 16,384 times in
/// all, and passes at the first round without growth. So a cache may fill for up to 4,096 runs.
/// Slow work gets no new round after 10 s.
///
/// ```
/// # #[global_allocator] static ALLOC: heapline::Allocator = heapline::Allocator::system();
/// # fn main() {
/// let mut recent = std::collections::VecDeque::new();
/// heapline::assert_no_growth(|| {
///     recent.push_front(String::from("entry"));
///     recent.truncate(100);
/// });
/// # }
/// ```
///
/// # Panics
/// If it keeps growing, or heapline's allocator is not installed.
#[track_caller]
pub fn assert_no_growth<T>(mut work: impl FnMut() -> T) {
    let check = LeakCheck::start().counting_caches();
    let (mut runs, mut working, mut most_before, mut typical_before) = (0, Duration::ZERO, 0, 0);
    loop {
        let length = runs.max(FIRST_ROUND);
        let mut readings = [(); READINGS_PER_ROUND as usize].map(|()| {
            let began = Instant::now();
            (0..length / READINGS_PER_ROUND).for_each(|_| drop(work()));
            working += began.elapsed();
            let held = check.inspect();
            held.bytes() + held.pool_bytes()
        });
        readings.sort_unstable();
        let [least, .., most] = readings;
        // The floor matters too: one early reading, raised by a thread that was still ending, must
        // not hide a slow leak.
        let is_quiet = most <= most_before && least <= typical_before;
        runs += length;
        let is_last = runs >= MOST_RUNS || working >= TIME_ALLOWED && runs > FIRST_ROUND;
        if is_quiet && (runs >= FEWEST_RUNS || is_last) {
            return check.abandon();
        }
        if is_last {
            let leaks = check.finish();
            let held = leaks.bytes() + leaks.pool_bytes();
            let (from, to, half) = (Bytes(typical_before), Bytes(held), runs / 2);
            assert!(
                held <= typical_before,
                "heapline: memory keeps growing: about {from} was kept within {half} runs, and {to} after {runs}\n{}",
                leaks.details()
            );
            return;
        }
        (most_before, typical_before) = (most_before.max(most), readings[readings.len() / 2]);
    }
}
