//! The thread that opens files, with [descriptors of its own](os::take_own_descriptors).
//!
//! It lasts as long as the run. A `std` thread that starts or ends holds a lock that a child, forked
//! at that moment, would wait for when it exits.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use parking_lot::Mutex;

use crate::hook::threads::spawn_own;
use crate::os;

type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

#[derive(Default)]
pub(super) struct Writer(Mutex<Option<(Sender<Job<'static>>, JoinHandle<()>)>>);

impl Writer {
    pub fn start(&self) -> io::Result<()> {
        let (sender, jobs) = mpsc::channel::<Job>();
        let thread = spawn_own("write", || {
            os::take_own_descriptors();
            jobs.into_iter().for_each(|job| job());
        })?;
        *self.0.lock() = Some((sender, thread));
        Ok(())
    }

    /// Runs `work` on the thread and waits for it. With no thread, it runs on this one.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let Some(jobs) = self.0.lock().as_ref().map(|(jobs, _)| jobs.clone()) else {
            return work();
        };
        let (sender, done) = mpsc::sync_channel(1);
        let job: Job = Box::new(move || _ = sender.send(catch_unwind(AssertUnwindSafe(work))));
        // SAFETY: the thread runs every job while a sender lives, and what this one borrows
        // outlasts the wait below, which ends only once `work` has.
        let job = unsafe { std::mem::transmute::<Job, Job<'static>>(job) };
        let _ = jobs.send(job);
        let done = done.recv().expect("the writer outlives its senders");
        done.unwrap_or_else(|panic| resume_unwind(panic))
    }

    pub fn stop(&self) {
        let running = self.0.lock().take();
        if let Some((jobs, thread)) = running {
            drop(jobs);
            let _ = thread.join();
        }
    }
}
