//! Reading numbers as people type them.

use heapline::Bytes;

pub fn size(text: &str) -> Result<u64, String> {
    text.parse().map(|Bytes(bytes)| bytes)
}

pub fn count(text: &str) -> Result<u64, &'static str> {
    let has_thousands = text
        .trim()
        .split(',')
        .skip(1)
        .all(|group| group.len() == 3 && group.parse::<u16>().is_ok());
    let text = if has_thousands {
        &text.replace(',', "")
    } else {
        text
    };
    let counts = parse_size::Config::new().with_byte_suffix(parse_size::ByteSuffix::Deny);
    (counts.parse_size(text.trim())).map_err(|_| "use a count such as 500, 50k or 1.5M")
}

pub fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().strip_suffix('%').map(str::trim_end);
    // A bare 0.1 could mean a tenth or a thousandth.
    match (number.unwrap_or(text.trim()).parse::<f64>(), number) {
        (Ok(percent @ 0.0..=f64::MAX), Some(_)) => Ok(percent),
        (Ok(percent @ (0.0 | 1.0..=f64::MAX)), None) => Ok(percent),
        _ => Err("use a percentage such as 10% or 0.5%"),
    }
}
