//! The types that a script can name, and the conversions into them.

use super::fault::{Outcome, throw};
use super::value::{Number, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Type {
    Any,
    Boolean,
    Byte,
    Short,
    Char,
    Int,
    Long,
    Float,
    Double,
    Number,
    Text,
    /// Also an array.
    List,
    Set,
    Collection,
    Map,
    /// A class whose instances are not told from each other's.
    Other,
}

const CLASSES: &[(Type, &[&str])] = &[
    (Type::Any, &["def", "void", "Object"]),
    (Type::Boolean, &["boolean", "Boolean"]),
    (Type::Byte, &["byte", "Byte"]),
    (Type::Short, &["short", "Short"]),
    (Type::Char, &["char", "Character"]),
    (Type::Int, &["int", "Integer"]),
    (Type::Long, &["long", "Long"]),
    (Type::Float, &["float", "Float"]),
    (Type::Double, &["double", "Double"]),
    (Type::Number, &["Number"]),
    (Type::Text, &["String", "CharSequence"]),
    (Type::List, &["List", "ArrayList", "LinkedList"]),
    (Type::Set, &["Set", "HashSet", "LinkedHashSet"]),
    (Type::Collection, &["Collection", "Iterable", "Stream"]),
    (Type::Map, &["Map", "HashMap", "LinkedHashMap"]),
    (Type::Other, &["Math", "System", "Objects", "Arrays", "Collections", "Collectors"]),
    (Type::Other, &["StringBuilder", "Pattern", "Matcher", "Iterator", "GeoPoint"]),
    (Type::Other, &["ZonedDateTime", "Instant", "Date", "ZoneId", "ZoneOffset", "ChronoUnit"]),
    (Type::Other, &["DateTimeFormatter", "SimpleDateFormat", "DayOfWeek", "Month", "Duration"]),
    (Type::Other, &["Optional", "OptionalDouble", "OptionalInt", "OptionalLong", "Locale", "UUID"]),
    (Type::Other, &["Function", "BiFunction", "Supplier", "Predicate", "Consumer", "Comparator"]),
];

/// The same name, if it is a type's.
pub(super) fn class(name: &str) -> Option<&'static str> {
    CLASSES.iter().flat_map(|(_, names)| *names).copied().find(|known| *known == name)
}

impl Type {
    pub fn named(name: &str) -> Option<Type> {
        CLASSES.iter().find(|(_, names)| names.contains(&name)).map(|(found, _)| *found)
    }

    pub fn of(value: &Value) -> Type {
        let mut types = [
            Type::Int,
            Type::Long,
            Type::Float,
            Type::Double,
            Type::Boolean,
            Type::Collection,
            Type::Map,
        ]
        .into_iter();
        types.find(|it| it.includes(value)).unwrap_or(Type::Any)
    }

    /// What a variable holds before it is assigned.
    pub fn zero(self) -> Value {
        match self {
            Type::Boolean => Value::Boolean(false),
            _ if self.is_numeric() => self.convert(Number::Int(0)),
            _ => Value::Null,
        }
    }

    pub fn includes(self, value: &Value) -> bool {
        match (self, value) {
            (_, Value::Null) => false,
            (Type::Number, Value::Char(_)) => false,
            (Type::Number, _) => value.number().is_some(),
            (Type::Any, _)
            | (Type::Boolean, Value::Boolean(_))
            | (Type::Char, Value::Char(_))
            | (Type::Int, Value::Int(_))
            | (Type::Long, Value::Long(_))
            | (Type::Float, Value::Float(_))
            | (Type::Double, Value::Double(_))
            | (Type::Text, Value::Text(_))
            | (Type::List | Type::Collection, Value::List(_) | Value::View(_))
            | (Type::Set | Type::Collection, Value::Set(_))
            | (Type::Map, Value::Map(_) | Value::Doc) => true,
            (Type::Other, _) => value.is_opaque(),
            _ => false,
        }
    }

    /// As an assignment does: a number may widen, but loses nothing.
    pub fn accept(self, value: Value) -> Outcome<Value> {
        let widens = match value.number().filter(|_| self.is_numeric()) {
            None => return self.check(value),
            Some(Number::Int(_)) => true,
            Some(Number::Long(_)) => matches!(self, Type::Long | Type::Float | Type::Double),
            Some(Number::Float(_)) => matches!(self, Type::Float | Type::Double),
            Some(Number::Double(_)) => self == Type::Double,
        };
        if widens { self.cast(value) } else { self.mismatch(&value) }
    }

    pub fn cast(self, value: Value) -> Outcome<Value> {
        match (self, value.number(), &value) {
            (_, Some(number), _) if self.is_numeric() => Ok(self.convert(number)),
            (Type::Text, _, Value::Char(char)) => Ok(char.to_string().as_str().into()),
            (Type::Char, _, Value::Text(text)) => {
                text.parse().map(Value::Char).or_else(|_| self.mismatch(&value))
            }
            _ => self.check(value),
        }
    }

    fn is_numeric(self) -> bool {
        use Type::{Byte, Char, Double, Float, Int, Long, Short};
        matches!(self, Byte | Short | Char | Int | Long | Float | Double)
    }

    fn convert(self, number: Number) -> Value {
        match self {
            Type::Byte => Value::Int((number.int() as i8).into()),
            Type::Short => Value::Int((number.int() as i16).into()),
            Type::Char => {
                let unit = u32::from(number.int() as u16);
                Value::Char(char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER))
            }
            Type::Int => Value::Int(number.int()),
            Type::Long => Value::Long(number.long()),
            Type::Float => Value::Float(number.double() as f32),
            _ => Value::Double(number.double()),
        }
    }

    fn check(self, value: Value) -> Outcome<Value> {
        if matches!(value, Value::Null) || self.includes(&value) {
            return Ok(value);
        }
        self.mismatch(&value)
    }

    fn mismatch(self, value: &Value) -> Outcome<Value> {
        let name = CLASSES.iter().find(|(known, _)| *known == self && self != Type::Other);
        let name = name.map_or("this class", |(_, names)| names[0]);
        throw("ClassCastException", format!("cannot cast [{}] to [{name}]", value.type_name()))
    }
}
