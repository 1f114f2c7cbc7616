//! The thread that has the outputs rewritten, and calls the program back.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::memory::Asker;
use super::run::Run;
use crate::Profile;
use crate::hook::context;

pub(super) type Callback = Box<dyn FnMut(Profile) + Send>;

#[derive(Default)]
pub(super) struct Callbacks {
    pub reports: Vec<(Duration, Callback)>,
    pub alarms: Vec<(u64, Callback)>,
}

pub(super) const LOOK_EVERY: Duration = Duration::from_millis(25);
pub(super) const IDLE_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct Reporter {
    run: Arc<Run>,
    schedule: Option<Schedule>,
    callbacks: Callbacks,
}

impl Reporter {
    pub fn new(run: Arc<Run>, rewrites: bool, callbacks: Callbacks) -> Reporter {
        let schedule = rewrites.then(|| Schedule::new(run.settings.write_interval));
        Reporter {
            run,
            schedule,
            callbacks,
        }
    }

    pub fn run(self) {
        let Reporter {
            run,
            mut schedule,
            callbacks:
                Callbacks {
                    mut reports,
                    mut alarms,
                },
        } = self;
        let began = Instant::now();
        let is_idle = schedule.is_none() && alarms.is_empty() && reports.is_empty();
        let pause = reports
            .iter()
            .map(|(every, _)| *every)
            .fold(if is_idle { IDLE_PAUSE } else { LOOK_EVERY }, Duration::min);
        let mut reported = vec![began; reports.len()];
        while run.sleep_until(Instant::now() + pause) {
            if run.is_all_that_is_left.load(SeqCst) {
                // As the program's last thread would have. This one has its descriptors to flush to.
                run_programs_code(&run, || std::process::exit(0));
            }
            for (threshold, (_, alarm)) in alarms.iter_mut().enumerate() {
                let is_crossed = run.watch().take_crossing(threshold);
                if is_crossed {
                    call_back(&run, alarm);
                }
            }
            let (low, level) = run.watch().take_levels();
            if let Some(schedule) = &mut schedule
                && schedule.is_due(began.elapsed(), low, level)
            {
                let (cost, naming) = run.rewrite();
                schedule.wrote(began.elapsed(), level, cost, naming);
            }
            for ((every, report), reported) in reports.iter_mut().zip(&mut reported) {
                if reported.elapsed() >= *every {
                    // Late reports are not made up for, and punctual ones do not drift.
                    *reported = if reported.elapsed() / 2 < *every {
                        *reported + *every
                    } else {
                        Instant::now()
                    };
                    call_back(&run, report);
                }
            }
        }
    }
}

fn call_back(run: &Run, callback: &mut Callback) {
    let profile = run.snapshot_in_background(Asker::Program).profile;
    run_programs_code(run, || callback(profile));
}

fn run_programs_code(run: &Run, code: impl FnOnce()) {
    run.is_calling_back.store(true, SeqCst);
    if !run.is_stopping.load(SeqCst) {
        // Its panic has printed a message, and must not end the rewriting of the outputs.
        let _ = catch_unwind(AssertUnwindSafe(|| context::as_program(code)));
    }
    run.is_calling_back.store(false, SeqCst);
}

/// When to rewrite the outputs. Times are since the start.
struct Schedule {
    interval: Duration,
    written: Duration,
    /// The highest level at any write.
    record_bytes: u64,
    /// The lowest level since the last write.
    low_bytes: u64,
    /// What growth is measured from. It rises with each write, and falls with the level.
    base_bytes: u64,
    /// It does not fall again until the last regrowth is paid for, so a sawtooth runs ahead by one
    /// tooth at most.
    base_falls_at: Duration,
    /// When the writes so far are paid for, at a second in every [`Schedule::SECONDS_PER_SECOND`].
    paid_at: Duration,
    /// When the last write alone is paid for twice. Timed writes at that pace still pay off what
    /// growth has run up, so they need not wait for all of it.
    rested_at: Duration,
    /// Names are mostly found early and once, so their first seconds are free.
    free_naming: Duration,
}

impl Schedule {
    const SECONDS_PER_SECOND: u32 = 60;
    /// Memory can pass its record by a fifth only so often, so those writes may run this far ahead
    /// of paying.
    const RECORD_ADVANCE: Duration = Duration::from_secs(120);
    /// It can fall and grow back for ever, so those get less, and that in proportion to the record.
    /// Some is then always left for a higher level.
    const REGROWTH_ADVANCE: Duration = Duration::from_secs(60);
    const SOONEST: Duration = Duration::from_millis(50);

    fn new(interval: Duration) -> Schedule {
        Schedule {
            interval,
            written: Duration::ZERO,
            record_bytes: 0,
            low_bytes: 0,
            base_bytes: 0,
            base_falls_at: Duration::ZERO,
            paid_at: Duration::ZERO,
            rested_at: Duration::ZERO,
            free_naming: Duration::from_secs(2),
        }
    }

