//! The thread that takes the ticks.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::recording::Recording;
use super::reporter::{IDLE_PAUSE, LOOK_EVERY};
use super::run::Run;
use crate::hook::threads;
use crate::os;

/// If the level `is_watched`, it is read often even between ticks that are far apart.
pub(super) fn poll(run: &Run, is_watched: bool) {
    os::take_own_descriptors();
    let look_every = if is_watched { LOOK_EVERY } else { IDLE_PAUSE };
    let mut counted_threads = Instant::now();
    let mut work_at = |due, work: &dyn Fn(&mut Recording)| {
        run.sleep_until(due).then_some(())?;
        if counted_threads.elapsed() >= IDLE_PAUSE {
            counted_threads = Instant::now();
            run.is_all_that_is_left
                .store(threads::only_own_are_left(), SeqCst);
        }
        let mut recording = run.recording.lock();
        let began = Instant::now();
        work(&mut recording);
        let spent = began.elapsed();
        recording.polling += spent;
        Some(spent)
    };
    let (mut due, mut spent) = (Instant::now(), Duration::ZERO);
    loop {
        // Ticks that were missed are not made up for, and costly ones come less often.
        let pause = run
            .settings
            .interval
            .max(spent.min(Duration::from_millis(20)) * 10);
        due = due
            .checked_add(pause)
            .unwrap_or(due + Duration::from_secs(1 << 30))
            .max(Instant::now());
        while due > Instant::now() + 2 * look_every {
            if work_at(Instant::now() + look_every, &Recording::look).is_none() {
                return;
            }
        }
        match work_at(due, &|recording| _ = recording.tick(&run.gpus.fresh())) {
            Some(tick) => spent = tick,
            None => return,
        }
    }
}
