//! A running profiler: its threads, and the one final write however it ends.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Once};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::builder::Settings;
use super::destination::{Destination, Output, complain};
use super::draft::{self, Draft, Named};
use super::memory::{AllocatorReader, Asker, set_memory};
use super::poller::poll;
use super::recording::{Recording, blank_profile};
use super::reporter::{Callbacks, Reporter};
use super::watch::Watch;
use super::writer::Writer;
use crate::hook::threads::{self, spawn_own};
use crate::hook::{self, Peak, Visit, regions, session};
use crate::os::{self, clock};
use crate::profile::AllocatorUsage;
use crate::stack::{self, Naming};
use crate::table::Lock;
use crate::timeline::gpu_watch::GpuWatch;
use crate::{Error, ErrorKind, Profile};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Environment,
    Code,
}

pub(super) struct Run {
    origin: Origin,
    /// A forked child inherits this struct, but not the threads, nor any right to the outputs.
    pid: u32,
    pub settings: Settings,
    pub recording: Mutex<Recording>,
    pub gpus: GpuWatch,
    allocator: AllocatorReader,
    /// Held from each snapshot to the end of its writing, so that an older one never wins. `None`
    /// after the last.
    outputs: Mutex<Option<Vec<Output>>>,
    poller: Mutex<Option<JoinHandle<()>>>,
    reporter: Mutex<Option<JoinHandle<()>>>,
    writer: Writer,
    pub is_stopping: AtomicBool,
    /// A callback may wait for the thread that is stopping the run, so it is not waited for.
    pub is_calling_back: AtomicBool,
    /// The program's last thread has ended, and only this run's keep the process alive.
    pub is_all_that_is_left: AtomicBool,
}

/// Protects starting a run, and holds it until its final write is done.
static CURRENT: Lock<Option<Arc<Run>>> = Lock::new(None);

impl Run {
    pub fn current() -> Option<Arc<Run>> {
        CURRENT.lock().clone().filter(|run| !run.is_inherited())
    }

    fn is_inherited(&self) -> bool {
        self.pid != std::process::id()
    }

    pub fn start(
        origin: Origin,
        settings: Settings,
        destinations: Vec<Destination>,
        callbacks: Callbacks,
    ) -> Result<Arc<Run>, Error> {
        let no_thread = |error| {
            Error::new(
                ErrorKind::Io,
                format_args!("the profiler's threads could not be started: {error}"),
            )
        };
        let mut current = CURRENT.lock();
        match &*current {
            Some(run) if run.is_inherited() => std::mem::forget(current.take()),
            Some(run) if run.origin == Origin::Code => {
                let remedy = "a profiler is running already: stop or drop it first, or begin a new profile with its `reset`";
                return Err(Error::new(ErrorKind::AlreadyRunning, remedy));
            }
            Some(run) => {
                run.stop_threads();
                run.outputs.lock().take();
                run.writer.stop();
            }
            None => {}
        }
        let mut outputs = Vec::<Output>::new();
        for destination in destinations {
            if outputs
                .iter()
                .all(|output| output.destination != destination)
            {
                outputs.push(Output::new(destination));
            }
        }
        let rewrites = outputs
            .iter()
            .any(|output| output.destination.is_rewritable());
        let is_watched = rewrites || !callbacks.alarms.is_empty();
        let opens_files = is_watched || !outputs.is_empty() || !callbacks.reports.is_empty();
        let watch = Watch::new(callbacks.alarms.iter().map(|&(bytes, _)| bytes));
        let run = Arc::new(Run {
            origin,
            pid: std::process::id(),
            gpus: GpuWatch::start(settings.gpus.clone(), settings.interval).map_err(no_thread)?,
            recording: Mutex::new(Recording::begin(&settings, settings.label.clone(), watch)),
            settings,
            outputs: Mutex::new(Some(outputs)),
            allocator: AllocatorReader::default(),
            poller: Mutex::new(None),
            reporter: Mutex::new(None),
            writer: Writer::default(),
            is_stopping: AtomicBool::new(false),
            is_calling_back: AtomicBool::new(false),
            is_all_that_is_left: AtomicBool::new(false),
        });
        let start_threads = || {
            if opens_files {
                run.writer.start()?;
            }
            let (polled, reporter) = (run.clone(), Reporter::new(run.clone(), rewrites, callbacks));
            *run.poller.lock() = Some(spawn_own("poll", move || poll(&polled, is_watched))?);
            *run.reporter.lock() = Some(spawn_own("report", || reporter.run())?);
            Ok(())
        };
        start_threads().map_err(no_thread).inspect_err(|_| {
            run.stop_threads();
            run.writer.stop();
            session::stop();
        })?;
        *current = Some(run.clone());
        drop(current);
        finish_at_exit();
        Ok(run)
    }

