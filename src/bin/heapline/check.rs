//! `heapline check`

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ArgGroup, Args, ValueEnum};
use heapline::{Bytes, Stats};

use crate::numbers::{count, percent, size};
use crate::terminal::{self, BAD, GOOD};
use crate::{Result, load};

#[derive(Args)]
#[command(group(ArgGroup::new("limits").required(true).multiple(true)))]
pub struct Check {
    /// A .json profile, or - for standard input
    profile: PathBuf,
    /// The most bytes that may be held at once, such as 200MiB
    #[arg(long, group = "limits", value_name = "SIZE", value_parser = size)]
    max_peak: Option<u64>,
    /// The most bytes that may still be held at the end
    #[arg(long, group = "limits", value_name = "SIZE", value_parser = size)]
    max_live: Option<u64>,
    /// The most bytes that may be allocated in all
    #[arg(long, group = "limits", value_name = "SIZE", value_parser = size)]
    max_allocated: Option<u64>,
    /// The most allocations and reallocations, such as 50k
    #[arg(long, group = "limits", value_name = "COUNT", value_parser = count)]
    max_allocations: Option<u64>,
    /// The most that the process's RSS may reach
    #[arg(long, group = "limits", value_name = "SIZE", value_parser = size)]
    #[arg(conflicts_with_all = ["region", "pool"])]
    max_rss: Option<u64>,
    /// An earlier .json profile of the same work
    #[arg(long, group = "limits", value_name = "PROFILE")]
    baseline: Option<PathBuf>,
    /// How far a figure may be over the baseline's
    #[arg(long, requires = "baseline", value_name = "PERCENT", value_parser = percent)]
    #[arg(default_value = "5%")]
    tolerance: f64,
    /// The figures that are compared with the baseline's; rss can be added
    #[arg(long, requires = "baseline", value_name = "FIGURES", value_parser = figures)]
    #[arg(default_value = "peak,live,allocated,allocations")]
    compare: Vec<Box<[Figure]>>,
    /// Check this region, such as train/load, instead of the whole heap
    #[arg(long, value_name = "PATH", conflicts_with = "pool")]
    region: Option<String>,
    /// Check this pool instead of the heap
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,
    /// Check a profile that was written while its program was still running
    #[arg(long)]
    allow_unfinished: bool,
}

impl Check {
    pub fn run(&self) -> Result<ExitCode> {
        let verdicts = self.verdicts()?;
        for verdict in &verdicts {
            terminal::print(verdict)?;
        }
        Ok(u8::from(verdicts.iter().any(Verdict::fails)).into())
    }

    fn verdicts(&self) -> Result<Vec<Verdict>> {
        let measured = self.measure(&self.profile)?;
        let mut verdicts = Vec::new();
        for (figure, budget) in [
            (Figure::Peak, self.max_peak),
            (Figure::Live, self.max_live),
            (Figure::Allocated, self.max_allocated),
            (Figure::Allocations, self.max_allocations),
            (Figure::Rss, self.max_rss),
        ] {
            if let Some(budget) = budget {
                let reason = format!("the budget of {}", figure.show(budget));
                verdicts.push(measured.judge(figure, budget, reason)?);
            }
        }
        if let Some(baseline) = &self.baseline {
            let baseline = self.measure(baseline)?;
            for &figure in self.compare.iter().flatten() {
                let before = baseline.get(figure)?;
                let slack = (before as f64 * self.tolerance / 100.0) as u64;
                let reason = format!(
                    "the baseline's {} + {}%",
                    figure.show(before),
                    self.tolerance
                );
                verdicts.push(measured.judge(figure, before.saturating_add(slack), reason)?);
            }
        }
        Ok(verdicts)
    }

