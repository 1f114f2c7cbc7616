use std::ffi::{c_int, c_void};
use std::thread;

use crate::support::block;
use crate::{in_each_mode, keep_large, kept_under, under_load};

#[test]
fn panics_backtraces_and_contended_locks_from_the_start() {
    let lock = parking_lot::Mutex::new(Vec::new());
    let troubles: [&(dyn Fn() + Sync); 4] = [
        &|| assert!(thread::spawn(|| panic!("on purpose")).join().is_err()),
        &|| {
            assert!(
                !std::backtrace::Backtrace::force_capture()
                    .to_string()
                    .is_empty()
            )
        },
        &|| {
            backtrace::trace(|frame| {
                (backtrace::resolve_frame(frame, |_| drop(block(5000))), true).1
            })
        },
        &|| (0..200).for_each(|_| (*lock.lock() = block(5000), thread::yield_now()).1),
    ];
    let body = || {
        under_load(|| {
            thread::scope(|scope| {
                troubles
                    .repeat(3)
                    .into_iter()
                    .for_each(|trouble| drop(scope.spawn(trouble)))
            })
        });
        keep_large();
    };
    in_each_mode(body, kept_under("::keep_large", 1));
}

#[test]
fn allocation_while_the_loaders_lock_is_held() {
    unsafe extern "C" fn in_callback(
        _: *mut libc::dl_phdr_info,
        _: usize,
        _: *mut c_void,
    ) -> c_int {
        keep_large();
        // This thread's first allocation comes while the lock is held by another.
        thread::spawn(|| drop(block(1 << 20))).join().is_ok().into()
    }
    let iterate = || {
        // SAFETY: the callback reads none of its arguments.
        let answer = unsafe { libc::dl_iterate_phdr(Some(in_callback), std::ptr::null_mut()) };
        assert_eq!(answer, 1);
    };
    let body = || {
        // The standard library looks some symbols up at its first spawn.
        thread::spawn(|| ()).join().unwrap();
        under_load(|| (0..20).for_each(|_| iterate()));
    };
    in_each_mode(body, kept_under("::in_callback", 20));
}

#[test]
fn the_summary_is_written_while_a_thread_holds_stderrs_lock() {
    let body = || {
        let (locked, is_locked) = std::sync::mpsc::channel();
        thread::spawn(move || {
            std::mem::forget(std::io::stderr().lock());
            locked.send(()).unwrap();
            loop {
                thread::park();
            }
        });
        is_locked.recv().unwrap();
        std::process::exit(0);
    };
    let Some(mut child) = crate::support::child(body) else {
        return;
    };
    for stacks in ["off", "auto", "4KiB", "every"] {
        assert!(
            child
                .env("HEAPLINE", "1")
                .env("HEAPLINE_STACKS", stacks)
                .succeeds()
                .contains("heapline itself")
        );
    }
}