    pub fn watch(&self) -> MappedMutexGuard<'_, Watch> {
        MutexGuard::map(self.recording.lock(), |recording| &mut recording.watch)
    }

    /// Answers false as soon as the run is stopping.
    pub fn sleep_until(&self, due: Instant) -> bool {
        while !self.is_stopping.load(SeqCst) {
            match due.checked_duration_since(Instant::now()) {
                Some(left) => thread::park_timeout(left),
                None => return true,
            }
        }
        false
    }

    pub fn checkpoint(&self, label: &str) {
        let mut recording = self.recording.lock();
        recording.tick(&self.gpus.fresh());
        recording.recorder.store().checkpoint(label);
    }

    pub fn reset(&self, label: &str) {
        if !self.is_inherited() {
            self.recording.lock().reset(&self.settings, label);
        }
    }

    pub fn snapshot(&self, naming: Naming) -> Profile {
        if self.is_inherited() {
            let totals = regions::read(regions::ROOT, Peak::User, Visit::Look).stats;
            let note = "This profiler is the parent process's. A forked child must start its own.";
            return Profile {
                totals,
                notes: vec![note.into()],
                ..blank_profile()
            };
        }
        self.name(self.draft(self.read_allocator(Asker::Program)), naming)
            .profile
    }

    /// As `snapshot`, while the program is not waiting and may do anything with its descriptors.
    pub fn snapshot_in_background(&self, asker: Asker) -> Named {
        // This may be the program's code.
        let usage = self.read_allocator(asker);
        self.writer
            .run(|| self.name(self.draft(usage), Naming::Resolve))
    }

    fn read_allocator(&self, asker: Asker) -> (Result<AllocatorUsage, String>, Duration) {
        clock::timed(|| self.allocator.read(&self.settings, asker))
    }

    fn draft(&self, (usage, reading): (Result<AllocatorUsage, String>, Duration)) -> Draft {
        let ((profile, sites, rss_peak), cost) = clock::timed(|| {
            let mut recording = self.recording.lock();
            let memory = recording.rss_peak.read(usage);
            let (mut profile, sites) = recording.snapshot(&self.settings, &self.gpus.fresh());
            let rss_peak = recording.rss_peak;
            drop(recording);
            set_memory(&mut profile, memory);
            match self.gpus.latest() {
                Ok(gpus) => profile.gpus = gpus,
                Err(reason) => profile.gpus_unknown = Some(reason),
            }
            (profile, sites, rss_peak)
        });
        Draft {
            profile,
            sites,
            rss_peak,
            cost: reading + cost,
        }
    }

    fn name(&self, draft: Draft, naming: Naming) -> Named {
        let named = draft.name(naming);
        self.recording.lock().reporting += named.cost;
        named
    }

    /// Rewrites the files. Answers the time that took, and the part that went to reading debug info.
    pub fn rewrite(&self) -> (Duration, Duration) {
        let Some(outputs) = &mut *self.outputs.lock() else {
            return Default::default();
        };
        let mut named = self.snapshot_in_background(Asker::Rewrite);
        named.profile.unfinished = true;
        named
            .profile
            .notes
            .push("This was written while the program was still running.".into());
        let files = outputs
            .iter_mut()
            .filter(|output| output.destination.is_rewritable());
        let writing = files
            .map(|output| output.write_or_complain(&named.profile, &self.writer))
            .sum();
        self.recording.lock().reporting += writing;
        (named.cost + writing, named.reading_debug_info)
    }

    fn stop_threads(&self) {
        self.is_stopping.store(true, SeqCst);
        let (poller, reporter) = (self.poller.lock().take(), self.reporter.lock().take());
        poller
            .iter()
            .chain(&reporter)
            .for_each(|thread| thread.thread().unpark());
        for thread in poller
            .into_iter()
            .chain(reporter.filter(|_| !self.is_calling_back.load(SeqCst)))
        {
            // A panic there has printed its own message.
            let _ = thread.join();
        }
    }

    /// Stops the threads, and gives the outputs to `write` unless another ending already has.
    fn end<T>(&self, write: impl FnOnce(&mut [Output], Draft) -> T) -> Option<T> {
        if self.is_inherited() {
            return None;
        }
        // First, so that waiting for a rewrite does not lengthen the profile.
        let was_swollen = stack::is_reading_debug_info();
        let mut draft = self.draft(self.read_allocator(Asker::Program));
        let is_swollen = was_swollen || stack::is_reading_debug_info();
        self.stop_threads();
        let mut outputs = self.outputs.lock();
        if is_swollen {
            draft.profile.overhead.heap_bytes = draft::own_heap_bytes();
            let (usage, _) = self.read_allocator(Asker::Program);
            set_memory(&mut draft.profile, draft.rss_peak.read(usage));
        }
        let written = write(&mut outputs.take()?, draft);
        drop(outputs);
        self.writer.stop();
        session::stop();
        let finished = CURRENT
            .lock()
            .take_if(|current| std::ptr::eq(&**current, self));
        drop(finished);
        Some(written)
    }

    pub fn stop(self: &Arc<Self>) -> Result<Profile, Error> {
        let stop = |run: &Run| {
            run.end(|outputs, draft| {
                let profile = run.last_profile(draft);
                let results: Vec<_> = outputs
                    .iter()
                    .map(|output| output.destination.write(&profile, &run.writer).0)
                    .collect();
                match results.into_iter().find_map(Result::err) {
                    Some(error) => Err(error.with_profile(profile)),
                    None => Ok(profile),
                }
            })
        };
        self.on_own_thread(stop)
            .unwrap_or_else(|| Ok(self.snapshot(Naming::Resolve)))
    }

    /// Ends the run where there is nobody to give the profile or an error to.
    pub fn finish(self: &Arc<Self>) {
        if self.is_inherited() {
            // Dropping it would touch threads and locks that are the parent's.
            return std::mem::forget(self.clone());
        }
        if self
            .outputs
            .try_lock()
            .is_some_and(|outputs| outputs.is_none())
        {
            return;
        }
        self.on_own_thread(|run| {
            run.end(|outputs, draft| {
                if !outputs.is_empty() {
                    let profile = run.last_profile(draft);
                    outputs
                        .iter_mut()
                        .for_each(|output| _ = output.write_or_complain(&profile, &run.writer));
                }
            })
        });
    }

    /// The program may have used up its descriptors.
    fn last_profile(&self, draft: Draft) -> Profile {
        self.writer.run(|| draft.name(Naming::Resolve).profile)
    }

    /// The caller's stack may be small, and a write may raise a signal such as `SIGXFSZ`.
    fn on_own_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: fn(&Run) -> Option<T>,
    ) -> Option<T> {
        let (run, (started, has_started)) = (self.clone(), mpsc::channel());
        os::wait_for_loader();
        let spawned = spawn_own("end", move || {
            os::wait_for_loader();
            os::wait_for_module_list();
            let _ = started.send(());
            work(&run)
        });
        let Ok(thread) = spawned else {
            return work(self);
        };
        // Whoever holds one of the loader's locks now may never let go. Short waits do not run out in a suspension.
        let wait = || has_started.recv_timeout(Duration::from_millis(100));
        if (0..50).all(|_| wait() == Err(RecvTimeoutError::Timeout)) {
            complain(
                "the profile ended under the dynamic loader's lock, so its last moments may be missing",
            );
            return None;
        }
        thread.join().ok()?
    }
}

fn finish_at_exit() {
    extern "C" fn finish() {
        if !threads::is_interrupting_the_hook() {
            hook::own(|| Run::current().inspect(Run::finish));
        }
    }
    static HOOKED: Once = Once::new();
    HOOKED.call_once(|| {
        os::on_exit(finish);
        if os::PANIC_ABORTS && !thread::panicking() {
            let earlier = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                earlier(panic);
                // One of heapline's own threads would wait for itself.
                if !hook::context::is_own() {
                    finish();
                }
            }));
        }
    });
}
