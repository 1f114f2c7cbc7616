//! Realistic, leak-free uses of popular crates. Each also runs alone, as the process's first use.

use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use heapline::LeakCheck;
use rayon::prelude::*;
use regex::Regex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{block, child};
use crate::{assert_leaks, leak};

fn is_clean(work: fn()) {
    let checked = || {
        for _ in 0..2 {
            let check = LeakCheck::start();
            work();
            let leaks = check.finish();
            // Whoever mends a false alarm needs the library's own frames.
            let inner = |leak: &heapline::Leak| {
                leak.stack
                    .iter()
                    .take(24)
                    .map(|symbol| format!("  > {}\n", symbol.function))
                    .collect::<String>()
            };
            assert!(
                leaks.is_empty(),
                "{leaks}\n{}",
                leaks
                    .sites()
                    .iter()
                    .map(inner)
                    .collect::<Vec<_>>()
                    .join("--\n")
            );
        }
    };
    if let Some(mut child) = child(checked) {
        child.succeeds();
        checked();
    }
}

#[test]
fn serde_json() {
    is_clean(|| {
        let value: serde_json::Value =
            serde_json::from_str(r#"{"users": [{"id": 1, "tags": ["a", "b"]}]}"#).unwrap();
        assert!(
            serde_json::to_string_pretty(&value)
                .unwrap()
                .contains("tags")
        );
    });
}

#[test]
fn a_static_regex() {
    static MAIL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?<user>\w+)@(\w+)\.(com|org)\b").unwrap());
    is_clean(|| {
        let search = || {
            let text = "écrire à ann@example.org or bob@example.com. ".repeat(200);
            assert_eq!(
                MAIL.captures_iter(&text)
                    .filter(|found| &found["user"] == "ann")
                    .count(),
                200
            );
            assert!(
                MAIL.is_match("a@b.com") && MAIL.replace_all(&text[..49], "$user").contains("ann")
            );
        };
        search();
        thread::scope(|scope| drop([(); 3].map(|()| scope.spawn(search))));
    });
}

#[test]
fn a_static_regex_that_threads_hand_their_caches_back_to() {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\w+)\b (\w+)").unwrap());
    fn swap() {
        assert_eq!(WORDS.replace_all("é bé c d", "$2 $1"), "bé é d c");
    }
    is_clean(|| thread::scope(|scope| drop([(); 4].map(|()| scope.spawn(swap)))));
}

#[test]
fn chronos_local_time() {
    is_clean(|| assert!(chrono::Local::now().timestamp() > 0));
}

#[test]
fn arc_swap() {
    is_clean(|| {
        let shared = arc_swap::ArcSwap::from_pointee(1);
        shared.store(Arc::new(2));
        assert_eq!(**shared.load(), 2);
    });
}

#[test]
fn env_logger() {
    is_clean(|| {
        let mut logger = env_logger::builder();
        let _ = logger.is_test(true).parse_filters("leaks=info").try_init();
        log::info!("{:?}", block(3));
    });
}

#[test]
fn the_thread_local_crate() {
    is_clean(|| {
        let values = thread_local::ThreadLocal::new();
        thread::scope(|scope| {
            drop([(); 4].map(|()| scope.spawn(|| values.get_or(|| block(9)).len())))
        });
    });
}

#[test]
fn a_contended_parking_lot_lock() {
    is_clean(|| {
        let lock = parking_lot::Mutex::new(());
        let held = lock.lock();
        thread::scope(|scope| {
            (0..20).for_each(|_| drop(scope.spawn(|| drop(lock.lock()))));
            thread::sleep(Duration::from_millis(20));
            drop(held);
        });
    });
}

#[test]
fn hundreds_of_calls_on_rayons_global_pool() {
    is_clean(|| {
        for _ in 0..300 {
            assert_eq!(
                (0..64)
                    .into_par_iter()
                    .map(|n| n.to_string())
                    .collect::<Vec<_>>()
                    .len(),
                64
            );
        }
        rayon::scope(|scope| (0..500).for_each(|_| scope.spawn(|_| drop(block(16)))));
    });
}

#[test]
fn a_rayon_pool_built_and_dropped() {
    is_clean(|| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(3)
            .build()
            .unwrap();
        pool.scope(|scope| (0..500).for_each(|_| scope.spawn(|_| drop(block(16)))));
    });
}

#[test]
fn crossbeams_channels_and_queues() {
    use crossbeam::channel::{Receiver, Sender, after, select, unbounded};
    static BUS: LazyLock<(Sender<u32>, Receiver<u32>)> = LazyLock::new(unbounded);
    static QUEUE: crossbeam::queue::SegQueue<u32> = crossbeam::queue::SegQueue::new();
    is_clean(|| {
        crossbeam::scope(|scope| {
            scope.spawn(|_| (0..100).for_each(|n| BUS.0.send(n).unwrap()));
            assert_eq!(BUS.1.iter().take(100).count(), 100);
        })
        .unwrap();
        select! { recv(BUS.1) -> _ => panic!(), recv(after(Duration::from_millis(2))) -> _ => {} }
        (0..100).for_each(|n| QUEUE.push(n));
        while QUEUE.pop().is_some() {}
        let worker = crossbeam::deque::Worker::new_lifo();
        (0..5000).for_each(|n| worker.push(n));
        while worker.pop().is_some() {}
        crossbeam::epoch::pin().flush();
    });
}

