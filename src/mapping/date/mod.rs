//! Dates: the formats that read and print them, and date math.
//!
//! A date is a count of milliseconds or nanoseconds since 1970 in the proleptic Gregorian calendar.
//! A format is a list of alternatives with `||` between them, each a name or a pattern in Java's
//! letters. The first that fits reads a date, and the first of all prints one.

mod calendar;
mod math;
mod moment;
mod named;
mod pattern;
mod reading;
#[cfg(test)]
mod tests;
mod zone;

use std::sync::Arc;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

pub(crate) use calendar::parse_time_zone;
pub(super) use math::DateMath;
pub(crate) use math::Now;
use moment::Moment;
pub(crate) use moment::Resolution;
use pattern::{Pattern, Style};

use super::scalar::{Malformed, preview};
use crate::error::{Error, Result};

const MAX_FORMAT_BYTES: usize = 1024;

/// Which end of a span to take, where a value stands for several: a day has many milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    First,
    Last,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct DateFormat {
    text: Arc<str>,
    alternatives: Arc<[Alternative]>,
}

#[derive(Debug, PartialEq)]
enum Alternative {
    EpochMillis,
    EpochSeconds,
    /// ISO 8601 with an optional time. Most dates are, so its commonest forms take a short cut.
    Iso(Pattern),
    Pattern(Pattern),
}

impl DateFormat {
    const DEFAULT: &str = "strict_date_optional_time||epoch_millis";
    const DEFAULT_FOR_NANOS: &str = "strict_date_optional_time_nanos||epoch_millis";

    pub fn new(text: &str) -> Result<DateFormat> {
        let invalid = |why: &str| {
            Error::illegal_argument(format!("Invalid format: [{}]: {why}", preview(text)))
        };
        if text.len() > MAX_FORMAT_BYTES {
            return Err(invalid("it is too long"));
        }
        // An 8 in front once chose Java's patterns over Joda's.
        let alternatives = text.strip_prefix('8').unwrap_or(text).split("||").map(Alternative::new);
        let alternatives = alternatives.collect::<Result<_, _>>().map_err(|why| invalid(&why))?;
        Ok(DateFormat { text: text.into(), alternatives })
    }

    /// Reads a document's date.
    pub(super) fn parse(&self, text: &str, resolution: Resolution) -> Result<i64, Malformed> {
        let moment = self.parse_in(text, &TimeZone::UTC, Rounding::First)?;
        match resolution {
            Resolution::Millis => Ok(moment.millis),
            Resolution::Nanos => (i64::try_from(moment.count(resolution)).ok())
                .filter(|nanos| *nanos >= 0)
                .ok_or("nanoseconds reach only from 1970 to 2262-04-11".into()),
        }
    }

    /// Reads a date, as nanoseconds. `zone` applies if the text names none.
    pub fn read_nanos(&self, text: &str, zone: &TimeZone) -> Result<i128> {
        let moment = self.parse_in(text, zone, Rounding::First).map_err(|why| {
            Error::illegal_argument(format!("failed to parse date [{}]: {why}", preview(text)))
        })?;
        Ok(moment.count(Resolution::Nanos))
    }

    pub fn zone_in(&self, text: &str) -> Option<TimeZone> {
        self.alternatives.iter().find_map(|alternative| match alternative {
            Alternative::Iso(pattern) | Alternative::Pattern(pattern) => {
                reading::zone_in(pattern, text)
            }
            Alternative::EpochMillis | Alternative::EpochSeconds => None,
        })
    }

    /// Reads a date or date math, as milliseconds. `zone` applies if the text names none.
    pub fn evaluate(
        &self,
        text: &str,
        zone: &TimeZone,
        now: &Now,
        rounding: Rounding,
    ) -> Result<i64> {
        let moment = DateMath { format: self, zone, now }.evaluate(text, rounding);
        moment.map(|moment| moment.millis).map_err(|why| {
            Error::illegal_argument(format!(
                "failed to parse date field [{}]: {why}",
                preview(text)
            ))
        })
    }

    /// `zone` applies if the text names none, and `rounding` fills in the time that it leaves out.
    fn parse_in(
        &self,
        text: &str,
        zone: &TimeZone,
        rounding: Rounding,
    ) -> Result<Moment, Malformed> {
        let moment = self.alternatives.iter().find_map(|alternative| match alternative {
            Alternative::EpochMillis => parse_epoch(text, 0, rounding),
            Alternative::EpochSeconds => parse_epoch(text, 3, rounding),
            Alternative::Iso(pattern) => reading::read_utc_timestamp(text, rounding)
                .or_else(|| reading::read(pattern, text, zone, rounding)),
            Alternative::Pattern(pattern) => reading::read(pattern, text, zone, rounding),
        });
        moment.ok_or_else(|| format!("it is not a date of the format [{}]", self.text).into())
    }

