//! The thread that rewrites the outputs and calls the program back.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use super::run::Run;
use crate::Profile;
use crate::hook::context;
use crate::os::clock;
use crate::stack::Naming;

pub(super) type Callback = Box<dyn FnMut(Profile) + Send>;

#[derive(Default)]
pub(super) struct Callbacks {
    pub reports: Vec<(Duration, Callback)>,
    pub alarms: Vec<(u64, Callback)>,
}

const LOOK_EVERY: Duration = Duration::from_millis(25);

pub(super) struct Reporter {
    run: Arc<Run>,
    schedule: Option<Schedule>,
    callbacks: Callbacks,
}

impl Reporter {
    /// There is none if it would have nothing to do.
    pub fn new(run: Arc<Run>, rewrites: bool, callbacks: Callbacks) -> Option<Reporter> {
        let schedule = rewrites.then(|| Schedule::new(run.settings.write_interval));
        (rewrites || !callbacks.reports.is_empty() || !callbacks.alarms.is_empty()).then_some(
            Reporter {
                run,
                schedule,
                callbacks,
            },
        )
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
        let pause = reports
            .iter()
            .map(|(every, _)| *every)
            .fold(LOOK_EVERY, Duration::min);
        let (mut reported, mut ringing) = (vec![began; reports.len()], vec![false; alarms.len()]);
        while run.sleep_until(Instant::now() + pause) {
            let level = run.level_bytes.load(Relaxed);
            for ((bytes, alarm), ringing) in alarms.iter_mut().zip(&mut ringing) {
                if level >= *bytes && !*ringing {
                    call_back(&run, alarm);
                }
                *ringing = level
                    >= if *ringing {
                        *bytes - *bytes / 10
                    } else {
                        *bytes
                    };
            }
            if let Some(schedule) = &mut schedule
                && schedule.is_due(began.elapsed(), level)
            {
                let (naming, cost) = clock::timed(|| run.rewrite());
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
    let profile = run.snapshot(Naming::Resolve);
    run.is_calling_back.store(true, SeqCst);
    if !run.is_stopping.load(SeqCst) {
        // Its panic has printed a message, and must not end the rewriting of the outputs.
        let _ = catch_unwind(AssertUnwindSafe(|| {
            context::as_program(|| callback(profile))
        }));
    }
    run.is_calling_back.store(false, SeqCst);
}

/// When to rewrite the outputs. Times are since the start.
struct Schedule {
    interval: Duration,
    written: Duration,
    /// The highest level at any write.
    level_bytes: u64,
    /// When the writes so far are paid for, at a second in every [`Schedule::SECONDS_PER_SECOND`].
    paid_at: Duration,
    /// Names are mostly found early and once, so their first seconds are free.
    free_naming: Duration,
}

impl Schedule {
    const SECONDS_PER_SECOND: u32 = 60;
    /// Memory can grow by a fifth only so often, so those writes may run this far ahead of paying.
    const GROWTH_ADVANCE: Duration = Duration::from_secs(120);
    const SOONEST: Duration = Duration::from_millis(50);

    fn new(interval: Duration) -> Schedule {
        Schedule {
            interval,
            written: Duration::ZERO,
            level_bytes: 0,
            paid_at: Duration::ZERO,
            free_naming: Duration::from_secs(2),
        }
    }

    fn is_due(&self, now: Duration, level_bytes: u64) -> bool {
        let has_grown = level_bytes > self.level_bytes.saturating_add(self.level_bytes / 5);
        // What is recent depends on how long the run is.
        let is_stale = now - self.written >= self.interval.min(self.written / 2);
        now >= Self::SOONEST
            && (is_stale && now >= self.paid_at
                || has_grown && now + Self::GROWTH_ADVANCE >= self.paid_at)
    }

    fn wrote(&mut self, now: Duration, level_bytes: u64, cost: Duration, naming: Duration) {
        let free = naming.min(self.free_naming);
        self.free_naming -= free;
        self.paid_at = self.paid_at.max(now) + cost.saturating_sub(free) * Self::SECONDS_PER_SECOND;
        self.written = now;
        self.level_bytes = self.level_bytes.max(level_bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times of an hour's writes, if each costs `cost`.
    fn writes(cost: Duration, level_bytes: impl Fn(Duration) -> u64) -> Vec<Duration> {
        let mut schedule = Schedule::new(Duration::from_secs(10));
        let write = |&now: &Duration| {
            let is_due = schedule.is_due(now, level_bytes(now));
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
