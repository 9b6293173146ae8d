//! Reads a date by a pattern: first its parts, and then the instant that they make.

use jiff::civil::{Date, DateTime, ISOWeekDate, Time, Weekday};
use jiff::tz::{Offset, TimeZone};

use super::calendar::{self, read_digits, read_zone};
use super::pattern::{Part, Pattern, Unit};
use super::{Moment, Rounding};

pub(super) fn read(
    pattern: &Pattern,
    text: &str,
    zone: &TimeZone,
    rounding: Rounding,
) -> Option<Moment> {
    let mut reading = Reading { rest: text, units: [None; Unit::COUNT], nanos: None, zone: None };
    reading.take(&pattern.parts)?;
    if !reading.rest.is_empty() {
        return None;
    }
    let local = reading.date()?.to_datetime(reading.time(rounding)?);
    let millis = calendar::to_millis(local, reading.zone.as_ref().unwrap_or(zone));
    Some(Moment { millis, nanos: local.subsec_nanosecond() % 1_000_000 })
}

/// The zone or offset that `text` names.
pub(super) fn zone_in(pattern: &Pattern, text: &str) -> Option<TimeZone> {
    let mut reading = Reading { rest: text, units: [None; Unit::COUNT], nanos: None, zone: None };
    reading.take(&pattern.parts).and(reading.zone)
}

/// The short cut for `2013-01-01T05:15:00Z` and `2013-01-01T05:15:00.000Z`.
pub(super) fn read_utc_timestamp(text: &str, rounding: Rounding) -> Option<Moment> {
    let (bytes, end) = text.as_bytes().split_first_chunk::<19>()?;
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0i16, |number, digit| {
            digit.is_ascii_digit().then(|| number * 10 + i16::from(digit - b'0'))
        })
    };
    let millis = match (end, rounding) {
        (b"Z", Rounding::First) => 0,
        ([b'.', _, _, _, b'Z'], _) => number(&end[1..4])?,
        _ => return None,
    };
    if [bytes[4], bytes[7], bytes[10], bytes[13], bytes[16]] != *b"--T::" {
        return None;
    }
    let pair = |at: usize| number(&bytes[at..at + 2]).map(|number| number as i8);
    let (year, nanos) = (number(&bytes[..4])?, i32::from(millis) * 1_000_000);
    let time = DateTime::new(year, pair(5)?, pair(8)?, pair(11)?, pair(14)?, pair(17)?, nanos);
    Some(Moment::from_millis(calendar::to_millis_at(time.ok()?, Offset::UTC)))
}

#[derive(Clone)]
struct Reading<'a> {
    rest: &'a str,
    /// No unit has more than four digits, and only years and days of the year more than two.
    units: [Option<i16>; Unit::COUNT],
    nanos: Option<i32>,
    zone: Option<TimeZone>,
}

impl Reading<'_> {
    fn take(&mut self, parts: &[Part]) -> Option<()> {
        parts.iter().try_for_each(|part| self.take_part(part))
    }

    fn take_part(&mut self, part: &Part) -> Option<()> {
        match part {
            Part::Literal(char) => self.rest = self.rest.strip_prefix(*char)?,
            Part::DecimalPoint => self.rest = self.rest.strip_prefix(['.', ','])?,
            Part::Number { unit, fewest, most, .. } => {
                let is_negative = *unit == Unit::Year && self.rest.starts_with('-');
                self.rest = &self.rest[usize::from(is_negative)..];
                let number = read_digits(&mut self.rest, *fewest, *most)? as i16;
                self.units[*unit as usize] = Some(if is_negative { -number } else { number });
            }
            Part::Fraction { fewest, most, .. } => {
                let length = self.rest.len();
                let number = read_digits(&mut self.rest, *fewest, *most)?;
                self.nanos = Some(number * 10i32.pow(9 - (length - self.rest.len()) as u32));
            }
            Part::Name { unit, names } => {
                let place = names.iter().position(|name| self.rest.starts_with(name))?;
                self.rest = &self.rest[names[place].len()..];
                self.units[*unit as usize] = Some(place as i16 + 1);
            }
            Part::Zone { .. } => self.zone = Some(read_zone(&mut self.rest)?),
            Part::Optional(parts) => {
                let before = self.clone();
                if self.take(parts).is_none() {
                    *self = before;
                }
            }
        }
        Some(())
    }

    fn get(&self, unit: Unit) -> Option<i16> {
        self.units[unit as usize]
    }

    fn small(&self, unit: Unit) -> Option<i8> {
        self.get(unit).map(|number| number as i8)
    }

    /// What is missing is the first of its kind, however the time is rounded.
    fn date(&self) -> Option<Date> {
        let weekday = self.small(Unit::Weekday).map(Weekday::from_monday_one_offset);
        let weekday = weekday.transpose().ok()?;
        if let Some(year) = self.get(Unit::WeekYear) {
            let week = self.small(Unit::Week).unwrap_or(1);
            let date = ISOWeekDate::new(year, week, weekday.unwrap_or(Weekday::Monday));
            return Some(date.ok()?.date());
        }
        let short_year = self.get(Unit::ShortYear).map(|year| 2000 + year);
        let year = self.get(Unit::Year).or(short_year);
        let (month, day) = (self.small(Unit::Month), self.small(Unit::Day));
        let mut date =
            Date::new(year.unwrap_or(1970), month.unwrap_or(1), day.unwrap_or(1)).ok()?;
        if let Some(day_of_year) = self.get(Unit::DayOfYear) {
            let by_count = date.with().day_of_year(day_of_year).build().ok()?;
            // With a month as well, as in the slip `yyyy-MM-DD`, the two have to agree.
            date = Some(by_count).filter(|date| month.is_none_or(|month| month == date.month()))?;
        }
        let is_whole = year.is_some() && day.is_some();
        Some(date).filter(|date| !is_whole || weekday.is_none_or(|day| day == date.weekday()))
    }

    fn time(&self, rounding: Rounding) -> Option<Time> {
        let hour = match (self.small(Unit::ClockHour), self.small(Unit::HalfOfDay)) {
            (None, _) => self.small(Unit::Hour),
            (Some(hour @ 1..=12), Some(half)) => Some(hour % 12 + (half - 1) * 12),
            (Some(hour @ 1..=12), None) => Some(hour),
            (Some(_), _) => return None,
        };
        let missing = if rounding == Rounding::First { Time::MIN } else { Time::MAX };
        let time = Time::new(
            hour.unwrap_or(missing.hour()),
            self.small(Unit::Minute).unwrap_or(missing.minute()),
            self.small(Unit::Second).unwrap_or(missing.second()),
            self.nanos.unwrap_or(missing.subsec_nanosecond()),
        );
        time.ok()
    }
}
