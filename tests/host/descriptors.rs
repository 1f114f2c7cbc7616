//! heapline's threads open files all the time, and the program must never notice.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::time::Instant;

use crate::support::child;
use crate::{in_each_mode, keep_large, kept_under};

/// It came with Linux 5.9, and some sandboxes refuse it.
fn has_close_range() -> bool {
    // SAFETY: no descriptor has that number.
    unsafe { libc::syscall(libc::SYS_close_range, i32::MAX, i32::MAX, 0) == 0 }
}

#[test]
fn none_of_the_programs_numbers_is_taken() {
    let body = || {
        let lowest_free = || File::open("/").unwrap().as_raw_fd();
        let (expected, began) = (lowest_free().min(lowest_free()), Instant::now());
        let mut taken = 0;
        while began.elapsed().as_millis() < 200 {
            // A thread that is preempted can hold one for many turns.
            if lowest_free() != expected {
                taken += 1;
                while lowest_free() != expected {}
            }
        }
        // glibc reads a setting or two of its own, on whichever thread.
        assert!(taken < 5, "{taken}");
    };
    if has_close_range() {
        in_each_mode(body, |_, _| ());
    }
}

#[test]
fn a_program_that_has_used_them_all_still_gets_its_profile() {
    let body = || {
        let limit = libc::rlimit {
            rlim_cur: 64,
            rlim_max: 64,
        };
        // SAFETY: the limit is a local.
        unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) };
        while File::open("/").map(std::mem::forget).is_ok() {}
        keep_large();
        std::process::exit(0);
    };
    if has_close_range() {
        in_each_mode(body, kept_under("::keep_large", 1));
    }
}

#[test]
fn a_file_that_took_stderrs_number_gets_no_summary() {
    let body = || {
        // SAFETY: nothing here writes to stderr afterwards.
        unsafe { libc::close(libc::STDERR_FILENO) };
        let data = File::create("data").unwrap();
        std::process::exit(data.as_raw_fd() - libc::STDERR_FILENO);
    };
    if let Some(mut child) = child(body) {
        child.env("HEAPLINE", "1").succeeds();
        assert_eq!(fs::read(child.path("data")).unwrap(), b"");
    }
}
