//! Which stack memory is safe to read.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr;

const PAGE: usize = 4096;

/// This thread's own stack, or `0..1` if it is not known.
pub(super) fn thread_stack() -> Range<usize> {
    let mut attributes = MaybeUninit::uninit();
    let (mut start, mut len) = (ptr::null_mut(), 1);
    // SAFETY: the attributes are read and destroyed only after the first call has filled them.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut len);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start as usize..start as usize + len
}

/// The page around `address`, if the kernel can read it. For coroutines' stacks, whose ends
/// nobody records.
pub(super) fn readable_page(address: usize) -> Option<Range<usize>> {
    let page = address & !(PAGE - 1);
    // SAFETY: the kernel copies the signal set in before it rejects the invalid operation, so the
    // call changes nothing and its error tells whether the address is readable. `errno` is this
    // thread's, and is put back.
    let error = unsafe {
        let errno = libc::__errno_location();
        let before = *errno;
        libc::syscall(libc::SYS_rt_sigprocmask, -1, page, 0usize, 8usize);
        ptr::replace(errno, before)
    };
    (page != 0 && error == libc::EINVAL).then(|| page..page + PAGE)
}
