//! What an update is, and merging a patch into a document's source.
//!
//! Values are moved as the text that they are, so an update never rounds a number that it passes.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::{Error, ErrorKind, Result};
use crate::json::Object;
use crate::script::Script;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Update {
    pub edit: Edit,
    /// The document to create if there is none.
    pub upsert: Option<Bytes>,
    /// Why that can't be created, which matters only if it is needed.
    pub upsert_failure: Option<Error>,
    pub returns_source: bool,
}

impl Update {
    /// With `doc_as_upsert`, the two are one slice of the request.
    pub fn upserts_its_patch(&self) -> bool {
        let upsert = self.upsert.as_ref().map(|upsert| upsert.as_ptr());
        matches!(&self.edit, Edit::Merge { patch, .. } if upsert == Some(patch.as_ptr()))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Edit {
    /// `patch` is a JSON object.
    Merge {
        patch: Bytes,
        detect_noop: bool,
    },
    Script {
        script: Script,
        also_upserts: bool,
    },
}

/// `source` with `patch` merged in, and whether that changed it. Objects merge key by key, and any
/// other value replaces the old one. The depth of `source`, which was indexed, bounds the recursion.
pub(super) fn merge(source: &[u8], patch: &[u8]) -> Result<(Bytes, bool)> {
    let mut merged = Vec::with_capacity(source.len() + patch.len());
    let changed = merge_objects(source, patch, &mut merged).map_err(|error| {
        ErrorKind::DocumentParsing.because(format!("failed to parse [doc]: {error}"))
    })?;
    Ok((merged.into(), changed))
}

fn merge_objects(source: &[u8], patch: &[u8], output: &mut Vec<u8>) -> serde_json::Result<bool> {
    let (Object(source), Object(patch)) =
        (serde_json::from_slice(source)?, serde_json::from_slice(patch)?);
    let added = patch.keys().filter(|key| !source.contains_key(*key));
    let mut changed = false;
    output.push(b'{');
    for (place, key) in source.keys().chain(added).enumerate() {
        if place > 0 {
            output.push(b',');
        }
        serde_json::to_writer(&mut *output, key)?;
        output.push(b':');
        match (source.get(key).map(|old| old.get()), patch.get(key).map(|new| new.get())) {
            (Some(old), Some(new)) if old.starts_with('{') && new.starts_with('{') => {
                changed |= merge_objects(old.as_bytes(), new.as_bytes(), output)?;
            }
            (old, Some(new)) => {
                changed |= !old.map_or(Ok(false), |old| is_same(old, new))?;
                output.extend_from_slice(new.as_bytes());
            }
            (old, None) => output.extend_from_slice(old.unwrap_or_default().as_bytes()),
        }
    }
    output.push(b'}');
    Ok(changed)
}

/// Numbers are the same only if they are spelt the same, which a keyword field would notice.
fn is_same(old: &str, new: &str) -> serde_json::Result<bool> {
    let all_same = |pairs: Vec<(&RawValue, Option<&RawValue>)>| {
        pairs.into_iter().try_fold(true, |same, (old, new)| {
            Ok(same && new.map_or(Ok(false), |new| is_same(old.get(), new.get()))?)
        })
    };
    match (old.as_bytes()[0], new.as_bytes()[0]) {
        _ if old == new => Ok(true),
        (b'"', b'"') => {
            Ok(serde_json::from_str::<String>(old)? == serde_json::from_str::<String>(new)?)
        }
        (b'[', b'[') => {
            let (old, new): (Vec<&RawValue>, Vec<&RawValue>) =
                (serde_json::from_str(old)?, serde_json::from_str(new)?);
            Ok(old.len() == new.len()
                && all_same(old.into_iter().zip(new.into_iter().map(Some)).collect())?)
        }
        (b'{', b'{') => {
            let (Object(old), Object(new)) =
                (serde_json::from_str(old)?, serde_json::from_str(new)?);
            Ok(old.len() == new.len()
                && all_same(old.iter().map(|(key, old)| (*old, new.get(key).copied())).collect())?)
        }
        _ => Ok(false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(source: &str, patch: &str) -> (String, bool) {
        let (bytes, changed) = merge(source.as_bytes(), patch.as_bytes()).unwrap();
        (String::from_utf8(bytes.into()).unwrap(), changed)
    }

    #[test]
    fn objects_merge_and_other_values_replace() {
        assert_eq!(
            merged(
                r#"{"o":{"x":1,"y":2},"a":[1,2],"n":1.50}"#,
                r#"{"new":null,"a":[3],"o":{"y":{"z":3}}}"#
            ),
            (r#"{"o":{"x":1,"y":{"z":3}},"a":[3],"n":1.50,"new":null}"#.into(), true)
        );
    }

    #[test]
    fn another_spelling_of_the_same_values_changes_nothing() {
        let source = r#"{"s":"é","a":[{"x":1,"y":2}],"o":{"k":true}}"#;
        assert!(!merged(source, r#"{ "a": [ {"y": 2, "x": 1} ], "s": "\u00e9", "o": {} }"#).1);
    }

    #[test]
    fn numbers_beyond_a_double_are_told_apart() {
        assert!(merged(r#"{"n":100000000000000000000001}"#, r#"{"n":100000000000000000000002}"#).1);
    }

    #[test]
    fn a_repeated_key_is_refused() {
        assert!(
            merge(b"{}", br#"{"a":1,"a":2}"#).unwrap_err().reason().contains("duplicate field [a]")
        );
    }
}
