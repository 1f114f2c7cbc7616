//! Capturing stacks and naming their frames.

mod symbol_table;
mod symbols;

pub(crate) use symbols::{Naming, Symbolizer, is_reading_debug_info, trim_hook};

#[cfg(all(target_os = "linux", target_arch = "x86_64", not(heapline_portable)))]
#[path = "replay/mod.rs"]
mod unwinder;
#[cfg(not(all(target_os = "linux", target_arch = "x86_64", not(heapline_portable))))]
#[path = "portable.rs"]
mod unwinder;

pub(crate) use unwinder::{Registers, Unwinder, prepare};

/// The most frames that are ever kept of a stack.
pub(crate) const MAX_DEPTH: usize = 512;

/// A captured stack: return addresses, innermost first.
#[derive(Clone, Copy)]
pub(crate) struct Stack<'a> {
    pub addresses: &'a [usize],
    /// Two stacks with one hash are taken to be the same.
    pub hash: u64,
}

impl Stack<'_> {
    pub const EMPTY: Stack<'static> = Stack {
        addresses: &[],
        hash: 0,
    };

    pub fn innermost(self, depth: usize) -> Self {
        let addresses = &self.addresses[..depth.min(self.addresses.len())];
        Stack {
            addresses,
            hash: addresses
                .iter()
                .enumerate()
                .fold(0, |hash, (at, &address)| mix(hash, at, address)),
        }
    }
}

/// Adds the frame at depth `at` to a stack's hash. Only the addition waits for the frame before.
#[inline(always)]
fn mix(hash: u64, at: usize, address: usize) -> u64 {
    /// Odd, and otherwise random.
    static FACTORS: [u64; MAX_DEPTH] = {
        let (mut factors, mut at) = ([1u64; MAX_DEPTH], 1);
        while at < MAX_DEPTH {
            let last = factors[at - 1];
            factors[at] = (last ^ last >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
            at += 1;
        }
        factors
    };
    hash.wrapping_add(FACTORS[at % MAX_DEPTH].wrapping_mul(address as u64))
}

/// Captures through the platform's own unwinder, which handles any frame but is slow.
pub(crate) fn trace(addresses: &mut [usize]) -> Stack<'_> {
    let (mut len, mut hash) = (0, 0);
    // SAFETY: the system unwinders behind this are thread-safe. The lock that is skipped is one
    // that the program can hold, and the callback does not panic.
    unsafe {
        backtrace::trace_unsynchronized(|frame| {
            let address = frame.ip() as usize;
            let Some(slot) = addresses.get_mut(len).filter(|_| address != 0) else {
                return false;
            };
            *slot = address;
            (len, hash) = (len + 1, mix(hash, len, address));
            true
        });
    }
    Stack {
        addresses: &addresses[..len],
        hash,
    }
}

/// How many frames to capture beyond a depth setting, to allow for heapline's own and the
/// standard library's way into it. The former are cut when the stack is named.
pub(crate) const OWN_FRAMES: usize = 20;
