//! How each site's live bytes move: the evidence for leak suspects and cyclic patterns.

use std::collections::HashMap;

use crate::hook::sites;

const MAX_WINDOWS: usize = 64;
const FIRST_WINDOW_NS: u64 = 25_000_000;
/// Ending a window visits every site, which this keeps to a small share of the time.
const WINDOW_NS_PER_SITE: u64 = 5_000;
const MAX_SITES: usize = 2048;
/// A site gets a history once it holds this much.
const NOTABLE_BYTES: u64 = 1024;

pub(crate) struct History {
    window_ns: u64,
    pub window_ends_ns: Vec<u64>,
    /// The least and the most live bytes in each of the latest windows.
    pub by_site: HashMap<u32, Vec<(u64, u64)>, foldhash::fast::FixedState>,
}

impl History {
    pub fn new() -> Self {
        History {
            window_ns: FIRST_WINDOW_NS,
            window_ends_ns: Vec::new(),
            by_site: HashMap::default(),
        }
    }

    /// Ends the current window if it is long enough.
    pub fn advance(&mut self, time_ns: u64, session: u32) {
        let window_ns = self
            .window_ns
            .max(u64::from(sites::count()) * WINDOW_NS_PER_SITE);
        if time_ns < self.window_ends_ns.last().unwrap_or(&0) + window_ns {
            return;
        }
        self.window_ends_ns.push(time_ns);
        for site in 0..sites::count() {
            let window @ (_, high) = sites::end_window(site, session);
            if high >= NOTABLE_BYTES {
                self.by_site.entry(site).or_default().push(window);
            } else if let Some(windows) = self.by_site.get_mut(&site) {
                windows.push(window);
            }
        }
        self.drop_smallest();
        if self.window_ends_ns.len() == MAX_WINDOWS {
            self.halve();
        }
    }

    fn drop_smallest(&mut self) {
        if self.by_site.len() > MAX_SITES {
            let most = |windows: &[(u64, u64)]| windows.iter().map(|&(_, high)| high).max();
            let mut ranks: Vec<_> = self
                .by_site
                .iter()
                .map(|(&site, windows)| (most(windows), site))
                .collect();
            let (smallest, ..) = ranks.select_nth_unstable(self.by_site.len() - MAX_SITES);
            smallest
                .iter()
                .for_each(|(_, site)| drop(self.by_site.remove(site)));
        }
    }

    fn halve(&mut self) {
        self.window_ends_ns = self.window_ends_ns.chunks(2).map(|pair| pair[1]).collect();
        // With slow ticks the windows are longer than was asked for.
        self.window_ns = self.window_ends_ns[MAX_WINDOWS / 2 - 1] / (MAX_WINDOWS / 2) as u64;
        for windows in self.by_site.values_mut() {
            let merge = |pair: &[(u64, u64)]| {
                pair.iter()
                    .fold(pair[0], |a, b| (a.0.min(b.0), a.1.max(b.1)))
            };
            *windows = windows.rchunks(2).rev().map(merge).collect();
        }
    }
}
