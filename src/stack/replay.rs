//! The fast unwinder: it replays each frame's cached rule, and needs no frame pointers.

use std::arch::asm;
use std::ops::Range;

use super::rules::{Rule, rule_for};
use super::{MAX_DEPTH, OWN_FRAMES, Stack, bounds, mix};
use crate::table::leak_zeroed;

/// Where a capture starts.
#[derive(Clone, Copy)]
pub(crate) struct Registers {
    rip: usize,
    rsp: usize,
    rbp: usize,
}

impl Registers {
    /// The calling function's registers. They are good until that function returns.
    #[inline(always)]
    pub fn here() -> Self {
        let (rip, rsp, rbp);
        // SAFETY: it only copies three registers.
        unsafe {
            asm!(
                "mov rdx, rbp", "mov rcx, rsp", "lea rax, [rip]",
                out("rax") rip, out("rcx") rsp, out("rdx") rbp,
                options(nomem, nostack, preserves_flags),
            );
        }
        Registers { rip, rsp, rbp }
    }
}

/// The frame last seen at a stack position.
#[derive(Clone, Copy)]
struct Seen {
    address: usize,
    rule: Rule,
}

const SEEN_SLOTS: usize = 512;

/// One thread's unwinder.
pub(crate) struct Unwinder {
    /// Indexed by stack pointer, since consecutive stacks share most of their frames. The next
    /// frame can then be found before this one's return address has been loaded.
    seen: [Seen; SEEN_SLOTS],
    addresses: [usize; MAX_DEPTH],
    /// It ends at 0 until it has been looked up.
    thread_stack: Range<usize>,
}

impl Unwinder {
    /// A new one, off the heap. It is too large to be built on a small stack.
    pub fn leak() -> &'static mut Self {
        // SAFETY: zeros are integers and `false`.
        unsafe { leak_zeroed() }
    }

    /// Readies it for another thread.
    pub fn change_thread(&mut self) {
        self.thread_stack = 0..0;
    }

    /// The innermost `depth` frames above `start`, and a few more for heapline's own.
    #[inline]
    pub fn capture(&mut self, start: &Registers, depth: usize) -> Stack<'_> {
        if self.thread_stack.end == 0 {
            self.thread_stack = bounds::thread_stack();
        }
        let own = self.thread_stack.clone();
        let limit = (depth + 4).min(MAX_DEPTH);
        if !own.contains(&start.rsp) {
            return self.capture_on_foreign_stack(start, own, limit);
        }
        let last_word = own.end - 8;
        match self.walk(start, limit, |address| address >= start.rsp && address <= last_word) {
            (len, hash, true) => Stack { addresses: &self.addresses[..len], hash },
            _ => super::trace(&mut self.addresses[..(depth + OWN_FRAMES).min(MAX_DEPTH)]),
        }
    }

    /// A coroutine's or a signal handler's stack may end in anything, which could crash a full
    /// unwinder. So each page is tried first, and the stack ends where the rules do.
    #[cold]
    fn capture_on_foreign_stack(&mut self, start: &Registers, own: Range<usize>, limit: usize) -> Stack<'_> {
        let mut readable = 0..0;
        let (len, hash, _) = self.walk(start, limit, |address| {
            address.is_multiple_of(8)
                && (own.contains(&address)
                    || readable.contains(&address)
                    || bounds::readable_page(address).map(|page| readable = page).is_some())
        });
        Stack { addresses: &self.addresses[..len], hash }
    }

    /// Fills `addresses`. Answers how many, their hash, and whether the rules were enough.
    #[inline(always)]
    fn walk(&mut self, start: &Registers, limit: usize, mut readable: impl FnMut(usize) -> bool) -> (usize, u64, bool) {
        let Registers { mut rip, mut rsp, mut rbp } = *start;
        let (mut len, mut hash) = (0, 0);
        while len < limit {
            let seen = &mut self.seen[rsp / 16 % SEEN_SLOTS];
            if seen.address != rip {
                *seen = Seen { address: rip, rule: rule_for(rip) };
            }
            let Rule { offset, saved_rbp, from_rbp } = seen.rule;
            if offset == 0 {
                return (len, hash, !from_rbp);
            }
            if from_rbp {
                // A branch, where a conditional move would make every frame wait for `rbp`.
                std::hint::cold_path();
                rsp = rbp;
            }
            rsp = rsp.wrapping_add(offset as usize);
            let rip_slot = rsp.wrapping_sub(8);
            let rbp_slot = if saved_rbp == 0 { rip_slot } else { rsp.wrapping_sub(saved_rbp as usize) };
            if !readable(rip_slot) || !readable(rbp_slot) {
                return (len, hash, false);
            }
            // SAFETY: both slots are in readable stack memory. Assembly may read it whatever
            // borrows or sanitizers say of the frames that it belongs to.
            let saved = unsafe {
                let saved: usize;
                asm!(
                    "mov {rip}, [{rip}]", "mov {saved}, [{saved}]",
                    rip = inout(reg) rip_slot => rip, saved = inout(reg) rbp_slot => saved,
                    options(readonly, nostack, preserves_flags),
                );
                saved
            };
            rbp = std::hint::select_unpredictable(saved_rbp == 0, rbp, saved);
            if rip == 0 {
                break;
            }
            self.addresses[len % MAX_DEPTH] = rip;
            (len, hash) = (len + 1, mix(hash, rip));
        }
        (len, hash, true)
    }
}