    /// In UTC.
    pub fn print(&self, millis: i64) -> String {
        self.print_in(millis, &TimeZone::UTC)
    }

    pub fn print_in(&self, millis: i64, zone: &TimeZone) -> String {
        self.print_moment(Moment::from_millis(millis), zone)
    }

    pub fn print_nanos(&self, nanos: i128, zone: &TimeZone) -> String {
        self.print_moment(Moment::from_nanos(nanos).unwrap_or(Moment::from_millis(0)), zone)
    }

    /// In UTC.
    pub fn print_stored(&self, stored: i64, resolution: Resolution) -> String {
        self.print_moment(resolution.moment(stored), &TimeZone::UTC)
    }

    fn print_moment(&self, moment: Moment, zone: &TimeZone) -> String {
        match &self.alternatives[0] {
            Alternative::EpochMillis => print_epoch(moment, 0),
            Alternative::EpochSeconds => print_epoch(moment, 3),
            Alternative::Iso(pattern) | Alternative::Pattern(pattern) => {
                pattern.print(moment, zone)
            }
        }
    }

    pub(super) fn default_for(resolution: Resolution) -> DateFormat {
        DateFormat::new(DateFormat::default_text(resolution)).expect("the defaults are valid")
    }

    pub(super) fn is_default_for(&self, resolution: Resolution) -> bool {
        &*self.text == DateFormat::default_text(resolution)
    }

    fn default_text(resolution: Resolution) -> &'static str {
        match resolution {
            Resolution::Millis => DateFormat::DEFAULT,
            Resolution::Nanos => DateFormat::DEFAULT_FOR_NANOS,
        }
    }

    pub(super) fn first_of_several(&self) -> Option<DateFormat> {
        DateFormat::new(self.text.split_once("||")?.0).ok()
    }
}

impl Alternative {
    fn new(text: &str) -> Result<Alternative, Malformed> {
        match text {
            "epoch_millis" => Ok(Alternative::EpochMillis),
            "epoch_second" => Ok(Alternative::EpochSeconds),
            _ if text.trim().is_empty() => Err("an alternative is empty".into()),
            _ => Ok(match named::find(text) {
                Some((named::ISO, style)) => Alternative::Iso(Pattern::new(named::ISO, style)?),
                Some((pattern, style)) => Alternative::Pattern(Pattern::new(pattern, style)?),
                None => Alternative::Pattern(Pattern::new(text, Style::Custom)?),
            }),
        }
    }
}

/// Reads a decimal number whose first `places` digits after the point are still milliseconds.
fn parse_epoch(text: &str, places: usize, rounding: Rounding) -> Option<Moment> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) || fraction.len() > places + 6 {
        return None;
    }
    let digits = fraction.bytes().chain(std::iter::repeat(b'0')).take(places + 6);
    let size = i128::from(whole.parse::<u64>().ok()?);
    let size = digits.fold(size, |nanos, digit| nanos * 10 + i128::from(digit - b'0'));
    let mut nanos = if text.starts_with('-') { -size } else { size };
    if rounding == Rounding::Last && fraction.is_empty() {
        nanos += 10i128.pow(places as u32 + 6) - 1;
    }
    Moment::from_nanos(nanos)
}

/// Prints a count of the unit that is `places` powers of ten above a millisecond.
fn print_epoch(moment: Moment, places: usize) -> String {
    let nanos = moment.count(Resolution::Nanos);
    let (sign, size) = (if nanos < 0 { "-" } else { "" }, nanos.unsigned_abs());
    let (width, unit) = (places + 6, 10u128.pow(places as u32 + 6));
    let count = format!("{sign}{}.{:0width$}", size / unit, size % unit);
    count.trim_end_matches('0').trim_end_matches('.').to_owned()
}

impl Default for DateFormat {
    fn default() -> DateFormat {
        DateFormat::default_for(Resolution::Millis)
    }
}

impl TryFrom<String> for DateFormat {
    type Error = Error;

    fn try_from(text: String) -> Result<DateFormat> {
        DateFormat::new(&text)
    }
}

impl From<DateFormat> for String {
    fn from(format: DateFormat) -> String {
        format.text.to_string()
    }
}
