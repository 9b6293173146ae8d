//! The field that an aggregation reads, and what its values mean.

use jiff::tz::TimeZone;
use serde::Deserialize;
use serde_json::Value;

use super::format::{Format, text_of};
use super::key::Key;
use crate::error::{Error, Result};
use crate::mapping::{
    DateFormat, FieldType, GeoPoint, MappedField, Mapping, Now, NumberType, parse_address,
    parse_time_zone,
};
use crate::script::Script;

/// The options that all aggregations of a field share.
#[derive(Deserialize)]
#[serde(try_from = "Options")]
pub(super) struct Source {
    /// Empty if the script alone gives the values.
    pub field: String,
    /// With a field, it gets each of its values as `_value`.
    pub script: Option<Script>,
    /// What a document without a value counts as having.
    pub missing: Option<Value>,
    pub format: Option<String>,
    pub zone: TimeZone,
    /// For a field that is not mapped.
    value_type: Option<Domain>,
}

#[derive(Deserialize)]
struct Options {
    field: Option<String>,
    script: Option<Script>,
    missing: Option<Value>,
    format: Option<String>,
    time_zone: Option<String>,
    value_type: Option<Domain>,
}

/// The kinds of value that aggregations tell apart. Of those that a field has in several indices,
/// the last can stand for the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Domain {
    Boolean,
    #[serde(rename = "long", alias = "integer", alias = "short", alias = "byte")]
    Integer,
    #[serde(rename = "unsigned_long")]
    Unsigned,
    /// In milliseconds, whatever the field stores.
    Date,
    #[serde(rename = "double", alias = "float", alias = "number", alias = "numeric")]
    Float,
    #[serde(rename = "geo_point", alias = "geopoint")]
    Point,
    #[serde(rename = "range")]
    Span,
    #[serde(rename = "ip")]
    Address,
    #[serde(rename = "string", alias = "keyword")]
    Text,
}

/// Lists of what an aggregation accepts. The first is assumed of a field that is not mapped.
impl Domain {
    pub const NUMBERS: &[Domain] =
        &[Self::Float, Self::Integer, Self::Unsigned, Self::Date, Self::Boolean];
    pub const DATES: &[Domain] =
        &[Self::Date, Self::Float, Self::Integer, Self::Unsigned, Self::Boolean];
    pub const TERMS: &[Domain] = Self::ALL.split_at(7).0;
    pub const ALL: &[Domain] = &[
        Self::Text,
        Self::Address,
        Self::Float,
        Self::Integer,
        Self::Unsigned,
        Self::Date,
        Self::Boolean,
        Self::Point,
        Self::Span,
    ];

    fn of(field: &MappedField) -> Domain {
        use NumberType::{Byte, Integer, Long, Short, UnsignedLong};
        match field.field_type() {
            FieldType::Number(Byte | Short | Integer | Long) => Domain::Integer,
            FieldType::Number(UnsignedLong) => Domain::Unsigned,
            FieldType::Number(_) => Domain::Float,
            FieldType::Boolean => Domain::Boolean,
            FieldType::Date(..) => Domain::Date,
            FieldType::Ip => Domain::Address,
            FieldType::GeoPoint => Domain::Point,
            FieldType::Range(..) => Domain::Span,
            _ => Domain::Text,
        }
    }
}

/// The mapping of one shard, or those of all the indices of a search.
#[derive(Clone, Copy)]
pub(super) struct Schema<'a> {
    pub mappings: &'a [&'a Mapping],
    pub now: &'a Now,
}

/// A [`Source`] in the light of a [`Schema`].
#[derive(Clone)]
pub(super) struct Field<'a> {
    pub mapped: Option<&'a MappedField>,
    pub domain: Domain,
    pub format: Format,
    pub missing: Option<Key>,
    pub now: &'a Now,
}

impl TryFrom<Options> for Source {
    type Error = Error;

    fn try_from(options: Options) -> Result<Source> {
        let Options { field, script, missing, format, time_zone, value_type } = options;
        if script.as_ref().is_some_and(Script::uses_score) {
            return Err(Error::unsupported("[_score] in the script of an aggregation"));
        }
        let reason = "Required one of fields [field, script], but none were specified.";
        let field = field.or(script.as_ref().map(|_| String::new()));
        let field = field.ok_or_else(|| Error::illegal_argument(reason))?;
        if matches!(&*field, "_id" | "_routing" | "_seq_no" | "_version" | "_source") {
            return Err(Error::unsupported(format_args!("aggregations of the field [{field}]")));
        }
        let zone = time_zone.as_deref().map_or(Ok(TimeZone::UTC), parse_time_zone)?;
        Ok(Source { field, script, missing, format, zone, value_type })
    }
}

