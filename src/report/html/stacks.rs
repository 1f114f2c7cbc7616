//! Stacks as a tree of calls, with each call, frame, symbol and text written once.

use std::borrow::Cow;
use std::hash::Hash;

use serde::Serialize;

use super::embed;
use crate::Profile;
use crate::profile::Code;
use crate::report::interner::Interner;

/// The numbers of a name and a file, a line, and whose code it is.
type Symbol = (u32, Option<u32>, Option<u32>, &'static str);
/// The numbers of the calling call and of a frame.
type Call = (Option<u32>, u32);

#[derive(Default, Serialize)]
pub(super) struct Stacks<'a> {
    texts: Table<Cow<'a, str>, Cow<'a, str>>,
    symbols: Table<Symbol, Symbol>,
    /// Each is its symbols, innermost first.
    frames: Table<u32, Vec<u32>>,
    calls: Table<Call, Call>,
}

impl<'a> Stacks<'a> {
    /// Adds a site's stack, and returns its innermost call.
    pub fn add(&mut self, profile: &'a Profile, stack: &[u32]) -> Option<u32> {
        stack.iter().rev().fold(None, |caller, &frame| {
            let call = (caller, self.frame(profile, frame));
            Some(self.calls.number(call, || call))
        })
    }

    /// The room that they take in the page.
    pub fn size(&self) -> usize {
        self.texts.size + self.symbols.size + self.frames.size + self.calls.size
    }

    fn frame(&mut self, profile: &'a Profile, index: u32) -> u32 {
        let frame = &profile.frames[index as usize];
        let mut text = |text: Cow<'a, str>| self.texts.number(text.clone(), || text);
        let mut number = |symbol: Symbol| self.symbols.number(symbol, || symbol);
        self.frames.number(index, || {
            if frame.symbols.is_empty() {
                let address = text(profile.frame_address(frame).into());
                return vec![number((address, None, None, "unnamed"))];
            }
            let symbols = frame.symbols.iter().map(|symbol| {
                let code = match profile.code(symbol) {
                    Code::Allocator | Code::Runtime => "runtime",
                    Code::Dependency => "dependency",
                    Code::Program => "program",
                };
                let file = symbol.file.as_deref().map(|file| text(embed::clip(file)));
                number((text(embed::clip(&symbol.function)), file, symbol.line, code))
            });
            symbols.collect()
        })
    }
}

/// A list with one row for each distinct key, which knows the room it takes.
#[derive(Serialize)]
#[serde(transparent)]
struct Table<Key: Eq + Hash, Row> {
    rows: Vec<Row>,
    #[serde(skip)]
    numbers: Interner<Key>,
    #[serde(skip)]
    size: usize,
}

impl<Key: Eq + Hash, Row> Default for Table<Key, Row> {
    fn default() -> Self {
        Table {
            rows: Vec::new(),
            numbers: Interner::new(),
            size: 0,
        }
    }
}

impl<Key: Eq + Hash, Row: Serialize> Table<Key, Row> {
    fn number(&mut self, key: Key, row: impl FnOnce() -> Row) -> u32 {
        let number = self.numbers.number(key);
        if number as usize == self.rows.len() {
            let row = row();
            self.size += embed::size(&row);
            self.rows.push(row);
        }
        number
    }
}
