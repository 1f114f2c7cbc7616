//! A made-up profile with one of everything, whose figures are easy to follow.

use heapline::profile::*;
use heapline::{Format, Profile};
use serde_json::json;

/// Everything that has a meaning in some format.
pub const AWKWARD: &str = "a;b \"c\" </script>\n\u{1b}[31m é";

/// The model's structs cannot be written as literals outside the crate.
macro_rules! build {
    ($kind:ident { $($field:ident: $value:expr),* $(,)? }) => {{
        let mut built = $kind::default();
        $(built.$field = $value;)*
        built
    }};
}

pub fn sample() -> Profile {
    let region = |name: &str, path: &str, parent| {
        build!(RegionProfile {
            name: name.into(),
            path: path.into(),
            parent: parent
        })
    };
    build!(Profile {
        version: Profile::VERSION,
        program: "app".into(),
        pid: 7,
        started_unix_ms: 1_000,
        duration_ns: 9_000_000,
        regions: vec![
            region("train", "train", None),
            region("load", "train/load", Some(0)),
        ],
        pools: vec![build!(PoolProfile {
            name: "cuda".into()
        })],
        gpus: vec![Gpu::default()],
        modules: vec![build!(Module {
            path: "/bin/app".into(),
            build_id: Some("abcd".into())
        })],
        frames: vec![
            frame(0x10, &[("app::main", 1)]),
            frame(
                0x20,
                &[("<[u8; 4] as app::Grow>::grow", 2), ("app::load", 3)]
            ),
            frame(0x30, &[]),
        ],
        sites: vec![
            site(&[1, 0], Some(1), None, 1),
            site(&[1, 0], None, None, 10),
            site(&[2, 0], None, None, 100),
            site(&[], None, None, 1_000),
            site(&[1, 0], Some(0), Some(0), 10_000),
        ],
        history: build!(SiteHistory {
            window_ends_ns: vec![4_000_000, 9_000_000]
        }),
        timeline: timeline(),
    })
}

/// The sample, with [`AWKWARD`] for every name that a program chooses.
pub fn awkward_sample() -> Profile {
    let mut profile = sample();
    profile.label = Some(AWKWARD.into());
    profile.regions[0].name = AWKWARD.into();
    profile.regions[0].path = AWKWARD.into();
    profile.pools[0].name = AWKWARD.into();
    profile.frames[0].symbols[0].function = AWKWARD.into();
    profile.timeline.checkpoints[0].label = AWKWARD.into();
    profile
}

pub fn text(profile: &Profile, format: Format) -> String {
    let mut bytes = Vec::new();
    profile.write(format, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn frame(offset: u64, functions: &[(&str, u32)]) -> Frame {
    let symbol = |&(name, line): &(&str, u32)| {
        build!(Symbol {
            function: name.into(),
            file: Some("src/main.rs".into()),
            line: Some(line)
        })
    };
    build!(Frame {
        module: Some(0),
        offset: offset,
        symbols: functions.iter().map(symbol).collect()
    })
}

/// Its live blocks, allocations, live bytes, bytes at the peak and allocated bytes are 1, 2, 3, 4
/// and 5 times `scale`.
fn site(stack: &[u32], region: Option<u32>, pool: Option<u32>, scale: u64) -> Site {
    let amount = |blocks: u64, bytes: u64| Amount {
        blocks: blocks * scale,
        bytes: bytes * scale,
    };
    build!(Site {
        stack: stack.into(),
        region: region,
        pool: pool,
        allocated: amount(2, 5),
        live: amount(1, 3),
        at_peak: amount(1, 4),
        history: vec![(0, scale), (scale, 3 * scale)],
    })
}

fn timeline() -> Timeline {
    let overall = Summary::default();
    let series = |kind, points| json!({"kind": kind, "points": points, "overall": overall});
    let flat = |kind, value: u64| series(kind, json!(vec![[value; 3]; 3]));
    let period = |name| json!({"name": name, "start_ns": 0, "end_ns": 9_000_000, "summaries": [["heap", overall]]});
    let timeline = json!({
        "interval_ns": 3_000_000,
        "ticks": 3,
        "times_ns": [3_000_000, 6_000_000, 9_000_000],
        "series": [
            series(SeriesKind::Heap, json!([[10, 10, 10], [20, 5, 900], [30, 20, 30]])),
            series(SeriesKind::GpuUsed(0), json!([null, [70, 70, 70], null])),
            flat(SeriesKind::Rss, 4096),
            flat(SeriesKind::Region(0), 8),
            flat(SeriesKind::Pool(0), 50),
        ],
        "checkpoints": [{"label": "epoch 1", "time_ns": 4_000_000}],
        "spans": [
            {"region": 0, "start_ns": 0, "end_ns": 6_000_000},
            {"region": 1, "start_ns": 3_000_000, "end_ns": 9_000_000},
        ],
        "phases": [period("start")],
        "regions": [period("train")],
    });
    serde_json::from_value(timeline).unwrap()
}
