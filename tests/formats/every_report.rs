//! Everything that is done with a loaded profile. The fuzz targets share this file.

use std::io;

use heapline::{Format, Metric, Profile};

/// Panics if any report does, or if the profile does not survive being saved.
pub fn make_every_report(profile: &Profile) {
    for format in [
        #[cfg(feature = "pprof")]
        Format::Pprof,
        Format::Trace,
        Format::Folded(Metric::AllocatedBytes),
        Format::FoldedPools(Metric::LiveBytes),
    ] {
        profile.write(format, io::sink()).unwrap();
    }

    let mut json = Vec::new();
    profile.write(Format::Json, &mut json).unwrap();
    assert_eq!(Profile::read(&json[..]).as_ref(), Ok(profile));
}
