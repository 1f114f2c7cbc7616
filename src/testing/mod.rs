//! Assertions about memory that hold under plain parallel `cargo test`.

mod check;
mod excuses;
mod growth;
mod leaks;
mod stacks;

pub use check::LeakCheck;
pub use growth::assert_no_growth;
pub use leaks::{Leak, Leaks};

use crate::counters::require_installed;
use crate::hook::{self, context};
use crate::profile::Counted;
use crate::{Bytes, stack};

/// Runs `work` in a [`LeakCheck`]. What it returns is dropped before the check ends.
///
/// ```should_panic
/// # #[global_allocator] static ALLOC: heapline::Allocator = heapline::Allocator::system();
/// # fn main() {
/// heapline::assert_no_leaks(|| std::mem::forget(String::from("lost")));
/// # }
/// ```
///
/// # Panics
/// If a block that `work` allocated is still live, or heapline's allocator is not installed.
#[track_caller]
pub fn assert_no_leaks<T>(work: impl FnOnce() -> T) {
    let check = LeakCheck::start();
    drop(work());
    let leaks = check.finish();
    assert!(leaks.is_empty(), "{leaks}");
}

/// Runs `work`, which must not allocate or reallocate on this thread. It may free.
///
/// ```
/// # #[global_allocator] static ALLOC: heapline::Allocator = heapline::Allocator::system();
/// # fn main() {
/// let mut buffer = Vec::with_capacity(64);
/// heapline::assert_no_alloc(|| buffer.extend_from_slice(b"fits"));
/// # }
/// ```
///
/// # Panics
/// After `work` has returned, if it allocated, naming the first place where it did. Also if
/// heapline's allocator is not installed.
#[track_caller]
pub fn assert_no_alloc<T>(work: impl FnOnce() -> T) -> T {
    require_installed();
    hook::own(stack::prepare);
    let (value, measured) = hook::measure::run(true, work);
    if let Some(site) = measured.first_site {
        let stats = measured.stats;
        let (count, bytes) = (
            Counted(stats.allocations + stats.reallocations, "allocation"),
            Bytes(stats.allocated_bytes),
        );
        let place = hook::own(|| leaks::describe_stack(&stacks::Names::default().of(site).symbols));
        panic!("heapline: {count} of {bytes} where none is allowed, the first in\n  {place}");
    }
    value
}

/// Runs `work`, whose blocks are meant to stay: no [`LeakCheck`] counts them, nor those of threads
/// that it starts. Unlike [`LeakCheck::ignore`] this needs no symbols.
///
/// ```
/// # #[global_allocator] static ALLOC: heapline::Allocator = heapline::Allocator::system();
/// # fn main() {
/// let _check = heapline::LeakCheck::start();
/// let name: &'static str = heapline::permit_leaks(|| String::from("interned").leak());
/// # }
/// ```
pub fn permit_leaks<T>(work: impl FnOnce() -> T) -> T {
    context::permit_leaks(work)
}
