//! Mappings, driven as the rest of the node drives them.

mod documents;
mod nested;
mod queries;
mod types;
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

/// What a source puts into each field of its own row.
fn indexed(mapping: &mut Mapping, source: &str) -> Result<Value> {
    Ok(rows(mapping, source)?.pop().unwrap())
}

/// The values of each row, as doc values show them.
fn rows(mapping: &mut Mapping, source: &str) -> Result<Vec<Value>> {
    let mut rows = vec![json!({})];
    for item in index(mapping, source)?.items() {
        let (id, shown) = match item {
            Item::Value(id, FieldValue::Text(text) | FieldValue::Keyword(text))
            | Item::Terms { field: id, terms: text, .. } => (id, text.into()),
            Item::Value(id, value) => {
                (id, mapping.field_by_id(id).value_format(None)?.to_json(value))
            }
            Item::EndOfNestedRow => {
                rows.push(json!({}));
                continue;
            }
        };
        let row = rows.last_mut().unwrap().as_object_mut().unwrap();
        let values = row.entry(&mapping.field_by_id(id).name).or_insert(json!([]));
        values.as_array_mut().unwrap().push(shown);
    }
    Ok(rows)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, because: &str) {
    let error = result.expect_err(because);
    assert_eq!(error.status(), 400);
    assert!(error.reason().contains(because), "expected [{because}] in: {error}");
    assert!(error.reason().len() < 1000, "the reason repeats too much of the input");
}
