use std::cell::RefCell;
use std::hint::black_box;
use std::rc::Rc;
use std::sync::{LazyLock, Mutex, OnceLock};

use heapline::LeakCheck;

use crate::support::block;
use crate::{assert_leaks, leak};

/// `work` leaks `bytes` in `blocks`: here, on a spawned thread, and while older blocks are freed.
fn leaks_everywhere(bytes: u64, blocks: u64, work: fn()) {
    crate::noise::meanwhile(|| {
        assert_leaks((bytes, blocks), work);
        assert_leaks((bytes, blocks), || std::thread::spawn(work).join().unwrap());
        let older = [(); 2].map(|()| block((bytes / blocks) as usize));
        assert_leaks((bytes, blocks), || drop((work(), older)));
    });
}

#[test]
fn mem_forget() {
    leaks_everywhere(100, 1, || leak(100));
}

#[test]
fn box_leak() {
    leaks_everywhere(4096, 1, || _ = black_box(Box::leak(Box::new([0u8; 4096]))));
}

#[test]
fn an_rc_cycle() {
    struct Node(RefCell<Option<Rc<Node>>>);
    leaks_everywhere(8 * size_of::<usize>() as u64, 2, || {
        let first = Rc::new(Node(RefCell::new(None)));
        *black_box(&first).0.borrow_mut() = Some(Rc::new(Node(RefCell::new(Some(first.clone())))));
    });
}

#[test]
fn a_growing_static() {
    static NAMES: LazyLock<Mutex<Vec<Vec<u8>>>> =
        LazyLock::new(|| Mutex::new(Vec::with_capacity(8)));
    leaks_everywhere(33, 1, || NAMES.lock().unwrap().push(block(33)));
}

#[test]
fn a_static_buffer_that_grows_after_its_initialiser() {
    static LOG: LazyLock<Mutex<Vec<u8>>> = LazyLock::new(|| Mutex::new(block(8)));
    thread_local!(static LOCAL_LOG: RefCell<Vec<u8>> = RefCell::new(block(8)));
    assert_leaks((500, 1), || LOG.lock().unwrap().reserve_exact(500));
    assert_leaks((600, 1), || {
        LOCAL_LOG.with_borrow_mut(|log| log.reserve_exact(600))
    });
}

#[test]
fn a_leak_while_printing_or_in_a_destructor_at_thread_exit() {
    struct Leaky;
    impl std::fmt::Display for Leaky {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            leak(21);
            f.write_str("leaky")
        }
    }
    impl Drop for Leaky {
        fn drop(&mut self) {
            leak(100);
        }
    }
    thread_local!(static LEAKY: (Leaky, Vec<u8>) = (Leaky, block(1)));
    assert_leaks((121, 2), || println!("{}", Leaky));
    assert_leaks((100, 1), || {
        std::thread::spawn(|| LEAKY.with(|_| ())).join().unwrap()
    });
}

#[test]
fn a_check_that_itself_runs_under_an_initialiser() {
    OnceLock::new().get_or_init(|| assert_leaks((9, 1), || leak(9)));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_task_on_a_worker_that_predates_the_check() {
    let check = LeakCheck::start();
    tokio::spawn(async { leak(700) }).await.unwrap();
    tokio::task::spawn_blocking(|| leak(70)).await.unwrap();
    let leaks = check.finish();
    assert_eq!((leaks.bytes(), leaks.blocks()), (770, 2), "{leaks}");
}

#[test]
fn a_job_on_a_rayon_pool_of_the_tests_own() {
    assert_leaks((55, 1), || {
        rayon::ThreadPoolBuilder::new()
            .num_threads(2)
            .build()
            .unwrap()
            .install(|| leak(55))
    });
}

#[test]
fn a_forgotten_regex_and_a_queue_that_is_never_emptied() {
    static QUEUE: crossbeam::queue::SegQueue<u64> = crossbeam::queue::SegQueue::new();
    let works: [fn(); 2] = [
        || std::mem::forget(regex::Regex::new("a+b")),
        || (0..1000).for_each(|n| QUEUE.push(n)),
    ];
    for work in works {
        let check = LeakCheck::start();
        work();
        assert!(check.finish().blocks() > 10);
    }
}
