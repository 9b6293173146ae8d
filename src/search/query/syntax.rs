//! The forms that several queries share.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqAccessDeserializer};
use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::error::{Error, Result};

/// A string, number or boolean, which gets its meaning from a field's type.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Scalar(pub Value);

impl Scalar {
    pub fn text(&self) -> String {
        self.0.as_str().map_or_else(|| self.0.to_string(), str::to_owned)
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
pub(super) struct Boost(f32);

impl Boost {
    /// Leaves room to multiply by a term's weight and to add up the clauses.
    const LARGEST: f32 = 1e30;

    pub fn times(self, outer: f32) -> Result<f32> {
        let product = self.0 * outer;
        if product > Boost::LARGEST {
            return Err(Error::illegal_argument("the [boost] values multiply to more than 1e30"));
        }
        Ok(product)
    }
}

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

/// A query that has the form `{"field": {options}}`.
pub(super) trait FieldQuery: DeserializeOwned {
    const NAME: &'static str;
    /// The option that `{"field": value}` is short for.
    const SHORT_FOR: Option<&'static str>;
}

#[derive(Debug)]
pub(super) struct OnField<T> {
    pub field: String,
    pub query: T,
}

impl<'de, T: FieldQuery> Deserialize<'de> for OnField<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<OnField<T>, D::Error> {
        deserializer.deserialize_map(OnFieldVisitor(PhantomData))
    }
}

struct OnFieldVisitor<T>(PhantomData<T>);

impl<'de, T: FieldQuery> Visitor<'de> for OnFieldVisitor<T> {
    type Value = OnField<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "an object with the field of the [{}] query as its key", T::NAME)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<OnField<T>, A::Error> {
        let refuse = |why: &str| de::Error::custom(format!("[{}] query {why}", T::NAME));
        let entry = map.next_entry::<String, Value>()?.filter(|(field, _)| !field.is_empty());
        let (field, body) = entry.ok_or_else(|| refuse("needs the name of a field"))?;
        if let Some(other) = map.next_key::<String>()? {
            return Err(refuse(&format!(
                "doesn't support multiple fields, found [{field}] and [{other}]"
            )));
        }
        let query = match (body, T::SHORT_FOR) {
            (options @ Value::Object(_), _) => T::deserialize(options),
            (value, Some(option)) => {
                T::deserialize(MapDeserializer::new([(option, value)].into_iter()))
            }
            (_, None) => return Err(refuse(&format!("needs an object for [{field}]"))),
        };
        let query = query.map_err(|why| refuse(&format!("on [{field}]: {why}")))?;
        Ok(OnField { field, query })
    }
}

/// Reads an array of objects, or one object that stands for an array of itself.
pub(super) fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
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
