//! Cuts time into buckets by a zone's clocks.
//!
//! An instant is moved to local time, rounded down there, and moved back. A local start that the
//! zone skips becomes the end of the gap. Where the zone repeats an hour, each pass has its own
//! hours and minutes, while a day, week or month starts at its earliest.

use jiff::civil::{Date, date};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::error::{Error, Result};
use crate::settings::units::parse_duration;

pub(super) const SECOND: i64 = 1000;
pub(super) const MINUTE: i64 = 60 * SECOND;
pub(super) const HOUR: i64 = 60 * MINUTE;
pub(super) const DAY: i64 = 24 * HOUR;
/// After this the calendar repeats.
const FOUR_CENTURIES: i64 = 146_097 * DAY;
/// Instants are kept within this, so that no sum overflows.
const FARTHEST: i64 = 1 << 62;
const EPOCH: Date = date(1970, 1, 1);

#[derive(Clone, Copy)]
pub(super) enum Unit {
    /// In milliseconds.
    Fixed(i64),
    Day,
    Week,
    /// A divisor of twelve.
    Months(i8),
}

impl Unit {
    pub fn calendar(name: &str) -> Result<Unit> {
        Ok(match name {
            "second" | "1s" => Unit::Fixed(SECOND),
            "minute" | "1m" => Unit::Fixed(MINUTE),
            "hour" | "1h" => Unit::Fixed(HOUR),
            "day" | "1d" => Unit::Day,
            "week" | "1w" => Unit::Week,
            "month" | "1M" => Unit::Months(1),
            "quarter" | "1q" => Unit::Months(3),
            "year" | "1y" => Unit::Months(12),
            _ => {
                return Err(Error::illegal_argument(format!(
                    "The supplied interval [{name}] could not be parsed as a calendar interval."
                )));
            }
        })
    }

    pub fn fixed(length: &str) -> Result<Unit> {
        match parse_duration(length)?.as_millis() as i64 {
            0 => Err(Error::illegal_argument("Zero or negative time interval not supported")),
            millis => Ok(Unit::Fixed(millis)),
        }
    }

    /// The start of the unit that holds a local time, and that of the next.
    fn around(self, local: i64) -> (i64, i64) {
        let every = |length: i64, origin: i64| {
            let start = local - (local - origin).rem_euclid(length);
            (start, start + length)
        };
        let count = match self {
            Unit::Fixed(length) => return every(length, 0),
            Unit::Day => return every(DAY, 0),
            // The epoch was a Thursday.
            Unit::Week => return every(7 * DAY, 4 * DAY),
            Unit::Months(count) => count,
        };
        let (era, _) = every(FOUR_CENTURIES, 0);
        let day = EPOCH + SignedDuration::from_hours((local - era) / DAY * 24);
        let start_of = |month: i8| {
            let first = date(day.year() + i16::from(month / 12), month % 12 + 1, 1);
            era + first.duration_since(EPOCH).as_millis() as i64
        };
        let month = (day.month() - 1) / count * count;
        (start_of(month), start_of(month + count))
    }
}

#[derive(Clone)]
pub(super) struct Calendar {
    pub unit: Unit,
    pub zone: TimeZone,
    /// Moves every boundary, in milliseconds.
    pub offset: i64,
}

/// Instants that are all in one bucket. A change of the zone's offset ends it early.
#[derive(Clone, Copy, Default)]
pub(super) struct Stretch {
    pub from: i64,
    pub to: i64,
    /// Where the bucket starts.
    pub key: i64,
}

impl Calendar {
    pub fn round(&self, instant: i64) -> i64 {
        self.stretch(instant).key
    }

    /// The key of the bucket after that of `key`. `None` at the end of time.
    pub fn next(&self, key: i64) -> Option<i64> {
        let mut stretch = self.stretch(key);
        while stretch.key <= key {
            stretch = self.stretch(Some(stretch.to).filter(|&to| to < FARTHEST)?);
        }
        Some(stretch.key)
    }

