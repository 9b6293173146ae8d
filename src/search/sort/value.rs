//! The values that hits are sorted by, and their types.

use std::cmp::Ordering;
use std::net::{IpAddr, Ipv6Addr};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tantivy::{f64_to_u64, i64_to_u64, u64_to_f64, u64_to_i64};

use crate::error::Result;
use crate::mapping::{FieldType, NumberType};

#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) enum SortValue {
    /// Also a date, a boolean or a document's number.
    Integer(i64),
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
            _ => self.partial_cmp(other).expect("only floats can be unordered"),
        }
    }

    /// Rises with the value. A number gets a word of its own; texts and addresses may share one.
    pub(super) fn word(&self) -> Option<u64> {
        Some(match self {
            SortValue::Integer(number) => i64_to_u64(*number),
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Literal {
    Null,
    /// A number or a boolean.
    Bare(String),
    Quoted(String),
}

impl Literal {
    /// `None` for an array or an object.
    pub fn from_json(value: &Value) -> Option<Literal> {
        match value {
            Value::Null => Some(Literal::Null),
            Value::Bool(_) | Value::Number(_) => Some(Literal::Bare(value.to_string())),
            Value::String(text) => Some(Literal::Quoted(text.clone())),
            Value::Array(_) | Value::Object(_) => None,
        }
    }

    pub(super) fn text(&self) -> &str {
        match self {
            Literal::Null => "null",
            Literal::Bare(text) | Literal::Quoted(text) => text,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum SortType {
    Number(NumberKind),
    Keyword,
    Address,
}

/// The widths differ in what stands for a missing value, and in how a value is printed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum NumberKind {
    Int,
    Long,
    Unsigned,
    Float,
    Double,
}

impl SortType {
    pub fn of(field_type: &FieldType) -> SortType {
        use NumberType::*;
        SortType::Number(match field_type {
            FieldType::Text | FieldType::Keyword => return SortType::Keyword,
            FieldType::Ip => return SortType::Address,
            FieldType::Boolean | FieldType::Number(Byte | Short | Integer) => NumberKind::Int,
            FieldType::Date(_) | FieldType::Number(Long) => NumberKind::Long,
            FieldType::Number(UnsignedLong) => NumberKind::Unsigned,
            FieldType::Number(HalfFloat | Float) => NumberKind::Float,
            FieldType::Number(Double | ScaledFloat { .. }) => NumberKind::Double,
        })
    }

    /// By a field type's name in a mapping.
    pub fn named(name: &str) -> Option<SortType> {
        Some(SortType::Number(match name {
            "keyword" | "string" | "text" => return Some(SortType::Keyword),
            "ip" => return Some(SortType::Address),
            "boolean" | "byte" | "short" | "integer" => NumberKind::Int,
            "date" | "long" => NumberKind::Long,
            "unsigned_long" => NumberKind::Unsigned,
            "half_float" | "float" => NumberKind::Float,
            "double" | "scaled_float" => NumberKind::Double,
            _ => return None,
        }))
    }

    /// The narrowest type in which values of both types can be compared.
    pub fn shared_with(self, other: Option<SortType>, field: &str) -> Result<SortType> {
        use NumberKind::{Double, Int, Long};
        use SortType::Number;
        match (self, other.unwrap_or(self)) {
            (own, other) if own == other => Ok(own),
            (Number(Int | Long), Number(Int | Long)) => Ok(Number(Long)),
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
    fn parse(self, text: &str) -> Option<SortValue> {
        let float = text.parse::<f64>().ok().filter(|float| !float.is_nan());
        match self {
            // JavaScript can only send the greatest long back as a float.
            NumberKind::Int | NumberKind::Long => (text.parse().ok())
                .or_else(|| text.parse::<bool>().ok().map(i64::from))
                .or(float.map(|float| float as i64))
                .map(SortValue::Integer),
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
            NumberKind::Int | NumberKind::Long => SortValue::Integer(u64_to_i64(word)),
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
            NumberKind::Long => (Integer(i64::MIN), Integer(i64::MAX)),
            NumberKind::Unsigned => (Unsigned(0), Unsigned(u64::MAX)),
            NumberKind::Float => (Float(f32::NEG_INFINITY), Float(f32::INFINITY)),
            NumberKind::Double => (Double(f64::NEG_INFINITY), Double(f64::INFINITY)),
        }
    }
}
