//! The `.json` format: the whole profile.

use std::io::{self, Write};

use serde::Serialize;

use crate::Profile;
use crate::profile::Finding;

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    profile: &'a Profile,
    /// For scripts. Loading skips them, so that they can never disagree with the figures.
    findings: Vec<Finding>,
}

pub(super) fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let findings = profile.findings();
    serde_json::to_writer(&mut *out, &Document { profile, findings })?;
    writeln!(out)
}
