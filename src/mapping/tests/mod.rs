//! Mappings, driven as the rest of the node drives them.

mod documents;
mod queries;
mod updates;

use bytes::Bytes;
use serde_json::{Value, json};

use super::*;
use crate::error::{Error, Result};
use crate::settings::IndexSettings;

fn updated(mapping: &Mapping, json: Value) -> Result<Mapping> {
    mapping.merge(MappingUpdate::from_json(json)?, &IndexSettings::default())
}

fn mapping(json: Value) -> Mapping {
    updated(&Mapping::default(), json).unwrap()
}

/// A mapping whose only field is `f`.
fn with_field(definition: Value) -> Mapping {
    mapping(json!({"properties": {"f": definition}}))
}

fn parse(mapping: &Mapping, source: impl AsRef<[u8]>) -> Result<Parsed> {
    mapping.parse(Bytes::copy_from_slice(source.as_ref()), &IndexSettings::default())
}

/// Parses a source, and maps its new fields on the way.
fn index(mapping: &mut Mapping, source: &str) -> Result<Document> {
    if let Parsed::NeedsMapping(update) = parse(mapping, source)? {
        *mapping = mapping.merge(update, &IndexSettings::default())?;
    }
    match parse(mapping, source)? {
        Parsed::Document(document) => Ok(document),
        Parsed::NeedsMapping(update) => panic!("one update was not enough: {update:?}"),
    }
}

/// What a source puts into each field, as doc values show it.
fn indexed(mapping: &mut Mapping, source: &str) -> Result<Value> {
    let document = index(mapping, source)?;
    let mut fields = serde_json::Map::new();
    for (id, value) in document.values() {
        let field = mapping.field_by_id(id);
        let shown = match value {
            FieldValue::Text(text) | FieldValue::Keyword(text) => text.into(),
            _ => field.value_format(None)?.to_json(value),
        };
        fields.entry(&field.name).or_insert(json!([])).as_array_mut().unwrap().push(shown);
    }
    Ok(fields.into())
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, because: &str) {
    let error = result.expect_err(because);
    assert_eq!(error.status(), 400);
    assert!(error.reason().contains(because), "expected [{because}] in: {error}");
    assert!(error.reason().len() < 1000, "the reason repeats too much of the input");
}
