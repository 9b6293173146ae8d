//! Date patterns in the letters of Java's `DateTimeFormatter`, with English names and ISO weeks.

use std::fmt::Write;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::zone::ZoneStyle;
use super::{Moment, calendar};
use crate::mapping::scalar::Malformed;

const MAX_OPTIONAL_DEPTH: usize = 16;

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// How closely a text has to follow its pattern.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// A user's pattern: to the digit.
    Custom,
    /// A named format: a fraction has one to nine digits, after a point or a comma.
    Strict,
    /// Like `Strict`, and a fraction is printed with as many digits as it has.
    Nanos,
    /// Like `Strict`, and leading zeros may be left out.
    Lenient,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Year,
    /// Of the years 2000 to 2099.
    ShortYear,
    WeekYear,
    Month,
    Week,
    DayOfYear,
    Day,
    /// From 1 for Monday.
    Weekday,
    /// 1 before noon, 2 after.
    HalfOfDay,
    Hour,
    /// 1 to 12.
    ClockHour,
    Minute,
    Second,
}

impl Unit {
    pub const COUNT: usize = Unit::Second as usize + 1;
}

#[derive(Debug, PartialEq)]
pub(super) enum Part {
    Literal(char),
    DecimalPoint,
    /// Printed with at least `width` digits, and read with `fewest` to `most`.
    Number {
        unit: Unit,
        width: usize,
        fewest: usize,
        most: usize,
    },
    /// Of a second. Printed with `width` digits, and up to `widest` if they are not zeros.
    Fraction {
        width: usize,
        widest: usize,
        fewest: usize,
        most: usize,
    },
    /// The names stand for the numbers from 1.
    Name {
        unit: Unit,
        names: Vec<&'static str>,
    },
    /// Reads any zone or offset, and prints UTC as `utc`.
    Zone {
        style: ZoneStyle,
        utc: &'static str,
    },
    Optional(Vec<Part>),
}

#[derive(Debug, PartialEq)]
pub(super) struct Pattern {
    pub parts: Vec<Part>,
}

impl Pattern {
    pub fn new(text: &str, style: Style) -> Result<Pattern, Malformed> {
        let mut parts = Vec::new();
        let mut enclosing = Vec::new();
        let mut letters = String::new();
        let mut chars = text.chars().peekable();
        let mut is_quoted = false;
        while let Some(char) = chars.next() {
            match char {
                '\'' if chars.next_if_eq(&'\'').is_some() => parts.push(Part::Literal('\'')),
                '\'' => is_quoted = !is_quoted,
                _ if is_quoted => parts.push(Part::Literal(char)),
                '[' if enclosing.len() == MAX_OPTIONAL_DEPTH => {
                    return Err("its optional sections are nested too deeply".into());
                }
                '[' => enclosing.push(std::mem::take(&mut parts)),
                ']' => parts = close_optional(enclosing.pop().ok_or("a ] has no [")?, parts),
                '.' if style != Style::Custom => parts.push(Part::DecimalPoint),
                'a'..='z' | 'A'..='Z' => {
                    let count = 1 + std::iter::from_fn(|| chars.next_if_eq(&char)).count();
                    parts.push(Part::new(char, count, style)?);
                    letters.push(char);
                }
                _ => parts.push(Part::Literal(char)),
            }
        }
        if is_quoted {
            return Err("a quote is not closed".into());
        }
        // Java takes this common slip, and then reads every date as the first week of its year.
        if letters.contains('Y') != letters.contains('w') {
            return Err("[Y] is the year of a week [w], and they go together: try [yyyy], or [YYYY] with [ww]".into());
        }
        let parts = enclosing.into_iter().rfold(parts, |inner, outer| close_optional(outer, inner));
        Ok(Pattern { parts })
    }

    /// With all the optional sections.
    pub fn print(&self, Moment { millis, nanos }: Moment, zone: &TimeZone) -> String {
        let offset = i64::from(calendar::offset_at(millis, zone).seconds()) * 1000;
        let (time, added_years) = calendar::to_utc(millis.saturating_add(offset));
        let time = time + jiff::SignedDuration::from_nanos(nanos.into());
        let (shown, mut text) = (Shown { time, added_years, millis, zone }, String::new());
        self.parts.iter().for_each(|part| part.print(&shown, &mut text));
        text
    }
}

/// An instant as the clocks of a zone show it.
struct Shown<'a> {
    time: DateTime,
    added_years: i64,
    millis: i64,
    zone: &'a TimeZone,
}

fn close_optional(mut outer: Vec<Part>, inner: Vec<Part>) -> Vec<Part> {
    outer.push(Part::Optional(inner));
    outer
}

