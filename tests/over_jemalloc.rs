//! heapline over jemalloc.
#![cfg(unix)]

#[path = "support/model.rs"]
mod model;
mod support;

#[global_allocator]
static ALLOC: heapline::Allocator<tikv_jemallocator::Jemalloc> =
    heapline::Allocator::new(tikv_jemallocator::Jemalloc);

#[test]
fn random_calls_match_the_model() {
    model::check();
}

/// jemalloc takes all its locks before a fork, while naming frames allocates under one of heapline's.
#[test]
fn forking_while_frames_are_named_does_not_hang() {
    support::alone(|| {
        let profiler = heapline::Profiler::builder().start().unwrap();
        let _block = support::block(100);
        std::thread::scope(|scope| {
            let naming = scope.spawn(|| profiler.snapshot());
            while !naming.is_finished() {
                // SAFETY: the child only exits, and the parent waits for it.
                unsafe {
                    match libc::fork() {
                        0 => libc::_exit(0),
                        child => assert_eq!(libc::waitpid(child, std::ptr::null_mut(), 0), child),
                    }
                }
            }
            assert!(
                naming
                    .join()
                    .unwrap()
                    .frames
                    .iter()
                    .any(|frame| !frame.symbols.is_empty())
            );
        });
    });
}
