//! A lock that allocates nothing, has no poison, and does not outlive a `fork`.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

/// One more in each forked child. A lock is held only if it is marked with the current value, so
/// the child finds every lock free. Data that could be half-written then is held over the fork.
static GENERATION: AtomicU32 = AtomicU32::new(1);

/// Frees every lock. For the only thread of a forked child to call.
pub(crate) fn forked() {
    GENERATION.fetch_add(1, Relaxed);
}

/// Waits a little longer the more `attempts` have failed: spins, then yields, then sleeps.
pub(crate) fn back_off(attempts: u32) {
    match attempts {
        0..32 => std::hint::spin_loop(),
        32..64 => std::thread::yield_now(),
        _ => std::thread::sleep(Duration::from_micros(100)),
    }
}

/// Taking it is one atomic swap, and releasing it a plain store. All zeros is unlocked.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Lock<T> {
    holder: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a guard, and there is one guard at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Lock {
            holder: AtomicU32::new(0),
            value: UnsafeCell::new(value),
        }
    }

    #[inline]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        let generation = GENERATION.load(Relaxed);
        (self.holder.swap(generation, Acquire) != generation).then(|| Guard(self, PhantomData))
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        self.try_lock().unwrap_or_else(|| self.wait())
    }

    #[cold]
    fn wait(&self) -> Guard<'_, T> {
        let mut attempts = 0u32;
        loop {
            back_off(attempts);
            attempts = attempts.saturating_add(1);
            if self.holder.load(Relaxed) != GENERATION.load(Relaxed)
                && let Some(guard) = self.try_lock()
            {
                return guard;
            }
        }
    }

    /// Takes the lock until [`Lock::release_after_fork`], or until the fork for the child.
    pub fn hold_for_fork(&self) {
        std::mem::forget(self.lock());
    }

    /// # Safety
    /// This thread called [`Lock::hold_for_fork`] and has not released the lock since.
    pub unsafe fn release_after_fork(&self) {
        drop(Guard(self, PhantomData));
    }
}

/// Has the static lock `$lock` held over every `fork` from now on. Its holders may allocate.
///
/// Handlers run in the reverse of the order they were registered in. This uses the inner
/// allocator first, so that the lock is taken before that allocator's handler takes its own.
macro_rules! hold_over_forks {
    ($lock:ident) => {{
        use std::sync::atomic::{AtomicBool, Ordering};

        extern "C" fn before() {
            $lock.hold_for_fork();
        }
        extern "C" fn in_parent() {
            // SAFETY: `before` took it on this thread.
            unsafe { $lock.release_after_fork() };
        }
        extern "C" fn in_child() {}

        static REGISTERED: AtomicBool = AtomicBool::new(false);
        if !REGISTERED.swap(true, Ordering::Relaxed) {
            drop(std::hint::black_box(Box::new(0u8)));
            $crate::os::on_fork(before, in_parent, in_child);
        }
    }};
}
pub(crate) use hold_over_forks;

pub(crate) struct Guard<'a, T>(&'a Lock<T>, PhantomData<&'a mut T>);

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock, and is borrowed mutably.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.holder.store(0, Release);
    }
}
