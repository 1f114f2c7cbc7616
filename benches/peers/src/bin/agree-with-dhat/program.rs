//! The deterministic program that both profilers watch. Each function is one row of the table.

use std::collections::BTreeMap;
use std::hint::black_box;

#[inline(never)]
fn temporaries() {
    for size in 1..=5000 {
        black_box(vec![0u8; size]);
    }
}

#[inline(never)]
fn regrown() -> Vec<u64> {
    let mut numbers = Vec::new();
    for number in 0..100_000 {
        black_box(&mut numbers).push(number);
    }
    numbers
}

#[inline(never)]
fn tree() -> BTreeMap<u32, String> {
    let mut tree = BTreeMap::new();
    for key in 0..20_000 {
        tree.insert(key * 7919 % 10_007, format!("the value of {key}"));
    }
    tree
}

#[inline(never)]
fn spike() {
    let mut blocks: [Vec<u8>; 100] = [const { Vec::new() }; 100];
    for block in black_box(&mut blocks[..]) {
        *block = vec![1; 30_000];
    }
    black_box(&blocks);
}

#[inline(never)]
fn made_here() -> Vec<u8> {
    black_box(Vec::with_capacity(1000))
}

#[inline(never)]
fn resized_there(buffer: &mut Vec<u8>) {
    buffer.reserve_exact(50_000);
    black_box(buffer);
}

/// What it returns is live when the profile ends.
pub fn run() -> impl Sized {
    temporaries();
    let numbers = black_box(regrown());
    let tree = black_box(tree());
    let mut buffer = made_here();
    resized_there(&mut buffer);
    spike();
    drop(numbers);
    (tree, buffer)
}
