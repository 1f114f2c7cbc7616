//! Boils each return address's DWARF unwind row down to 32 bits, once.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, Pointer, Register, RegisterRule,
    UnwindContext, UnwindContextStorage, UnwindSection, UnwindTableRow, X86_64,
};

use crate::os::LoadedModule;
use crate::stack::symbols;
use crate::table::Index;

/// How to get from a frame to its caller's. The return address is just under the caller's stack
/// pointer. The two rules with no offset are [`Rule::ROOT`] and [`Rule::UNKNOWN`].
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub(super) struct Rule {
    /// The caller's stack pointer is this far above `rsp`, or above `rbp`.
    pub offset: u32,
    /// The caller's `rbp` is saved this far under its stack pointer. 0 means it is unchanged.
    pub saved_rbp: u8,
    pub from_rbp: bool,
}

impl Rule {
    /// The outermost frame.
    pub const ROOT: Rule = Rule {
        offset: 0,
        saved_rbp: 0,
        from_rbp: false,
    };
    /// A frame that needs a full unwinder.
    pub const UNKNOWN: Rule = Rule {
        offset: 0,
        saved_rbp: 0,
        from_rbp: true,
    };

    fn to_bits(self) -> u32 {
        self.offset << 9 | u32::from(self.saved_rbp) << 1 | u32::from(self.from_rbp)
    }

    fn from_bits(bits: u32) -> Rule {
        Rule {
            offset: bits >> 9,
            saved_rbp: (bits >> 1) as u8,
            from_rbp: bits & 1 != 0,
        }
    }
}

/// The binaries that can never be unloaded, so that their tables and rules stay good.
static PERMANENT: OnceLock<Vec<LoadedModule>> = OnceLock::new();
static RULES: Index = Index::new();

/// Finds the unwind tables. It takes the loader's lock, so it comes before any capture.
pub(crate) fn prepare() {
    if PERMANENT.get().is_some() {
        return;
    }
    let mut modules = symbols::loaded_modules();
    // `dlopen` appends to the list, so whatever precedes the loader itself came with the program.
    // SAFETY: it only reads the auxiliary vector.
    let loader = unsafe { libc::getauxval(libc::AT_BASE) } as usize;
    let mut at_startup = modules
        .iter()
        .position(|module| module.bias == loader)
        .unwrap_or(0)
        + 1;
    modules.retain(|module| {
        let keep = at_startup > 0 || module.span.contains(&(prepare as *const () as usize));
        at_startup = at_startup.saturating_sub(1);
        keep
    });
    // A thread that lost the race made the same list.
    let _ = PERMANENT.set(modules);
}

/// The rule of the frame that `return_address` returns into.
#[inline]
pub(super) fn rule_for(return_address: usize) -> Rule {
    RULES
        .get(return_address as u64)
        .map_or_else(|| learn(return_address), Rule::from_bits)
}

#[cold]
fn learn(return_address: usize) -> Rule {
    let call = return_address.wrapping_sub(1);
    let Some(module) = PERMANENT
        .get()
        .into_iter()
        .flatten()
        .find(|m| m.span.contains(&call))
    else {
        return Rule::UNKNOWN;
    };
    let rule = read_rule(module, call).unwrap_or(Rule::UNKNOWN);
    RULES.get_or_insert(return_address as u64, || Some(rule.to_bits()));
    rule
}

/// Room for an ordinary function's rows, small enough for a coroutine's stack.
struct SmallStorage;

impl UnwindContextStorage<usize> for SmallStorage {
    type Rules = [(Register, RegisterRule<usize>); 8];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

fn read_rule(module: &LoadedModule, call: usize) -> Option<Rule> {
    // SAFETY: both ranges below lie in a read-only segment of a binary that is never unloaded.
    let bytes = |range: Range<usize>| unsafe {
        std::slice::from_raw_parts(range.start as *const u8, range.len())
    };
    let (index, segment) = module.unwind_tables.clone()?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(index.start as u64);
    let header = EhFrameHdr::new(bytes(index), NativeEndian)
        .parse(&bases, 8)
        .ok()?;
    let Pointer::Direct(start) = header.eh_frame_ptr() else {
        return None;
    };
    let frames = segment
        .contains(&(start as usize))
        .then(|| bytes(start as usize..segment.end))?;
    let (frames, bases) = (
        EhFrame::new(frames, NativeEndian),
        bases.set_eh_frame(start),
    );

    let mut context = UnwindContext::<usize, SmallStorage>::new_in();
    let row = header
        .table()?
        .unwind_info_for_address(
            &frames,
            &bases,
            &mut context,
            call as u64,
            EhFrame::cie_from_offset,
        )
        .ok()?;
    match row.register(X86_64::RA) {
        Some(RegisterRule::Offset(-8)) => {}
        None | Some(RegisterRule::Undefined) => return Some(Rule::ROOT),
        Some(_) => return None,
    }
    let saved_rbp = match row.register(X86_64::RBP) {
        None | Some(RegisterRule::SameValue) => 0,
        Some(RegisterRule::Offset(offset @ -255..=-16)) => -offset as u8,
        Some(_) => return None,
    };
    match *row.cfa() {
        CfaRule::RegisterAndOffset {
            register: register @ (X86_64::RSP | X86_64::RBP),
            offset: offset @ 8..0x80_0000,
        } if offset >= saved_rbp.into() && row.register(X86_64::RSP).is_none() => Some(Rule {
            offset: offset as u32,
            saved_rbp,
            from_rbp: register == X86_64::RBP,
        }),
        _ => None,
    }
}
