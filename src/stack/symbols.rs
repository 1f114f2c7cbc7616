//! Names for return addresses. Each is resolved once, and never inside the allocator.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::os::{self, LoadedModule};
use crate::profile::{Frame, Module, Symbol};
use crate::table::Lock;

/// Every name found so far.
#[derive(Default)]
pub(crate) struct Known {
    by_address: HashMap<usize, Vec<Symbol>, foldhash::fast::FixedState>,
    texts: HashSet<Arc<str>, foldhash::fast::FixedState>,
}

/// Protects the names, and every call into `backtrace`'s symbolizer and the loader's list, so that
/// holding it over a `fork` leaves those free in the child.
pub(crate) static SYMBOLS: Lock<Option<Known>> = Lock::new(None);

/// Whether addresses that have no name yet are given one. That reads the binary's debug info,
/// which takes time and tens of megabytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Naming {
    Resolve,
    OnlyKnown,
}

/// Turns addresses into frames, against the binaries that were loaded when it was made.
pub(crate) struct Symbolizer {
    loaded: Vec<LoadedModule>,
    naming: Naming,
    resolved_any: bool,
}

impl Symbolizer {
    pub fn new(naming: Naming) -> Self {
        let _held = SYMBOLS.lock();
        Symbolizer {
            loaded: os::loaded_modules(),
            naming,
            resolved_any: false,
        }
    }

    /// The list that frames' `module` refers to.
    pub fn modules(&self) -> Vec<Module> {
        let describe = |module: &LoadedModule| Module {
            path: module.path.clone(),
            build_id: module.build_id.clone(),
        };
        self.loaded.iter().map(describe).collect()
    }

    pub fn frame(&mut self, return_address: usize) -> Frame {
        let call = return_address.wrapping_sub(1);
        let module = self
            .loaded
            .iter()
            .position(|module| module.span.contains(&call));
        let unloaded = module.is_none() && !self.loaded.is_empty();
        let mut known = SYMBOLS.lock();
        let known = known.get_or_insert_default();
        let symbols = match known.by_address.get(&return_address) {
            Some(symbols) => symbols.clone(),
            // Where the C library's debug info is installed, unpacking it takes 100 ms and 30 MB.
            None if module
                .is_some_and(|module| self.loaded[module].path.ends_with("/libc.so.6")) =>
            {
                vec![Symbol {
                    function: known.share("[libc.so.6]"),
                    ..Symbol::default()
                }]
            }
            None if unloaded || self.naming == Naming::OnlyKnown => Vec::new(),
            None => {
                self.resolved_any = true;
                known.resolve(return_address)
            }
        };
        Frame {
            module: module.map(|module| module as u32),
            offset: (call - module.map_or(0, |module| self.loaded[module].bias)) as u64,
            symbols,
        }
    }

    /// Gives back the debug info that was parsed. The names are kept. Answers whether any was.
    pub fn release_debug_info(self) -> bool {
        if self.resolved_any {
            let _held = SYMBOLS.lock();
            backtrace::clear_symbol_cache();
        }
        self.resolved_any
    }
}

impl Known {
    fn resolve(&mut self, return_address: usize) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        backtrace::resolve(return_address as *mut _, |symbol| {
            if let Some(name) = symbol.name() {
                symbols.push(Symbol {
                    function: self.share(&format!("{name:#}")),
                    file: symbol
                        .filename()
                        .map(|file| self.share(&file.to_string_lossy())),
                    line: symbol.lineno(),
                });
            }
        });
        self.by_address.insert(return_address, symbols.clone());
        symbols
    }

    fn share(&mut self, text: &str) -> Arc<str> {
        self.texts.get(text).cloned().unwrap_or_else(|| {
            let text = Arc::<str>::from(text);
            self.texts.insert(text.clone());
            text
        })
    }
}

/// Takes the hook's own functions off a frame, and answers whether it had any. The hook never calls
/// the program, so all of a stack up to the last such frame is heapline's.
pub(crate) fn trim_hook(frame: &mut Frame) -> bool {
    const ENTRIES: [&str; 5] = [
        "heapline::hook::events::",
        "heapline::hook::allocator::",
        "heapline::pool::",
        "__rust_alloc",
        "__rust_realloc",
    ];
    let is_entry = |symbol: &Symbol| {
        let function = symbol
            .function
            .trim_start_matches('<')
            .trim_start_matches("__rustc::");
        ENTRIES.iter().any(|entry| function.starts_with(entry))
    };
    let last = frame.symbols.iter().rposition(is_entry);
    last.map(|last| frame.symbols.drain(..=last)).is_some()
}
