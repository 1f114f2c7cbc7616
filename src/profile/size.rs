//! Reading a size as people type it.

use std::str::FromStr;

use super::Bytes;

/// Reads `4096`, `512k` or `1.5 GiB`, in any case. Units are binary however they are spelled.
///
/// ```
/// use heapline::Bytes;
///
/// assert_eq!("1.5 KB".parse(), Ok(Bytes(1536)));
/// assert!("184467440737095516159".parse::<Bytes>().is_err());
/// ```
impl FromStr for Bytes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // `parse_size` can overflow when it rounds a longer number.
        let is_short = text.bytes().filter(u8::is_ascii_digit).count() <= 20;
        let sizes = parse_size::Config::new().with_binary();
        match is_short.then(|| sizes.parse_size(text.trim())) {
            Some(Ok(bytes)) => Ok(Bytes(bytes)),
            _ => Err("use a size such as 4096, 512k or 1.5GiB".into()),
        }
    }
}
