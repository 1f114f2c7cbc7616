//! `heapline report`

use std::path::PathBuf;

use clap::Args;
use heapline::SortKey;

use crate::numbers::count;
use crate::{Binaries, Result, terminal};

#[derive(Args)]
pub struct Report {
    /// A .json profile, or - for standard input
    profile: PathBuf,
    #[arg(short, long, value_name = "FIGURE", help = sort_help())]
    sort: Option<SortKey>,
    /// Show at most this many rows of each list
    #[arg(short = 'n', long, alias = "top", value_name = "N", value_parser = count)]
    rows: Option<u64>,
    /// List only the sites with at least this many allocations, such as 1k
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = count)]
    min_count: u64,
    #[command(flatten)]
    binaries: Binaries,
}

impl Report {
    pub fn run(&self) -> Result<()> {
        let [profile] = self.binaries.load([&self.profile])?;
        let mut summary = profile.summary().min_count(self.min_count);
        if let Some(key) = self.sort {
            summary = summary.sort(key);
        }
        if let Some(rows) = self.rows {
            summary = summary.rows(rows.try_into().unwrap_or(usize::MAX));
        }
        terminal::print(summary)
    }
}

fn sort_help() -> String {
    let names: Vec<_> = SortKey::ALL.iter().map(|key| key.name()).collect();
    format!("Rank sites and regions by one of {}", names.join(", "))
}
