//! Parses the sizes and times that flags take.

use std::time::Duration;

/// Parses bytes, or a number with a unit such as `64MiB`.
pub fn parse_size(text: &str) -> Result<u64, String> {
    parse_size::parse_size(text).map_err(|_| "write a number of bytes, or one with a unit such as 64MiB".into())
}

/// Parses seconds, or a number with a unit such as `500ms` or `90d`.
pub fn parse_time(text: &str) -> Result<Duration, String> {
    text.parse().map(Duration::from_secs).or_else(|_| parse_age(text))
}

/// Parses the age past which data is removed. The unit is required, since `30` may well mean days.
pub fn parse_age(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text).map_err(|_| "write a time with its unit, such as 30s or 90d".into())
}
