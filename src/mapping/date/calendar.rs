//! Between milliseconds and what calendars and clocks show.
//!
//! jiff's timestamps end a day before the year 9999 does, and `9999-12-31` is a common way to say
//! "never". So this goes through its civil times, which reach that far.

use jiff::civil::{self, DateTime};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::error::{Error, Result};
use crate::mapping::scalar::preview;

const EPOCH: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);

/// After 400 years the calendar repeats, weekdays included.
const MILLIS_PER_400_YEARS: i64 = 146_097 * 86_400_000;

/// A time that a zone skips is moved on by the gap, and one that it repeats is the earlier.
pub(super) fn to_millis(local: DateTime, zone: &TimeZone) -> i64 {
    let offset = match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset,
        AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before,
    };
    to_millis_at(local, offset)
}

pub(super) fn to_millis_at(local: DateTime, offset: Offset) -> i64 {
    let whole_seconds = local.date().to_datetime(civil::Time::MIN).duration_since(EPOCH).as_secs()
        + local.time().duration_since(civil::Time::MIN).as_secs();
    (whole_seconds - i64::from(offset.seconds())) * 1000 + i64::from(local.millisecond())
}

pub(super) fn offset_at(millis: i64, zone: &TimeZone) -> Offset {
    zone.to_offset(nearest_timestamp(millis))
}

pub(super) fn nearest_timestamp(millis: i64) -> Timestamp {
    let end = if millis < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::from_millisecond(millis).unwrap_or(end)
}

/// `None` beyond the years -9999 to 9999.
pub(super) fn to_local(millis: i64, offset: Offset) -> Option<DateTime> {
    let shifted = millis.checked_add(i64::from(offset.seconds()) * 1000)?;
    EPOCH.checked_add(SignedDuration::from_millis(shifted)).ok()
}

/// Any instant in UTC, as a time near ours and the years to add to it.
pub(super) fn to_utc(millis: i64) -> (DateTime, i64) {
    let near = EPOCH + SignedDuration::from_millis(millis.rem_euclid(MILLIS_PER_400_YEARS));
    (near, millis.div_euclid(MILLIS_PER_400_YEARS) * 400)
}

pub(crate) fn parse_time_zone(text: &str) -> Result<TimeZone> {
    let mut rest = text;
    read_zone(&mut rest).filter(|_| rest.is_empty()).ok_or_else(|| {
        Error::illegal_argument(format!("Unknown time-zone ID: [{}]", preview(text)))
    })
}

/// Takes `Z`, an offset such as `+05:30` or `UTC+1`, or a name such as `Europe/Paris`.
pub(super) fn read_zone(rest: &mut &str) -> Option<TimeZone> {
    let offset = ["UTC", "GMT"].iter().find_map(|name| rest.strip_prefix(name)).unwrap_or(rest);
    if offset.starts_with(['+', '-']) {
        *rest = offset;
        return read_offset(rest).map(TimeZone::fixed);
    }
    let in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '/' | '_' | '-' | '+');
    let name;
    (name, *rest) = rest.split_at(rest.find(|c| !in_name(c)).unwrap_or(rest.len()));
    match name {
        "" => None,
        "Z" | "UT" => Some(TimeZone::UTC),
        _ => TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()),
    }
}

fn read_offset(rest: &mut &str) -> Option<Offset> {
    let sign = if rest.starts_with('-') { -1 } else { 1 };
    *rest = &rest[1..];
    let mut seconds = read_digits(rest, 1, 2)? * 3600;
    for unit in [60, 1] {
        let mut after = rest.strip_prefix(':').unwrap_or(rest);
        let Some(count) = read_digits(&mut after, 2, 2).filter(|count| *count < 60) else { break };
        seconds += count * unit;
        *rest = after;
    }
    Offset::from_seconds(sign * seconds).ok().filter(|_| seconds <= 18 * 3600)
}

/// Takes a number of `fewest` to `most` digits, which is at most nine.
pub(super) fn read_digits(rest: &mut &str, fewest: usize, most: usize) -> Option<i32> {
    let count = rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
    if count < fewest {
        return None;
    }
    let digits;
    (digits, *rest) = rest.split_at(count);
    Some(digits.bytes().fold(0, |number, digit| number * 10 + i32::from(digit - b'0')))
}
