//! Where a profile goes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::writer::Writer;
use crate::os::{self, clock};
use crate::{Error, ErrorKind, Profile, output};

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Destination {
    /// The summary, once, at the end.
    Stderr,
    File(PathBuf),
}

impl Destination {
    /// Checks now that `path` can be written. If it is `shared` with the parent process, the file's
    /// name gets this process's id, while a stream such as `/dev/stderr` stays as it is.
    pub fn new(path: &Path, shared: bool) -> Result<Destination, Error> {
        if path == "-" || path == "1" {
            return Ok(Destination::Stderr);
        }
        let pid = std::process::id().to_string();
        let mut path = path.to_owned();
        match (
            path.to_str(),
            path.file_name().and_then(|name| name.to_str()),
        ) {
            (Some(text), _) if text.contains("%p") => path = text.replace("%p", &pid).into(),
            (_, Some(name)) if shared && !output::is_bare_stream(&path) => {
                let (stem, ending) = name.split_once('.').unwrap_or((name, ""));
                path.set_file_name(OsString::from(format!("{stem}.{pid}.{ending}")));
            }
            _ => {}
        }
        // No shell expands a `~` that follows a comma or stands in a unit file.
        if let (Ok(rest), Some(home)) = (path.strip_prefix("~"), std::env::home_dir()) {
            path = home.join(rest);
        }
        output::check_destination(&path)?;
        // The program may change its folder later.
        std::path::absolute(&path)
            .map(Destination::File)
            .map_err(|error| Error::new(ErrorKind::Io, format_args!("{}: {error}", path.display())))
    }

    /// Whether writing again replaces what was written before, as it does not for a pipe.
    pub fn is_rewritable(&self) -> bool {
        matches!(self, Destination::File(path) if !output::is_stream(path))
    }

    /// Also answers the time that it took.
    pub fn write(&self, profile: &Profile, writer: &Writer) -> (Result<(), Error>, Duration) {
        let write = || {
            clock::timed(|| match self {
                Destination::Stderr => {
                    os::write_stderr(&format!("{}\n", profile.to_string().trim_end()));
                    Ok(())
                }
                Destination::File(path) => profile.save(path),
            })
        };
        if self.is_rewritable() {
            writer.run(write)
        } else {
            write()
        }
    }
}

/// A destination whose failures are told once.
pub(super) struct Output {
    pub destination: Destination,
    has_complained: bool,
}

impl Output {
    pub fn new(destination: Destination) -> Output {
        Output {
            destination,
            has_complained: false,
        }
    }

    /// Answers the time that it took.
    pub fn write_or_complain(&mut self, profile: &Profile, writer: &Writer) -> Duration {
        let (written, cost) = self.destination.write(profile, writer);
        if let Err(error) = written
            && !std::mem::replace(&mut self.has_complained, true)
        {
            complain(error);
        }
        cost
    }
}

pub(super) fn complain(what: impl std::fmt::Display) {
    os::write_stderr(&format!("heapline: {what}\n"));
}
