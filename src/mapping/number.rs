//! The numeric types: what each accepts, and how it is stored in an `i64` that keeps its order.
//!
//! Integers are stored as they are. Floats are rounded to their type, widened to `f64` and stored
//! as sortable bits, so the stored values of all three widths can be compared with each other.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::date::Rounding;
use super::scalar::{Malformed, Scalar, ScalarKind};

/// Moves `unsigned_long` into the range of an `i64`.
const UNSIGNED_SHIFT: i128 = 1 << 63;
const NOT_A_NUMBER: &str = "it is not a number";
const OUT_OF_RANGE: &str = "it is out of range";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum NumberType {
    Byte,
    Short,
    Integer,
    Long,
    UnsignedLong,
    HalfFloat,
    Float,
    Double,
    /// Stored as the integer nearest to the value times `factor`.
    ScaledFloat {
        factor: f64,
    },
}

impl NumberType {
    /// The types that take no parameter.
    pub(super) const PLAIN: [NumberType; 8] = [
        Self::Byte,
        Self::Short,
        Self::Integer,
        Self::Long,
        Self::UnsignedLong,
        Self::HalfFloat,
        Self::Float,
        Self::Double,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Byte => "byte",
            Self::Short => "short",
            Self::Integer => "integer",
            Self::Long => "long",
            Self::UnsignedLong => "unsigned_long",
            Self::HalfFloat => "half_float",
            Self::Float => "float",
            Self::Double => "double",
            Self::ScaledFloat { .. } => "scaled_float",
        }
    }

    /// The stored form of a document's value. `coerce` admits strings, and cuts off fractions.
    pub(super) fn parse(self, scalar: &Scalar<'_>, coerce: bool) -> Result<i64, Malformed> {
        if scalar.kind == ScalarKind::String && !coerce {
            return Err("it is a string, and [coerce] is false".into());
        }
        let Some(range) = self.integer_range() else {
            let float = self.parse_float(&scalar.text)?;
            return Ok(match self {
                Self::ScaledFloat { factor } => (float * factor + 0.5).floor() as i64,
                _ => sortable(float.to_bits() as i64),
            });
        };
        let decimal = self.parse_decimal(&scalar.text)?;
        if decimal.has_fraction && (!coerce || self == Self::UnsignedLong) {
            return Err("it has a decimal part".into());
        }
        if !range.contains(&decimal.truncated()) {
            return Err(OUT_OF_RANGE.into());
        }
        Ok((decimal.truncated() - self.shift()) as i64)
    }

    /// The first stored value that is not below a query's number, or the last that is not above
    /// it. It may lie outside the type's range.
    pub(super) fn edge(self, text: &str, rounding: Rounding) -> Result<i128, Malformed> {
        if self.integer_range().is_some() {
            let decimal = self.parse_decimal(text)?;
            let away_from_zero = (rounding == Rounding::Last) == decimal.is_negative;
            let step = i128::from(decimal.has_fraction && away_from_zero);
            let step = if decimal.is_negative { -step } else { step };
            return Ok(decimal.truncated() + step - self.shift());
        }
        let float = self.parse_float(text)?;
        let Self::ScaledFloat { factor } = self else {
            return Ok(sortable(float.to_bits() as i64).into());
        };
        // The product is inexact (0.07 * 100 is above 7), so compare in the user's own scale.
        let nearest = (float * factor).round().clamp(-1e30, 1e30);
        Ok(match rounding {
            Rounding::First => nearest as i128 + i128::from(nearest / factor < float),
            Rounding::Last => nearest as i128 - i128::from(nearest / factor > float),
        })
    }

    pub(super) fn doc_value(self, stored: i64) -> Value {
        match self {
            Self::Byte | Self::Short | Self::Integer | Self::Long => stored.into(),
            Self::UnsignedLong => ((i128::from(stored) + UNSIGNED_SHIFT) as u64).into(),
            _ => self.to_f64(stored).into(),
        }
    }

    pub fn to_f64(self, stored: i64) -> f64 {
        match self {
            Self::HalfFloat | Self::Float | Self::Double => stored_float(stored),
            Self::ScaledFloat { factor } => stored as f64 / factor,
            _ => (i128::from(stored) + self.shift()) as f64,
        }
    }

    /// Doc values show a `float` with all the digits of a double, and sorts with its own.
    pub(super) fn sort_value(self, stored: i64) -> Value {
        match self {
            Self::HalfFloat | Self::Float => {
                let shortest = (stored_float(stored) as f32).to_string();
                shortest.parse::<f64>().expect("a printed float parses").into()
            }
            _ => self.doc_value(stored),
        }
    }

    /// The least and the greatest value that can be stored. Those of floats are infinite.
    pub(super) fn stored_extent(self) -> RangeInclusive<i64> {
        let Some(range) = self.integer_range() else {
            let stored = |float: f64| sortable(float.to_bits() as i64);
            return stored(f64::NEG_INFINITY)..=stored(f64::INFINITY);
        };
        (range.start() - self.shift()) as i64..=(range.end() - self.shift()) as i64
    }

    fn integer_range(self) -> Option<RangeInclusive<i128>> {
        let signed = |bits: u32| Some(-(1 << (bits - 1))..=(1 << (bits - 1)) - 1);
        match self {
            Self::Byte => signed(8),
            Self::Short => signed(16),
            Self::Integer => signed(32),
            Self::Long => signed(64),
            Self::UnsignedLong => Some(0..=u64::MAX.into()),
            Self::HalfFloat | Self::Float | Self::Double | Self::ScaledFloat { .. } => None,
        }
    }

    fn shift(self) -> i128 {
        if self == Self::UnsignedLong { UNSIGNED_SHIFT } else { 0 }
    }

    fn parse_decimal(self, text: &str) -> Result<Decimal, Malformed> {
        // Elasticsearch allows space around every number but these two.
        let is_long = matches!(self, Self::Long | Self::UnsignedLong);
        Decimal::parse(if is_long { text } else { text.trim_ascii() }).ok_or(NOT_A_NUMBER.into())
    }

    fn parse_float(self, text: &str) -> Result<f64, Malformed> {
        let text = text.trim_ascii();
        let float = match self {
            Self::HalfFloat => text.parse().map(round_to_half),
            Self::Float => text.parse::<f32>().map(f64::from),
            _ => text.parse(),
        };
        match float {
            Ok(float) if float.is_finite() => Ok(float),
            Ok(_) => Err(format!("[{}] supports only finite values", self.name()).into()),
            Err(_) => Err(NOT_A_NUMBER.into()),
        }
    }
}

