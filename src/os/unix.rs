//! Pages, thread exit, `fork` and signals on Unix.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

/// Zeroed memory that is never given back, and takes no RAM until it is written.
pub(crate) fn map_pages(bytes: usize) -> Option<NonNull<u8>> {
    let (access, kind) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANON,
    );
    // SAFETY: a new anonymous mapping at an address of the kernel's choice touches nothing else.
    let pages = unsafe { libc::mmap(ptr::null_mut(), bytes, access, kind, -1, 0) };
    if pages == libc::MAP_FAILED {
        return None;
    }
    // A huge page would make a sparse table resident 2 MiB at a time.
    #[cfg(target_os = "linux")]
    // SAFETY: the range was mapped just above, and the advice leaves its contents alone.
    unsafe {
        libc::madvise(pages, bytes, libc::MADV_NOHUGEPAGE)
    };
    NonNull::new(pages.cast())
}

/// Gives the kernel the whole pages in `spare`.
pub(crate) fn discard(spare: &mut [MaybeUninit<u8>]) {
    // SAFETY: it takes no pointer.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    if let Some(pages) = spare.get_mut(spare.as_ptr().align_offset(page)..) {
        // SAFETY: the range lies in `spare`, which may hold anything.
        unsafe {
            libc::madvise(
                pages.as_mut_ptr().cast(),
                pages.len() / page * page,
                libc::MADV_DONTNEED,
            )
        };
    }
}

/// Has `farewell` called when this thread ends, or answers false if it is too late for that.
///
/// A pthread key, unlike a Rust thread-local's destructor, takes no loader lock to register and
/// runs after all of those.
pub(crate) fn on_thread_exit(farewell: fn()) -> bool {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    thread_local!(static ROUNDS_SEEN: Cell<u8> = const { Cell::new(0) });

    extern "C" fn destructor(farewell: *mut c_void) {
        // SAFETY: the key's only values are the `fn()` pointers stored below.
        let farewell = unsafe { std::mem::transmute::<*mut c_void, fn()>(farewell) };
        ROUNDS_SEEN.set(ROUNDS_SEEN.get() + 1);
        // Sit out the first round, in which other keys' destructors still allocate.
        if !on_thread_exit(farewell) {
            farewell();
        }
    }

    let key = KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: `key` is writable, and `keep_loaded` stops the destructor being unmapped.
        (unsafe { libc::pthread_key_create(&mut key, Some(destructor)) } == 0).then_some(key)
    });
    ROUNDS_SEEN.get() < 2
        // SAFETY: the key was created above and is never deleted.
        && key.is_some_and(|key| unsafe { libc::pthread_setspecific(key, farewell as _) } == 0)
}

/// Has `prepare` called before each `fork`, and then `parent` and `child` on their sides.
pub(crate) fn on_fork(prepare: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) {
    // SAFETY: the three are safe functions that stay mapped.
    unsafe { libc::pthread_atfork(Some(prepare), Some(parent), Some(child)) };
}

/// Runs `spawn` with every signal blocked, which the thread it starts inherits.
pub(crate) fn with_signals_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` fills `all` before it is read, and `before` is only written.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let spawned = spawn();
    // SAFETY: the first call filled `before`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    spawned
}

/// Whether the program runs with more privilege than whoever set its environment.
pub(crate) fn is_privileged() -> bool {
    #[cfg(target_os = "linux")]
    // SAFETY: it only reads the auxiliary vector.
    return unsafe { libc::getauxval(libc::AT_SECURE) != 0 };
    #[cfg(not(target_os = "linux"))]
    // SAFETY: these four take nothing and cannot fail.
    return unsafe { libc::getuid() != libc::geteuid() || libc::getgid() != libc::getegid() };
}

/// Writes to stderr without its lock, which another thread may hold for good.
pub(crate) fn write_stderr(text: &str) {
    use std::io::Write;
    use std::os::fd::FromRawFd;
    // An inherited or redirected stderr has no flags. A file that took a closed one's number has.
    // SAFETY: it takes no pointer, and answers -1 for a descriptor that is not open.
    if unsafe { libc::fcntl(libc::STDERR_FILENO, libc::F_GETFD) } == 0 {
        // SAFETY: the descriptor is open, and is not closed here.
        let stderr = ManuallyDrop::new(unsafe { std::fs::File::from_raw_fd(libc::STDERR_FILENO) });
        // There is nowhere left to report a failure to.
        let _ = (&*stderr).write_all(text.as_bytes());
    }
}

/// Returns once no other thread is loading or unloading a library.
pub(crate) fn wait_for_loader() {
    binary_at(wait_for_loader as _);
}

pub(super) fn binary_at(address: *const c_void) -> Option<libc::Dl_info> {
    let mut found = MaybeUninit::uninit();
    // SAFETY: `dladdr` takes any address, and fills `found` when it answers nonzero.
    unsafe { (libc::dladdr(address, found.as_mut_ptr()) != 0).then(|| found.assume_init()) }
}

/// Loads a library for good. Answers false if there is none of that name.
#[cfg(feature = "gpu")]
pub(crate) fn preload(library: &std::ffi::CStr) -> bool {
    // SAFETY: the name is a C string, of a library that the caller is about to load anyway.
    !unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_LAZY) }.is_null()
}

/// Stops `dlclose` unmapping the library that heapline is in, whose threads and exit hooks live on.
pub(crate) fn keep_loaded() {
    let Some(own) = binary_at(keep_loaded as _) else {
        return;
    };
    #[cfg(target_os = "linux")]
    // SAFETY: it only reads the auxiliary vector.
    if binary_at(unsafe { libc::getauxval(libc::AT_PHDR) } as _)
        .is_some_and(|program| program.dli_fbase == own.dli_fbase)
    {
        return;
    }
    // SAFETY: the name is the loader's own, and `RTLD_NOLOAD` loads nothing, so no code runs.
    unsafe {
        if libc::dlopen(
            own.dli_fname,
            libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE,
        )
        .is_null()
        {
            libc::dlerror();
        }
    }
}
