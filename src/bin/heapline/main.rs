//! The `heapline` command, which works on saved `.json` profiles.
#![forbid(unsafe_code)]

mod check;
mod convert;
mod names;
mod numbers;
mod report;
mod terminal;

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, Parser};
use heapline::Profile;

/// An error is one line for the user.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Reads the .json profiles that heapline saves.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 on success, 1 if a check fails, 2 on an error."
)]
enum Command {
    /// Print a profile's summary
    Report(report::Report),
    /// Write a profile in another format
    Convert(convert::Convert),
    /// Print what changed from one profile to another
    Diff {
        /// The earlier .json profile
        before: PathBuf,
        /// The later .json profile
        after: PathBuf,
        #[command(flatten)]
        binaries: Binaries,
    },
    /// Fail if a profile is over a budget, or has grown past a baseline
    Check(check::Check),
}

#[derive(Args)]
struct Binaries {
    /// Name frames from this executable, library or debug file, which must have the build id that
    /// was profiled [repeatable]
    #[arg(short, long = "binary", value_name = "FILE")]
    binaries: Vec<PathBuf>,
}

impl Binaries {
    fn load<const N: usize>(&self, paths: [&Path; N]) -> Result<[Profile; N]> {
        let mut profiles = paths.map(|_| Profile::default());
        for (profile, path) in profiles.iter_mut().zip(paths) {
            *profile = load(path)?;
        }
        for binary in &self.binaries {
            terminal::with_progress("Naming frames from", binary, || {
                names::add_from(binary, &mut profiles)
            })?;
        }
        Ok(profiles)
    }
}

fn main() -> ExitCode {
    run(Command::parse()).unwrap_or_else(|error| {
        terminal::error(error);
        ExitCode::from(2)
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Report(report) => report.run()?,
        Command::Convert(convert) => convert.run()?,
        Command::Diff {
            before,
            after,
            binaries,
        } => {
            let [before, after] = binaries.load([&before, &after])?;
            terminal::print(after.diff(&before))?;
        }
        Command::Check(check) => return check.run(),
    }
    Ok(ExitCode::SUCCESS)
}

fn load(path: &Path) -> Result<Profile> {
    if path == "-" {
        let profile = Profile::read(io::stdin().lock());
        return Ok(profile.map_err(|cause| format!("cannot read standard input: {cause}"))?);
    }
    Ok(terminal::with_progress("Reading", path, || {
        Profile::load(path)
    })?)
}
