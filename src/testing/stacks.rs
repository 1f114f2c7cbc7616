//! Sites' stacks, named and judged once for all the tests of a process.

use std::sync::{Arc, LazyLock};

use dashmap::DashMap;

use super::excuses;
use crate::hook::sites;
use crate::profile::Symbol;
use crate::stack::{self, MAX_DEPTH, Naming, Symbolizer};

pub(super) struct NamedStack {
    /// Innermost first, from the caller of the allocator.
    pub symbols: Vec<Symbol>,
    /// How many of them run a one-time initialiser.
    pub initialisers: usize,
    /// The bounded cache that it fills, if any.
    pub cache: Option<&'static excuses::Cache>,
}

static BY_SITE: LazyLock<DashMap<u32, Arc<NamedStack>>> = LazyLock::new(DashMap::new);

/// Reads no symbol until it is asked for a stack that no test has named yet.
#[derive(Default)]
pub(super) struct Names(Option<Symbolizer>);

impl Names {
    pub fn of(&mut self, site: u32) -> Arc<NamedStack> {
        let known = BY_SITE.get(&site).map(|known| known.clone());
        known.unwrap_or_else(|| {
            let named = Arc::new(self.name(sites::frames(site).map(sites::address)));
            BY_SITE.insert(site, named.clone());
            named
        })
    }

    /// The caller's own stack.
    pub fn here(&mut self) -> NamedStack {
        self.name(
            stack::trace(&mut vec![0; MAX_DEPTH])
                .addresses
                .iter()
                .copied(),
        )
    }

    fn name(&mut self, addresses: impl Iterator<Item = usize>) -> NamedStack {
        let symbolizer = self
            .0
            .get_or_insert_with(|| Symbolizer::new(Naming::Resolve));
        let mut symbols = Vec::new();
        for address in addresses {
            let mut frame = symbolizer.frame(address);
            if stack::trim_hook(&mut frame) {
                symbols.clear();
            }
            symbols.append(&mut frame.symbols);
        }
        let initialisers = symbols
            .iter()
            .filter(|symbol| excuses::is_initialiser(symbol))
            .count();
        NamedStack {
            initialisers,
            cache: excuses::cache(&symbols),
            symbols,
        }
    }
}
