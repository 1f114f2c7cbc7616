//! Runs the library's own `ledger` on loom's atomics. `.ci/loom` runs it.
#![cfg(test)]

#[path = "../../../src/hook/ledger/mod.rs"]
#[allow(dead_code, reason = "the sampler's part is not modelled")]
mod ledger;
mod models;
mod owner;

/// What `ledger` is built on.
mod sync {
    pub use loom::sync::atomic::*;

    /// A retry is a read that began later, and other runs explore those.
    pub fn back_off(attempts: u32) {
        if attempts > 0 {
            loom::skip_branch();
        }
        loom::thread::yield_now();
    }
}