async fn serve_and_ask() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let server =
        tokio::spawn(async move { listener.accept().await.unwrap().0.write_all(b"hello").await });
    let mut answer = String::new();
    tokio::net::TcpStream::connect(address)
        .await
        .unwrap()
        .read_to_string(&mut answer)
        .await
        .unwrap();
    server.await.unwrap().unwrap();

    let (sender, mut receiver) = tokio::sync::mpsc::channel(4);
    let (lock, mut tasks) = (
        Arc::new(tokio::sync::Mutex::new(0)),
        tokio::task::JoinSet::new(),
    );
    for _ in 0..300 {
        let (sender, lock) = (sender.clone(), lock.clone());
        tasks.spawn(async move {
            tokio::time::sleep(Duration::from_millis(1)).await;
            tokio::task::yield_now().await;
            *lock.lock().await += 1;
            sender.send(block(20)).await.unwrap();
        });
    }
    drop(sender);
    while receiver.recv().await.is_some() {}
    tasks.join_all().await;
    for blocking in [(); 5].map(|()| tokio::task::spawn_blocking(|| block(50))) {
        blocking.await.unwrap();
    }
}

#[test]
fn a_tokio_runtime_built_and_dropped() {
    is_clean(|| {
        tokio::runtime::Runtime::new()
            .unwrap()
            .block_on(serve_and_ask())
    });
}

#[test]
fn a_static_tokio_runtime() {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> =
        LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
    is_clean(|| RUNTIME.block_on(serve_and_ask()));
}

#[tokio::test]
async fn under_tokio_test() {
    let _check = LeakCheck::start();
    serve_and_ask().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn under_multi_thread_tokio_test() {
    let _check = LeakCheck::start();
    serve_and_ask().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_that_blocks_in_place() {
    let _check = LeakCheck::start();
    let blocks = || tokio::task::block_in_place(|| thread::sleep(Duration::from_millis(5)));
    for _ in 0..3 {
        tokio::spawn(async move { blocks() }).await.unwrap();
    }
}

#[test]
fn a_drained_tokio_channel_that_outlives_the_check() {
    let (sender, mut receiver) = tokio::sync::mpsc::unbounded_channel();
    let _check = LeakCheck::start();
    (0..1000).for_each(|n| sender.send(n).unwrap());
    while receiver.try_recv().is_ok() {}
}

#[tokio::test]
#[cfg_attr(
    not(debug_assertions),
    ignore = "with no debug info it is inlined into the test"
)]
async fn tokios_once_cell() {
    static CELL: tokio::sync::OnceCell<Vec<u8>> = tokio::sync::OnceCell::const_new();
    let _check = LeakCheck::start();
    CELL.get_or_init(|| async { block(99) }).await;
}

#[test]
fn what_a_library_hands_to_the_program_is_not_its_cache() {
    static SET: LazyLock<regex::RegexSet> =
        LazyLock::new(|| regex::RegexSet::new([r"\w+"]).unwrap());
    assert_leaks((1, 1), || std::mem::forget(SET.matches("a")));

    let values = thread_local::ThreadLocal::new();
    let check = LeakCheck::start();
    values.get_or(|| leak(5000));
    let leaks = check.finish();
    assert!(leaks.bytes() > 5000, "{leaks}");
}

fn traced_work() {
    for request in 0..50 {
        let _span = tracing::info_span!("request", request).entered();
        let _inner = tracing::info_span!("query", table = "users").entered();
        tracing::info!(rows = ?vec![request; request], "done");
    }
}

#[test]
fn tracing_with_a_scoped_subscriber() {
    is_clean(|| {
        tracing::subscriber::with_default(
            tracing_subscriber::fmt().with_test_writer().finish(),
            traced_work,
        )
    });
}

#[test]
fn spans_that_never_close_are_a_leak() {
    tracing::subscriber::with_default(tracing_subscriber::fmt().finish(), || {
        let check = LeakCheck::start();
        (0..500).for_each(|request| std::mem::forget(tracing::info_span!("request", request)));
        let leaks = check.finish();
        assert!(leaks.blocks() >= 500, "{leaks}");
    });
}

#[test]
fn tracing_with_a_global_subscriber() {
    is_clean(|| {
        let _ = tracing_subscriber::fmt().with_test_writer().try_init();
        traced_work();
        thread::spawn(traced_work).join().unwrap();
    });
}
