//! What serde_json lacks. Above all objects in which no key is repeated: it would keep the last
//! value and drop the others unnoticed.

use std::collections::BTreeSet;
use std::fmt;

use indexmap::IndexMap;
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// One level of an object, with its values as they were written.
pub(crate) struct Object<'a>(pub IndexMap<String, &'a RawValue>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Object(IndexMap::new()))
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Object<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = entries.next_entry::<String, _>()? {
            if self.0.contains_key(&key) {
                return Err(repeated(&key));
            }
            self.0.insert(key, value);
        }
        Ok(self)
    }
}

/// For a field that takes a list of strings, or a lone one.
pub(crate) fn strings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(only) => Ok(vec![only]),
        list => Vec::deserialize(list).map_err(de::Error::custom),
    }
}

/// An object without its members that are null.
pub(crate) fn without_nulls(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| !value.is_null());
    }
    object
}

/// How many objects and arrays lie within each other.
pub(crate) fn depth(json: &Value) -> usize {
    match json {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Checks every level. serde_json bounds their number.
pub(crate) fn check_keys(json: &[u8]) -> serde_json::Result<()> {
    serde_json::from_slice(json).map(|Checked| ())
}

struct Checked;

impl<'de> Deserialize<'de> for Checked {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Checked)
    }
}

impl<'de> Visitor<'de> for Checked {
    type Value = Checked;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Checked, A::Error> {
        let mut keys = BTreeSet::new();
        while let Some((key, Checked)) = entries.next_entry::<String, _>()? {
            if let Some(key) = keys.replace(key) {
                return Err(repeated(&key));
            }
        }
        Ok(Checked)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Checked, A::Error> {
        while let Some(Checked) = items.next_element()? {}
        Ok(Checked)
    }

    fn visit_str<E>(self, _: &str) -> Result<Checked, E> {
        Ok(Checked)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Checked, E> {
        Ok(Checked)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Checked, E> {
        Ok(Checked)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Checked, E> {
        Ok(Checked)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Checked, E> {
        Ok(Checked)
    }

    fn visit_unit<E>(self) -> Result<Checked, E> {
        Ok(Checked)
    }
}

fn repeated<E: de::Error>(key: &str) -> E {
    E::custom(format!("duplicate field [{key}]"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_may_recur_only_in_another_object() {
        assert!(
            check_keys(br#"{"a":{"a":[1,-1,0.5,"a",true,null]},"b":[{"a":1},{"a":2}]}"#).is_ok()
        );
        let error = check_keys(br#"{"sort":[{"n":"asc","\u006e":"desc"}]}"#).unwrap_err();
        assert!(error.to_string().contains("duplicate field [n]"));
    }
}
