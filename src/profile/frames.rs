//! Frames and their names, and which frame of a stack is the one to show.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Printable, Profile, Site};

/// An executable or shared library.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Module {
    /// Where it was loaded from.
    pub path: String,
    /// Its build id, in lower-case hex.
    pub build_id: Option<String>,
}

/// One call in a stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Frame {
    /// The binary that holds the call, if it is known.
    pub module: Option<u32>,
    /// The return address less one, as the binary's own symbols count addresses. Without a module
    /// it is the address in memory.
    pub offset: u64,
    /// The functions at that address, innermost inlined one first. Empty if it has no name.
    pub symbols: Vec<Symbol>,
}

/// A function and a line in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Symbol {
    /// The demangled name, without its hash.
    pub function: Arc<str>,
    /// The source file, if the binary has debug info.
    pub file: Option<Arc<str>>,
    /// The line in that file.
    pub line: Option<u32>,
}

/// Whose code a function is, from the least to the most telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Code {
    /// heapline and the allocator's entry points.
    Allocator,
    /// The standard library and the C runtime.
    Runtime,
    /// A crate from a registry or a git checkout. Only debug info tells these from the program.
    Dependency,
    /// The program's own.
    Program,
}

const RUNTIME_CRATES: [&str; 5] = ["alloc", "core", "std", "hashbrown", "test"];
const RUNTIME_FUNCTIONS: [&str; 6] = [
    "main",
    "_start",
    "start_thread",
    "clone",
    "clone3",
    "call_init",
];

/// The crate of the first path in a demangled name.
fn first_crate(name: &str) -> Option<&str> {
    let (before, _) = name.split_once("::")?;
    before
        .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
        .next()
}

impl Symbol {
    /// Whose code this is.
    pub fn code(&self) -> Code {
        let function = &*self.function;
        let file = self.file.as_deref().unwrap_or_default();
        let in_folder = |name| file.split(['/', '\\']).any(|part| part == name);
        let entry_point = function.trim_start_matches("__rustc::");
        if ["__rust_alloc", "__rust_realloc"]
            .iter()
            .any(|name| entry_point.starts_with(name))
            || function.trim_start_matches('<').starts_with("heapline::")
        {
            Code::Allocator
        } else if file.starts_with("/rustc/")
            || file.starts_with("/rust/deps/")
            || in_folder("rustlib")
            || self.is_named_as_runtime()
        {
            Code::Runtime
        } else if in_folder(".cargo")
            || in_folder("registry") && in_folder("src") && file.contains("index.")
        {
            Code::Dependency
        } else {
            Code::Program
        }
    }

    fn is_named_as_runtime(&self) -> bool {
        let function = &*self.function;
        // In `<Type as Trait>::method` the type decides, and the trait if the type is `T` or `[u8]`.
        let Some(first_crate) = first_crate(function) else {
            return function.starts_with("__")
                || function.starts_with("[libc")
                || RUNTIME_FUNCTIONS.contains(&function);
        };
        let is_runtime = |name| RUNTIME_CRATES.contains(&name) || name == "__rustc";
        let implements_own_trait = self.file.is_some() && function.starts_with('<') && {
            let trait_crate = function
                .rsplit_once(" as ")
                .and_then(|(_, rest)| rest.split_once("::"));
            trait_crate.is_some_and(|(name, _)| !is_runtime(name))
        };
        is_runtime(first_crate) && !implements_own_trait
    }

    /// As [`Symbol::code`], in the executable called `program`. Where there is no debug info, only
    /// the crate that it is named for counts as the program's own.
    pub(crate) fn code_in(&self, program: &str) -> Code {
        match self.code() {
            Code::Program if self.file.is_none() && !self.is_named_as(program) => Code::Dependency,
            code => code,
        }
    }

    fn is_named_as(&self, program: &str) -> bool {
        let program = program.trim_end_matches(".exe");
        // Cargo puts a hash after the name of a test or a benchmark.
        let program = match program.rsplit_once('-') {
            Some((name, hash)) if hash.len() == 16 && u64::from_str_radix(hash, 16).is_ok() => name,
            _ => program,
        };
        let mut type_and_trait = self.function.split(" as ").filter_map(first_crate);
        type_and_trait.any(|name| name.split('_').eq(program.split(['-', '_'])))
    }

    /// The most telling of `symbols`, which run innermost first: the first of the program's own,
    /// or else of a dependency's, or else of the runtime's.
    pub(crate) fn head<'a>(
        symbols: impl Iterator<Item = &'a Symbol>,
        program: &str,
    ) -> Option<&'a Symbol> {
        let mut best: Option<(Code, &Symbol)> = None;
        for symbol in symbols {
            match symbol.code_in(program) {
                Code::Program => return Some(symbol),
                code if best.is_none_or(|(best, _)| code > best) => best = Some((code, symbol)),
                _ => {}
            }
        }
        best.map(|(_, symbol)| symbol)
    }
}

/// `function (file:line)`, safe for a terminal.
impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", Printable(&self.function))?;
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, " ({}:{line})", Printable(file)),
            (Some(file), None) => write!(f, " ({})", Printable(file)),
            (None, _) => Ok(()),
        }
    }
}

impl Profile {
    /// The named functions of a site's stack, innermost first, inlined ones included.
    pub fn symbols<'a>(&'a self, site: &'a Site) -> impl Iterator<Item = &'a Symbol> {
        site.stack
            .iter()
            .flat_map(|&frame| &self.frames[frame as usize].symbols)
    }

    /// The function that heads a site: the innermost one of the program's own, if it has one.
    pub fn head<'a>(&'a self, site: &'a Site) -> Option<&'a Symbol> {
        Symbol::head(self.symbols(site), &self.program)
    }

    /// Whose code a function is. This knows more than [`Symbol::code`] where there is no debug
    /// info: then only the crate that the executable is named for counts as the program's own.
    pub fn code(&self, symbol: &Symbol) -> Code {
        symbol.code_in(&self.program)
    }

    /// What to call a frame that has no name: `libfoo.so+0x1a2b`.
    pub fn frame_address(&self, frame: &Frame) -> String {
        match frame.module {
            Some(module) => {
                let path = &self.modules[module as usize].path;
                let file = path.rsplit(['/', '\\']).next().unwrap_or(path);
                format!("{file}+{:#x}", frame.offset)
            }
            None => format!("{:#x}", frame.offset),
        }
    }
}
