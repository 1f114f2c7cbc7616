//! Putting a profile out: no file is ever half-written, and the work is in none of the program's
//! figures.

use std::fmt;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::hook::{self, context::as_program};
use crate::{Error, ErrorKind, Format, Profile, TextSummary, report};

impl Profile {
    /// Saves the profile in the [`Format`] that the ending of `path` names.
    ///
    /// The file is replaced in one step, so a reader, a crash or a full disk finds either the
    /// whole old file or the whole new one. A symbolic link is followed. A pipe or a device is
    /// written in place, and gets the summary if its name, like `/dev/stdout`, has no ending.
    ///
    /// ```no_run
    /// # let profile = heapline::Profile::default();
    /// profile.save("run.json")?;
    /// # Ok::<(), heapline::Error>(())
    /// ```
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        self.save_as(path, hook::own(|| format_for(path))?)
    }

    /// As [`save`](Self::save), in `format` whatever the ending.
    pub fn save_as(&self, path: impl AsRef<Path>, format: Format) -> Result<(), Error> {
        let path = path.as_ref();
        let write = |mut file: &File| report::write(self, format, &mut file);
        hook::own(|| {
            let saved = Destination::of(path).and_then(|destination| match destination {
                Destination::Stream => write(&OpenOptions::new().append(true).open(path)?),
                Destination::File(target) => replace(&target, write),
            });
            saved.map_err(|cause| cannot_write(path, &cause))
        })
    }

    /// Writes the profile to `out`, which needs no buffer of its own.
    ///
    /// ```
    /// # let profile = heapline::Profile::default();
    /// let mut body = Vec::new();
    /// profile.write(heapline::Format::Json, &mut body)?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn write(&self, format: Format, out: impl Write) -> io::Result<()> {
        hook::own(|| report::write(self, format, &mut AsProgram(out)))
    }
}

/// The text summary; see [`Profile::summary`].
impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary().fmt(f)
    }
}

impl fmt::Display for TextSummary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hook::own(|| self.render()))
    }
}

/// The caller's writer or reader. What that allocates is the program's, not heapline's.
pub(crate) struct AsProgram<T>(pub T);

impl<W: Write> Write for AsProgram<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        as_program(|| self.0.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        as_program(|| self.0.flush())
    }
}

impl<R: Read> Read for AsProgram<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        as_program(|| self.0.read(buffer))
    }
}

/// Fails now if saving to `path` would fail later for its name or its folder. It leaves no file.
pub(crate) fn check_destination(path: &Path) -> Result<(), Error> {
    format_for(path)?;
    let checked = Destination::of(path).and_then(|destination| match destination {
        // Opening a pipe would wait for its reader, and closing it would send that reader away.
        Destination::Stream if path.exists() => Ok(()),
        // By the end, the program may have given that descriptor to a file of its own.
        Destination::Stream => Err(io::Error::other("it is not open; open it or name a file")),
        Destination::File(target) => Temporary::beside(&target).map(drop),
    });
    checked.map_err(|cause| cannot_write(path, &cause))
}

/// Whether saving to `path` adds to what was saved before, where a file would be replaced.
pub(crate) fn is_stream(path: &Path) -> bool {
    matches!(Destination::of(path), Ok(Destination::Stream))
}

/// A stream whose name, like `/dev/stdout`, has no ending.
pub(crate) fn is_bare_stream(path: &Path) -> bool {
    path.extension().is_none() && is_stream(path)
}

fn format_for(path: &Path) -> Result<Format, Error> {
    Format::from_path(path).or_else(|unknown| {
        is_bare_stream(path)
            .then_some(Format::Summary)
            .ok_or(unknown)
    })
}

fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    use io::ErrorKind::*;
    let path = path.display();
    let cause = match cause.kind() {
        NotFound | NotADirectory => "its folder does not exist; create it first".into(),
        IsADirectory => "it is a folder; name a file".into(),
        PermissionDenied | ReadOnlyFilesystem => format!("{cause}; choose a writable folder"),
        StorageFull | QuotaExceeded => format!("{cause}; free some space or choose another disk"),
        _ => cause.to_string(),
    };
    Error::new(ErrorKind::Io, format!("cannot write {path}: {cause}"))
}

enum Destination {
    /// A pipe, a device, or a file that is named by its open descriptor.
    Stream,
    /// A plain file, or the place for one, with links followed.
    File(PathBuf),
}

impl Destination {
    fn of(path: &Path) -> io::Result<Destination> {
        match fs::metadata(path) {
            Ok(found) if found.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Ok(found) if !found.is_file() => return Ok(Destination::Stream),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        // `canonicalize` cannot follow a link to a file that is not there yet. A loop of links
        // was refused above.
        let mut target = std::path::absolute(path)?;
        loop {
            let folder = target.parent().unwrap_or(&target).canonicalize()?;
            // With `>> log`, /dev/stdout leads through here to a file that is not ours to replace.
            if folder.ends_with("fd") && (folder.starts_with("/proc") || folder.starts_with("/dev"))
            {
                return Ok(Destination::Stream);
            }
            match fs::read_link(&target) {
                Ok(next) => target = folder.join(next),
                Err(_) => return Ok(Destination::File(target)),
            }
        }
    }
}

fn replace(target: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let (file, mut temporary) = Temporary::beside(target)?;
    if let Ok(old) = fs::metadata(target) {
        // Some file systems keep no permissions, which is no reason to lose the profile.
        let _ = file.set_permissions(old.permissions());
    }
    write(&file)?;
    // A network disk may say that it is full only now.
    file.sync_data()?;
    drop(file);
    fs::rename(&temporary.path, target)?;
    temporary.renamed = true;
    Ok(())
}

/// A file that is removed on drop, unless it has become the real one.
struct Temporary {
    path: PathBuf,
    renamed: bool,
}

impl Temporary {
    fn beside(target: &Path) -> io::Result<(File, Temporary)> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        loop {
            let number = NEXT.fetch_add(1, Ordering::Relaxed);
            let path =
                target.with_file_name(format!(".heapline-{}-{number}.tmp", std::process::id()));
            match File::create_new(&path) {
                // Containers that share a folder may share a process id too.
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                file => {
                    let renamed = false;
                    return Ok((file?, Temporary { path, renamed }));
                }
            }
        }
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if !self.renamed {
            let _ = fs::remove_file(&self.path);
        }
    }
}
