use std::fs;

use heapline::{ErrorKind, Format, Profile};
use serde_json::{Value, json};

use crate::sample::{awkward_sample, sample, text};

/// Why a file with these contents is refused.
fn refusal(contents: impl AsRef<[u8]>) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.json");
    fs::write(&path, contents).unwrap();
    let error = Profile::load(&path).unwrap_err();
    let message = error.to_string();
    assert_eq!(error.kind(), ErrorKind::Profile);
    assert!(
        message.contains("run.json: ") && !message.contains('\n'),
        "{message}"
    );
    message
}

fn altered(pointer: &str, value: Value) -> String {
    let mut profile = serde_json::to_value(sample()).unwrap();
    *profile.pointer_mut(pointer).unwrap() = value;
    profile.to_string()
}

#[test]
fn a_profile_comes_back_whole() {
    let profile = awkward_sample();
    assert_eq!(
        Profile::read(text(&profile, Format::Json).as_bytes()),
        Ok(profile)
    );
}

#[test]
fn the_findings_are_written_for_scripts_and_ignored_on_load() {
    let mut profile = sample();
    profile.bad_frees = 1;
    profile.sites[0].old = profile.sites[0].live;
    let mut json: Value = serde_json::from_str(&text(&profile, Format::Json)).unwrap();
    assert!(!profile.findings().is_empty());
    assert_eq!(json["findings"], json!(profile.findings()));

    json["findings"] = json!("anything");
    assert_eq!(Profile::read(json.to_string().as_bytes()), Ok(profile));
}

#[test]
fn a_file_saved_by_a_windows_editor_is_the_same_profile() {
    let pretty = serde_json::to_string_pretty(&sample()).unwrap();
    let saved = format!("\u{feff}{}\r\n\r\n", pretty.replace('\n', "\r\n"));
    assert_eq!(Profile::read(saved.as_bytes()), Ok(sample()));
}

#[test]
fn a_field_from_a_later_release_is_ignored() {
    let json = text(&sample(), Format::Json).replacen('{', r#"{"added":[{}],"#, 1);
    assert_eq!(Profile::read(json.as_bytes()), Ok(sample()));
}

#[test]
fn a_file_cut_anywhere_is_called_cut_short() {
    let json = text(&awkward_sample(), Format::Json);
    for length in (1..json.trim_end().len()).step_by(3) {
        let error = Profile::read(&json.as_bytes()[..length]).unwrap_err();
        assert!(
            error.to_string().contains("cut short"),
            "at {length}: {error}"
        );
    }
}

#[test]
fn a_foreign_file_is_called_so() {
    let trace = text(&sample(), Format::Trace);
    for foreign in [
        "<html>",
        "main;load 12",
        "[1, 2]",
        r#"{"version": 1}"#,
        &trace,
    ] {
        assert!(
            refusal(foreign).contains("not a heapline profile"),
            "{foreign}"
        );
    }
    assert!(refusal(b"\x1f\x8b\x08\0").contains("not a heapline profile"));
    assert!(refusal(" \n").contains("empty"));
    assert!(refusal("{version: 1}").contains("not valid JSON"));
}

#[test]
fn a_newer_version_asks_for_an_upgrade_whatever_its_shape() {
    for newer in [
        altered("/version", json!(2)),
        r#"{"sites": 0, "version": 2}"#.into(),
    ] {
        let message = refusal(newer);
        assert!(
            message.contains("version 2") && message.contains("upgrade"),
            "{message}"
        );
    }
}

#[test]
fn each_inconsistency_is_named() {
    let faults = json!([
        ["/regions/1/parent", 1, "region 1 does not come after its parent"],
        ["/regions/0/parent", 1, "region 0 does not come after its parent"],
        ["/frames/2/module", 1, "frame 2 refers to module 1"],
        ["/sites/2/stack/0", 3, "site 2 refers to frame 3"],
        ["/sites/0/region", 2, "site 0 refers to region 2"],
        ["/sites/4/pool", 1, "site 4 refers to pool 1"],
        ["/sites/1/stack", vec![1; 40_000], "site 1 has more than 65536 functions"],
        ["/history/window_ends_ns", [1], "site 0 has more history"],
        ["/history/window_ends_ns", [2, 1], "the history goes back"],
        ["/history/window_ends_ns", vec![1; 65], "more than 64 windows"],
        ["/timeline/times_ns/1", 0, "the timeline goes back"],
        ["/timeline/series/2/points", [], "series 2 has 0 points for 3 times"],
        ["/timeline/series/0/kind", {"region": 2}, "series 0 refers to region 2"],
        ["/timeline/series/0/kind", {"pool": 1}, "series 0 refers to pool 1"],
        ["/timeline/series/0/kind", {"gpu_process": 1}, "series 0 refers to GPU 1"],
        ["/timeline/spans/1/region", 2, "span 1 refers to region 2"],
        ["/timeline/spans/1/end_ns", 0, "span 1 ends before"],
        ["/timeline/phases/0/summaries/0/0", {"pool": 1}, "phase 0 refers to pool 1"],
        ["/timeline/regions/0/start_ns", u64::MAX, "region period 0 ends before"],
    ]);
    let faults: Vec<(String, Value, String)> = serde_json::from_value(faults).unwrap();
    for (pointer, value, fault) in faults {
        let message = refusal(altered(&pointer, value));
        assert!(message.contains(&fault), "{pointer}: {message}");
    }
}

#[test]
fn regions_nested_past_the_limit_are_refused() {
    let mut profile = sample();
    for parent in 1..1024 {
        let mut region = profile.regions[0].clone();
        region.parent = Some(parent);
        profile.regions.push(region);
    }
    let message = refusal(text(&profile, Format::Json));
    assert!(
        message.contains("region 1024 is nested more than 1024 deep"),
        "{message}"
    );
}

#[test]
fn a_file_past_the_size_limit_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(Profile::MAX_FILE_BYTES + 1).unwrap();
    let message = Profile::load(file.path()).unwrap_err().to_string();
    assert!(message.contains("over the limit of 1.0 GiB"), "{message}");
}

#[test]
fn a_missing_file_is_named() {
    let error = Profile::load("no-such-run.json").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert!(
        error
            .to_string()
            .starts_with("cannot read no-such-run.json: ")
    );
}
