use heapline::{Format, Profile};
use serde_json::{Value, json};

use crate::sample::{AWKWARD, awkward_sample, sample, text};

fn events(profile: &Profile, phase: &str) -> Vec<Value> {
    let trace: Value = serde_json::from_str(&text(profile, Format::Trace)).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    events
        .filter(|event| event["ph"] == phase)
        .cloned()
        .collect()
}

/// Its microseconds and bytes.
fn counter(profile: &Profile, name: &str) -> Value {
    let events = events(profile, "C").into_iter();
    let named = events.filter(|event| event["name"] == name);
    named
        .map(|event| json!([event["ts"], event["args"]["bytes"]]))
        .collect()
}

#[test]
fn a_dip_and_a_spike_between_ticks_are_drawn() {
    assert_eq!(
        counter(&sample(), "heap"),
        json!([[3000, 10], [4000, 5], [5000, 900], [6000, 20], [9000, 30]])
    );
}

#[test]
fn an_unknown_reading_is_absent() {
    assert_eq!(counter(&sample(), "gpu0"), json!([[6000, 70]]));
}

#[test]
fn regions_and_pools_keep_off_the_heaps_track() {
    let mut profile = sample();
    profile.regions[0].path = "heap".into();
    profile.pools[0].name = "heap".into();
    assert_eq!(counter(&profile, "heap"), counter(&sample(), "heap"));
    assert_eq!(counter(&profile, "region heap"), json!([[3000, 8]]));
    assert_eq!(counter(&profile, "pool heap"), json!([[3000, 50]]));
}

#[test]
fn spans_that_overlap_are_on_tracks_named_for_their_regions() {
    let (spans, names) = (events(&sample(), "X"), events(&sample(), "M"));
    let described = spans.iter().map(|span| {
        let track = names
            .iter()
            .find(|name| name["tid"] == span["tid"])
            .unwrap();
        json!([track["args"]["name"], span["ts"], span["dur"]])
    });
    assert_eq!(
        described.collect::<Value>(),
        json!([["train", 0, 6000], ["train/load", 3000, 6000]])
    );
}

#[test]
fn checkpoints_are_instants_and_names_come_back_whole() {
    let profile = awkward_sample();
    let checkpoint = &events(&profile, "i")[0];
    assert_eq!(
        json!([checkpoint["name"], checkpoint["ts"]]),
        json!([AWKWARD, 4000])
    );
    assert_eq!(events(&profile, "X")[0]["name"], AWKWARD);
}
