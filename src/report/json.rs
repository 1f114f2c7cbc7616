//! The `.json` format: the whole profile.

use std::io::{self, Write};

use crate::Profile;

pub(super) fn write(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, profile)?;
    writeln!(out)
}
