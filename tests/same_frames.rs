//! The tuned unwinder gives the frames that `backtrace` does, inside real libraries.
#![cfg(target_os = "linux")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::HashSet;
use std::sync::Mutex;

use heapline::{Profiler, Region, Stacks, profile_region};

static TRACES: Mutex<Vec<Vec<usize>>> = Mutex::new(Vec::new());

/// The system allocator, which takes `backtrace`'s view of each allocation in the region `traced`.
struct Tracing;

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for Tracing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if Region::current().name() == "traced" {
            let _apart = profile_region!("the trace's own blocks");
            let mut addresses = Vec::new();
            backtrace::trace(|frame| {
                addresses.extend(Some(frame.ip() as usize).filter(|&address| address != 0));
                true
            });
            TRACES.lock().unwrap().push(addresses);
        }
        // SAFETY: as the caller promised.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as the caller promised.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOC: heapline::Allocator<Tracing> = heapline::Allocator::new(Tracing);

fn real_work() {
    let _traced = profile_region!("traced");
    drop(syn::parse_file(include_str!("support/model.rs")).unwrap());
    assert!(
        regex::Regex::new(r"(?i)\b[a-z]+@[a-z]+\.(com|org)")
            .unwrap()
            .is_match("a@b.org")
    );
    drop(
        serde_json::from_str::<serde_json::Value>(r#"{"a": [1, {"b": ["c", {"d": "e"}]}]}"#)
            .unwrap(),
    );
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    drop(runtime.block_on(runtime.spawn(async { std::hint::black_box(vec![1]) })));

    /// Its frame is found through `rbp`.
    #[repr(align(256))]
    struct Aligned(Vec<u8>);
    let mut aligned = Aligned(Vec::new());
    std::hint::black_box(&mut aligned).0.push(1);

    extern "C" fn compare(_: *const libc::c_void, _: *const libc::c_void) -> i32 {
        std::hint::black_box(vec![0])[0]
    }
    // SAFETY: the array has three elements of one byte.
    unsafe { libc::qsort([3u8, 1, 2].as_mut_ptr().cast(), 3, 1, Some(compare)) };
}

#[test]
fn every_stack_matches() {
    let profiler = Profiler::builder()
        .stacks(Stacks::Every)
        .depth(492)
        .start()
        .unwrap();
    std::thread::spawn(real_work).join().unwrap();
    let profile = profiler.stop().unwrap();

    // The two start in different parts of the allocator, so a site is the outer end of a trace.
    // Binaries are loaded at whole pages, which leaves the low 12 bits of an address to compare.
    let traces = TRACES.lock().unwrap();
    let in_page = |trace: &Vec<usize>| {
        trace
            .iter()
            .map(|address| (*address as u64 - 1) % 4096)
            .collect::<Vec<_>>()
    };
    let traces: Vec<Vec<u64>> = traces.iter().map(in_page).collect();
    let outer_ends: HashSet<&[u64]> = traces
        .iter()
        .flat_map(|trace| (0..24.min(trace.len())).map(|start| &trace[start..]))
        .collect();

    let traced = profile
        .regions
        .iter()
        .position(|region| region.path == "traced")
        .unwrap() as u32;
    let mut blocks = 0;
    for site in profile
        .sites
        .iter()
        .filter(|site| site.region == Some(traced))
    {
        let stack: Vec<u64> = site
            .stack
            .iter()
            .map(|&frame| profile.frames[frame as usize].offset % 4096)
            .collect();
        // Where the allocator is inlined, the innermost call is a different one in the same function.
        assert!(
            stack.len() > 3 && outer_ends.contains(&stack[1..]),
            "{:#?}",
            profile.symbols(site).collect::<Vec<_>>()
        );
        blocks += site.allocated.blocks;
    }
    assert!(
        blocks > 5000 && blocks == traces.len() as u64,
        "{blocks} against {}",
        traces.len()
    );
}
