use std::hint::black_box;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use crate::{in_each_mode, keep_large, kept_under};

#[inline(never)]
fn on_small_stack() {
    keep_large();
    black_box(());
}

#[test]
fn a_coroutine() {
    let body = || {
        let steps = |yielder: &Yielder<(), ()>, ()| {
            (0..3).for_each(|_| (on_small_stack(), yielder.suspend(())).1)
        };
        let mut coroutine = Coroutine::with_stack(DefaultStack::new(32 << 10).unwrap(), steps);
        while coroutine.resume(()).as_yield().is_some() {}
    };
    in_each_mode(body, kept_under("::on_small_stack", 3));
}

#[test]
fn a_thread_with_64_kib() {
    let body = || {
        std::thread::Builder::new()
            .stack_size(64 << 10)
            .spawn(on_small_stack)
            .unwrap()
            .join()
            .unwrap()
    };
    in_each_mode(body, kept_under("::on_small_stack", 1));
}

#[test]
fn a_profiler_in_a_program_whose_threads_all_have_64_kib() {
    let body = || {
        let profile = || {
            drop(
                heapline::Profiler::builder()
                    .output("heap.pb.gz")
                    .start()
                    .unwrap(),
            )
        };
        std::thread::spawn(profile).join().unwrap();
    };
    if let Some(mut child) = crate::support::child(body) {
        child.env("RUST_MIN_STACK", "65536").succeeds();
        assert!(child.path("heap.pb.gz").exists());
    }
}

/// The calling function's unwind rule still describes its old stack, so following it leads off the
/// top of the new one, into a page that cannot be read.
#[cfg(all(target_arch = "x86_64", not(heapline_portable)))]
#[test]
fn a_stack_that_was_switched_with_no_unwind_info() {
    extern "C" fn entry() {
        on_small_stack();
    }
    let body = || {
        let (len, access, kind) = (
            64 << 10,
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANON,
        );
        // SAFETY: the new stack is a mapping of this test's own, and `rsp` is put back.
        unsafe {
            let top = libc::mmap(std::ptr::null_mut(), 2 * len, access, kind, -1, 0).byte_add(len);
            libc::mprotect(top, len, libc::PROT_NONE);
            std::arch::asm!(
                "mov r12, rsp", "mov rsp, {top}", "call {entry}", "mov rsp, r12",
                top = in(reg) top, entry = sym entry, out("r12") _, clobber_abi("C"),
            );
        }
    };
    in_each_mode(body, kept_under("::on_small_stack", 1));
}

#[test]
fn a_signal_handler() {
    extern "C" fn handler(_: i32) {
        on_small_stack();
    }
    let body = || {
        // SAFETY: the signal is raised here, where the thread is not inside the allocator.
        unsafe {
            libc::signal(libc::SIGUSR1, handler as *const () as usize);
            libc::raise(libc::SIGUSR1);
        }
    };
    in_each_mode(body, kept_under("::on_small_stack", 1));
}
