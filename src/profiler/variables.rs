//! Reads the variables' values as people type them.

use std::time::Duration;

/// The outputs in `HEAPLINE`'s value.
pub(super) fn items(list: &str) -> Vec<&str> {
    let is = |item: &str, words: &[&str]| words.iter().any(|word| item.eq_ignore_ascii_case(word));
    let items = list
        .split(',')
        .map(unquoted)
        .filter(|item| !is(item, &["", "0", "off", "no", "false"]));
    items
        .map(|item| {
            if is(item, &["on", "yes", "true"]) {
                "-"
            } else {
                item
            }
        })
        .collect()
}

/// Quotes reach a program from `docker --env-file` and from `set` on Windows.
pub(super) fn unquoted(value: &str) -> &str {
    value.trim().trim_matches(['"', '\'']).trim()
}

pub(super) fn interval(text: &str) -> Result<Duration, String> {
    // `humantime` panics on some times near 2^64 seconds, which take more digits than this.
    let is_short = text.bytes().filter(u8::is_ascii_digit).count() <= 11;
    let parsed = is_short
        .then(|| humantime::parse_duration(&text.to_lowercase()).ok())
        .flatten()
        .filter(|interval| !interval.is_zero());
    parsed.ok_or_else(|| "use a time with its unit, such as 10ms or 2s".into())
}
