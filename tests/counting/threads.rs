use std::thread;

use heapline::{Profiler, Region, Stacks, profile_region, stats};

use crate::support::{alone, block};

#[test]
fn a_block_freed_after_its_thread_has_ended_is_credited_to_its_region() {
    let blocks = thread::spawn(|| {
        let _guard = profile_region!("orphans");
        [block(100), block(100_000)]
    });
    let (blocks, region) = (blocks.join().unwrap(), Region::find("orphans").unwrap());
    assert_eq!(region.stats().live_bytes, 100_100);
    thread::spawn(|| drop(blocks)).join().unwrap();
    assert_eq!(
        (
            region.stats().live_bytes,
            region.stats().live_blocks,
            region.stats().deallocations
        ),
        (0, 0, 2)
    );
}

#[test]
fn short_threads_that_allocate_in_destructors_are_counted_in_flat_memory() {
    struct AllocatesOnExit;
    impl Drop for AllocatesOnExit {
        fn drop(&mut self) {
            let _guard = profile_region!("destructor");
            drop(block(77));
        }
    }
    thread_local!(static ON_EXIT: AllocatesOnExit = const { AllocatesOnExit });

    alone(|| {
        let profiler = Profiler::builder().stacks(Stacks::Off).start().unwrap();
        let after = |threads| {
            let spawn = |_| {
                thread::Builder::new()
                    .name("short".into())
                    .spawn(|| ON_EXIT.with(|_| ()))
                    .unwrap()
            };
            (0..threads / 10).for_each(|_| {
                [(); 10]
                    .map(spawn)
                    .into_iter()
                    .for_each(|thread| thread.join().unwrap())
            });
            (
                stats().live_bytes,
                profiler.snapshot_unnamed().overhead.table_bytes,
            )
        };
        let ((live_before, tables_before), (live, tables)) = (after(1000), after(99_000));
        let region = Region::find("destructor").unwrap().stats();
        assert_eq!(
            (
                region.allocations,
                region.allocated_bytes,
                region.live_bytes
            ),
            (100_000, 7_700_000, 0)
        );
        assert_eq!(live, live_before);
        assert!(
            tables <= tables_before + 16 * 1024,
            "{tables_before} then {tables}"
        );
    });
}

#[test]
fn an_address_that_is_reused_at_once_keeps_both_records_right() {
    alone(|| {
        let profiler = Profiler::builder().stacks(Stacks::Every).start().unwrap();
        thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || {
                    let _guard = profile_region!("reuse {thread}");
                    // Blocks this large are mapped and unmapped, so all threads get the same addresses.
                    (0..2000).for_each(|_| block(33 << 20).reserve_exact(34 << 20));
                });
            }
        });
        let profile = profiler.stop().unwrap();
        let reusing = || {
            (0..)
                .zip(&profile.regions)
                .filter(|(_, region)| region.name.starts_with("reuse"))
        };
        assert_eq!((profile.bad_frees, reusing().count()), (0, 4));
        for (index, region) in reusing() {
            let sites = || {
                profile
                    .sites
                    .iter()
                    .filter(|site| site.region == Some(index))
            };
            assert_eq!(
                (
                    region.stats.allocations,
                    region.stats.reallocations,
                    region.stats.live_bytes
                ),
                (2000, 2000, 0)
            );
            assert_eq!(
                sites().fold((0, 0), |sum, site| (
                    sum.0 + site.allocated.blocks,
                    sum.1 + site.live.bytes
                )),
                (4000, 0)
            );
        }
    });
}

#[cfg(target_os = "linux")]
mod outside_std {
    use std::ffi::c_void;
    use std::ptr::null_mut;

    use super::*;

    #[used]
    #[unsafe(link_section = ".init_array.00101")]
    static BEFORE_MAIN: extern "C" fn() = {
        extern "C" fn allocate() {
            drop(block(5));
            let _guard = profile_region!("before main");
            std::mem::forget(block(321));
        }
        allocate
    };

    #[test]
    fn a_block_from_before_main_is_counted() {
        assert_eq!(Region::find("before main").unwrap().stats().live_bytes, 321);
    }

    #[test]
    fn a_pthread_can_allocate_first_thing_and_in_every_round_of_its_destructors() {
        static KEY: std::sync::OnceLock<libc::pthread_key_t> = std::sync::OnceLock::new();
        extern "C" fn again(_: *mut c_void) {
            let _guard = profile_region!("pthread key");
            drop(block(10));
            start(null_mut());
        }
        extern "C" fn start(_: *mut c_void) -> *mut c_void {
            drop(block(10));
            // SAFETY: the key was created before the thread.
            unsafe { libc::pthread_setspecific(*KEY.get().unwrap(), std::ptr::dangling()) };
            null_mut()
        }

        let (mut key, mut thread) = (0, 0);
        // SAFETY: the pointers are to locals, and the functions are safe ones.
        unsafe {
            assert_eq!(libc::pthread_key_create(&mut key, Some(again)), 0);
            KEY.set(key).unwrap();
            assert_eq!(
                libc::pthread_create(&mut thread, std::ptr::null(), start, null_mut()),
                0
            );
            assert_eq!(libc::pthread_join(thread, null_mut()), 0);
        }
        let stats = Region::find("pthread key").unwrap().stats();
        assert_eq!((stats.allocations, stats.live_bytes), (8, 0));
    }
}
