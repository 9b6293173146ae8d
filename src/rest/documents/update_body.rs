//! The body of an update.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::metadata::{Metadata, Scalar};
use crate::error::{Error, ErrorKind, Result};
use crate::json::Object;
use crate::search::SourceFilter;
use crate::shard::{Change, Edit, Update};

const KEYS: [&str; 9] = [
    "doc",
    "script",
    "upsert",
    "doc_as_upsert",
    "scripted_upsert",
    "detect_noop",
    "_source",
    "if_seq_no",
    "if_primary_term",
];

/// The change, and the part of the updated document to return. `body` may override `source` and
/// parts of `metadata`. Documents stay slices of it.
pub(super) fn parse(
    body: &Bytes,
    metadata: &mut Metadata,
    mut source: Option<SourceFilter>,
) -> Result<(Change, Option<SourceFilter>)> {
    let Object(entries) = serde_json::from_slice(body).map_err(|error| {
        ErrorKind::Parse.because(format!("[UpdateRequest] failed to parse: {error}"))
    })?;
    let (mut patch, mut upsert, mut doc_as_upsert, mut detect_noop) = (None, None, false, true);
    let (mut script, mut also_upserts) = (None, false);
    for (key, value) in &entries {
        let object = || match value.get() {
            json if json.starts_with('{') => Ok(body.slice_ref(json.as_bytes())),
            _ => {
                Err(ErrorKind::Parse.because(format!("[UpdateRequest] [{key}] must be an object")))
            }
        };
        match key.as_str() {
            "doc" => patch = Some(object()?),
            "upsert" => upsert = Some(object()?),
            "doc_as_upsert" => Scalar(doc_as_upsert) = field(key, value)?,
            "detect_noop" => Scalar(detect_noop) = field(key, value)?,
            "_source" => source = Some(SourceFilter::from_json(&field::<Value>(key, value)?)?),
            "if_seq_no" => metadata.if_seq_no = Some(field::<Scalar<_>>(key, value)?.0),
            "if_primary_term" => metadata.if_primary_term = Some(field::<Scalar<_>>(key, value)?.0),
            "scripted_upsert" => Scalar(also_upserts) = field(key, value)?,
            "script" => script = Some(field(key, value)?),
            _ => return Err(unknown_key(key)),
        }
    }
    let edit = match (patch, script) {
        (Some(patch), None) => {
            upsert = if doc_as_upsert { Some(patch.clone()) } else { upsert };
            Edit::Merge { patch, detect_noop }
        }
        (None, Some(_)) if doc_as_upsert => {
            return Err(Error::validation("doc must be specified if doc_as_upsert is enabled"));
        }
        (None, Some(script)) => Edit::Script { script, also_upserts },
        (None, None) => return Err(Error::validation("script or doc is missing")),
        (Some(_), Some(_)) => return Err(Error::validation("can't provide both script and doc")),
    };
    if upsert.is_some() && !doc_as_upsert && metadata.if_seq_no.is_some() {
        return Err(Error::validation("compare and write operations can not be used with upsert"));
    }
    let source = source.filter(SourceFilter::is_enabled);
    let update = Update { edit, upsert, upsert_failure: None, returns_source: source.is_some() };
    Ok((Change::Update(Box::new(update)), source))
}

fn field<'a, T: Deserialize<'a>>(key: &str, value: &'a RawValue) -> Result<T> {
    serde_json::from_str(value.get()).map_err(|error| {
        ErrorKind::Parse.because(format!("[UpdateRequest] failed to parse field [{key}]: {error}"))
    })
}

fn unknown_key(key: &str) -> Error {
    let near = KEYS
        .iter()
        .find(|known| key.len() < 32 && strsim::normalized_levenshtein(key, known) > 0.6);
    let hint = near.map_or(String::new(), |near| format!(" did you mean [{near}]?"));
    ErrorKind::Parse.because(format!("[UpdateRequest] unknown field [{key}]{hint}"))
}
