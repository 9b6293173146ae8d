//! The values of a script.

use std::sync::Arc;

use jiff::tz::TimeZone;
use jiff::{Timestamp, Unit, Zoned};

use super::fault::{Outcome, throw};
use crate::mapping::{DateFormat, GeoPoint};
use crate::pattern::Pattern;

/// A place on the [`super::Heap`].
pub(crate) type Handle = usize;

#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Boolean(bool),
    Char(char),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    /// An integer beyond a `long`, as it was written, so that a document keeps its digits.
    Huge(Arc<str>),
    Text(Arc<str>),
    /// Also an array, and a stream.
    List(Handle),
    Map(Handle),
    /// A map whose values mean nothing.
    Set(Handle),
    /// A list of a key and its value.
    Entry(Handle),
    /// `doc`
    Doc,
    /// A list that cannot be changed: the values of a field in `doc`, or those of a map.
    View(Handle),
    /// See [`super::heap::Object`].
    Object(Handle),
    Special(Arc<Special>),
}

/// The rarer values that never change.
pub(crate) enum Special {
    Date(Zoned),
    Instant(Timestamp),
    Duration(jiff::SignedDuration),
    Zone(TimeZone),
    Unit(Unit),
    Format(DateFormat),
    /// A day of the week or a month, with its number.
    Named(&'static str, i32),
    Point(GeoPoint),
    Pattern {
        anywhere: Pattern,
        whole: Pattern,
    },
    Collector(Collector),
    /// With its message.
    Exception(Arc<str>),
}

/// What a stream is collected into.
pub(crate) enum Collector {
    List,
    Set,
    Joined(Arc<str>),
}

#[derive(Clone, Copy)]
pub(super) enum Number {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
}

impl Number {
    pub fn int(self) -> i32 {
        self.integer().map_or(self.double() as i32, |integer| integer as i32)
    }

    pub fn long(self) -> i64 {
        self.integer().unwrap_or(self.double() as i64)
    }

    pub fn double(self) -> f64 {
        match self {
            Number::Int(number) => number.into(),
            Number::Long(number) => number as f64,
            Number::Float(number) => number.into(),
            Number::Double(number) => number,
        }
    }

    pub fn integer(self) -> Option<i64> {
        match self {
            Number::Int(number) => Some(number.into()),
            Number::Long(number) => Some(number),
            Number::Float(_) | Number::Double(_) => None,
        }
    }
}

impl Value {
    /// An `int` if that holds it, as JSON's integers are read.
    pub fn narrowest(integer: i64) -> Value {
        integer.try_into().map_or(Value::Long(integer), Value::Int)
    }

    /// In UTC. Years beyond 9999 are cut off.
    pub fn date(nanos: i128) -> Value {
        let (first, last) = (Timestamp::MIN.as_nanosecond(), Timestamp::MAX.as_nanosecond());
        let moment = Timestamp::from_nanosecond(nanos.clamp(first, last)).unwrap_or_default();
        Special::Date(moment.to_zoned(TimeZone::UTC)).into()
    }

    pub fn point(point: GeoPoint) -> Value {
        Special::Point(point).into()
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub fn as_text(&self) -> Option<&Arc<str>> {
        if let Value::Text(text) = self { Some(text) } else { None }
    }

    pub fn integer(&self) -> Option<i64> {
        self.number()?.integer()
    }

    /// A date's milliseconds.
    pub fn millis(&self) -> Option<i64> {
        self.moment().map(Timestamp::as_millisecond)
    }

    pub fn double(&self) -> Outcome<f64> {
        self.number().map_or_else(|| self.is_not("a number"), |number| Ok(number.double()))
    }

    pub(super) fn long(&self) -> Outcome<i64> {
        self.integer().map_or_else(|| self.is_not("an integer"), Ok)
    }

    pub(super) fn boolean(&self) -> Outcome<bool> {
        if let Value::Boolean(flag) = self { Ok(*flag) } else { self.is_not("a boolean") }
    }

    pub(super) fn text(&self) -> Outcome<&str> {
        self.as_text().map_or_else(|| self.is_not("a String"), |text| Ok(&**text))
    }

    pub(super) fn special(&self) -> Option<&Special> {
        if let Value::Special(special) = self { Some(special) } else { None }
    }

    pub(super) fn moment(&self) -> Option<Timestamp> {
        match self.special()? {
            Special::Date(date) => Some(date.timestamp()),
            Special::Instant(moment) => Some(*moment),
            _ => None,
        }
    }

    pub(super) fn number(&self) -> Option<Number> {
        Some(match self {
            Value::Char(char) => Number::Int(*char as i32),
            Value::Int(number) => Number::Int(*number),
            Value::Long(number) => Number::Long(*number),
            Value::Float(number) => Number::Float(*number),
            Value::Double(number) => Number::Double(*number),
            Value::Huge(digits) => Number::Double(digits.parse().ok()?),
            _ => return None,
        })
    }

    pub(super) fn is_opaque(&self) -> bool {
        matches!(self, Value::Entry(_) | Value::Object(_) | Value::Special(_))
    }

    pub(super) fn is_not<T>(&self, wanted: &str) -> Outcome<T> {
        let class = if self.is_null() { "NullPointerException" } else { "ClassCastException" };
        throw(class, format!("cannot use [{}] as {wanted}", self.type_name()))
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Boolean(_) => "boolean",
            Value::Char(_) => "char",
            Value::Int(_) => "int",
            Value::Long(_) => "long",
            Value::Float(_) => "float",
            Value::Double(_) => "double",
            Value::Huge(_) => "BigInteger",
            Value::Text(_) => "String",
            Value::List(_) | Value::View(_) => "List",
            Value::Map(_) | Value::Doc => "Map",
            Value::Set(_) => "Set",
            Value::Entry(_) => "Map.Entry",
            _ if self.moment().is_some() => "date",
            Value::Object(_) | Value::Special(_) => "Object",
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::Text(text.into())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Value {
        Value::Boolean(flag)
    }
}

impl From<Special> for Value {
    fn from(special: Special) -> Value {
        Value::Special(Arc::new(special))
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Value {
        value.map_or(Value::Null, Into::into)
    }
}
