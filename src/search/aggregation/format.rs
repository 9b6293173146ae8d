//! How an aggregation prints its numbers, and reads those in its request.

use std::sync::Arc;

use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::Value;

use super::key::Key;
use crate::error::{Error, Result};
use crate::mapping::{DateFormat, DecimalFormat, Now, Rounding};

/// On its own, a request can only name a decimal pattern.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum Format {
    /// Numbers get no text beside them.
    #[default]
    Raw,
    Boolean,
    Decimal(Arc<DecimalFormat>),
    Date(DateFormat, TimeZone),
}

impl TryFrom<String> for Format {
    type Error = Error;

    fn try_from(pattern: String) -> Result<Format> {
        Format::decimal(Some(&pattern))
    }
}

impl Format {
    pub(super) fn decimal(pattern: Option<&str>) -> Result<Format> {
        let format = pattern.map(DecimalFormat::new).transpose()?;
        Ok(format.map_or(Format::Raw, |format| Format::Decimal(Arc::new(format))))
    }

    pub fn print(&self, number: f64) -> Option<String> {
        match self {
            _ if !number.is_finite() => None,
            Format::Raw => None,
            Format::Boolean => Some((number != 0.0).to_string()),
            Format::Decimal(format) => Some(format.print(number)),
            Format::Date(format, zone) => Some(format.print_in(number as i64, zone)),
        }
    }

    pub(super) fn print_key(&self, key: &Key) -> Option<String> {
        self.print(key.number()?)
    }

    /// A number stands for itself. A string may be a date, with date math.
    pub(super) fn read(&self, value: &Value, now: &Now) -> Result<f64> {
        let number = match (self, value) {
            (Format::Date(format, zone), Value::String(text)) => {
                Some(format.evaluate(text, zone, now, Rounding::First)? as f64)
            }
            (Format::Boolean, Value::Bool(flag)) => Some(f64::from(*flag)),
            (Format::Boolean, Value::String(text)) => text.parse::<bool>().ok().map(f64::from),
            (_, Value::String(text)) => text.parse().ok().filter(|number: &f64| !number.is_nan()),
            _ => value.as_f64(),
        };
        number.ok_or_else(|| {
            Error::illegal_argument(format!("[{}] is not a value of this field", text_of(value)))
        })
    }
}

/// A string without its quotes, or anything else as JSON.
pub(super) fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// As Java prints it, which clients expect in the names of ranges and percentiles.
pub(crate) fn java_double(number: f64) -> String {
    if number == 0.0 || (1e-3..1e7).contains(&number.abs()) {
        return format!("{number:?}");
    }
    let scientific = format!("{number:E}");
    match scientific.split_once('E') {
        Some((digits, exponent)) if !digits.contains('.') => format!("{digits}.0E{exponent}"),
        Some(_) => scientific,
        None => scientific.replace("inf", "Infinity"),
    }
}

#[cfg(test)]
mod tests {
    use super::java_double;

    #[test]
    fn doubles_are_printed_as_in_java() {
        let printed = [0.0, 50.0, 0.001, 9999999.5, 1e7, -1.25e-4, f64::INFINITY].map(java_double);
        assert_eq!(printed, ["0.0", "50.0", "0.001", "9999999.5", "1.0E7", "-1.25E-4", "Infinity"]);
    }
}
