//! The values of range fields.
//!
//! A span is stored as a keyword: its first and its last value, in hexadecimal digits of one width.
//! Each is a [`Mark`], so that numbers, dates and addresses compare alike.

use std::ops::{Bound, RangeInclusive};

use serde::Deserialize;
use serde_json::Value;

use super::date::{DateMath, Now, Rounding};
use super::scalar::{Malformed, Scalar};
use super::{FieldType, MappedField, address};

/// An address, or a stored number moved above zero.
type Mark = u128;

/// How a document's span must lie to a query's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Relation {
    #[default]
    Intersects,
    Contains,
    Within,
}

impl TryFrom<String> for Relation {
    type Error = String;

    fn try_from(name: String) -> Result<Relation, String> {
        match name.to_ascii_lowercase().as_str() {
            "intersects" => Ok(Relation::Intersects),
            "contains" => Ok(Relation::Contains),
            "within" => Ok(Relation::Within),
            _ => Err(format!("[range] query does not support relation [{name}]")),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SpanFilter {
    relation: Relation,
    first: Mark,
    last: Mark,
}

impl SpanFilter {
    pub(super) fn of_numbers(
        ends: &FieldType,
        numbers: RangeInclusive<i64>,
        relation: Relation,
    ) -> Option<SpanFilter> {
        let (least, most) = extent(ends).into_inner();
        let (first, last) = (mark(*numbers.start()).max(least), mark(*numbers.end()).min(most));
        (first <= last).then_some(SpanFilter { relation, first, last })
    }

    pub(super) fn of_addresses(first: u128, last: u128, relation: Relation) -> SpanFilter {
        SpanFilter { relation, first, last }
    }

    /// Whether the span that is stored as `term` matches.
    pub fn accepts(&self, term: &[u8]) -> bool {
        decode(term).is_some_and(|(first, last)| match self.relation {
            Relation::Intersects => first <= self.last && self.first <= last,
            Relation::Contains => first <= self.first && self.last <= last,
            Relation::Within => self.first <= first && last <= self.last,
        })
    }
}

impl MappedField {
    /// The first and last value of a span of numbers, or of dates in milliseconds.
    pub fn span_numbers(&self, term: &[u8]) -> Option<(f64, f64)> {
        let FieldType::Range(ends) = self.field_type() else { return None };
        let (first, last) = decode(term)?;
        let (first, last) = (unmark(first), unmark(last));
        match **ends {
            FieldType::Number(number) => Some((number.to_f64(first), number.to_f64(last))),
            FieldType::Date(..) => Some((first as f64, last as f64)),
            _ => None,
        }
    }

    pub fn holds_date_spans(&self) -> bool {
        matches!(self.field_type(), FieldType::Range(ends) if matches!(**ends, FieldType::Date(..)))
    }
}

/// The stored form of a document's span, such as `{"gte": 1, "lt": 5}` or a CIDR block.
pub(super) fn encode(ends: &FieldType, json: &Value, coerce: bool) -> Result<String, Malformed> {
    let (first, last) = match (ends, json) {
        (FieldType::Ip, Value::String(block)) => {
            let (first, last) = address::parse_block(block)?.into_inner();
            (first.to_bits(), last.to_bits())
        }
        _ => read_ends(ends, json, coerce)?,
    };
    let width = if *ends == FieldType::Ip { 32 } else { 16 };
    Ok(format!("{first:0width$x}{last:0width$x}"))
}

fn read_ends(ends: &FieldType, json: &Value, coerce: bool) -> Result<(Mark, Mark), Malformed> {
    let (mut lower, mut upper) = (Bound::Unbounded, Bound::Unbounded);
    for (key, value) in json.as_object().ok_or("a range is an object")? {
        let (bound, kind): (_, fn(Mark) -> Bound<Mark>) = match key.as_str() {
            "gte" => (&mut lower, Bound::Included),
            "gt" => (&mut lower, Bound::Excluded),
            "lte" => (&mut upper, Bound::Included),
            "lt" => (&mut upper, Bound::Excluded),
            _ => return Err("a range takes only [gt], [gte], [lt] and [lte]".into()),
        };
        if !value.is_null() {
            *bound = kind(read_end(ends, value, coerce)?);
        }
    }
    let (least, most) = extent(ends).into_inner();
    let first = match lower {
        Bound::Included(first) => Some(first),
        Bound::Excluded(before) => before.checked_add(1),
        Bound::Unbounded => Some(least),
    };
    let last = match upper {
        Bound::Included(last) => Some(last),
        Bound::Excluded(after) => after.checked_sub(1),
        Bound::Unbounded => Some(most),
    };
    let span = first.zip(last).filter(|(first, last)| first <= last);
    span.ok_or("its min value is greater than its max value".into())
}

fn read_end(ends: &FieldType, json: &Value, coerce: bool) -> Result<Mark, Malformed> {
    let scalar = Scalar::from_json(json).ok_or("an end of a range is a single value")?;
    match ends {
        FieldType::Number(number) => number.parse(&scalar, coerce).map(mark),
        FieldType::Date(..) if scalar.text.starts_with("now") => {
            Err("a document's range cannot use [now]".into())
        }
        FieldType::Date(format, _) => {
            let math = DateMath { format, zone: &jiff::tz::TimeZone::UTC, now: &Now::new(0) };
            math.evaluate(&scalar.text, Rounding::First).map(|moment| mark(moment.millis))
        }
        _ => address::parse(&scalar.text).map(u128::from),
    }
}

/// What a span without bounds covers.
fn extent(ends: &FieldType) -> RangeInclusive<Mark> {
    match ends {
        FieldType::Number(number) => {
            let (least, most) = number.stored_extent().into_inner();
            mark(least)..=mark(most)
        }
        FieldType::Date(..) => mark(i64::MIN)..=mark(i64::MAX),
        _ => Mark::MIN..=Mark::MAX,
    }
}

fn decode(term: &[u8]) -> Option<(Mark, Mark)> {
    let (first, last) = str::from_utf8(term).ok()?.split_at_checked(term.len() / 2)?;
    Mark::from_str_radix(first, 16).ok().zip(Mark::from_str_radix(last, 16).ok())
}

fn mark(stored: i64) -> Mark {
    stored.abs_diff(i64::MIN).into()
}

fn unmark(mark: Mark) -> i64 {
    i64::MIN.wrapping_add_unsigned(mark as u64)
}