/// Turns a float's bits into an integer of the same order, and back.
fn sortable(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

fn stored_float(stored: i64) -> f64 {
    f64::from_bits(sortable(stored) as u64)
}

/// The nearest IEEE binary16 value, which has 10 bits of fraction and exponents from -14 to 15.
fn round_to_half(float: f32) -> f64 {
    let exponent = ((float.to_bits() >> 23) & 0xff) as i32 - 127;
    let step = 2f64.powi(exponent.max(-14) - 10);
    let rounded = (f64::from(float) / step).round_ties_even() * step;
    if rounded.abs() > 65504.0 { f64::INFINITY } else { rounded }
}

/// A decimal number, as exactly as an integer field needs it.
struct Decimal {
    is_negative: bool,
    /// Stops growing at [`Decimal::HUGE`].
    whole: i128,
    has_fraction: bool,
}

impl Decimal {
    /// Beyond every type's range, and far from overflowing.
    const HUGE: i128 = 1 << 100;

    fn parse(text: &str) -> Option<Decimal> {
        if let Ok(integer) = text.parse::<i64>() {
            let whole = i128::from(integer).abs();
            return Some(Decimal { is_negative: integer < 0, whole, has_fraction: false });
        }
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (before, after) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digit_count = (before.len() + after.len()) as i64;
        if digit_count == 0 {
            return None;
        }
        let point = before.len() as i64 + i64::from(exponent.parse::<i32>().ok()?);
        let zeros = std::iter::repeat_n('0', (point - digit_count).clamp(0, 40) as usize);
        let mut decimal =
            Decimal { is_negative: text.starts_with('-'), whole: 0, has_fraction: false };
        for (place, digit) in (0..).zip(before.chars().chain(after.chars()).chain(zeros)) {
            let digit = i128::from(digit.to_digit(10)?);
            if place < point {
                decimal.whole = (decimal.whole * 10 + digit).min(Decimal::HUGE);
            } else {
                decimal.has_fraction |= digit != 0;
            }
        }
        Some(decimal)
    }

    fn truncated(&self) -> i128 {
        if self.is_negative { -self.whole } else { self.whole }
    }
}
