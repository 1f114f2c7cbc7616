//! A clock cheap enough to read on every allocation. It gives blocks their ages.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// Measured once, by [`calibrate`].
struct Scale {
    start: Instant,
    /// The cycle counter at `start`, and nanoseconds per cycle times 2³².
    cycles: Option<(u64, u64)>,
}

static SCALE: OnceLock<Scale> = OnceLock::new();

/// Starts the clock. The first call spins for 50 µs, which gives its rate to about 0.1%.
pub(crate) fn calibrate() {
    // Of a few readings the tightest, since the thread may be preempted in the middle of one.
    let both_clocks = || {
        let readings = [(); 4].map(|()| (cycles(), Instant::now(), cycles()));
        let [first, rest @ ..] = readings.map(|(a, now, b)| (b.wrapping_sub(a), now, a));
        let (_, now, cycles) = rest.into_iter().fold(first, Ord::min);
        (now, cycles)
    };
    SCALE.get_or_init(|| {
        let (start, first) = both_clocks();
        let cycles = has_steady_cycles().then(|| {
            while start.elapsed().as_micros() < 50 {}
            let (end, last) = both_clocks();
            let rate =
                ((end - start).as_nanos() << 32) / u128::from(last.wrapping_sub(first).max(1));
            (first, rate as u64)
        });
        Scale { start, cycles }
    });
}

/// Nanoseconds since [`calibrate`] was first called.
#[inline]
pub(crate) fn now_ns() -> u64 {
    match SCALE.get() {
        Some(&Scale {
            cycles: Some((first, rate)),
            ..
        }) => ((u128::from(cycles().saturating_sub(first)) * u128::from(rate)) >> 32) as u64,
        Some(scale) => scale.start.elapsed().as_nanos() as u64,
        None => 0,
    }
}

#[inline]
fn cycles() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
}

fn has_steady_cycles() -> bool {
    #[cfg(target_arch = "x86_64")]
    return !cfg!(heapline_portable) && std::arch::x86_64::__cpuid(0x8000_0007).edx & (1 << 8) != 0;
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// The processor time that this thread has used, where that can be told.
fn thread_time() -> Option<Duration> {
    #[cfg(unix)]
    {
        // SAFETY: a `timespec` is integers, and the call only writes to it.
        let (status, time) = unsafe {
            let mut time = std::mem::zeroed();
            (
                libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time),
                time,
            )
        };
        (status == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
    #[cfg(not(unix))]
    None
}

/// Runs `work`, and answers the processor time that it took, or else the time on the clock.
pub(crate) fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let (began, used) = (Instant::now(), thread_time());
    let value = work();
    (
        value,
        thread_time()
            .zip(used)
            .map_or_else(|| began.elapsed(), |(now, used)| now.saturating_sub(used)),
    )
}
