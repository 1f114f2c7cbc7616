//! 31 tests that allocate, leak, print and use shared pools while the checks run.

use rayon::prelude::*;

fn make_noise() {
    for round in 0..20 {
        println!("noise {round}");
        (0..8).into_par_iter().for_each(|_| crate::leak(64));
        std::thread::spawn(|| crate::leak(100)).join().unwrap();
        let ((), stats) = heapline::measure(|| crate::leak(1000));
        assert_eq!(stats.live_bytes, 1000);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

macro_rules! noisy_tests {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            make_noise();
        }
    )*};
}
noisy_tests!(a b c d e f g h i j k l m n o p q r s t u v w x y z aa bb cc dd ee);

/// Runs `work` beside the same noise, whichever tests the harness has running.
pub fn meanwhile(work: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        scope.spawn(make_noise);
        scope.spawn(work);
    });
}
