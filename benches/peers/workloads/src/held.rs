//! Workloads that keep what they build, so that RSS can be compared.

use std::hint::black_box;
use std::mem;

use crate::{figure, print_rss, real, synthetic, timed};

/// How many blocks `blocks` and `growing` keep.
pub(crate) const HELD_BLOCKS: u64 = 500_000;

/// Builds `syn`, `json` or `blocks`, or ten times as much if the name ends in `-10x`.
pub(crate) fn hold(name: &str) {
    let (name, scale) = name.strip_suffix("-10x").map_or((name, 1), |it| (it, 10));
    match name {
        "syn" => keep(real::rust_source(), |source| {
            let trees = (0..5 * scale).map(|_| real::parse_rust(source));
            trees.collect::<Vec<_>>()
        }),
        "json" => keep(real::json_text(3_000_000 * scale), real::parse_json),
        "blocks" => {
            let blocks = HELD_BLOCKS * scale as u64;
            timed("ns", || synthetic::keep_blocks(blocks));
            figure("blocks", blocks as f64);
        }
        other => panic!("no workload {other} to hold: use syn, json or blocks"),
    }
    print_rss("rss");
}

fn keep<T>(input: String, build: impl FnOnce(&str) -> T) {
    mem::forget(black_box(timed("ns", || build(&input))));
}
