use heapline::{assert_no_alloc, measure};

use crate::support::{block, panic_message};

#[test]
fn budgets_are_exact_beside_noise() {
    crate::noise::meanwhile(|| {
        for _ in 0..200 {
            let ((), stats) = measure(|| drop([block(100), block(70_000)]));
            assert_eq!(
                (stats.allocations, stats.peak_bytes, stats.live_bytes),
                (2, 70_100, 0)
            );
            assert_eq!(assert_no_alloc(|| std::hint::black_box(2) + 2), 4);
        }
    });
}

#[test]
fn assert_no_alloc_names_the_line_and_lets_frees_pass() {
    #[inline(never)]
    fn hot_loop(buffer: &mut Vec<u8>) {
        buffer.reserve_exact(std::hint::black_box(48));
        std::hint::black_box(buffer);
    }
    let (line, mut buffer) = (line!() - 3, block(8));
    let message = panic_message(|| assert_no_alloc(|| hot_loop(&mut buffer)));
    assert!(
        message.contains("1 allocation of 48 B") && message.contains("::hot_loop"),
        "{message}"
    );
    assert!(
        !cfg!(debug_assertions) || message.contains(&format!("budgets.rs:{line})")),
        "{message}"
    );
    assert_no_alloc(|| drop(buffer));
}
