//! Everything that is done with a loaded profile. The fuzz targets share this file.

use std::io;

use heapline::{Format, Metric, Profile, SortKey};

/// Panics if any report does, if one that is meant for a terminal could disturb it, or if the
/// profile does not survive being saved.
pub fn make_every_report(profile: &Profile, other: &Profile) {
    for format in [
        #[cfg(feature = "pprof")]
        Format::Pprof,
        Format::Html,
        Format::Trace,
        Format::Folded(Metric::AllocatedBytes),
        Format::FoldedPools(Metric::LiveBytes),
    ] {
        profile.write(format, io::sink()).unwrap();
    }

    let summary = |&key| profile.summary().sort(key).rows(100).to_string();
    let diffs = [profile.diff(other), other.diff(profile)].map(|diff| diff.to_string());
    let texts = SortKey::ALL.iter().map(summary).chain(diffs);
    for text in texts.chain([profile.to_string()]) {
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{text:?}"
        );
    }

    let mut json = Vec::new();
    profile.write(Format::Json, &mut json).unwrap();
    assert_eq!(Profile::read(&json[..]).as_ref(), Ok(profile));
}
