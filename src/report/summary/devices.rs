//! Memory outside the heap: pools and GPUs.

use std::cmp::Reverse;

use super::layout::{Table, more, paragraph, section};
use crate::profile::units::Count;
use crate::profile::{Bytes, GpuReading, Profile, Stats, calls};

pub(super) fn pools(profile: &Profile, rows: usize) -> String {
    let mut pools: Vec<_> = profile
        .pools
        .iter()
        .filter(|pool| pool.stats != Stats::default() || pool.faults.total() > 0)
        .collect();
    pools.sort_by_key(|pool| Reverse(pool.stats.peak_bytes));
    let mut table = Table::new(
        "Pools",
        ["allocated", "count", "live", "blocks", "peak", "faults"],
    );
    for pool in pools.iter().take(rows) {
        let stats = &pool.stats;
        let cells = [
            Bytes(stats.allocated_bytes).to_string(),
            Count(calls(stats)).to_string(),
            Bytes(stats.live_bytes).to_string(),
            Count(stats.live_blocks).to_string(),
            Bytes(stats.peak_bytes).to_string(),
            Count(pool.faults.total()).to_string(),
        ];
        table.row(&pool.name, cells);
    }
    table.below(&more(pools.len(), rows));
    table.finish()
}

pub(super) fn gpus(profile: &Profile) -> String {
    let lines = profile.gpus.iter().enumerate().map(|(index, gpu)| {
        let name = gpu
            .name
            .as_ref()
            .map(|name| format!("{name}, "))
            .unwrap_or_default();
        let lead = format!("  gpu{index}  ");
        paragraph(&lead, &format!("{name}{}", gpu.uuid))
            + &paragraph(&" ".repeat(lead.len()), &reading(&gpu.reading))
    });
    section("GPUs", lines.collect())
}

fn reading(reading: &GpuReading) -> String {
    let unknown = |reason: &Option<String>| match reason {
        Some(reason) => format!("unknown ({reason})"),
        None => "unknown".into(),
    };
    let device = match (
        reading.used_bytes,
        reading.total_bytes,
        reading.used_percent(),
    ) {
        (Some(used), Some(total), Some(percent)) => {
            format!("{} of {} ({percent:.0}%)", Bytes(used), Bytes(total))
        }
        (Some(used), ..) => Bytes(used).to_string(),
        _ => unknown(&reading.device_unknown),
    };
    let process = reading.process_bytes.map_or_else(
        || unknown(&reading.process_unknown),
        |bytes| Bytes(bytes).to_string(),
    );
    format!("used {device}, by this process {process}")
}
