use std::cell::RefCell;
use std::hint::black_box;
use std::sync::{LazyLock, OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use heapline::{LeakCheck, assert_no_leaks, permit_leaks};

use crate::support::{alone, block};
use crate::{assert_leaks, leak};

#[test]
fn printing() {
    assert_no_leaks(|| {
        (0..200).for_each(|line| println!("line {line} of {:?}", ["some", "text"]));
        eprintln!("an error");
        thread::spawn(|| println!("from a thread")).join().unwrap();
    });
}

#[test]
fn one_time_initialisation_which_is_listed_apart() {
    static ONCE: OnceLock<Vec<u8>> = OnceLock::new();
    static LAZY: LazyLock<Vec<u8>> = LazyLock::new(|| block(20));
    static ONCE_CELL: once_cell::sync::Lazy<Vec<u8>> = once_cell::sync::Lazy::new(|| block(300));
    lazy_static::lazy_static!(static ref LAZY_STATIC: Vec<u8> = block(4000););
    thread_local!(static LOCAL: RefCell<Vec<u8>> = RefCell::new(block(50_000)));

    let leaks = assert_leaks((0, 0), || {
        black_box((
            ONCE.get_or_init(|| block(1)),
            &*LAZY,
            &*ONCE_CELL,
            &*LAZY_STATIC,
        ));
        LOCAL.with(|local| black_box(local.borrow().len()));
    });
    assert_eq!(
        leaks.excused().iter().map(|kept| kept.bytes).sum::<u64>(),
        54_321
    );
    assert!(
        leaks
            .excused()
            .iter()
            .all(|kept| kept.excuse == Some("one-time initialisation"))
    );
}

#[test]
fn an_initialiser_far_up_the_stack() {
    fn descend(levels: u32) -> Vec<u8> {
        if levels == 0 {
            block(10)
        } else {
            black_box(descend(levels - 1))
        }
    }
    static DEEP: LazyLock<Vec<u8>> = LazyLock::new(|| descend(black_box(300)));
    assert_no_leaks(|| DEEP.len());
}

#[test]
fn threads_and_channels() {
    let (older_sender, older_receiver) = mpsc::channel();
    assert_no_leaks(|| {
        black_box((
            thread::current().name().map(String::from),
            thread::available_parallelism().ok(),
        ));
        let (sender, receiver) = mpsc::sync_channel(1);
        thread::scope(|scope| {
            scope.spawn(move || (0..100).for_each(|_| sender.send(block(8)).unwrap()));
            scope.spawn(|| (0..100).for_each(|n| older_sender.send(n).unwrap()));
            assert_eq!(
                (
                    receiver.iter().count(),
                    older_receiver.iter().take(100).count()
                ),
                (100, 100)
            );
        });
        assert!(
            older_receiver
                .recv_timeout(Duration::from_millis(1))
                .is_err()
        );
    });
}

#[test]
fn a_scoped_thread_that_is_still_running_its_destructors() {
    struct Slow(#[expect(dead_code)] Vec<u8>);
    impl Drop for Slow {
        fn drop(&mut self) {
            thread::sleep(Duration::from_millis(150));
        }
    }
    thread_local!(static SLOW: RefCell<Option<Slow>> = const { RefCell::new(None) });
    assert_no_leaks(|| {
        thread::scope(|scope| drop(scope.spawn(|| SLOW.set(Some(Slow(block(64)))))))
    });
}

#[test]
fn a_caught_panic_that_printed_its_backtrace() {
    let body = || {
        assert_no_leaks(|| {
            std::panic::catch_unwind(|| panic!("caught {}", black_box(1))).unwrap_err()
        });
        assert_no_leaks(|| std::backtrace::Backtrace::force_capture().to_string());
        assert_no_leaks(backtrace::Backtrace::new);
    };
    if let Some(mut child) = crate::support::child(body) {
        assert!(
            child
                .env("RUST_BACKTRACE", "1")
                .succeeds()
                .contains("stack backtrace")
        );
        // Here the output is captured.
        body();
    }
}

#[test]
fn a_pool_started_under_an_initialiser_and_its_descendants() {
    type Job = (fn(), mpsc::SyncSender<()>);
    static POOL: LazyLock<mpsc::SyncSender<Job>> = LazyLock::new(|| {
        let (jobs, queue) = mpsc::sync_channel::<Job>(1);
        thread::spawn(|| queue.into_iter().for_each(|(job, _done)| job()));
        jobs
    });
    assert_no_leaks(|| {
        let (done, wait) = mpsc::sync_channel(1);
        POOL.send((
            || thread::spawn(|| leak(5)).join().map(|()| leak(6)).unwrap(),
            done,
        ))
        .unwrap();
        wait.recv()
    });
}

#[test]
fn what_is_permitted_or_ignored() {
    #[inline(never)]
    fn intern_name() {
        leak(black_box(40));
        black_box(());
    }
    let check = LeakCheck::start().ignore("not_leaking::what_is_permitted_or_ignored::intern");
    intern_name();
    permit_leaks(|| (leak(30), thread::spawn(|| leak(20)).join().unwrap()));
    leak(1);
    let leaks = check.finish();
    let excused = |why| {
        leaks
            .excused()
            .iter()
            .filter(|kept| kept.excuse == Some(why))
            .map(|kept| kept.bytes)
            .sum::<u64>()
    };
    assert_eq!((leaks.bytes(), excused("ignored")), (1, 40), "{leaks}");
    // Starting a thread may leave a record of the standard library's, which is permitted too.
    assert!(excused("permitted") >= 50);
}

#[test]
fn a_passing_check_reads_no_symbols() {
    alone(|| {
        let profiler = heapline::Profiler::builder()
            .stacks(heapline::Stacks::Off)
            .start()
            .unwrap();
        assert_no_leaks(|| (block(100), permit_leaks(|| leak(1))));
        assert!(profiler.snapshot_unnamed().overhead.heap_bytes < 1 << 20);
    });
}