    fn measure<'a>(&self, file: &'a Path) -> Result<Measured<'a>> {
        let profile = load(file)?;
        if profile.unfinished && !self.allow_unfinished {
            return Err(format!(
                "{file:?} was written while its program was still running, so it may lack the \
                worst; let the program finish, or pass --allow-unfinished"
            )
            .into());
        }
        let (stats, rss_bytes) = match (&self.region, &self.pool) {
            (Some(path), _) => {
                let regions = profile.regions.iter().map(|r| (&r.path, r.stats));
                (find(file, "region", path, regions)?, None)
            }
            (_, Some(name)) => {
                let pools = profile.pools.iter().map(|p| (&p.name, p.stats));
                (find(file, "pool", name, pools)?, None)
            }
            (None, None) => (profile.totals, profile.memory.peak_rss_bytes),
        };
        Ok(Measured {
            file,
            stats,
            rss_bytes,
        })
    }
}

/// A misspelt name is an error, or it would pass every check.
fn find<'a>(
    file: &Path,
    noun: &str,
    wanted: &str,
    all: impl Iterator<Item = (&'a String, Stats)> + Clone,
) -> Result<Stats> {
    // People type `GET /users` for the region whose path is `GET \/users`.
    let as_typed = || {
        all.clone()
            .find(|(name, _)| name.replace(r"\/", "/") == wanted)
    };
    if let Some((_, stats)) = all
        .clone()
        .find(|(name, _)| *name == wanted)
        .or_else(as_typed)
    {
        return Ok(stats);
    }
    let mut names: Vec<_> = all.take(11).map(|(name, _)| format!("{name:?}")).collect();
    match names.len() {
        0 => names.push("none".into()),
        11 => names[10] = "and more".into(),
        _ => {}
    }
    Err(format!(
        "{file:?} has no {noun} {wanted:?}; it has {}",
        names.join(", ")
    )
    .into())
}

#[derive(Clone, Copy, ValueEnum)]
enum Figure {
    Peak,
    Live,
    Allocated,
    Allocations,
    Rss,
}

impl Figure {
    fn show(self, value: u64) -> String {
        match self {
            Figure::Allocations => value.to_string(),
            _ => Bytes(value).to_string(),
        }
    }
}

struct Measured<'a> {
    file: &'a Path,
    stats: Stats,
    rss_bytes: Option<u64>,
}

impl Measured<'_> {
    fn get(&self, figure: Figure) -> Result<u64> {
        let Measured {
            file,
            stats,
            rss_bytes,
        } = self;
        Ok(match figure {
            Figure::Peak => stats.peak_bytes,
            Figure::Live => stats.live_bytes,
            Figure::Allocated => stats.allocated_bytes,
            Figure::Allocations => stats.allocations.saturating_add(stats.reallocations),
            Figure::Rss => rss_bytes.ok_or_else(|| {
                format!("{file:?} has no RSS for what is being checked; check the peak instead")
            })?,
        })
    }

    fn judge(&self, figure: Figure, limit: u64, reason: String) -> Result<Verdict> {
        let value = self.get(figure)?;
        Ok(Verdict {
            figure,
            value,
            limit,
            reason,
        })
    }
}

struct Verdict {
    figure: Figure,
    value: u64,
    limit: u64,
    /// Where the limit comes from.
    reason: String,
}

impl Verdict {
    fn fails(&self) -> bool {
        self.value > self.limit
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Verdict { figure, reason, .. } = self;
        let name = figure.to_possible_value().unwrap_or_default();
        let found = format!("{:<11} {:>10}", name.get_name(), figure.show(self.value));
        if self.fails() {
            let excess = figure.show(self.value - self.limit);
            write!(f, "{BAD}FAIL{BAD:#}  {found}  {excess} over {reason}")
        } else {
            write!(f, "{GOOD}ok{GOOD:#}    {found}  within {reason}")
        }
    }
}

fn figures(list: &str) -> std::result::Result<Box<[Figure]>, &'static str> {
    let names = list.split([',', ' ']).filter(|name| !name.is_empty());
    let figures: Option<Box<[_]>> = names
        .map(|name| Figure::from_str(name, true).ok())
        .collect();
    figures
        .filter(|figures| !figures.is_empty())
        .ok_or("use one or more of peak, live, allocated, allocations, rss")
}
