//! Leak checks and budgets, run in parallel with each other and with tests that make noise.

mod budgets;
mod growth;
mod leaking;
mod libraries;
mod messages;
mod noise;
mod not_leaking;
mod ownership;
#[path = "../support/mod.rs"]
mod support;

#[global_allocator]
static ALLOC: heapline::Allocator = heapline::Allocator::system();

fn leak(bytes: usize) {
    std::mem::forget(support::block(bytes));
}

/// The bytes and blocks that `work` leaks, which must be exactly `expected`.
#[track_caller]
fn assert_leaks(expected: (u64, u64), work: impl FnOnce()) -> heapline::Leaks {
    let check = heapline::LeakCheck::start();
    work();
    let leaks = check.finish();
    assert_eq!(
        (leaks.bytes(), leaks.blocks()),
        expected,
        "{leaks}\n{:#?}",
        leaks.sites()
    );
    leaks
}
