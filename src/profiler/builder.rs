//! A profiler's settings.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::destination::Destination;
use super::reporter::{Callback, Callbacks};
use super::run::{Origin, Run};
use super::{Profiler, environment};
use crate::stack::{MAX_DEPTH, OWN_FRAMES};
use crate::{AllocatorStats, Error, ErrorKind, Gpus, Profile, Stacks, Thresholds, hook};

pub(super) const DEPTHS: RangeInclusive<usize> = 1..=MAX_DEPTH - OWN_FRAMES;

pub(super) struct Settings {
    pub stacks: Stacks,
    pub depth: usize,
    pub interval: Duration,
    pub write_interval: Duration,
    pub label: Option<String>,
    pub thresholds: Thresholds,
    pub gpus: Gpus,
    pub allocator_stats: Option<Box<dyn AllocatorStats>>,
}

impl Default for Settings {
    fn default() -> Self {
        let variables = environment::defaults();
        Settings {
            stacks: variables.stacks.unwrap_or_default(),
            depth: variables.depth.unwrap_or(64),
            interval: variables.interval.unwrap_or(Duration::from_millis(10)),
            write_interval: variables.write_interval.unwrap_or(Duration::from_secs(10)),
            label: None,
            thresholds: Thresholds::default(),
            gpus: Gpus::default(),
            allocator_stats: None,
        }
    }
}

impl Settings {
    fn check(&self, callbacks: &Callbacks) -> Result<(), Error> {
        let deepest = DEPTHS.end();
        let Thresholds { short, long, .. } = self.thresholds;
        let intervals = [self.interval, self.write_interval]
            .into_iter()
            .chain(callbacks.reports.iter().map(|(every, _)| *every));
        let fault = if self.stacks == (Stacks::Sampled { bytes: 0 }) {
            "a sampling gap of 0 bytes makes no sense: use Stacks::Every".into()
        } else if !DEPTHS.contains(&self.depth) {
            format!(
                "a stack depth of {} is out of range: use 1 to {deepest}",
                self.depth
            )
        } else if intervals.min() == Some(Duration::ZERO) {
            "an interval of 0 makes no sense: use one such as 10 ms".into()
        } else if short > long {
            format!("the threshold `short` ({short:?}) must not be above `long` ({long:?})")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Setting, fault))
    }
}

/// The settings of a [`Profiler`] that has not started yet.
///
/// `HEAPLINE_STACKS`, `HEAPLINE_DEPTH`, `HEAPLINE_INTERVAL` and `HEAPLINE_WRITE_INTERVAL` change
/// the defaults.
#[derive(Default)]
#[must_use = "nothing is profiled until it is started: `let _profiler = builder.start()?;`"]
pub struct ProfilerBuilder {
    settings: Settings,
    outputs: Vec<PathBuf>,
    callbacks: Callbacks,
}

impl ProfilerBuilder {
    /// Which allocations have their stack recorded. The default is [`Stacks::Auto`].
    pub fn stacks(mut self, stacks: Stacks) -> Self {
        self.settings.stacks = stacks;
        self
    }

    /// The most frames kept of a stack, from the innermost: 1 to 492. The default is 64.
    pub fn depth(mut self, frames: usize) -> Self {
        self.settings.depth = frames;
        self
    }

    /// The time between the timeline's ticks. The default is 10 ms.
    pub fn interval(mut self, interval: Duration) -> Self {
        self.settings.interval = interval;
        self
    }

    /// Adds a file to write, in the [`Format`](crate::Format) of its ending. `%p` in it is the
    /// process id. `-` is the summary on stderr.
    pub fn output(mut self, path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        hook::own(|| self.outputs.push(path.into()));
        self
    }

    /// The longest time between rewrites of the outputs. The default is 10 s.
    ///
    /// They are rewritten sooner early in a run, and when memory has grown by a fifth. They are
    /// rewritten later if writing would otherwise take more than 2% of a core.
    pub fn write_interval(mut self, interval: Duration) -> Self {
        self.settings.write_interval = interval;
        self
    }

    /// A label for the profile.
    pub fn label(mut self, label: impl AsRef<str>) -> Self {
        let label = label.as_ref();
        self.settings.label = Some(hook::own(|| label.into()));
        self
    }

    /// The ages that divide blocks into short-lived, medium, long-lived and leaked.
    pub fn thresholds(mut self, thresholds: Thresholds) -> Self {
        self.settings.thresholds = thresholds;
        self
    }

    /// Which GPUs to watch. The default is those that `CUDA_VISIBLE_DEVICES` leaves visible.
    pub fn gpus(mut self, gpus: Gpus) -> Self {
        self.settings.gpus = gpus;
        self
    }

    /// Where the inner allocator's own statistics come from. glibc's are built in.
    pub fn allocator_stats(mut self, stats: impl AllocatorStats) -> Self {
        self.settings.allocator_stats = Some(hook::own(|| Box::new(stats)));
        self
    }

    /// Has `report` called with a fresh profile at each `interval`, on a thread of heapline's.
    pub fn on_report(
        mut self,
        interval: Duration,
        report: impl FnMut(Profile) + Send + 'static,
    ) -> Self {
        hook::own(|| {
            self.callbacks
                .reports
                .push((interval, Box::new(report) as Callback))
        });
        self
    }

    /// Has `alarm` called with a fresh profile, on a thread of heapline's, when RSS or the heap with
    /// all pools reaches `bytes`. It is called again once memory has fallen by a tenth and come back.
    ///
    /// A spike of the heap alone, or of one pool, counts however short, and may be over by the call.
    pub fn on_threshold(mut self, bytes: u64, alarm: impl FnMut(Profile) + Send + 'static) -> Self {
        hook::own(|| {
            self.callbacks
                .alarms
                .push((bytes, Box::new(alarm) as Callback))
        });
        self
    }

    /// Starts the profile. It takes over from one that `HEAPLINE` started, and writes its outputs too.
    ///
    /// # Errors
    /// If heapline is not the global allocator, another profiler started in code is running, a
    /// setting is out of range, or an output has an unknown ending or cannot be written.
    pub fn start(self) -> Result<Profiler, Error> {
        hook::own(|| {
            crate::counters::check_installed()?;
            self.settings.check(&self.callbacks)?;
            let mut outputs = environment::outputs();
            for path in &self.outputs {
                outputs.push(Destination::new(path, false)?);
            }
            Run::start(Origin::Code, self.settings, outputs, self.callbacks)
                .map(|run| Profiler { run })
        })
    }
}

impl fmt::Debug for ProfilerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut builder = f.debug_struct("ProfilerBuilder");
        builder
            .field("stacks", &self.settings.stacks)
            .field("outputs", &self.outputs)
            .finish_non_exhaustive()
    }
}
