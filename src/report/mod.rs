//! The formats that a [`Profile`] can be written in. Each is a pure function of the profile.
#![forbid(unsafe_code)]

mod folded;
mod html;
mod interner;
mod json;
mod metric;
#[cfg(feature = "pprof")]
mod pprof;
mod summary;
mod trace;

use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::{Error, ErrorKind, Profile};
pub use metric::Metric;
pub use summary::TextSummary;

/// The one frame of a site that has no stack.
const NO_STACK: &str = "[other]";

/// A format that a [`Profile`] can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// `.txt`: the summary that a profile displays as.
    Summary,
    /// `.json`: the whole profile, which [`Profile::load`] reads.
    Json,
    /// `.html`: one interactive page, which needs no network.
    Html,
    /// `.pb.gz`: pprof's heap profile. It needs the `pprof` feature, which is on by default.
    #[cfg(feature = "pprof")]
    Pprof,
    /// `.trace.json`: the timeline as Chrome trace events, for Perfetto.
    Trace,
    /// `.folded`: the heap's stacks, for flame graphs. The ending means the default [`Metric`].
    Folded(Metric),
    /// The pools' stacks in the same form, each under its pool's name. It has no ending.
    FoldedPools(Metric),
}

/// Each file ending and its format. The first that fits is taken.
const ENDINGS: &[(&str, Format)] = &[
    (".txt", Format::Summary),
    (".trace.json", Format::Trace),
    (".json", Format::Json),
    (".html", Format::Html),
    #[cfg(feature = "pprof")]
    (".pb.gz", Format::Pprof),
    (".folded", Format::Folded(Metric::AllocatedBytes)),
];

impl Format {
    /// The format that a file's ending, in any case, stands for.
    ///
    /// ```
    /// use heapline::Format;
    ///
    /// assert_eq!(Format::from_path("run.JSON".as_ref()), Ok(Format::Json));
    /// assert!(Format::from_path("run.svg".as_ref()).is_err());
    /// ```
    pub fn from_path(path: &Path) -> Result<Format, Error> {
        let name = path.to_string_lossy().to_ascii_lowercase();
        let cause = match ENDINGS.iter().find(|(ending, _)| name.ends_with(ending)) {
            Some(&(_, format)) => return Ok(format),
            None if name.ends_with(".pb.gz") => {
                "this build has no pprof format; turn on heapline's `pprof` feature".into()
            }
            None => {
                let endings: Vec<_> = ENDINGS.iter().map(|&(ending, _)| ending).collect();
                format!("its ending names no format; use {}", endings.join(", "))
            }
        };
        let message = format!("cannot write {}: {cause}", path.display());
        Err(Error::new(ErrorKind::Setting, message))
    }
}

/// Not generic, so that the writers are compiled once.
pub(crate) fn write(profile: &Profile, format: Format, out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, out);
    match format {
        Format::Summary => out.write_all(profile.summary().render().as_bytes())?,
        Format::Json => json::write(profile, &mut out)?,
        Format::Html => html::write(profile, &mut out)?,
        #[cfg(feature = "pprof")]
        Format::Pprof => pprof::write(profile, &mut out)?,
        Format::Trace => trace::write(profile, &mut out)?,
        Format::Folded(metric) => folded::write(profile, metric, |s| s.pool.is_none(), &mut out)?,
        Format::FoldedPools(metric) => {
            folded::write(profile, metric, |s| s.pool.is_some(), &mut out)?
        }
    }
    out.flush()
}
