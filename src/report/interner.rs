//! Numbers for values that repeat.

use std::hash::Hash;

use hashbrown::HashMap;

/// Numbers distinct values from 0, in the order in which they are first seen.
pub(super) struct Interner<T> {
    numbers: HashMap<T, u32>,
}

impl<T: Eq + Hash> Interner<T> {
    pub fn new() -> Self {
        let numbers = HashMap::new();
        Interner { numbers }
    }

    pub fn number(&mut self, value: T) -> u32 {
        let next = self.numbers.len() as u32;
        *self.numbers.entry(value).or_insert(next)
    }

    /// The values, each at its number.
    pub fn into_values(self) -> Vec<T> {
        let mut entries: Vec<_> = self.numbers.into_iter().collect();
        entries.sort_unstable_by_key(|&(_, number)| number);
        entries.into_iter().map(|(value, _)| value).collect()
    }
}
