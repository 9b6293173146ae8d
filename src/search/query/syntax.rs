//! The forms that several queries share.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::{FieldQuery, QueryType, Resolver};
use crate::error::Result;
use crate::search::criterion::Criterion;

/// A string, number or boolean, which gets its meaning from a field's type.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Scalar(pub Value);

impl Scalar {
    pub fn text(&self) -> String {
        Scalar::text_of(&self.0)
    }

    pub(super) fn text_of(value: &Value) -> String {
        value.as_str().map_or_else(|| value.to_string(), str::to_owned)
    }
}

impl TryFrom<Value> for Scalar {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Scalar, Self::Error> {
        match value {
            Value::Null | Value::Array(_) | Value::Object(_) => {
                Err("expected a string, number or boolean")
            }
            scalar => Ok(Scalar(scalar)),
        }
    }
}

/// An option that may be quoted or not, as Elasticsearch takes `"10"` for `10`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Loose<T>(pub T);

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Loose<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Loose<T>, D::Error> {
        let text = Scalar::deserialize(deserializer)?.text();
        let parsed = text.parse().map(Loose);
        parsed.map_err(|why| de::Error::custom(format!("failed to parse [{text}]: {why}")))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Loose<f32>")]
pub(super) struct Boost(pub f32);

impl Default for Boost {
    fn default() -> Boost {
        Boost(1.0)
    }
}

impl TryFrom<Loose<f32>> for Boost {
    type Error = &'static str;

    fn try_from(Loose(boost): Loose<f32>) -> Result<Boost, Self::Error> {
        let is_valid = boost.is_finite() && boost >= 0.0;
        is_valid.then_some(Boost(boost)).ok_or("a [boost] must be a number that is not negative")
    }
}

/// The share with which scores other than the best count.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "Loose<f32>")]
pub(super) struct TieBreaker(pub f32);

impl TryFrom<Loose<f32>> for TieBreaker {
    type Error = &'static str;

    fn try_from(Loose(share): Loose<f32>) -> Result<TieBreaker, Self::Error> {
        let is_valid = (0.0..=1.0).contains(&share);
        is_valid.then_some(TieBreaker(share)).ok_or("a [tie_breaker] must be from 0 to 1")
    }
}

/// What stands behind the name of a query's type. Reading it sets aside what every type takes.
pub(super) struct Body<'a> {
    type_name: &'a str,
    json: Value,
    pub boost: Boost,
    pub query_name: Option<String>,
}

impl<'a> Body<'a> {
    pub fn new(type_name: &'a str, json: Value) -> Body<'a> {
        Body { type_name, json, boost: Boost::default(), query_name: None }
    }

    pub fn read<T: QueryType + DeserializeOwned + 'static>(
        &mut self,
    ) -> Result<Box<dyn QueryType>, String> {
        let query = self.options().and_then(|it| T::deserialize(it).map_err(|why| why.to_string()));
        Ok(Box::new(query.map_err(|why| format!("[{}] query: {why}", self.type_name))?))
    }

    /// For the form `{"field": {options}}`. `short_for` is the option that `{"field": value}` sets.
    pub fn read_on_field<T: FieldQuery + DeserializeOwned + 'static>(
        &mut self,
        short_for: Option<&str>,
    ) -> Result<Box<dyn QueryType>, String> {
        let field = self
            .enter_field(short_for)
            .map_err(|why| format!("[{}] query {why}", self.type_name))?;
        let query = self.options().and_then(|it| T::deserialize(it).map_err(|why| why.to_string()));
        let query =
            query.map_err(|why| format!("[{}] query on [{field}]: {why}", self.type_name))?;
        Ok(Box::new(OnField { field, query: Box::new(query) }))
    }

    fn enter_field(&mut self, short_for: Option<&str>) -> Result<String, String> {
        let Value::Object(entries) = self.json.take() else {
            return Err("needs an object with a field as its key".to_owned());
        };
        let (field, inner) = only_field(entries)?;
        self.json = match short_for {
            Some(option) if !inner.is_object() => Value::from_iter([(option, inner)]),
            _ => inner,
        };
        Ok(field)
    }

    fn options(&mut self) -> Result<Value, String> {
        let Value::Object(mut options) = self.json.take() else {
            return Err("expected an object".to_owned());
        };
        // In `terms` and the geo queries, a field may have that name.
        if !options.get("boost").is_some_and(|boost| boost.is_array() || boost.is_object()) {
            self.boost = take(&mut options, "boost")?.unwrap_or_default();
        }
        self.query_name = take(&mut options, "_name")?.as_ref().map(Scalar::text);
        Ok(Value::Object(options))
    }
}

struct OnField {
    field: String,
    query: Box<dyn FieldQuery>,
}

impl QueryType for OnField {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        self.query.resolve(&self.field, resolver)
    }
}

/// Takes one option out of an object whose other keys are not fixed.
pub(super) fn take<T: DeserializeOwned>(
    options: &mut Map<String, Value>,
    name: &str,
) -> Result<Option<T>, String> {
    let value = options.shift_remove(name);
    value.map(T::deserialize).transpose().map_err(|why| format!("[{name}]: {why}"))
}

/// The one entry that is left, whose key is the name of a field.
pub(super) fn only_field(entries: Map<String, Value>) -> Result<(String, Value), String> {
    let mut entries = entries.into_iter();
    match (entries.next(), entries.next()) {
        (Some(only), None) if !only.0.is_empty() => Ok(only),
        (Some((one, _)), Some((other, _))) => {
            Err(format!("doesn't support multiple fields, found [{one}] and [{other}]"))
        }
        _ => Err("needs the name of a field".to_owned()),
    }
}

/// Reads an array of objects, or one object that stands for an array of itself.
pub(crate) fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    struct OneOrMany<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
        type Value = Vec<T>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("an object or an array of objects")
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
            Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(items))
        }

        fn visit_unit<E: de::Error>(self) -> Result<Vec<T>, E> {
            Ok(Vec::new())
        }
    }

    deserializer.deserialize_any(OneOrMany(PhantomData))
}
