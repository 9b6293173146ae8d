//! Reads a YAML settings file into dotted names and their values.
//!
//! YAML would turn the attribute `1.10` into the number 1.1. So the file is read twice: once for
//! its shape, and once more, guided by that shape, for each scalar's text.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error as _, MapAccess, Visitor};
use serde_norway::Value;

use crate::error::{Error, Result};

/// A scalar is a list of one.
pub(super) type Lists = BTreeMap<String, Vec<String>>;

pub(super) fn read(yaml: &str) -> Result<Lists> {
    let yaml = yaml.trim_start_matches('\u{feff}');
    let shape: Value = serde_norway::from_str(yaml).map_err(invalid)?;
    let mut lists = Lists::new();
    if !shape.is_null() {
        let root = Branch { name: String::new(), shape: &shape, lists: &mut lists };
        serde_norway::Deserializer::from_str(yaml).deserialize_map(root).map_err(invalid)?;
    }
    Ok(lists)
}

/// Leaves out the value that a message may quote, which could be a password.
fn invalid(error: serde_norway::Error) -> Error {
    let message = error.to_string();
    let quoted = message.split_once("string \"").zip(message.rsplit_once('"'));
    let message =
        quoted.map_or(message.clone(), |((start, _), (_, end))| format!("{start}text{end}"));
    Error::illegal_argument(format!("invalid settings file: {message}"))
}

/// The part of the file under one name.
struct Branch<'a> {
    name: String,
    shape: &'a Value,
    lists: &'a mut Lists,
}

impl<'de> DeserializeSeed<'de> for Branch<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        let values = match self.shape {
            Value::Mapping(_) => return deserializer.deserialize_map(self),
            Value::Null => return Err(D::Error::custom(format!("[{}] has no value", self.name))),
            Value::Sequence(_) => Vec::deserialize(deserializer)?,
            _ => vec![String::deserialize(deserializer)?],
        };
        match self.lists.insert(self.name.clone(), values) {
            Some(_) => Err(D::Error::custom(format!("setting [{}] is given twice", self.name))),
            None => Ok(()),
        }
    }
}

impl<'de> Visitor<'de> for Branch<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("lines of the form `name: value`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut shapes = self.shape.as_mapping().into_iter().flat_map(|mapping| mapping.values());
        while let (Some(key), Some(shape)) = (entries.next_key::<String>()?, shapes.next()) {
            let name = if self.name.is_empty() { key } else { format!("{}.{key}", self.name) };
            entries.next_value_seed(Branch { name, shape, lists: self.lists })?;
        }
        Ok(())
    }
}
