//! The fast unwinder: it replays each frame's cached rule, and needs no frame pointers.

mod bounds;
mod rules;

use std::arch::asm;
use std::ops::Range;

pub(crate) use self::rules::prepare;
use self::rules::rule_for;
use super::{MAX_DEPTH, OWN_FRAMES, Stack, mix};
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
    /// With [`FROM_RBP`] set if its rule says so, which keeps that test off the common path.
    address: usize,
    offset: u32,
    saved_rbp: u16,
    /// Where its caller was. A wrong guess costs only a miss, since the address is compared.
    next: Place,
}

const FROM_RBP: usize = 1 << 63;
const SEEN_SLOTS: usize = 1024;

/// An offset in [`Unwinder::seen`], in bytes, so that one frame leads to the next in a single load.
#[derive(Clone, Copy)]
struct Place(u16);

impl Place {
    #[inline(always)]
    fn of(rsp: usize) -> Place {
        const { assert!(SEEN_SLOTS * size_of::<Seen>() <= 1 << u16::BITS) };
        Place((rsp / 16 % SEEN_SLOTS * size_of::<Seen>()) as u16)
    }
}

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
        // The walk only goes up from here.
        match self.walk(start, limit, |slots| slots.end <= own.end) {
            (len, hash, true) => Stack {
                addresses: &self.addresses[..len],
                hash,
            },
            _ => super::trace(&mut self.addresses[..(depth + OWN_FRAMES).min(MAX_DEPTH)]),
        }
    }

    /// A coroutine's or a signal handler's stack may end in anything, which could crash a full
    /// unwinder. So each page is tried first, and the stack ends where the rules do.
    #[cold]
    fn capture_on_foreign_stack(
        &mut self,
        start: &Registers,
        own: Range<usize>,
        limit: usize,
    ) -> Stack<'_> {
        let mut readable = 0..0;
        let mut is_readable = |address| {
            own.contains(&address)
                || readable.contains(&address)
                || bounds::readable_page(address)
                    .map(|page| readable = page)
                    .is_some()
        };
        let (len, hash, _) = self.walk(start, limit, |slots| {
            is_readable(slots.start) && is_readable(slots.end - 1)
        });
        Stack {
            addresses: &self.addresses[..len],
            hash,
        }
    }

    /// Fills `addresses`. Answers how many, their hash, and whether the rules were enough.
    /// `readable` is asked of each frame's saved registers, which span less than a page.
    #[inline(always)]
    fn walk(
        &mut self,
        start: &Registers,
        limit: usize,
        mut readable: impl FnMut(Range<usize>) -> bool,
    ) -> (usize, u64, bool) {
        let Registers {
            mut rip, mut rsp, ..
        } = *start;
        // Few frames need `rbp`, so only the place where it was last saved is followed.
        let mut rbp_slot = (&raw const start.rbp).expose_provenance();
        let (mut len, mut hash) = (0, 0);
        let mut at = Place::of(rsp);
        while len < limit {
            // SAFETY: every `Place`, zero included, is the offset of an element.
            let seen = unsafe { &mut *self.seen.as_mut_ptr().byte_add(at.0.into()) };
            at = seen.next;
            let Seen {
                mut offset,
                mut saved_rbp,
                ..
            } = *seen;
            if seen.address != rip {
                if seen.address != rip | FROM_RBP {
                    let rule = rule_for(rip);
                    (offset, saved_rbp) = (rule.offset, rule.saved_rbp.into());
                    if offset == 0 {
                        return (len, hash, !rule.from_rbp);
                    }
                    at = Place::of(rsp + offset as usize);
                    *seen = Seen {
                        next: at,
                        address: if rule.from_rbp { rip | FROM_RBP } else { rip },
                        offset,
                        saved_rbp,
                    };
                }
                if seen.address != rip {
                    // SAFETY: the slot is in `start`, or was found readable below.
                    let rbp = unsafe { load(rbp_slot) };
                    // With the rule's bounds, this keeps every sum below from wrapping.
                    if rbp < rsp || rbp > isize::MAX as usize {
                        return (len, hash, false);
                    }
                    rsp = rbp;
                    at = Place::of(rsp + offset as usize);
                }
            }
            rsp += offset as usize;
            let saved_slot = rsp - saved_rbp as usize;
            if !readable(saved_slot.min(rsp - 8)..rsp) {
                return (len, hash, false);
            }
            rbp_slot = std::hint::select_unpredictable(saved_rbp == 0, rbp_slot, saved_slot);
            // SAFETY: it was found readable just above.
            rip = unsafe { load(rsp - 8) };
            if rip == 0 {
                break;
            }
            self.addresses[len % MAX_DEPTH] = rip;
            (len, hash) = (len + 1, mix(hash, len, rip));
        }
        (len, hash, true)
    }
}

/// Assembly may read a word whatever borrows or sanitizers say of the frame that it is in.
///
/// # Safety
/// The word at `address` is mapped and readable.
#[inline(always)]
unsafe fn load(address: usize) -> usize {
    let word;
    // SAFETY: as the caller promised.
    unsafe {
        asm!("mov {}, [{}]", lateout(reg) word, in(reg) address, options(readonly, nostack, preserves_flags))
    };
    word
}