    /// `low_bytes` is the least level since the last call.
    fn is_due(&mut self, now: Duration, low_bytes: u64, level_bytes: u64) -> bool {
        self.low_bytes = self.low_bytes.min(low_bytes);
        if now >= self.base_falls_at {
            self.base_bytes = self.base_bytes.min(self.low_bytes);
        }
        let advance = if has_grown(self.record_bytes, level_bytes) {
            Some(Self::RECORD_ADVANCE)
        } else {
            let share = || level_bytes as f64 / self.record_bytes as f64;
            has_grown(self.base_bytes, level_bytes).then(|| Self::REGROWTH_ADVANCE.mul_f64(share()))
        };
        // What is recent depends on how long the run is.
        let is_stale = now - self.written >= self.interval.min(self.written / 2);
        now >= Self::SOONEST
            && (is_stale && now >= self.paid_at.min(self.rested_at)
                || advance.is_some_and(|advance| now + advance >= self.paid_at))
    }

    fn wrote(&mut self, now: Duration, level_bytes: u64, cost: Duration, naming: Duration) {
        let free = naming.min(self.free_naming);
        self.free_naming -= free;
        let price = cost.saturating_sub(free) * Self::SECONDS_PER_SECOND;
        self.paid_at = self.paid_at.max(now) + price;
        self.rested_at = now + 2 * price;
        self.written = now;
        if self.base_bytes < self.record_bytes && has_grown(self.base_bytes, level_bytes) {
            self.base_falls_at = self.paid_at;
        }
        self.base_bytes = self.base_bytes.max(level_bytes);
        self.record_bytes = self.record_bytes.max(level_bytes);
        self.low_bytes = level_bytes;
    }
}

fn has_grown(from_bytes: u64, to_bytes: u64) -> bool {
    to_bytes > from_bytes.saturating_add(from_bytes / 5)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times of an hour's writes, if each costs `cost`.
    fn writes(cost: Duration, level_bytes: impl Fn(Duration) -> u64) -> Vec<Duration> {
        let mut schedule = Schedule::new(Duration::from_secs(10));
        let write = |&now: &Duration| {
            let is_due = schedule.is_due(now, level_bytes(now), level_bytes(now));
            is_due
                .then(|| schedule.wrote(now, level_bytes(now), cost, Duration::ZERO))
                .is_some()
        };
        (1..3600 * 40)
            .map(|look| LOOK_EVERY * look)
            .filter(write)
            .collect()
    }

    #[test]
    fn cheap_writes_keep_the_interval() {
        let writes = writes(Duration::from_millis(5), |_| 1 << 20);
        assert_eq!(
            writes.windows(2).map(|pair| pair[1] - pair[0]).max(),
            Some(Duration::from_secs(10))
        );
    }

    #[test]
    fn costly_writes_stay_under_two_percent_however_memory_grows() {
        let cost = Duration::from_secs(3);
        assert!(
            cost * writes(cost, |now| now.as_millis() as u64).len() as u32
                <= Duration::from_secs(72)
        );
    }

    #[test]
    fn growth_back_to_an_earlier_level_is_written_too() {
        let level = |now: Duration| match now.as_millis() as u64 {
            ..300 => 200,
            300..100_000 => 2,
            ms => (2 + (ms - 100_000) / 2).min(200),
        };
        let killed = Duration::from_millis(100_425);
        for cost in [1, 20, 100].map(Duration::from_millis) {
            let writes = writes(cost, level);
            let last = *writes.iter().rfind(|&&now| now <= killed).unwrap();
            assert!(level(last) * 6 / 5 >= 200, "{cost:?}: {last:?}");
        }
    }

    #[test]
    fn a_sawtooth_stays_under_two_percent() {
        for cost in [5, 200, 3000].map(Duration::from_millis) {
            let writes = writes(cost, |now| 10 + now.as_millis() as u64 % 500);
            assert!(cost * writes.len() as u32 <= Duration::from_secs(72));
        }
    }

    #[test]
    fn a_sawtooth_runs_little_ahead_in_a_short_run() {
        let (cost, end) = (Duration::from_millis(5), Duration::from_secs(60));
        let writes = writes(cost, |now| 10 + now.as_millis() as u64 % 500);
        assert!(cost * writes.partition_point(|&now| now <= end) as u32 <= end / 50);
    }

    #[test]
    fn a_sawtooth_puts_off_neither_timed_writes_nor_a_record() {
        let jump = Duration::from_millis(1_001_025);
        let level = |now: Duration| match now.as_millis() as u64 {
            _ if now >= jump => 1000,
            ms @ ..1_000_000 => 10 + ms % 500,
            _ => 10,
        };
        let writes = writes(Duration::from_millis(50), level);
        let longest = writes.windows(2).map(|pair| pair[1] - pair[0]).max();
        assert!(longest == Some(Duration::from_secs(10)) && writes.contains(&jump));
    }

    #[test]
    fn growth_by_a_fifth_is_written_at_once() {
        let jump = Duration::from_millis(1_001_025);
        assert!(
            writes(Duration::from_millis(500), |now| if now < jump {
                1000
            } else {
                1201
            })
            .contains(&jump)
        );
    }
}