    pub fn stretch(&self, instant: i64) -> Stretch {
        let instant = instant.clamp(-FARTHEST, FARTHEST) - self.offset;
        let shift = self.shift_at(instant);
        let (start, end) = self.unit.around(instant + shift);
        let (since, until) = self.changes_around(instant);
        Stretch {
            from: since.max(start - shift) + self.offset,
            to: until.min(end - shift) + self.offset,
            key: self.instant_of(start, shift, since) + self.offset,
        }
    }

    /// When a bucket with the local start `local` began, for an instant at which the zone has been
    /// `shift` ahead ever `since`.
    fn instant_of(&self, local: i64, shift: i64, since: i64) -> i64 {
        if local - shift >= since && matches!(self.unit, Unit::Fixed(_)) {
            return local - shift;
        }
        let shifts = [self.shift_at(local - DAY), self.shift_at(local + DAY)];
        let shows_it = |shift: &i64| self.shift_at(local - shift) == *shift;
        let earliest = shifts.into_iter().filter(shows_it).map(|shift| local - shift).min();
        earliest.unwrap_or_else(|| self.changes_around(local - shifts[0]).0.max(local - DAY))
    }

    fn shift_at(&self, instant: i64) -> i64 {
        i64::from(self.zone.to_offset(whole_second(instant)).seconds()) * SECOND
    }

    /// The last change of the zone's offset up to `instant`, and the first after it.
    fn changes_around(&self, instant: i64) -> (i64, i64) {
        let before = self.zone.preceding(whole_second(instant + SECOND)).next();
        let after = self.zone.following(whole_second(instant)).next();
        let since = before.map(|change| change.timestamp().as_millisecond());
        let until = after.map(|change| change.timestamp().as_millisecond());
        (
            since.filter(|&since| since <= instant).unwrap_or(i64::MIN),
            until.filter(|&until| until > instant).unwrap_or(i64::MAX),
        )
    }
}

fn whole_second(instant: i64) -> Timestamp {
    let nearest = if instant < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::from_second(instant.div_euclid(SECOND)).unwrap_or(nearest)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first buckets from the one that holds `instant`.
    fn keys(unit: &str, zone: &str, instant: &str) -> [String; 3] {
        let (unit, zone) = (Unit::calendar(unit).unwrap(), TimeZone::get(zone).unwrap());
        let calendar = Calendar { unit, zone, offset: 0 };
        let first = calendar.round(instant.parse::<Timestamp>().unwrap().as_millisecond());
        let second = calendar.next(first).unwrap();
        [first, second, calendar.next(second).unwrap()]
            .map(|key| Timestamp::from_millisecond(key).unwrap().strftime("%F %R").to_string())
    }

    #[test]
    fn a_repeated_hour_is_two_hours_of_one_day() {
        let hours = keys("hour", "America/New_York", "2021-11-07T05:30:00Z");
        assert_eq!(hours, ["2021-11-07 05:00", "2021-11-07 06:00", "2021-11-07 07:00"]);
        let days = keys("day", "America/New_York", "2021-11-07T20:00:00Z");
        assert_eq!(days, ["2021-11-07 04:00", "2021-11-08 05:00", "2021-11-09 05:00"]);
    }

    #[test]
    fn a_day_without_a_midnight_starts_after_the_gap() {
        let days = keys("day", "America/Sao_Paulo", "2017-10-14T12:00:00Z");
        assert_eq!(days, ["2017-10-14 03:00", "2017-10-15 03:00", "2017-10-16 02:00"]);
    }

    #[test]
    fn weeks_start_on_monday_and_quarters_cross_the_epoch() {
        assert_eq!(keys("week", "UTC", "1970-01-01T00:00:00Z")[0], "1969-12-29 00:00");
        let quarters = keys("quarter", "UTC", "1969-12-31T23:59:59Z");
        assert_eq!(quarters, ["1969-10-01 00:00", "1970-01-01 00:00", "1970-04-01 00:00"]);
    }

    #[test]
    fn the_farthest_instants_have_buckets() {
        let zone = TimeZone::get("Europe/Paris").unwrap();
        let calendar = Calendar { unit: Unit::Months(12), zone, offset: -DAY };
        assert!(calendar.next(calendar.round(i64::MIN)).is_some());
        assert!(calendar.next(calendar.round(i64::MAX)).is_none());
    }
}
