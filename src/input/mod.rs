//! Loading a saved profile.

mod validate;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;

use crate::output::AsProgram;
use crate::{Bytes, Error, ErrorKind, Profile, hook};

impl Profile {
    /// The largest file that [`load`](Self::load) reads: 1 GiB.
    pub const MAX_FILE_BYTES: u64 = 1 << 30;

    /// Reads a `.json` profile that this release or an earlier one saved.
    ///
    /// A file that is cut short, foreign, inconsistent, too large or from a newer release gives an
    /// error that names the file and the cause.
    ///
    /// ```no_run
    /// let profile = heapline::Profile::load("run.json")?;
    /// profile.save("run.html")?;
    /// # Ok::<(), heapline::Error>(())
    /// ```
    pub fn load(path: impl AsRef<Path>) -> Result<Profile, Error> {
        let path = path.as_ref();
        hook::own(|| {
            let profile = File::open(path).map_err(io_error).and_then(|file| {
                within_limit(file.metadata().map_err(io_error)?.len())?;
                read(file)
            });
            profile.map_err(|cause| {
                let message = format!("cannot read {}: {cause}", path.display());
                Error::new(cause.kind(), message)
            })
        })
    }

    /// As [`load`](Self::load), from any reader. It needs no buffer of its own.
    pub fn read(json: impl Read) -> Result<Profile, Error> {
        hook::own(|| read(AsProgram(json)))
    }
}

fn read(json: impl Read) -> Result<Profile, Error> {
    let mut bytes = Vec::new();
    let mut json = json.take(Profile::MAX_FILE_BYTES + 1);
    within_limit(json.read_to_end(&mut bytes).map_err(io_error)? as u64)?;
    parse(&bytes).map_err(|cause| Error::new(ErrorKind::Profile, cause))
}

fn io_error(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, cause)
}

fn within_limit(bytes: u64) -> Result<(), Error> {
    if bytes <= Profile::MAX_FILE_BYTES {
        return Ok(());
    }
    let limit = Bytes(Profile::MAX_FILE_BYTES);
    let cause = format!("it is over the limit of {limit}; record with sampled or shallower stacks");
    Err(Error::new(ErrorKind::Profile, cause))
}

fn parse(bytes: &[u8]) -> Result<Profile, String> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let profile: Profile = serde_json::from_slice(bytes).map_err(|error| explain(bytes, &error))?;
    known_version(profile.version)?;
    validate::validate(&profile)
        .map_err(|fault| format!("it is inconsistent: {fault}; save the profile again"))?;
    Ok(profile)
}

fn known_version(version: u32) -> Result<(), String> {
    match version {
        0..=Profile::VERSION => Ok(()),
        _ => Err(format!(
            "its format is version {version}, and this release reads up to version {}; \
             upgrade heapline",
            Profile::VERSION
        )),
    }
}

/// Why `bytes` did not parse as a profile.
fn explain(bytes: &[u8], error: &serde_json::Error) -> String {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }

    let text = bytes.trim_ascii();
    if text.is_empty() {
        return "it is empty; save the profile again".into();
    }
    if !text.starts_with(b"{") {
        return "it is not a heapline profile, which is a .json file in UTF-8".into();
    }
    match serde_json::from_slice::<Versioned>(bytes) {
        Ok(Versioned { version }) => known_version(version).err().unwrap_or_else(|| {
            format!("it is not a heapline profile, or it has been altered: {error}")
        }),
        Err(error) if error.is_eof() => "it is cut short; copy or save it again".into(),
        Err(error) if error.is_syntax() => format!("it is not valid JSON: {error}"),
        Err(_) => "it is JSON, but not a heapline profile; only a saved .json can be read".into(),
    }
}
