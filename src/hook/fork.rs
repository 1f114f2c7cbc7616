//! Keeps the hook's state whole across `fork`. The child goes on counting, with stacks off.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::threads::{self, REGISTRY};
use super::{regions, session, shard};
use crate::{os, table};

pub(super) fn register() {
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    if !REGISTERED.load(Relaxed) && !REGISTERED.swap(true, Relaxed) {
        os::on_fork(before, in_parent, in_child);
    }
}

extern "C" fn before() {
    threads::let_own_start();
    // Other handlers may allocate, which must not need the registry.
    shard::with(|_| ());
    REGISTRY.hold_for_fork();
}

extern "C" fn in_parent() {
    // SAFETY: `before` took it on this thread.
    unsafe { REGISTRY.release_after_fork() };
}

extern "C" fn in_child() {
    table::forked();
    threads::forget_other_threads();
    (0..regions::count()).for_each(|region| regions::total(region).end_interrupted_folds());
    session::stop();
}
