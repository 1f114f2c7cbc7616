//! Regions: named parts of a program that own the blocks allocated inside them.

mod future;
pub(crate) mod path;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::io::Write;
use std::marker::PhantomData;

pub use future::{InRegion, RegionFuture};

use crate::Stats;
use crate::hook::checks::{self, Place};
use crate::hook::context::{self, Entry};
use crate::hook::{self, Peak, Visit, regions};

/// Enters a region, nested in the current one, until the guard is dropped.
///
/// The name is a format string with its arguments, or any one value that is `Display`.
///
/// ```
/// # #[global_allocator] static ALLOC: heapline::Allocator = heapline::Allocator::system();
/// # fn main() {
/// let _train = heapline::profile_region!("train");
/// let batch = {
///     let _load = heapline::profile_region!("load {}", 7);
///     vec![0u8; 4096]
/// };
/// let load = heapline::Region::find("train/load 7").unwrap();
/// assert_eq!(load.stats().live_bytes, batch.len() as u64);
/// # }
/// ```
#[macro_export]
macro_rules! profile_region {
    ($format:literal $($arguments:tt)*) => {
        $crate::RegionGuard::enter_named(::core::format_args!($format $($arguments)*))
    };
    ($name:expr $(,)?) => {
        $crate::RegionGuard::enter_named(::core::format_args!("{}", $name))
    };
}

/// A region. It owns the blocks allocated inside it until they are freed, on whatever thread.
///
/// One taken inside a [`LeakCheck`](crate::LeakCheck) carries that check to wherever it is entered.
#[derive(Clone, Copy)]
pub struct Region {
    id: u32,
    origin: Option<Place>,
}

impl Region {
    #[inline]
    fn taken_here(id: u32) -> Region {
        Region {
            id,
            origin: checks::origin(),
        }
    }

    /// The innermost region of this thread. Outside any it is the whole process, whose path is empty.
    pub fn current() -> Region {
        Region::taken_here(context::region())
    }

    /// The region called `name` in the current one, without entering it.
    pub fn named(name: &str) -> Region {
        Region::taken_here(regions::child(context::region(), name))
    }

    /// The region at `path`, such as `train/load`, if it has been made.
    pub fn find(path: &str) -> Option<Region> {
        hook::own(|| path::find(path)).map(Region::taken_here)
    }

    /// Every region, parents before their children.
    pub fn all() -> Vec<Region> {
        hook::own(|| {
            (regions::FIRST..regions::count())
                .map(Region::taken_here)
                .collect()
        })
    }

    /// Enters it on this thread, whatever region that is in now, until the guard is dropped.
    #[inline]
    pub fn enter(self) -> RegionGuard {
        RegionGuard::enter(self.id, self.origin)
    }

    /// Its counters, nested regions included.
    ///
    /// # Panics
    /// If heapline's [`Allocator`](crate::Allocator) is not installed.
    #[track_caller]
    pub fn stats(self) -> Stats {
        crate::counters::require_counts(regions::read(self.id, Peak::User, Visit::Look).stats)
    }

    /// Its own name.
    pub fn name(self) -> &'static str {
        regions::name(self.id)
    }

    /// The names from the outermost region to this one, joined by `/`. A `/` or `\` inside a name
    /// has a `\` before it.
    pub fn path(self) -> String {
        hook::own(|| path::of(self.id))
    }
}

impl<Name: AsRef<str>> From<Name> for Region {
    /// As [`Region::named`].
    fn from(name: Name) -> Region {
        Region::named(name.as_ref())
    }
}

impl PartialEq for Region {
    fn eq(&self, other: &Region) -> bool {
        self.id == other.id
    }
}

impl Eq for Region {}

impl Hash for Region {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

/// Its path.
impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.path())
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Region").field(&self.path()).finish()
    }
}

/// Keeps its thread in a region. The thread is in the region of its newest live guard, whatever
/// order guards are dropped in.
///
/// A guard cannot leave its thread. To follow a future across `await`s, use [`InRegion`].
///
/// ```compile_fail,E0277
/// let guard = heapline::profile_region!("load");
/// std::thread::spawn(move || drop(guard));
/// ```
#[must_use = "the region ends at once unless its guard is kept: `let _guard = ...;`"]
pub struct RegionGuard {
    id: u32,
    entry: Entry,
    not_send: PhantomData<*const ()>,
}

impl RegionGuard {
    #[inline(always)]
    fn enter(id: u32, origin: Option<Place>) -> RegionGuard {
        RegionGuard {
            id,
            entry: context::enter(id, origin),
            not_send: PhantomData,
        }
    }

    /// What [`profile_region!`] expands to.
    #[doc(hidden)]
    #[inline]
    pub fn enter_named(name: fmt::Arguments<'_>) -> RegionGuard {
        name.as_str().map_or_else(
            || RegionGuard::enter_formatted(name),
            RegionGuard::enter_child,
        )
    }

    #[inline(never)]
    fn enter_child(name: &str) -> RegionGuard {
        RegionGuard::enter(regions::child(context::region(), name), None)
    }

    fn enter_formatted(name: fmt::Arguments<'_>) -> RegionGuard {
        let mut buffer = [0; 128];
        let mut rest = &mut buffer[..];
        let spare = rest.write_fmt(name).map(|()| rest.len());
        match spare
            .ok()
            .and_then(|spare| str::from_utf8(&buffer[..buffer.len() - spare]).ok())
        {
            Some(name) => RegionGuard::enter_child(name),
            None => RegionGuard::enter_child(&hook::own(|| name.to_string())),
        }
    }

    /// The region, to read or to enter elsewhere.
    pub fn region(&self) -> Region {
        Region::taken_here(self.id)
    }
}

impl Drop for RegionGuard {
    #[inline(never)]
    fn drop(&mut self) {
        context::leave(&self.entry);
    }
}

impl fmt::Debug for RegionGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RegionGuard")
            .field(&self.region().path())
            .finish()
    }
}
