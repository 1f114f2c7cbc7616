//! The one error type.

use std::fmt;

use crate::Profile;

/// Why something could not be done: one line that names the cause and the remedy.
#[derive(Clone, PartialEq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    profile: Option<Box<Profile>>,
}

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// heapline is not the global allocator.
    NotInstalled,
    /// A profiler is running already.
    AlreadyRunning,
    /// A setting or a file ending makes no sense.
    Setting,
    /// A file could not be read or written, or a thread could not be started.
    Io,
    /// A file is not a profile that this release can read.
    Profile,
    /// No GPU could be read.
    Gpu,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = crate::profile::Printable(&message.to_string()).to_string();
        Error {
            kind,
            message,
            profile: None,
        }
    }

    pub(crate) fn with_profile(self, profile: Profile) -> Self {
        Error {
            profile: Some(Box::new(profile)),
            ..self
        }
    }

    /// The profile that [`Profiler::stop`](crate::Profiler::stop) could not write, to save elsewhere.
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_deref()
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The message, since this is what `unwrap` and a `main` that returns an error print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
