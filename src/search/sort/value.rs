//! The values that hits are sorted by, and their types.

use std::cmp::Ordering;
use std::mem::discriminant;
use std::net::{IpAddr, Ipv6Addr};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tantivy::{f64_to_u64, i64_to_u64, u64_to_f64, u64_to_i64};

use crate::error::{Error, Result};
use crate::mapping::{FieldType, MappedField, NumberType, Resolution};

#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) enum SortValue {
    /// Also a date, a boolean or a document's number.
    Integer(i64),
    /// A date in nanoseconds.
    Nanos(i64),
    Unsigned(u64),
    Float(f32),
    Double(f64),
    Text(Box<str>),
    Address(Ipv6Addr),
    /// No text or address. A missing number is its type's least or greatest instead.
    Missing,
}

impl SortValue {
    pub(super) fn compare(&self, other: &SortValue) -> Ordering {
        match (self, other) {
            (SortValue::Float(left), SortValue::Float(right)) => left.total_cmp(right),
            (SortValue::Double(left), SortValue::Double(right)) => left.total_cmp(right),
            // Inner hits and groups may come from indices that map a field in different ways.
            _ if discriminant(self) != discriminant(other)
                && let Some((left, right)) = self.as_f64().zip(other.as_f64()) =>
            {
                left.total_cmp(&right)
            }
            _ => self.partial_cmp(other).expect("only floats can be unordered"),
        }
    }

    pub(super) fn is_number(&self) -> bool {
        self.as_f64().is_some()
    }

    /// A date is in milliseconds.
    fn as_f64(&self) -> Option<f64> {
        match *self {
            SortValue::Integer(number) => Some(number as f64),
            SortValue::Nanos(nanos) => Some(nanos as f64 / 1e6),
            SortValue::Unsigned(number) => Some(number as f64),
            SortValue::Float(number) => Some(number.into()),
            SortValue::Double(number) => Some(number),
            SortValue::Text(_) | SortValue::Address(_) | SortValue::Missing => None,
        }
    }

    /// Rises with the value. A number gets a word of its own; texts and addresses may share one.
    pub(super) fn word(&self) -> Option<u64> {
        Some(match self {
            SortValue::Integer(number) | SortValue::Nanos(number) => i64_to_u64(*number),
            SortValue::Unsigned(number) => *number,
            SortValue::Float(number) => f64_to_u64((*number).into()),
            SortValue::Double(number) => f64_to_u64(*number),
            SortValue::Text(text) => {
                let mut start = [0; 8];
                start.iter_mut().zip(text.bytes()).for_each(|(slot, byte)| *slot = byte);
                u64::from_be_bytes(start)
            }
            SortValue::Address(address) => (address.to_bits() >> 64) as u64,
            SortValue::Missing => return None,
        })
    }
}

/// A value as a request spells it, before a field gives it a type.
#[derive(PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) enum Literal {
    Null,
    /// A number or a boolean.
    Bare(String),
    Quoted(String),
}

impl TryFrom<Value> for Literal {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Literal, Self::Error> {
        match value {
            Value::Null => Ok(Literal::Null),
            Value::Bool(_) | Value::Number(_) => Ok(Literal::Bare(value.to_string())),
            Value::String(text) => Ok(Literal::Quoted(text)),
            Value::Array(_) | Value::Object(_) => Err("an array or an object is no sort value"),
        }
    }
}

