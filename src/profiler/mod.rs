//! Starting and stopping a profile.

mod builder;
mod destination;
mod draft;
mod environment;
mod memory;
mod poller;
mod recording;
mod reporter;
mod run;
mod sites;
mod variables;
mod watch;
mod writer;

use std::fmt;
use std::sync::Arc;

pub use builder::ProfilerBuilder;

use self::run::Run;
use crate::pool::books;
use crate::stack::Naming;
use crate::{Error, Profile, hook};

/// Records stacks and a timeline, and writes them out. One runs at a time.
///
/// Its outputs are rewritten in the background as it runs, and for the last time when it is stopped
/// or dropped, or when the process exits.
///
/// ```
/// # #[global_allocator] static ALLOC: heapline::Allocator = heapline::Allocator::system();
/// # fn main() -> Result<(), heapline::Error> {
/// let profiler = heapline::Profiler::builder().stacks(heapline::Stacks::Every).start()?;
/// let names: Vec<String> = (0..100).map(|n| format!("name {n}")).collect();
/// let profile = profiler.stop()?;
/// assert!(profile.totals.allocations > names.len() as u64);
/// println!("{profile}");
/// # Ok(()) }
/// ```
#[must_use = "the profile ends at once unless the profiler is kept: `let _profiler = ...;`"]
pub struct Profiler {
    run: Arc<Run>,
}

impl Profiler {
    /// The default settings, to change and then [`start`](ProfilerBuilder::start).
    pub fn builder() -> ProfilerBuilder {
        ProfilerBuilder::default()
    }

    /// The profile so far.
    pub fn snapshot(&self) -> Profile {
        hook::own(|| self.run.snapshot(Naming::Resolve))
    }

    /// The profile so far, without reading any debug info. Frames that no earlier snapshot has
    /// named come as a build id and an offset.
    pub fn snapshot_unnamed(&self) -> Profile {
        hook::own(|| self.run.snapshot(Naming::OnlyKnown))
    }

    /// Drops all that was recorded, and begins a new profile called `label` with the same settings.
    pub fn reset(&self, label: impl AsRef<str>) {
        let label = label.as_ref();
        hook::own(|| self.run.reset(label));
    }

    /// Ends the profile, and writes its outputs.
    ///
    /// # Errors
    /// If an output could not be written. The others are written all the same, and that one keeps
    /// its last good contents. [`Error::profile`] has the profile.
    pub fn stop(self) -> Result<Profile, Error> {
        hook::own(|| self.run.stop())
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        hook::own(|| self.run.finish());
    }
}

impl fmt::Debug for Profiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profiler").finish_non_exhaustive()
    }
}

/// Marks this moment on the timeline and in the pools' log, and begins a new phase.
///
/// With a profiler running it takes a tick, so it is for phases and not for inner loops.
pub fn checkpoint(label: impl AsRef<str>) {
    let label = label.as_ref();
    hook::own(|| {
        if let Some(run) = Run::current() {
            run.checkpoint(label);
        }
        books::open().checkpoint(label);
    });
}