impl Source {
    pub fn resolve<'a>(
        &self,
        mappings: &[&'a Mapping],
        now: &'a Now,
        accepted: &[Domain],
    ) -> Result<Field<'a>> {
        let mapped = self.find(mappings, accepted)?;
        let is_index = self.field == "_index";
        let assumed = if is_index { Some(Domain::Text) } else { self.value_type };
        let mut domain = mapped.map(Domain::of).or(assumed).unwrap_or(accepted[0]);
        if !accepted.contains(&domain) {
            return Err(Error::illegal_argument(format!(
                "Field [{}] of type [{}] is not supported for this aggregation",
                self.field,
                mapped.map_or("unmapped", |field| field.field_type().name())
            )));
        }
        mapped.map(MappedField::require_doc_values).transpose()?;
        let missing_number = self.missing.as_ref().and_then(|value| text_of(value).parse().ok());
        let may_have_fractions = missing_number.is_some_and(|it: f64| it.fract() != 0.0)
            || (self.script.is_some() && self.value_type.is_none());
        if domain == Domain::Integer && may_have_fractions {
            domain = Domain::Float;
        }
        let format = self.format_for(mapped, domain, accepted[0] == Domain::Date)?;
        let field = Field { mapped, domain, format, missing: None, now };
        let missing = self.missing.as_ref().map(|value| field.read_key(value)).transpose()?;
        Ok(Field { missing, ..field })
    }

    /// Where indices disagree, one whose type is refused has failed on its own shards.
    fn find<'a>(
        &self,
        mappings: &[&'a Mapping],
        accepted: &[Domain],
    ) -> Result<Option<&'a MappedField>> {
        let fields = mappings.iter().rev().filter_map(|mapping| mapping.field(&self.field));
        let fitness = |field: &&MappedField| {
            let domain = Domain::of(field);
            (accepted.contains(&domain) && field.has_doc_values(), domain)
        };
        match fields.max_by_key(fitness) {
            Some(field) if matches!(field.field_type(), FieldType::Completion) => {
                Err(Error::unsupported("aggregations of a [completion] field"))
            }
            field => Ok(field),
        }
    }

    fn format_for(
        &self,
        mapped: Option<&MappedField>,
        domain: Domain,
        wants_dates: bool,
    ) -> Result<Format> {
        let pattern = self.format.as_deref();
        let dates = |own: DateFormat| {
            Ok(Format::Date(pattern.map_or(Ok(own), DateFormat::new)?, self.zone.clone()))
        };
        match (domain, mapped.map(MappedField::field_type)) {
            (_, Some(FieldType::Date(own, _))) => dates(own.clone()),
            (Domain::Date, _) => dates(DateFormat::default()),
            (Domain::Span, _) if mapped.is_some_and(MappedField::holds_date_spans) => {
                dates(DateFormat::default())
            }
            _ if wants_dates && pattern.is_some() => dates(DateFormat::default()),
            (Domain::Integer | Domain::Unsigned | Domain::Float | Domain::Span, _) => {
                Format::decimal(pattern)
            }
            (_, Some(field_type)) if pattern.is_some() => Err(Error::illegal_argument(format!(
                "Field [{}] of type [{}] does not support custom formats",
                self.field,
                field_type.name()
            ))),
            (Domain::Boolean, _) => Ok(Format::Boolean),
            _ => Ok(Format::Raw),
        }
    }
}

impl<'a> Schema<'a> {
    pub fn field(self, source: &Source, accepted: &[Domain]) -> Result<Field<'a>> {
        source.resolve(self.mappings, self.now, accepted)
    }
}

impl Field<'_> {
    /// Reads a value that a request spells out.
    pub fn read_key(&self, value: &Value) -> Result<Key> {
        let text = text_of(value);
        let number = || self.format.read(value, self.now);
        let unfit = || Error::illegal_argument(format!("[{text}] is not a value of this field"));
        Ok(match self.domain {
            Domain::Point => Key::Integer(GeoPoint::from_json(value)?.encode()),
            _ if value.is_array() || value.is_object() => return Err(unfit()),
            Domain::Text => Key::Text(text.as_str().into()),
            Domain::Address => Key::Address(parse_address(&text)?),
            Domain::Float => Key::Float(number()?),
            Domain::Date | Domain::Boolean => Key::Integer(number()? as i64),
            // A float would lose the last digits of a long.
            Domain::Integer => {
                Key::Integer(text.parse().or_else(|_| number().map(|it| it as i64))?)
            }
            Domain::Unsigned => Key::Unsigned(text.parse().map_err(|_| unfit())?),
            Domain::Span => return Err(Error::unsupported("[missing] for a range field")),
        })
    }

    /// Whether `key` comes from an index that gives the field another type, or none.
    pub fn is_foreign(&self, key: &Key) -> bool {
        !matches!(
            (self.domain, key),
            (_, Key::Null)
                | (Domain::Integer | Domain::Date | Domain::Boolean, Key::Integer(_))
                | (Domain::Unsigned, Key::Unsigned(_))
                | (Domain::Float, Key::Float(_))
                | (Domain::Address, Key::Address(_))
                | (Domain::Text, Key::Text(_))
        )
    }

    pub fn adopt(&self, key: Key) -> Result<Key> {
        if self.is_foreign(&key) { self.read_key(&key.to_json()) } else { Ok(key) }
    }
}
