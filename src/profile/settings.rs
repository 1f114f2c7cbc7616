//! The settings that a profile's figures depend on.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::LIFETIME_BUCKETS;

/// Which allocations have their stack recorded. Totals and regions are exact in every mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stacks {
    /// None, so there are no sites.
    Off,
    /// Every allocation while that is cheap, then a sample whose gap widens up to 512 KiB.
    #[default]
    Auto,
    /// A Poisson sample over bytes. A block as large as the gap is always recorded.
    Sampled {
        /// The mean gap between samples.
        bytes: u64,
    },
    /// Every allocation.
    Every,
}

/// Reads `off`, `auto`, `every`, or a sampling gap such as `512k` or `512 KiB`, in any case. `0`,
/// `no` and `false` are `off`, and `1`, `on`, `yes` and `true` are `auto`.
impl FromStr for Stacks {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "off" | "none" | "no" | "false" | "0" => Ok(Stacks::Off),
            "auto" | "on" | "yes" | "true" | "1" => Ok(Stacks::Auto),
            "every" | "all" => Ok(Stacks::Every),
            gap => match gap.parse() {
                Ok(super::Bytes(bytes @ 1..)) => Ok(Stacks::Sampled { bytes }),
                _ => Err("use off, auto, every, or a sampling gap such as 512KiB".into()),
            },
        }
    }
}

/// How a profile's sites were sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sampling {
    /// The mode asked for.
    pub stacks: Stacks,
    /// The widest gap used. It is 0 if nothing was skipped, and then every site is exact.
    pub gap_bytes: u64,
    /// The most frames kept of a stack.
    pub depth: u32,
}

/// The ages that divide blocks into short-lived, medium, long-lived and leaked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thresholds {
    /// A block freed sooner is short-lived. The default is 1 s.
    pub short: Duration,
    /// A block that lasts longer is long-lived. The default is 1 min.
    pub long: Duration,
    /// A block still live at this age counts as leaked. The default is 5 min.
    pub leaked: Duration,
}

impl Default for Thresholds {
    fn default() -> Self {
        Thresholds {
            short: Duration::from_secs(1),
            long: Duration::from_secs(60),
            leaked: Duration::from_secs(300),
        }
    }
}

impl Thresholds {
    /// The upper edges of the lifetime histograms' buckets, ascending: the three thresholds, and
    /// 10 µs, 1 ms, 100 ms and 10 s. An edge belongs to the bucket above it; the last has no end.
    pub fn lifetime_edges_ns(&self) -> [u64; LIFETIME_BUCKETS - 1] {
        let [short, long, leaked] = [self.short, self.long, self.leaked].map(super::nanos);
        let mut edges = [
            10_000,
            1_000_000,
            100_000_000,
            10_000_000_000,
            short,
            long,
            leaked,
        ];
        edges.sort_unstable();
        edges
    }
}