impl Part {
    fn new(letter: char, count: usize, style: Style) -> Result<Part, Malformed> {
        let fewest = if style == Style::Lenient { 1 } else { count };
        let number = |unit, most| Part::Number { unit, width: count, fewest, most };
        let name = |unit, names: &[&'static str]| {
            let names = names.iter().map(|name| if count < 4 { &name[..3] } else { name });
            Part::Name { unit, names: names.collect() }
        };
        let zone = |style, utc| Part::Zone { style, utc };
        Ok(match (letter, count) {
            ('y' | 'u', 2) => number(Unit::ShortYear, 2),
            ('y' | 'u', 1..=4) => number(Unit::Year, 4),
            ('Y', 1 | 4) => number(Unit::WeekYear, 4),
            ('M' | 'L', 1..=2) => number(Unit::Month, 2),
            ('M' | 'L', 3..=4) => name(Unit::Month, &MONTHS),
            ('w', 1..=2) => number(Unit::Week, 2),
            ('D', 1..=3) => number(Unit::DayOfYear, 3),
            ('d', 1..=2) => number(Unit::Day, 2),
            ('e', 1..=2) => number(Unit::Weekday, count),
            ('E', 1..=4) => name(Unit::Weekday, &WEEKDAYS),
            ('a', 1) => Part::Name { unit: Unit::HalfOfDay, names: vec!["AM", "PM"] },
            ('H', 1..=2) => number(Unit::Hour, 2),
            ('h', 1..=2) => number(Unit::ClockHour, 2),
            ('m', 1..=2) => number(Unit::Minute, 2),
            ('s', 1..=2) => number(Unit::Second, 2),
            ('S', 1..=9) if style == Style::Custom => {
                Part::Fraction { width: count, widest: count, fewest: count, most: count }
            }
            ('S', 1..=9) => {
                let widest = if style == Style::Nanos { 9 } else { count };
                Part::Fraction { width: count, widest, fewest: 1, most: 9 }
            }
            ('X', 1) => zone(ZoneStyle::Hours, "Z"),
            ('X', 2 | 4) => zone(ZoneStyle::Basic, "Z"),
            ('X', 3 | 5) | ('Z', 5) => zone(ZoneStyle::Extended, "Z"),
            ('z', 1..=3) => zone(ZoneStyle::Abbreviation, "Z"),
            ('V', 2) => zone(ZoneStyle::Name, "Z"),
            ('x', 1) => zone(ZoneStyle::Hours, "+00"),
            ('x', 2 | 4) | ('Z', 1..=3) => zone(ZoneStyle::Basic, "+0000"),
            ('x', 3 | 5) => zone(ZoneStyle::Extended, "+00:00"),
            ('O', 1 | 4) | ('Z', 4) => zone(ZoneStyle::Gmt, "GMT"),
            _ => {
                let letters = letter.to_string().repeat(count);
                return Err(format!("Keelson does not support [{letters}] in a pattern").into());
            }
        })
    }

    fn print(&self, shown: &Shown<'_>, text: &mut String) {
        let Shown { time, added_years, millis, zone } = *shown;
        match self {
            Part::Literal(char) => text.push(*char),
            Part::DecimalPoint => text.push('.'),
            Part::Number { unit, width, .. } => {
                let number = value_of(*unit, time, added_years);
                match number {
                    ..0 => text.push('-'),
                    10_000.. => text.push('+'),
                    _ => {}
                }
                write!(text, "{:0width$}", number.abs()).expect("a string takes any text");
            }
            Part::Fraction { width, widest, .. } => {
                let digits = format!("{:09}", time.subsec_nanosecond());
                text.push_str(&digits[..digits.trim_end_matches('0').len().clamp(*width, *widest)]);
            }
            Part::Name { unit, names } => {
                text.push_str(names[value_of(*unit, time, added_years) as usize - 1]);
            }
            Part::Zone { style, utc } => text.push_str(&style.print(zone, millis, utc)),
            Part::Optional(parts) => {
                parts.iter().for_each(|part| part.print(shown, text));
            }
        }
    }
}

fn value_of(unit: Unit, time: DateTime, added_years: i64) -> i64 {
    match unit {
        Unit::Year => i64::from(time.year()) + added_years,
        Unit::ShortYear => i64::from(time.year()) % 100,
        Unit::WeekYear => i64::from(time.iso_week_date().year()) + added_years,
        Unit::Month => time.month().into(),
        Unit::Week => time.iso_week_date().week().into(),
        Unit::DayOfYear => time.day_of_year().into(),
        Unit::Day => time.day().into(),
        Unit::Weekday => time.weekday().to_monday_one_offset().into(),
        Unit::HalfOfDay => (time.hour() / 12 + 1).into(),
        Unit::Hour => time.hour().into(),
        Unit::ClockHour => ((time.hour() + 11) % 12 + 1).into(),
        Unit::Minute => time.minute().into(),
        Unit::Second => time.second().into(),
    }
}
