//! A field as a search sees it: from a query's values to stored ones, and from those to JSON.

use std::net::Ipv6Addr;
use std::ops::{Bound, RangeInclusive};

use serde_json::Value;

use super::date::{DateFormat, DateMath, Rounding, parse_time_zone};
use super::scalar::{Malformed, Scalar, preview};
use super::{FieldType, FieldValue, MappedField, NumberType, address};
use crate::error::{Error, ErrorKind, Result};

/// The stored values that a query asks for. A range is never empty.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Matching {
    /// No value of the field's type can match, such as 1.5 in an integer field.
    Nothing,
    /// One term of a text or keyword field.
    Term(String),
    /// The terms of a text or keyword field between two bounds, in the order of their bytes.
    Terms(Bound<String>, Bound<String>),
    Numbers(RangeInclusive<i64>),
    Addresses(RangeInclusive<Ipv6Addr>),
}

/// The parts of a `range` query. A `null` bound is no bound.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RangeRequest<'a> {
    pub lower: Bound<&'a Value>,
    pub upper: Bound<&'a Value>,
    /// For dates, in place of the field's format.
    pub format: Option<&'a str>,
    /// For dates that name no zone, and for rounding.
    pub time_zone: Option<&'a str>,
}

/// Shows a field's stored values as `docvalue_fields` does.
#[derive(Clone, Debug)]
pub(crate) struct ValueFormat(FieldType);

impl MappedField {
    /// What a `term` query for `value` matches. It may be a range: a date stands for all the time
    /// that it leaves open, and an address may be a CIDR block. `now` is in milliseconds.
    pub fn term(&self, value: &Value, now: i64) -> Result<Matching> {
        self.require_searchable()?;
        let scalar = self.query_scalar(value)?;
        let matching = match self.field_type() {
            FieldType::Text | FieldType::Keyword => Ok(Matching::Term(scalar.text.to_string())),
            FieldType::Ip => address::parse_block(&scalar.text).map(Matching::Addresses),
            FieldType::Number(number @ NumberType::ScaledFloat { .. }) => {
                number.parse(&scalar, true).map(|stored| Matching::Numbers(stored..=stored))
            }
            FieldType::Number(_) | FieldType::Boolean | FieldType::Date(_) => {
                let bound = Bound::Included(value);
                let range =
                    RangeRequest { lower: bound, upper: bound, format: None, time_zone: None };
                return self.range(&range, now);
            }
        };
        matching.map_err(|why| self.unfit(&scalar, why))
    }

