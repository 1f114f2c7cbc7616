//! Stack capture on platforms with no tuned unwinder.

use super::{MAX_DEPTH, Stack};

pub(crate) fn prepare() {}

/// The platform's unwinder finds its own starting point.
#[derive(Clone, Copy)]
pub(crate) struct Registers;

impl Registers {
    #[inline(always)]
    pub fn here() -> Self {
        Registers
    }
}

pub(crate) struct Unwinder([usize; MAX_DEPTH]);

impl Unwinder {
    pub fn leak() -> &'static mut Self {
        // SAFETY: zeros are integers.
        unsafe { crate::table::leak_zeroed() }
    }

    pub fn change_thread(&mut self) {}

    pub fn capture(&mut self, _: &Registers, depth: usize) -> Stack<'_> {
        super::trace(&mut self.0[..(depth + super::OWN_FRAMES).min(MAX_DEPTH)])
    }
}
