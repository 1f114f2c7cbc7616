//! The code that runs inside the allocator, and the layers above's way to its state.
//!
//! Nothing here unwinds, waits for a lock that the program can hold, or keeps anything on the
//! profiled heap. `allocator` is the fast path and `events` the slow one; `ledger` has the protocol.

mod allocator;
pub(crate) mod checks;
pub(crate) mod context;
pub(crate) mod events;
mod fork;
mod ledger;
pub(crate) mod measure;
pub(crate) mod records;
pub(crate) mod regions;
pub(crate) mod session;
mod shard;
pub(crate) mod sites;
mod tag;
pub(crate) mod threads;

pub(crate) use allocator::is_over_system;
pub use allocator::{Allocator, is_installed};
pub(crate) use context::own;
pub(crate) use ledger::{Peak, Visit};
pub(crate) use tag::TAG_BYTES;

/// What `ledger` is built on. The loom tests put loom's in its place.
mod sync {
    pub use std::sync::atomic::*;

    pub(crate) use crate::table::back_off;
}
