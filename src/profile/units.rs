//! Counts, times, rates and places, worded for reading.

use std::fmt;
use std::time::Duration;

use super::{Bytes, Printable};

/// A count in at most six characters: `9999`, `12.3k`, `4.5M`.
pub(crate) struct Count(pub u64);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 < 10_000 {
            return self.0.fmt(f);
        }
        let (mut scaled, mut prefix) = (self.0 as f64, ' ');
        for larger in ['k', 'M', 'G', 'T', 'P', 'E'] {
            if scaled >= 999.95 {
                (scaled, prefix) = (scaled / 1000.0, larger);
            }
        }
        f.pad(&format!("{scaled:.1}{prefix}"))
    }
}

/// Nanoseconds as `12.3ms` or `4.5s` and, from a minute on, in the two largest units: `2h 5m`.
pub(crate) struct Elapsed(pub u64);

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = Duration::from_nanos(self.0);
        if time.as_secs() < 60 {
            return f.pad(&format!("{time:.1?}").replace(".0", ""));
        }
        let whole = humantime::format_duration(Duration::from_secs(time.as_secs())).to_string();
        f.pad(&whole.split(' ').take(2).collect::<Vec<_>>().join(" "))
    }
}

/// A size that says whether it is an estimate: `about 1.5 MiB`.
pub(crate) fn about(bytes: u64, exact: bool) -> String {
    format!("{}{}", if exact { "" } else { "about " }, Bytes(bytes))
}

/// A region and a pool, as far as there are any: ` in region a/b in pool cuda`.
pub(crate) fn place(region: Option<&str>, pool: Option<&str>) -> String {
    let names = [("region", region), ("pool", pool)].into_iter();
    names
        .filter_map(|(kind, name)| Some(format!(" in {kind} {}", Printable(name?))))
        .collect()
}

/// `amount` per second, if any time has passed.
pub(crate) fn per_second(amount: u64, duration_ns: u64) -> Option<f64> {
    (duration_ns > 0).then(|| amount as f64 * 1e9 / duration_ns as f64)
}

/// `amount` per hour, if any time has passed.
pub(crate) fn per_hour(amount: u64, duration_ns: u64) -> Option<f64> {
    per_second(amount, duration_ns).map(|rate| rate * 3600.0)
}

/// A sum that stops at `u64::MAX`, since a loaded profile may hold any figures.
pub(crate) fn total(figures: impl IntoIterator<Item = u64>) -> u64 {
    figures.into_iter().fold(0, u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_never_round_up_to_a_thousand() {
        let shown = [9_999, 12_345, 999_960, u64::MAX].map(|count| Count(count).to_string());
        assert_eq!(shown, ["9999", "12.3k", "1.0M", "18.4E"]);
    }

    #[test]
    fn times_keep_two_units() {
        let shown =
            [12_340_000, 1_000_000_000, 7_505_000_000_000].map(|ns| Elapsed(ns).to_string());
        assert_eq!(shown, ["12.3ms", "1s", "2h 5m"]);
    }
}
