use std::alloc::{GlobalAlloc, Layout};
use std::mem::MaybeUninit;

use crate::support::alone;
use crate::{ALLOC, LARGE, in_each_mode, keep_large};

#[test]
fn frees_with_too_small_a_size_are_counted_and_harm_nothing() {
    let body = || {
        let _region = heapline::profile_region!("ffi");
        for (size, claimed) in [(100, 1), (100, 96), (100, 99), (500, 100), (5000, 10)] {
            for fill in [0, 1, 0xff] {
                // SAFETY: the system allocator ignores the size that a block is freed with.
                unsafe {
                    let block = ALLOC.alloc(Layout::from_size_align(size, 1).unwrap());
                    block.write_bytes(fill, size);
                    ALLOC.dealloc(
                        std::hint::black_box(block),
                        Layout::from_size_align(claimed, 1).unwrap(),
                    );
                }
            }
        }
    };
    in_each_mode(body, |profile, _| {
        assert_eq!(profile.bad_frees, 15);
        assert!(profile.to_string().contains("wrong size"), "{profile}");
    });
}

fn only_sigterm() -> libc::sigset_t {
    let mut signals = MaybeUninit::uninit();
    // SAFETY: the first call initialises the set.
    unsafe {
        libc::sigemptyset(signals.as_mut_ptr());
        libc::sigaddset(signals.as_mut_ptr(), libc::SIGTERM);
        signals.assume_init()
    }
}

/// As a program's `main` would, this blocks the signal after heapline's threads have started. It
/// runs in a forked child, where the harness has no thread that could take the signal.
#[test]
fn a_program_that_takes_sigterm_with_sigwait_shuts_down_its_own_way() {
    let shut_down = || {
        let _profiler = heapline::Profiler::builder()
            .output("child.json")
            .start()
            .unwrap();
        std::thread::sleep(std::time::Duration::from_millis(20));
        let mut taken = 0;
        // SAFETY: the pointers are to locals, and the signal goes to this process.
        unsafe {
            libc::pthread_sigmask(libc::SIG_BLOCK, &only_sigterm(), std::ptr::null_mut());
            libc::kill(libc::getpid(), libc::SIGTERM);
            std::thread::sleep(std::time::Duration::from_millis(20));
            libc::sigwait(&only_sigterm(), &mut taken);
        }
        assert_eq!(taken, libc::SIGTERM);
    };
    in_each_mode(|| _ = crate::forks::fork(shut_down), |_, _| ());
}

#[test]
fn a_process_whose_main_thread_ends_first_exits_after_the_last() {
    extern "C" fn exit_as_fork_expects() {
        // SAFETY: it takes no pointer.
        unsafe { libc::_exit(7) };
    }
    let end_main_thread = || {
        // SAFETY: the handler is a safe function. It comes first, so it runs after heapline's.
        unsafe { libc::atexit(exit_as_fork_expects) };
        let profiler = heapline::Profiler::builder().output("child.json").start();
        std::mem::forget(profiler.unwrap());
        // A thread is the program's whatever it is called.
        let worker = std::thread::Builder::new().name("heapline-demo".into());
        let work = || {
            std::thread::sleep(std::time::Duration::from_millis(1500));
            keep_large();
        };
        worker.spawn(work).unwrap();
        // SAFETY: nothing borrows from this thread. Unlike `pthread_exit`, this does not unwind.
        unsafe { libc::syscall(libc::SYS_exit, 0) };
    };
    alone(|| {
        crate::forks::fork(end_main_thread);
        let profile = heapline::Profile::load("child.json").unwrap();
        assert!(!profile.unfinished && profile.totals.live_bytes >= LARGE);
        let rss = profile.timeline.series(heapline::profile::SeriesKind::Rss);
        assert!(rss.unwrap().overall.min > 0);
    });
}
