//! Lengths of time, sizes and plain values, spelled as Elasticsearch spells them.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use crate::error::{Error, Result};

const MIN_INTERVAL: Duration = Duration::from_millis(100);
const SECOND: u64 = 1_000_000_000;
const NANOS_PER_UNIT: [(&str, u64); 7] = [
    ("nanos", 1),
    ("micros", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3_600 * SECOND),
    ("d", 86_400 * SECOND),
];
/// Each is 1024 times the one before.
const BYTE_UNITS: [&str; 6] = ["b", "kb", "mb", "gb", "tb", "pb"];

/// Reads `30s` or `500ms`. The result is at most 292 years, so adding it to an instant is safe.
pub(crate) fn parse_duration(text: &str) -> Result<Duration> {
    let (number, unit) = split_unit(text);
    if (number, unit) == ("0", "") {
        return Ok(Duration::ZERO);
    }
    // A capital M could be taken for months.
    let scale =
        NANOS_PER_UNIT.iter().find(|(name, _)| unit != "M" && unit.eq_ignore_ascii_case(name));
    let (Ok(count), Some((_, scale))) = (number.parse::<u64>(), scale) else {
        return Err(Error::illegal_argument(format!(
            "[{text}] is not a length of time: write a whole number and one of \
             d, h, m, s, ms, micros or nanos"
        )));
    };
    Ok(Duration::from_nanos(count.saturating_mul(*scale).min(i64::MAX as u64)))
}

/// For what is done again and again.
pub(super) fn parse_interval(text: &str) -> Result<Duration> {
    Some(parse_duration(text)?)
        .filter(|interval| *interval >= MIN_INTERVAL)
        .ok_or_else(|| Error::illegal_argument(format!("it must be >= [{MIN_INTERVAL:?}]")))
}

/// Reads `512mb`, `1.5g` or `100b`.
pub(crate) fn parse_bytes(text: &str) -> Result<u64> {
    let (number, unit) = split_unit(text);
    if (number, unit) == ("0", "") {
        return Ok(0);
    }
    let power = BYTE_UNITS
        .iter()
        .position(|name| unit.eq_ignore_ascii_case(name) || unit.eq_ignore_ascii_case(&name[..1]));
    let bytes = number.parse::<f64>().ok().zip(power);
    match bytes.map(|(count, power)| count * (1_u64 << (10 * power)) as f64) {
        Some(bytes) if (0.0..=i64::MAX as f64).contains(&bytes) => Ok(bytes as u64),
        _ => Err(Error::illegal_argument(format!(
            "[{text}] is not a size: write a number and one of b, kb, mb, gb, tb or pb"
        ))),
    }
}

/// Writes a size in its largest unit, cut to one decimal: `1.5kb`.
pub(crate) fn format_bytes(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() as usize / 10).min(BYTE_UNITS.len() - 1);
    let tenths = (u128::from(bytes) * 10) >> (10 * power);
    match tenths % 10 {
        0 => format!("{}{}", tenths / 10, BYTE_UNITS[power]),
        tenth => format!("{}.{tenth}{}", tenths / 10, BYTE_UNITS[power]),
    }
}

pub(crate) fn parse_bool(text: &str) -> Result<bool> {
    text.parse().map_err(|_| Error::illegal_argument("only [true] and [false] are allowed"))
}

pub(super) fn parse_integer<T>(text: &str, range: RangeInclusive<T>) -> Result<T>
where
    T: FromStr + PartialOrd + Display,
{
    text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
        let (lowest, highest) = (range.start(), range.end());
        Error::illegal_argument(format!("it must be a whole number >= {lowest} and <= {highest}"))
    })
}

/// Puts the setting's name to the `problem` that a parser found with its value.
pub(crate) fn invalid_value(name: &str, text: &str, problem: &Error) -> Error {
    Error::illegal_argument(format!(
        "failed to parse value [{text}] for setting [{name}]: {problem}"
    ))
}

fn split_unit(text: &str) -> (&str, &str) {
    let text = text.trim();
    let number = text.trim_end_matches(|character: char| character.is_ascii_alphabetic());
    (number.trim_end(), &text[number.len()..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_whole_number_and_a_unit() {
        assert_eq!(parse_duration("500ms"), Ok(Duration::from_millis(500)));
        assert_eq!(parse_duration(" 2 H "), Ok(Duration::from_secs(7_200)));
        assert_eq!(parse_duration("0"), Ok(Duration::ZERO));
        assert_eq!(parse_duration("99999999999d"), Ok(Duration::from_nanos(i64::MAX as u64)));
        for text in ["", "5", "s", "1.5s", "-2s", "1M", "1w", "1é"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_count_in_powers_of_1024() {
        assert_eq!(parse_bytes("512MB"), Ok(512 << 20));
        assert_eq!(parse_bytes("1.5k"), Ok(1_536));
        for text in ["", "5", "-1b", "1xb", "99999pb", "nan b"] {
            assert!(parse_bytes(text).is_err(), "{text}");
        }
        let formatted = [0, 1_023, 1_024, 2_047, 3 << 30].map(format_bytes);
        assert_eq!(formatted, ["0b", "1023b", "1kb", "1.9kb", "3gb"]);
    }
}
