//! Names for return addresses. Each is resolved once, and never inside the allocator.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::symbol_table::{self, SymbolTable};
use crate::os::{self, LoadedModule};
use crate::profile::{Frame, Module, Symbol};
use crate::table::{Lock, hold_over_forks};

/// Every name found so far.
#[derive(Default)]
struct Known {
    by_address: HashMap<usize, Vec<Symbol>, foldhash::fast::FixedState>,
    texts: HashSet<Arc<str>, foldhash::fast::FixedState>,
}

/// Protects the names, and every call into `backtrace`'s symbolizer and the loader's list, so that
/// holding it over a `fork` leaves those free in the child.
static SYMBOLS: Lock<Option<Known>> = Lock::new(None);

pub(super) fn loaded_modules() -> Vec<LoadedModule> {
    hold_over_forks!(SYMBOLS);
    let _held = SYMBOLS.lock();
    os::loaded_modules()
}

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
    /// Those read so far, by module.
    tables: HashMap<usize, Option<SymbolTable>>,
    /// Whether each library's file is no longer the one that was loaded.
    replaced: HashMap<usize, bool>,
    reading: Option<Reading>,
}

/// How many symbolizers hold debug info, by the process that they are in.
static READING: Lock<(u32, u32)> = Lock::new((0, 0));

/// Marks the time in which debug info swells RSS.
pub(crate) struct Reading(());

impl Reading {
    fn begin() -> Reading {
        let (pid, mut reading) = (std::process::id(), READING.lock());
        *reading = (pid, if reading.0 == pid { reading.1 + 1 } else { 1 });
        Reading(())
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        READING.lock().1 -= 1;
    }
}

pub(crate) fn is_reading_debug_info() -> bool {
    let (pid, count) = *READING.lock();
    count > 0 && pid == std::process::id()
}

impl Symbolizer {
    pub fn new(naming: Naming) -> Self {
        Symbolizer {
            loaded: loaded_modules(),
            naming,
            tables: HashMap::new(),
            replaced: HashMap::new(),
            reading: None,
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
        let offset = (call - module.map_or(0, |module| self.loaded[module].bias)) as u64;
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
            None if module.is_some_and(|module| self.is_replaced(module)) => Vec::new(),
            None => {
                self.reading.get_or_insert_with(Reading::begin);
                known.resolve(return_address, || {
                    let table = self
                        .tables
                        .entry(module?)
                        .or_insert_with_key(|&module| SymbolTable::read(&self.loaded[module].path));
                    table.as_ref()?.function_at(offset)
                })
            }
        };
        Frame {
            module: module.map(|module| module as u32),
            offset,
            symbols,
        }
    }

    fn is_replaced(&mut self, module: usize) -> bool {
        let LoadedModule { path, build_id, .. } = &self.loaded[module];
        let differs = || symbol_table::build_id(path).is_some_and(|on_disk| on_disk != *build_id);
        *self.replaced.entry(module).or_insert_with(differs)
    }

    /// Frees the debug info, if any was read. The names are kept.
    pub fn release_debug_info(self) -> Option<Reading> {
        self.reading.inspect(|_| {
            let _held = SYMBOLS.lock();
            backtrace::clear_symbol_cache();
        })
    }
}

impl Known {
    fn resolve(
        &mut self,
        return_address: usize,
        in_symbol_table: impl FnOnce() -> Option<String>,
    ) -> Vec<Symbol> {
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
        let has_no_path = |symbol: &&mut Symbol| {
            let before_generics = symbol.function.split('<').next().unwrap_or_default();
            !before_generics.is_empty() && !before_generics.contains("::") && symbol.file.is_some()
        };
        if let Some(outermost) = symbols.last_mut().filter(has_no_path)
            && let Some(function) = in_symbol_table()
        {
            outermost.function = self.share(&function);
        }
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
        // An inlined function may have no path in its name.
        let in_hook =
            |file: &Arc<str>| file.contains("heapline") && file.ends_with("src/hook/allocator.rs");
        ENTRIES.iter().any(|entry| function.starts_with(entry))
            || symbol.file.as_ref().is_some_and(in_hook)
    };
    let last = frame.symbols.iter().rposition(is_entry);
    last.map(|last| frame.symbols.drain(..=last)).is_some()
}
