//! A field as a search sees it: from a query's values to stored ones, and from those to JSON.

use std::net::Ipv6Addr;
use std::ops::{Bound, RangeInclusive};

use serde_json::Value;

use super::date::{DateFormat, DateMath, Now, Rounding, parse_time_zone};
use super::scalar::{Malformed, Scalar, preview};
use super::{
    DecimalFormat, FieldType, FieldValue, GeoPoint, MappedField, NumberType, Relation, SpanFilter,
    address,
};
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
    /// The terms of a range field that the filter accepts.
    Spans(SpanFilter),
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
    /// For range fields.
    pub relation: Relation,
}

/// Shows a field's stored values as `docvalue_fields` does.
#[derive(Clone, Debug)]
pub(crate) struct ValueFormat {
    field_type: FieldType,
    decimals: Option<DecimalFormat>,
}

impl MappedField {
    /// What a `term` query for `value` matches. It may be a range: a date stands for all the time
    /// that it leaves open, and an address may be a CIDR block. Nothing is normalized here.
    pub fn term(&self, value: &Value, now: &Now) -> Result<Matching> {
        self.require_searchable()?;
        let scalar = self.query_scalar(value)?;
        let matching = match self.field_type() {
            FieldType::Text | FieldType::Keyword => Ok(Matching::Term(scalar.text.to_string())),
            FieldType::Ip => address::parse_block(&scalar.text).map(Matching::Addresses),
            FieldType::Number(number @ NumberType::ScaledFloat { .. }) => {
                number.parse(&scalar, true).map(|stored| Matching::Numbers(stored..=stored))
            }
            _ => {
                let (lower, upper) = (Bound::Included(value), Bound::Included(value));
                let relation = Relation::Intersects;
                let range = RangeRequest { lower, upper, format: None, time_zone: None, relation };
                return self.range(&range, now);
            }
        };
        matching.map_err(|why| self.unfit(&scalar, why))
    }

    /// What a `range` query matches.
    pub fn range(&self, range: &RangeRequest<'_>, now: &Now) -> Result<Matching> {
        self.require_searchable()?;
        let FieldType::Range(ends) = self.field_type() else {
            return self.values_between(self.field_type(), range, now);
        };
        let filter = match self.values_between(ends, range, now)? {
            Matching::Numbers(numbers) => SpanFilter::of_numbers(ends, numbers, range.relation),
            Matching::Addresses(addresses) => {
                let (first, last) = addresses.into_inner();
                Some(SpanFilter::of_addresses(first.into(), last.into(), range.relation))
            }
            _ => None,
        };
        Ok(filter.map_or(Matching::Nothing, Matching::Spans))
    }

    /// How to show the field's doc values. Only dates and numbers take a `format`.
    pub fn value_format(&self, format: Option<&str>) -> Result<ValueFormat> {
        self.require_doc_values()?;
        let (mut field_type, mut decimals) = (self.field_type().clone(), None);
        let type_name = field_type.name();
        let unsupported = |what: &str| {
            Error::unsupported(format_args!("{what} field [{}] of type [{type_name}]", self.name))
        };
        match (&mut field_type, format.filter(|format| *format != "use_field_mapping")) {
            (FieldType::Range(_), _) => return Err(unsupported("listing the doc values of")),
            (FieldType::Date(own, _), Some(format)) => *own = DateFormat::new(format)?,
            (FieldType::Date(own, _), None) if let Some(format) = &self.definition.print_format => {
                *own = format.clone();
            }
            (FieldType::Number(_), Some(format)) => decimals = Some(DecimalFormat::new(format)?),
            (_, Some(_)) => return Err(unsupported("a [format] for")),
            (_, None) => {}
        }
        Ok(ValueFormat { field_type, decimals })
    }

    /// `values` is the field's type, or that of the ends of its spans.
    fn values_between(
        &self,
        values: &FieldType,
        range: &RangeRequest<'_>,
        now: &Now,
    ) -> Result<Matching> {
        let format = range.format.map(DateFormat::new).transpose()?;
        let zone = range.time_zone.map(parse_time_zone).transpose()?;
        let (lower, upper) = (self.query_bound(range.lower)?, self.query_bound(range.upper)?);
        let numbers = |place: &dyn Fn(&Scalar<'_>, Rounding) -> Result<i128, Malformed>| {
            let place = |scalar: &Scalar<'_>, rounding| {
                place(scalar, rounding).map_err(|why| self.unfit(scalar, why))
            };
            numbers_between(&lower, &upper, place)
        };
        match values {
            FieldType::Text | FieldType::Keyword => Ok(terms_between(lower, upper)),
            FieldType::Number(number) => numbers(&|scalar, edge| number.edge(&scalar.text, edge)),
            FieldType::Boolean => numbers(&|scalar, _| scalar.to_boolean().map(i128::from)),
            FieldType::Date(own_format, resolution) => {
                let format = format.as_ref().unwrap_or(own_format);
                let math = DateMath { format, zone: &zone.unwrap_or(jiff::tz::TimeZone::UTC), now };
                numbers(&|scalar, edge| Ok(math.evaluate(&scalar.text, edge)?.count(*resolution)))
            }
            FieldType::Ip => self.addresses_between(&lower, &upper),
            other => Err(ErrorKind::QueryShard.because(format!(
                "failed to create query: field [{}] of type [{}] cannot be searched for a value or a range",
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
        let FieldValue::Number(stored) = value else { return plain_json(value) };
        match (&self.field_type, &self.decimals) {
            (FieldType::Number(number), Some(format)) => format.print(number.to_f64(stored)).into(),
            (FieldType::Number(number), None) => number.doc_value(stored),
            (FieldType::Boolean, _) => Value::Bool(stored != 0),
            (FieldType::Date(format, unit), _) => format.print_stored(stored, *unit).into(),
            (FieldType::GeoPoint, _) => {
                let GeoPoint { lat, lon } = GeoPoint::decode(stored);
                format!("{lat:?}, {lon:?}").into()
            }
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
