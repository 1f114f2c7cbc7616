//! RSS is split into parts that add up.

use heapline::Profile;
use heapline::profile::{AllocatorUsage, Arena, Evidence};

use crate::synthetic::*;

/// 40 MiB live after a peak of 100 MiB, with 50 MiB that the allocator calls free.
fn holed(rss_mib: u64) -> Profile {
    let mut profile = profile();
    (profile.totals.live_bytes, profile.totals.peak_bytes) = (40 * MIB, 100 * MIB);
    (profile.overhead.table_bytes, profile.overhead.heap_bytes) = (MIB, 2 * MIB);
    (profile.memory.rss_bytes, profile.memory.file_bytes) = (Some(rss_mib * MIB), Some(4 * MIB));
    let (used_bytes, free_bytes) = (50 * MIB, 50 * MIB);
    let arenas = vec![Arena {
        used_bytes,
        free_bytes,
    }];
    profile.memory.allocator = Some(AllocatorUsage {
        name: "glibc".into(),
        used_bytes,
        free_bytes,
        arenas,
    });
    profile
}

#[test]
fn kept_free_memory_explains_a_high_rss() {
    let profile = holed(110);
    let rss = profile.rss_breakdown().unwrap();
    assert_eq!(
        (rss.rounding_bytes, rss.kept_free_bytes),
        (Some(8 * MIB), Some(50 * MIB))
    );
    assert_eq!(
        (rss.heapline_bytes, rss.other_bytes, rss.untouched_bytes),
        (3 * MIB, 5 * MIB, 0)
    );
    assert_eq!(
        (rss.fragmentation, rss.arenas[0].utilization()),
        (Some(0.5), Some(0.5))
    );
    assert_eq!(profile.findings()[0].evidence, Evidence::Fragmentation(rss));
    assert!(
        profile
            .to_string()
            .contains("glibc keeps 50.0 MiB that was freed (fragmentation 50%)"),
        "{profile}"
    );
}

#[test]
fn free_memory_that_is_not_resident_is_no_fragmentation() {
    let profile = holed(57);
    assert_eq!(
        profile.rss_breakdown().unwrap().kept_free_bytes,
        Some(2 * MIB)
    );
    assert_eq!(profile.findings(), []);
    assert_eq!(holed(25).rss_breakdown().unwrap().untouched_bytes, 30 * MIB);
}

#[test]
fn free_memory_that_the_program_never_held_is_not_blamed_on_it() {
    let mut profile = holed(110);
    profile.totals.peak_bytes = profile.totals.live_bytes;
    assert_eq!(profile.findings(), []);
}

#[test]
fn what_was_not_measured_is_absent() {
    let mut profile = holed(110);
    (profile.memory.allocator, profile.memory.allocator_unknown) =
        (None, Some("it is not glibc".into()));
    let rss = profile.rss_breakdown().unwrap();
    assert_eq!(
        (rss.rounding_bytes, rss.kept_free_bytes, rss.fragmentation),
        (None, None, None)
    );
    assert_eq!(rss.other_bytes, 63 * MIB);
    assert!(
        profile.to_string().contains("unknown: it is not glibc"),
        "{profile}"
    );
    profile.memory.rss_bytes = None;
    assert_eq!(profile.rss_breakdown(), None);
}

#[test]
fn a_few_large_buffers_that_the_allocator_keeps_are_no_fragmentation() {
    let findings = |blocks| {
        let mut profile = holed(110);
        site(&mut profile, &["app::f@1"], blocks, 60 * MIB).at_peak = amount(blocks, 60 * MIB);
        profile.findings().len()
    };
    assert_eq!([1, 4, 60, 60_000].map(findings), [0, 0, 1, 1]);
}

#[test]
fn a_heap_with_next_to_nothing_in_it_is_not_fragmented() {
    let findings = |blocks| {
        let mut profile = holed(110);
        (profile.totals.live_blocks, profile.totals.live_bytes) = (blocks, blocks * 32);
        profile.findings().len()
    };
    assert_eq!([5, 5000].map(findings), [0, 1]);
}
