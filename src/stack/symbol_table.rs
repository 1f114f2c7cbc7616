//! A binary's symbol table, which has whole paths where `debug = "line-tables-only"` has bare names.

use std::fs::File;

use object::{Object, ObjectSymbol, ReadCache, SymbolIndex, SymbolKind};

pub(super) struct SymbolTable {
    file: ReadCache<File>,
    /// Each function's start and end, ascending.
    functions: Vec<(u64, u64, SymbolIndex)>,
}

/// The build id of the binary at `path`, if that can be read.
pub(super) fn build_id(path: &str) -> Option<Option<String>> {
    let file = ReadCache::new(File::open(path).ok()?);
    let id = object::File::parse(&file).ok()?.build_id().ok()?;
    Some(id.map(crate::os::hex))
}

impl SymbolTable {
    pub fn read(path: &str) -> Option<SymbolTable> {
        let file = ReadCache::new(File::open(path).ok()?);
        let binary = object::File::parse(&file).ok()?;
        let functions = binary
            .symbols()
            .filter(|symbol| symbol.kind() == SymbolKind::Text);
        let mut functions: Vec<_> = functions
            .map(|symbol| {
                (
                    symbol.address(),
                    symbol.address() + symbol.size(),
                    symbol.index(),
                )
            })
            .collect();
        functions.sort_unstable_by_key(|&(start, end, _)| (start, end));
        Some(SymbolTable { file, functions })
    }

    pub fn function_at(&self, offset: u64) -> Option<String> {
        let &(_, end, index) = self.functions[..self
            .functions
            .partition_point(|&(start, ..)| start <= offset)]
            .last()?;
        let binary = object::File::parse(&self.file).ok()?;
        let name = binary.symbol_by_index(index).ok()?.name_bytes().ok()?;
        (offset < end).then(|| format!("{:#}", backtrace::SymbolName::new(name)))
    }
}