impl Literal {
    pub(super) fn text(&self) -> &str {
        match self {
            Literal::Null => "null",
            Literal::Bare(text) | Literal::Quoted(text) => text,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum SortType {
    Number(NumberKind),
    Keyword,
    Address,
}

/// The widths differ in what stands for a missing value, and in how a value is printed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum NumberKind {
    Int,
    Long,
    Millis,
    Nanos,
    Unsigned,
    Float,
    Double,
}

impl SortType {
    pub fn of(field: &MappedField) -> Result<SortType> {
        use NumberType::*;
        Ok(SortType::Number(match field.field_type() {
            FieldType::Text | FieldType::Keyword => return Ok(SortType::Keyword),
            FieldType::Ip => return Ok(SortType::Address),
            FieldType::Date(_, Resolution::Millis) => NumberKind::Millis,
            FieldType::Date(_, Resolution::Nanos) => NumberKind::Nanos,
            FieldType::Number(Long) => NumberKind::Long,
            FieldType::Number(UnsignedLong) => NumberKind::Unsigned,
            FieldType::Number(HalfFloat | Float) => NumberKind::Float,
            FieldType::Number(Double | ScaledFloat { .. }) => NumberKind::Double,
            FieldType::Boolean | FieldType::Number(_) => NumberKind::Int,
            other => {
                let (name, type_name) = (&field.name, other.name());
                let reason = format!("Can't sort on field [{name}] of type [{type_name}]");
                return Err(Error::illegal_argument(reason));
            }
        }))
    }

    /// By a field type's name in a mapping.
    pub fn named(name: &str) -> Option<SortType> {
        Some(SortType::Number(match name {
            "keyword" | "string" | "text" => return Some(SortType::Keyword),
            "ip" => return Some(SortType::Address),
            "boolean" | "byte" | "short" | "integer" => NumberKind::Int,
            "long" => NumberKind::Long,
            "date" => NumberKind::Millis,
            "date_nanos" => NumberKind::Nanos,
            "unsigned_long" => NumberKind::Unsigned,
            "half_float" | "float" => NumberKind::Float,
            "double" | "scaled_float" => NumberKind::Double,
            _ => return None,
        }))
    }

    /// The narrowest type in which values of both types can be compared.
    pub fn shared_with(self, other: Option<SortType>, field: &str) -> Result<SortType> {
        use NumberKind::{Double, Int, Long, Millis, Nanos};
        use SortType::Number;
        match (self, other.unwrap_or(self)) {
            (own, other) if own == other => Ok(own),
            (Number(Millis | Nanos), Number(Millis | Nanos)) => Ok(Number(Nanos)),
            (Number(Int | Long | Millis | Nanos), Number(Int | Long | Millis | Nanos)) => {
                Ok(Number(Long))
            }
            (Number(_), Number(_)) => Ok(Number(Double)),
            _ => Err(super::incompatible(field)),
        }
    }

    /// `None` if `literal` is no value of this type.
    pub fn parse(self, literal: &Literal) -> Option<SortValue> {
        let text = literal.text();
        match self {
            SortType::Number(kind) => kind.parse(text),
            _ if *literal == Literal::Null => Some(SortValue::Missing),
            SortType::Keyword => Some(SortValue::Text(text.into())),
            SortType::Address => Some(SortValue::Address(match text.parse().ok()? {
                IpAddr::V4(address) => address.to_ipv6_mapped(),
                IpAddr::V6(address) => address,
            })),
        }
    }
}

impl NumberKind {
    pub fn is_date(self) -> bool {
        matches!(self, NumberKind::Millis | NumberKind::Nanos)
    }

    fn parse(self, text: &str) -> Option<SortValue> {
        let float = text.parse::<f64>().ok().filter(|float| !float.is_nan());
        match self {
            // JavaScript can only send the greatest long back as a float.
            NumberKind::Int | NumberKind::Long | NumberKind::Millis | NumberKind::Nanos => {
                (text.parse().ok())
                    .or_else(|| text.parse::<bool>().ok().map(i64::from))
                    .or(float.map(|float| float as i64))
                    .map(|number| self.value(i64_to_u64(number)))
            }
            NumberKind::Unsigned => {
                text.parse().ok().or(float.map(|float| float as u64)).map(SortValue::Unsigned)
            }
            NumberKind::Float => float.and(text.parse().ok()).map(SortValue::Float),
            NumberKind::Double => float.map(SortValue::Double),
        }
    }

    /// The inverse of [`SortValue::word`].
    pub fn value(self, word: u64) -> SortValue {
        match self {
            NumberKind::Int | NumberKind::Long | NumberKind::Millis => {
                SortValue::Integer(u64_to_i64(word))
            }
            NumberKind::Nanos => SortValue::Nanos(u64_to_i64(word)),
            NumberKind::Unsigned => SortValue::Unsigned(word),
            NumberKind::Float => SortValue::Float(u64_to_f64(word) as f32),
            NumberKind::Double => SortValue::Double(u64_to_f64(word)),
        }
    }

    /// The least value and the greatest.
    pub fn extremes(self) -> (SortValue, SortValue) {
        use SortValue::{Double, Float, Integer, Unsigned};
        match self {
            NumberKind::Int => (Integer(i32::MIN.into()), Integer(i32::MAX.into())),
            NumberKind::Long | NumberKind::Millis | NumberKind::Nanos => {
                (self.value(0), self.value(u64::MAX))
            }
            NumberKind::Unsigned => (Unsigned(0), Unsigned(u64::MAX)),
            NumberKind::Float => (Float(f32::NEG_INFINITY), Float(f32::INFINITY)),
            NumberKind::Double => (Double(f64::NEG_INFINITY), Double(f64::INFINITY)),
        }
    }
}
