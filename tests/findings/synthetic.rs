//! Builds profiles by hand.

use heapline::Profile;
use heapline::profile::{Amount, Frame, Module, Origin, RegionProfile, SeriesKind, Site, Symbol};
use serde_json::json;

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;
pub const SECOND: u64 = 1_000_000_000;

/// An empty profile of the program `app`, four seconds long.
pub fn profile() -> Profile {
    let mut profile = Profile::default();
    profile.program = "app".into();
    profile.duration_ns = 4 * SECOND;
    let mut module = Module::default();
    module.path = "/opt/app".into();
    module.build_id = Some("c0ffee".into());
    profile.modules.push(module);
    profile
}

pub fn amount(blocks: u64, bytes: u64) -> Amount {
    Amount { blocks, bytes }
}

/// Adds a frame: `function`, `function@line` with debug info, or `?` with no name.
pub fn frame(profile: &mut Profile, spec: &str) -> u32 {
    let mut frame = Frame::default();
    frame.module = Some(0);
    frame.offset = 0x1000 + profile.frames.len() as u64;
    for spec in spec.split(" inlined in ").filter(|&spec| spec != "?") {
        let mut symbol = Symbol::default();
        let (function, line) = spec.split_once('@').unwrap_or((spec, ""));
        symbol.function = function.into();
        symbol.line = line.parse().ok();
        let file = match function.split("::").next() {
            Some("alloc" | "std") => "/rustc/1234/library/alloc/src/lib.rs",
            Some("serde") => "/home/me/.cargo/registry/src/index.crates.io-1/serde-1.0.0/src/de.rs",
            _ => "/home/me/app/src/main.rs",
        };
        symbol.file = symbol.line.map(|_| file.into());
        frame.symbols.push(symbol);
    }
    profile.frames.push(frame);
    profile.frames.len() as u32 - 1
}

/// Adds an exact site with these frames, innermost first, and counts it in the totals.
pub fn site<'a>(
    profile: &'a mut Profile,
    frames: &[&str],
    blocks: u64,
    bytes: u64,
) -> &'a mut Site {
    let mut site = Site::default();
    site.stack = frames.iter().map(|spec| frame(profile, spec)).collect();
    site.exact = true;
    site.samples = blocks;
    site.allocated = amount(blocks, bytes);
    profile.totals.allocations += blocks;
    profile.totals.allocated_bytes += bytes;
    profile.sites.push(site);
    profile.sites.last_mut().unwrap()
}

/// Adds the region at `path`, whose parent must be there already.
pub fn region<'a>(profile: &'a mut Profile, path: &str) -> &'a mut RegionProfile {
    let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
    let mut region = RegionProfile::default();
    region.parent = profile
        .regions
        .iter()
        .position(|region| region.path == parent)
        .map(|index| index as u32);
    (region.name, region.path, region.entries) = (name.into(), path.into(), 1);
    profile.regions.push(region);
    profile.regions.last_mut().unwrap()
}

/// Adds a series with these least and most values, spread evenly over the profile's duration.
pub fn series(profile: &mut Profile, kind: SeriesKind, ranges: &[(u64, u64)]) {
    profile.timeline.times_ns = window_ends(profile, ranges.len());
    let points: Vec<_> = ranges.iter().map(|&(min, max)| [max, min, max]).collect();
    let (min, peak) = (
        ranges.iter().map(|range| range.0).min(),
        ranges.iter().map(|range| range.1).max(),
    );
    let mean = ranges.iter().map(|range| range.1).sum::<u64>() / ranges.len() as u64;
    let series = json!({"kind": kind, "points": points, "overall": {"peak": peak, "mean": mean, "min": min}});
    profile
        .timeline
        .series
        .push(serde_json::from_value(series).unwrap());
}

pub fn window_ends(profile: &Profile, windows: usize) -> Vec<u64> {
    (1..=windows as u64)
        .map(|window| profile.duration_ns / windows as u64 * window)
        .collect()
}

/// The least and most of `live` in each of 40 windows. It takes the share of the run that is over.
pub fn history(live: impl Fn(f64) -> f64) -> Vec<(u64, u64)> {
    let window = |window: u32| {
        let values = (0..=50).map(|step| live(f64::from(window * 50 + step) / 2000.0) as u64);
        (values.clone().min().unwrap(), values.max().unwrap())
    };
    (0..40).map(window).collect()
}

pub fn function(origin: &Origin) -> &str {
    match origin {
        Origin::Named { head, .. } => &head.function,
        other => panic!("{other} has no name"),
    }
}
