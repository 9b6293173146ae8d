//! Date math in queries: `now-1d/d`, or `2020-01-31||+1M`.
//!
//! An anchor is followed by steps, which add, subtract or round. Years, months, weeks and days
//! follow the zone's calendar, so a day may have 23 hours. The smaller units are plain durations.

use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Span;
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;

use super::calendar::{self, read_digits};
use super::{DateFormat, Moment, Rounding};
use crate::mapping::scalar::Malformed;

/// The time of a request. It remembers being asked for, as such an answer must not be cached.
#[derive(Debug)]
pub(crate) struct Now {
    millis: i64,
    was_used: AtomicBool,
}

impl Now {
    pub fn new(millis: i64) -> Now {
        Now { millis, was_used: AtomicBool::new(false) }
    }

    pub fn millis(&self) -> i64 {
        self.was_used.store(true, Ordering::Relaxed);
        self.millis
    }

    pub fn was_used(&self) -> bool {
        self.was_used.load(Ordering::Relaxed)
    }
}

pub(in crate::mapping) struct DateMath<'a> {
    pub format: &'a DateFormat,
    pub zone: &'a TimeZone,
    pub now: &'a Now,
}

#[derive(Clone, Copy)]
enum Unit {
    Year,
    Month,
    Week,
    Day,
    /// An hour, minute or second.
    Millis(i64),
}

impl DateMath<'_> {
    pub fn evaluate(&self, text: &str, rounding: Rounding) -> Result<Moment, Malformed> {
        let (Moment { mut millis, mut nanos }, mut steps) =
            match (text.strip_prefix("now"), text.split_once("||")) {
                (Some(steps), _) => (Moment::from_millis(self.now.millis()), steps),
                (None, Some((anchor, steps))) => {
                    (self.format.parse_in(anchor, self.zone, Rounding::First)?, steps)
                }
                (None, None) => return self.format.parse_in(text, self.zone, rounding),
            };
        while let Some(operator) = take_char(&mut steps) {
            let count = i64::from(read_digits(&mut steps, 1, 9).unwrap_or(1));
            let result = match (operator, count, take_char(&mut steps).and_then(Unit::new)) {
                ('+', _, Some(unit)) => self.add(millis, count, unit),
                ('-', _, Some(unit)) => self.add(millis, -count, unit),
                ('/', 1, Some(unit)) => {
                    nanos = if rounding == Rounding::First { 0 } else { 999_999 };
                    self.round(millis, unit, rounding)
                }
                _ => {
                    return Err(
                        "date math takes steps like +1d, -2h or /M, in y M w d h m s".into()
                    );
                }
            };
            millis = result.ok_or("date math leads out of the years -9999 to 9999")?;
        }
        Ok(Moment { millis, nanos })
    }

    fn add(&self, millis: i64, count: i64, unit: Unit) -> Option<i64> {
        if let Unit::Millis(length) = unit {
            return millis.checked_add(count * length);
        }
        let moved = self.local(millis)?.checked_add(unit.span(count)?).ok()?;
        Some(self.instant_near(moved, millis))
    }

    fn round(&self, millis: i64, unit: Unit, rounding: Rounding) -> Option<i64> {
        let local = self.local(millis)?;
        let date = local.date();
        let first_day = match unit {
            Unit::Year => date.first_of_year(),
            Unit::Month => date.first_of_month(),
            Unit::Week => {
                date.checked_sub(Span::new().days(date.weekday().to_monday_zero_offset())).ok()?
            }
            Unit::Day => date,
            Unit::Millis(length) => {
                let first =
                    millis - local.time().duration_since(Time::MIN).as_millis() as i64 % length;
                return Some(if rounding == Rounding::First { first } else { first + length - 1 });
            }
        };
        let midnight = first_day.to_datetime(Time::MIN);
        Some(match rounding {
            Rounding::First => calendar::to_millis(midnight, self.zone),
            Rounding::Last => {
                calendar::to_millis(midnight.checked_add(unit.span(1)?).ok()?, self.zone) - 1
            }
        })
    }

    fn local(&self, millis: i64) -> Option<DateTime> {
        calendar::to_local(millis, calendar::offset_at(millis, self.zone))
    }

    /// In the hour that a zone repeats, a step keeps the offset that it started from.
    fn instant_near(&self, local: DateTime, start: i64) -> i64 {
        let offset = calendar::offset_at(start, self.zone);
        let unshifted = calendar::to_millis_at(local, offset);
        if calendar::offset_at(unshifted, self.zone) == offset {
            return unshifted;
        }
        calendar::to_millis(local, self.zone)
    }
}

impl Unit {
    fn new(letter: char) -> Option<Unit> {
        Some(match letter {
            'y' => Unit::Year,
            'M' => Unit::Month,
            'w' => Unit::Week,
            'd' => Unit::Day,
            'h' | 'H' => Unit::Millis(3_600_000),
            'm' => Unit::Millis(60_000),
            's' => Unit::Millis(1000),
            _ => return None,
        })
    }

    fn span(self, count: i64) -> Option<Span> {
        let span = match self {
            Unit::Year => Span::new().try_years(count),
            Unit::Month => Span::new().try_months(count),
            Unit::Week => Span::new().try_weeks(count),
            Unit::Day => Span::new().try_days(count),
            Unit::Millis(length) => Span::new().try_milliseconds(count * length),
        };
        span.ok()
    }
}

fn take_char(rest: &mut &str) -> Option<char> {
    let mut chars = rest.chars();
    let first = chars.next()?;
    *rest = chars.as_str();
    Some(first)
}