    /// What a `range` query matches. `now` is in milliseconds.
    pub fn range(&self, range: &RangeRequest<'_>, now: i64) -> Result<Matching> {
        self.require_searchable()?;
        let format = range.format.map(DateFormat::new).transpose()?;
        let zone = range.time_zone.map(parse_time_zone).transpose()?;
        let (lower, upper) = (self.query_bound(range.lower)?, self.query_bound(range.upper)?);
        let numbers = |place: &dyn Fn(&Scalar<'_>, Rounding) -> Result<i128, Malformed>| {
            let place = |scalar: &Scalar<'_>, rounding| {
                place(scalar, rounding).map_err(|why| self.unfit(scalar, why))
            };
            numbers_between(&lower, &upper, place)
        };
        match self.field_type() {
            FieldType::Text | FieldType::Keyword => Ok(terms_between(lower, upper)),
            FieldType::Number(number) => numbers(&|scalar, edge| number.edge(&scalar.text, edge)),
            FieldType::Boolean => numbers(&|scalar, _| scalar.to_boolean().map(i128::from)),
            FieldType::Date(own_format) => {
                let format = format.as_ref().unwrap_or(own_format);
                let math = DateMath { format, zone: zone.unwrap_or(jiff::tz::TimeZone::UTC), now };
                numbers(&|scalar, edge| math.evaluate(&scalar.text, edge).map(i128::from))
            }
            FieldType::Ip => self.addresses_between(&lower, &upper),
        }
    }

    /// How to show the field's doc values. Only dates take a `format`.
    pub fn value_format(&self, format: Option<&str>) -> Result<ValueFormat> {
        self.require_doc_values()?;
        match (self.field_type(), format) {
            (field_type, None | Some("use_field_mapping")) => {
                let print_format = self.definition.print_format.clone();
                Ok(ValueFormat(print_format.map_or_else(|| field_type.clone(), FieldType::Date)))
            }
            (FieldType::Date(_), Some(format)) => {
                Ok(ValueFormat(FieldType::Date(DateFormat::new(format)?)))
            }
            (other, Some(_)) => Err(Error::unsupported(format_args!(
                "a [format] for field [{}] of type [{}]",
                self.name,
                other.name()
            ))),
        }
    }

    fn addresses_between(
        &self,
        lower: &Bound<Scalar<'_>>,
        upper: &Bound<Scalar<'_>>,
    ) -> Result<Matching> {
        let bits = |scalar: &Scalar<'_>| {
            address::parse(&scalar.text).map(u128::from).map_err(|why| self.unfit(scalar, why))
        };
        let first = match lower {
            Bound::Included(scalar) => Some(bits(scalar)?),
            Bound::Excluded(scalar) => bits(scalar)?.checked_add(1),
            Bound::Unbounded => Some(0),
        };
        let last = match upper {
            Bound::Included(scalar) => Some(bits(scalar)?),
            Bound::Excluded(scalar) => bits(scalar)?.checked_sub(1),
            Bound::Unbounded => Some(u128::MAX),
        };
        Ok(match first.zip(last) {
            Some((first, last)) if first <= last => Matching::Addresses(first.into()..=last.into()),
            _ => Matching::Nothing,
        })
    }

    fn query_bound<'a>(&self, bound: Bound<&'a Value>) -> Result<Bound<Scalar<'a>>> {
        Ok(match bound {
            Bound::Included(Value::Null) | Bound::Excluded(Value::Null) => Bound::Unbounded,
            Bound::Included(value) => Bound::Included(self.query_scalar(value)?),
            Bound::Excluded(value) => Bound::Excluded(self.query_scalar(value)?),
            Bound::Unbounded => Bound::Unbounded,
        })
    }

    fn query_scalar<'a>(&self, value: &'a Value) -> Result<Scalar<'a>> {
        Scalar::from_json(value).ok_or_else(|| {
            let name = &self.name;
            ErrorKind::QueryParsing
                .because(format!("a value for field [{name}] must be a string, number or boolean"))
        })
    }

    fn unfit(&self, scalar: &Scalar<'_>, why: Malformed) -> Error {
        ErrorKind::QueryShard.because(format!(
            "failed to create query: [{}] does not fit field [{}] of type [{}]: {why}",
            preview(&scalar.text),
            self.name,
            self.field_type().name()
        ))
    }
}

impl ValueFormat {
    pub fn to_json(&self, value: FieldValue<'_>) -> Value {
        match (&self.0, value) {
            (FieldType::Number(number), FieldValue::Number(stored)) => number.doc_value(stored),
            (FieldType::Boolean, FieldValue::Number(stored)) => Value::Bool(stored != 0),
            (FieldType::Date(format), FieldValue::Number(millis)) => format.print(millis).into(),
            _ => plain_json(value),
        }
    }
}

fn plain_json(value: FieldValue<'_>) -> Value {
    match value {
        FieldValue::Text(text) | FieldValue::Keyword(text) => text.into(),
        FieldValue::Number(number) => number.into(),
        FieldValue::Address(address) => address.to_canonical().to_string().into(),
    }
}

/// `edge` gives the first stored value that is not below a scalar, or the last that is not above.
fn numbers_between(
    lower: &Bound<Scalar<'_>>,
    upper: &Bound<Scalar<'_>>,
    edge: impl Fn(&Scalar<'_>, Rounding) -> Result<i128>,
) -> Result<Matching> {
    let first = match lower {
        Bound::Included(scalar) => edge(scalar, Rounding::First)?,
        Bound::Excluded(scalar) => edge(scalar, Rounding::Last)? + 1,
        Bound::Unbounded => i128::MIN,
    };
    let last = match upper {
        Bound::Included(scalar) => edge(scalar, Rounding::Last)?,
        Bound::Excluded(scalar) => edge(scalar, Rounding::First)? - 1,
        Bound::Unbounded => i128::MAX,
    };
    let (first, last) = (first.max(i64::MIN.into()), last.min(i64::MAX.into()));
    if first > last {
        return Ok(Matching::Nothing);
    }
    Ok(Matching::Numbers(first as i64..=last as i64))
}

fn terms_between(lower: Bound<Scalar<'_>>, upper: Bound<Scalar<'_>>) -> Matching {
    use Bound::{Excluded, Included};
    let is_empty = match (&lower, &upper) {
        (Included(lower), Included(upper)) => lower.text > upper.text,
        (Included(lower) | Excluded(lower), Included(upper) | Excluded(upper)) => {
            lower.text >= upper.text
        }
        _ => false,
    };
    if is_empty {
        return Matching::Nothing;
    }
    let term = |scalar: Scalar<'_>| scalar.text.into_owned();
    Matching::Terms(lower.map(term), upper.map(term))
}
