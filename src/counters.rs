//! The process's counters, and those of one closure.

use crate::hook::{self, Peak, Visit, regions};
use crate::{Error, ErrorKind, Stats};

/// The counters of the whole process.
///
/// ```
/// # #[global_allocator] static ALLOC: heapline::Allocator = heapline::Allocator::system();
/// # fn main() {
/// println!("{}", heapline::stats());
/// # }
/// ```
///
/// # Panics
/// If heapline's [`Allocator`](crate::Allocator) is not installed; see [`is_installed`](crate::is_installed).
#[track_caller]
pub fn stats() -> Stats {
    require_counts(regions::read(regions::ROOT, Peak::User, Visit::Fold).stats)
}

/// Starts the process's peak afresh from the bytes that are live now. The peaks of regions and of a
/// running profile are left alone.
pub fn reset_peak() {
    regions::read_and_reset(regions::ROOT, Peak::User, Visit::Fold);
}

/// Runs `work`, and counts the blocks that it allocates on this thread. Calls nest.
///
/// Only frees of those blocks count, on whichever thread they happen, so every figure is exact
/// whatever other threads do.
///
/// ```
/// # #[global_allocator] static ALLOC: heapline::Allocator = heapline::Allocator::system();
/// # fn main() {
/// let (squares, stats) = heapline::measure(|| (0..1000u64).map(|n| n * n).collect::<Vec<_>>());
/// assert_eq!((stats.allocations, stats.peak_bytes), (1, 8000));
/// # drop(squares);
/// # }
/// ```
///
/// # Panics
/// If heapline's [`Allocator`](crate::Allocator) is not installed.
#[track_caller]
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Stats) {
    let (value, measured) = hook::measure::run(false, work);
    (value, require_counts(measured.stats))
}

pub(crate) fn check_installed() -> Result<(), Error> {
    const REMEDY: &str = "heapline is not the global allocator, so it sees no allocation. Add: \
        #[global_allocator] static ALLOC: heapline::Allocator = heapline::Allocator::system();";
    hook::is_installed()
        .then_some(())
        .ok_or_else(|| Error::new(ErrorKind::NotInstalled, REMEDY))
}

#[track_caller]
pub(crate) fn require_installed() {
    if let Err(error) = check_installed() {
        panic!("{error}");
    }
}

/// Refuses zeros that only mean that nothing is being counted.
#[track_caller]
pub(crate) fn require_counts(stats: Stats) -> Stats {
    let nothing_counted = || {
        regions::read(regions::ROOT, Peak::User, Visit::Look)
            .stats
            .allocations
            == 0
    };
    if stats.allocations == 0 && !hook::is_installed() && nothing_counted() {
        require_installed();
    }
    stats
}
