//! Reporting does not show in the figures that it reports.

use std::fmt::Write;

use heapline::{Format, Profile, measure};

use crate::sample::{sample, text};

#[test]
fn saving_loading_and_printing_allocate_nothing_as_the_program() {
    let (profile, folder) = (sample(), tempfile::tempdir().unwrap());
    let (path, json) = (folder.path().join("run.json"), text(&profile, Format::Json));
    let mut printed = String::with_capacity(1 << 20);
    let ((), stats) = measure(|| {
        profile.save(&path).unwrap();
        profile.write(Format::Html, std::io::sink()).unwrap();
        Profile::load(&path).unwrap();
        Profile::read(json.as_bytes()).unwrap();
        write!(printed, "{profile}{}", profile.summary().rows(1)).unwrap();
    });
    assert_eq!(stats.allocations, 0);
}

#[test]
fn what_the_callers_writer_allocates_is_the_programs() {
    let (profile, mut body) = (sample(), Vec::new());
    let ((), stats) = measure(|| profile.write(Format::Json, &mut body).unwrap());
    assert_eq!(stats.live_bytes, body.capacity() as u64);
}
