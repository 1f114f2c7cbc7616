//! What a check found, and the message that says so.

use std::fmt;
use std::panic::Location;

use crate::profile::{Code, Counted, Printable, Symbol};
use crate::stack::MAX_DEPTH;
use crate::{Bytes, os};

const SITES_SHOWN: usize = 5;
const CALLERS_SHOWN: usize = 2;

/// The blocks that were still live when a [`LeakCheck`](crate::LeakCheck) ended.
///
/// It displays as the check's failure message.
#[derive(Clone, Debug)]
pub struct Leaks {
    pub(super) started_at: &'static Location<'static>,
    pub(super) leaks: Vec<Leak>,
    pub(super) excused: Vec<Leak>,
    pub(super) running_threads: Vec<String>,
    pub(super) has_cut_stack: bool,
}

/// Live blocks from one place, region and thread.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leak {
    /// Their sizes, summed.
    pub bytes: u64,
    /// How many there are.
    pub blocks: u64,
    /// Where the largest share of them was allocated, innermost first.
    pub stack: Vec<Symbol>,
    /// The path of their region.
    pub region: Option<String>,
    /// Their pool, or `None` for the heap.
    pub pool: Option<String>,
    /// The name of the thread that allocated them, or else a number.
    pub thread: String,
    /// Why they are not a leak, if they are not.
    pub excuse: Option<&'static str>,
}

impl Leaks {
    fn sum(&self, in_pools: bool, figure: fn(&Leak) -> u64) -> u64 {
        self.leaks
            .iter()
            .filter(|leak| leak.pool.is_some() == in_pools)
            .map(figure)
            .sum()
    }

    /// Whether nothing leaked, on the heap or in a pool.
    pub fn is_empty(&self) -> bool {
        self.leaks.is_empty()
    }

    /// Heap bytes leaked.
    pub fn bytes(&self) -> u64 {
        self.sum(false, |leak| leak.bytes)
    }

    /// Heap blocks leaked.
    pub fn blocks(&self) -> u64 {
        self.sum(false, |leak| leak.blocks)
    }

    /// Bytes leaked in pools.
    pub fn pool_bytes(&self) -> u64 {
        self.sum(true, |leak| leak.bytes)
    }

    /// Blocks leaked in pools.
    pub fn pool_blocks(&self) -> u64 {
        self.sum(true, |leak| leak.blocks)
    }

    /// The leaks, largest first.
    pub fn sites(&self) -> &[Leak] {
        &self.leaks
    }

    /// The live blocks that are not leaks, such as one-time initialisation, largest first.
    pub fn excused(&self) -> &[Leak] {
        &self.excused
    }

    /// All of the message but its first line.
    pub(super) fn details(&self) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            for leak in self.leaks.iter().take(SITES_SHOWN) {
                write!(f, "\n  {leak}\n")?;
            }
            if let Some(rest @ [_, ..]) = self.leaks.get(SITES_SHOWN..) {
                let bytes = Bytes(rest.iter().map(|leak| leak.bytes).sum());
                writeln!(
                    f,
                    "\n  and {bytes} from {}",
                    Counted(rest.len() as u64, "more place")
                )?;
            }
            writeln!(f)?;
            if !self.running_threads.is_empty() {
                let shown =
                    self.running_threads[..self.running_threads.len().min(SITES_SHOWN)].join(", ");
                let count = Counted(self.running_threads.len() as u64, "thread");
                writeln!(
                    f,
                    "{count} outlived the check: {}. Join threads before it ends.",
                    Printable(&shown)
                )?;
            }
            let symbols = || self.leaks.iter().flat_map(|leak| &leak.stack);
            if symbols().any(|symbol| symbol.function.contains("Error")) {
                writeln!(
                    f,
                    "An error that the test returns with `?` is still live here, and this message hides it. Use `unwrap`."
                )?;
            }
            if self.has_cut_stack {
                writeln!(
                    f,
                    "A stack is over {MAX_DEPTH} frames deep, so one-time initialisation above that could not be seen."
                )?;
            }
            let has_lines = |leak: &Leak| {
                (leak.stack.iter())
                    .any(|symbol| symbol.code() > Code::Runtime && symbol.file.is_some())
            };
            if self.leaks.iter().any(|leak| lacks_symbols(&leak.stack)) {
                writeln!(
                    f,
                    "Symbols are missing, so one-time initialisation could not be told from a leak. Do not strip tests."
                )?;
            } else if !self.leaks.iter().all(has_lines) {
                writeln!(
                    f,
                    "For lines, and to tell inlined caches from leaks, set `debug = \"limited\"` in this Cargo profile."
                )?;
            }
            write!(
                f,
                "If this memory is meant to stay, as a cache's is, allocate it in `heapline::permit_leaks(|| ...)`,\n\
                 or name its function in `LeakCheck::start().ignore(\"...\")`."
            )
        })
    }
}

impl fmt::Display for Leaks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return write!(f, "heapline: no leaks in the check at {}", self.started_at);
        }
        let amounts = [
            (self.bytes(), self.blocks(), "block"),
            (self.pool_bytes(), self.pool_blocks(), "pool block"),
        ];
        let amounts = amounts.iter().filter(|(_, blocks, _)| *blocks > 0);
        f.write_str("heapline: ")?;
        for (nth, &(bytes, blocks, noun)) in amounts.enumerate() {
            write!(
                f,
                "{}{} in {}",
                if nth > 0 { " and " } else { "" },
                Bytes(bytes),
                Counted(blocks, noun)
            )?;
        }
        write!(
            f,
            " leaked in the check at {}\n{}",
            self.started_at,
            self.details()
        )
    }
}

impl fmt::Display for Leak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}\n      {} in {}",
            describe_stack(&self.stack),
            Bytes(self.bytes),
            Counted(self.blocks, "block")
        )?;
        for (label, value) in [("pool", &self.pool), ("region", &self.region)] {
            if let Some(value) = value {
                write!(f, ", {label} {}", Printable(value))?;
            }
        }
        write!(f, ", thread {}", Printable(&self.thread))?;
        self.excuse
            .map_or(Ok(()), |excuse| write!(f, " ({excuse})"))
    }
}

pub(super) fn head(stack: &[Symbol]) -> Option<&Symbol> {
    Symbol::head(stack.iter(), os::program_name())
}

/// A stripped program's stacks can still have the C library's names.
fn lacks_symbols(stack: &[Symbol]) -> bool {
    !stack.iter().any(|symbol| symbol.function.contains("::"))
}

/// The program's own function, then the library call that it made, and its callers.
pub(super) fn describe_stack(stack: &[Symbol]) -> String {
    let Some(head) = head(stack).filter(|_| !lacks_symbols(stack)) else {
        return "a function with no symbol".into();
    };
    let at = stack
        .iter()
        .position(|symbol| std::ptr::eq(symbol, head))
        .unwrap_or(0);
    let mut text = head.to_string();
    if let Some(called) = stack[..at]
        .last()
        .filter(|called| called.code() != Code::Allocator)
    {
        text += &format!("\n      through {}", Printable(&called.function));
    }
    for caller in stack[at + 1..]
        .iter()
        .filter(|caller| caller.code_in(os::program_name()) == Code::Program)
        .take(CALLERS_SHOWN)
    {
        text += &format!("\n      called from {caller}");
    }
    text
}
