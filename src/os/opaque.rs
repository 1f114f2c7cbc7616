//! Hiding a pointer's origin from the optimizer, at no cost where that is possible.

/// The same pointer, which the optimizer can no longer tie to the allocation that it is in.
#[inline(always)]
pub(crate) fn opaque(pointer: *mut u8) -> *mut u8 {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    {
        let mut address = pointer.expose_provenance();
        // SAFETY: there is no instruction.
        unsafe {
            std::arch::asm!("/* {} */", inout(reg) address, options(pure, nomem, nostack, preserves_flags))
        };
        std::ptr::with_exposed_provenance_mut(address)
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    std::hint::black_box(pointer)
}
