//! Workloads that do nothing but allocate.

use std::hint::black_box;
use std::mem::{self, MaybeUninit};
use std::sync::mpsc;
use std::thread;

use crate::InRegion;

type Block = Box<MaybeUninit<[u8; 64]>>;

/// Blocks change hands this many at a time, so that handing over costs little per block.
const BATCH: u64 = 1024;

#[inline(always)]
fn block() -> Block {
    black_box(Box::new_uninit())
}

fn batches(count: u64) -> impl Iterator<Item = Vec<Block>> {
    let starts = (0..count).step_by(BATCH as usize);
    starts.map(move |start| (start..count.min(start + BATCH)).map(|_| block()).collect())
}

pub(crate) fn pairs(count: u64) {
    (0..count).for_each(|_| drop(block()));
}

pub(crate) fn pairs_on_two_threads(count: u64, in_region: InRegion) {
    thread::scope(|scope| {
        scope.spawn(|| in_region("work", &mut || pairs(count)));
        pairs(count);
    });
}

pub(crate) fn pairs_under_many_stacks(count: u64) {
    (0..count).for_each(|index| under_stack(index % 1024, &mut || drop(block())));
}

pub(crate) fn pairs_under_recursion(count: u64) {
    descend::<0>(0, 1000, &mut || pairs(count));
}

/// Calls `leaf` under 31 frames. Each `path` below 2³⁰ gives another stack, and its lowest bit picks
/// the outermost frame, so that consecutive stacks share little.
pub fn under_stack(path: u64, leaf: &mut dyn FnMut()) {
    descend::<0>(path, 31, leaf);
}

#[inline(never)]
fn descend<const SIDE: u8>(path: u64, frames: u32, leaf: &mut dyn FnMut()) {
    match (frames, path & 1) {
        (1, _) => leaf(),
        (_, 0) => descend::<0>(path >> 1, frames - 1, leaf),
        _ => descend::<1>(path >> 1, frames - 1, leaf),
    }
    // Keeps the calls from being tail calls, and the two functions from being merged.
    black_box(SIDE);
}

pub(crate) fn free_in_other_region(count: u64, in_region: InRegion) {
    for mut batch in batches(count) {
        in_region("consumer", &mut || batch.clear());
    }
}

pub(crate) fn free_on_other_thread(count: u64, in_region: InRegion) {
    let (sender, receiver) = mpsc::sync_channel(8);
    thread::scope(|scope| {
        scope.spawn(move || in_region("consumer", &mut || receiver.iter().for_each(drop)));
        batches(count).for_each(move |batch| sender.send(batch).unwrap());
    });
}

/// Grows a buffer by 64 bytes at a time to 16 KiB, and starts again.
pub(crate) fn reallocs(count: u64) {
    let mut buffer = Vec::<u8>::new();
    for _ in 0..count {
        if buffer.capacity() == 16 << 10 {
            buffer = Vec::new();
        }
        buffer.reserve_exact(buffer.capacity() + 64);
        black_box(&mut buffer);
    }
}

/// Blocks of 64 KiB to 1 MiB in turn, never written to.
pub(crate) fn large_pairs(count: u64) {
    for index in 0..count {
        black_box(Vec::<u8>::with_capacity((64 << 10) << (index % 5)));
    }
}

/// Allocates blocks of 16 to 128 bytes, and frees none.
pub fn keep_blocks(count: u64) {
    for index in 0..count {
        mem::forget(black_box(vec![1u8; 16 + index as usize % 15 * 8]));
    }
}
