//! `heapline convert`

use std::io;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use heapline::{Format, Metric, Profile, Stacks};

use crate::{Binaries, Result, terminal};

#[derive(Args)]
pub struct Convert {
    /// A .json profile, or - for standard input
    profile: PathBuf,
    /// A file ending in .html, .txt, .json, .pb.gz, .trace.json or .folded, or - for standard output
    output: PathBuf,
    /// Write this format, whatever the ending
    #[arg(short, long, ignore_case = true, required_if_eq("output", "-"))]
    format: Option<FormatName>,
    /// What folded stacks are weighted by [default: allocated]
    #[arg(short, long, ignore_case = true)]
    metric: Option<MetricName>,
    /// Fold the pools' stacks instead of the heap's
    #[arg(long)]
    pools: bool,
    #[command(flatten)]
    binaries: Binaries,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Html,
    #[value(alias = "txt")]
    Summary,
    Json,
    #[value(alias = "pb.gz")]
    Pprof,
    #[value(alias = "trace.json")]
    Trace,
    Folded,
}

#[derive(Clone, Copy, ValueEnum)]
enum MetricName {
    Allocated,
    #[value(alias = "allocations")]
    Count,
    Live,
    LiveBlocks,
    #[value(alias = "peak")]
    AtPeak,
}

impl Convert {
    pub fn run(&self) -> Result<()> {
        let format = self.format()?;
        let [profile] = self.binaries.load([&self.profile])?;
        if self.output == *"-" {
            terminal::printed(profile.write(format, io::stdout().lock()))?;
        } else {
            terminal::with_progress("Writing", &self.output, || {
                profile.save_as(&self.output, format)
            })?;
        }
        if let Some(why) = why_no_stacks(&profile, format) {
            terminal::note(format_args!("the output has no stacks, since {why}"));
        }
        Ok(())
    }

    fn format(&self) -> Result<Format> {
        let metric = match self.metric {
            None | Some(MetricName::Allocated) => Metric::AllocatedBytes,
            Some(MetricName::Count) => Metric::Allocations,
            Some(MetricName::Live) => Metric::LiveBytes,
            Some(MetricName::LiveBlocks) => Metric::LiveBlocks,
            Some(MetricName::AtPeak) => Metric::PeakBytes,
        };
        let format = match self.format {
            None => Format::from_path(&self.output)?,
            Some(FormatName::Html) => Format::Html,
            Some(FormatName::Summary) => Format::Summary,
            Some(FormatName::Json) => Format::Json,
            Some(FormatName::Pprof) => Format::Pprof,
            Some(FormatName::Trace) => Format::Trace,
            Some(FormatName::Folded) => Format::Folded(metric),
        };
        match format {
            Format::Folded(_) if self.pools => Ok(Format::FoldedPools(metric)),
            Format::Folded(_) => Ok(Format::Folded(metric)),
            _ if self.pools || self.metric.is_some() => {
                Err("--metric and --pools are for folded stacks; name a .folded output".into())
            }
            _ => Ok(format),
        }
    }
}

fn why_no_stacks(profile: &Profile, format: Format) -> Option<&'static str> {
    match format {
        Format::Pprof | Format::Folded(_) | Format::FoldedPools(_)
            if profile.sampling.stacks == Stacks::Off =>
        {
            Some("the profile was recorded with stacks off")
        }
        Format::FoldedPools(_) if profile.sites.iter().all(|site| site.pool.is_none()) => {
            Some("nothing was allocated in a pool")
        }
        _ => None,
    }
}
