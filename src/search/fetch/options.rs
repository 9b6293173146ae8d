//! What each hit shows besides its id.

use serde::Deserialize;
use serde_json::Value;

use super::ScriptFields;
use crate::error::{Error, Result};
use crate::search::SourceFilter;
use crate::search::highlight::Highlight;
use crate::search::query::Loose;

pub(in crate::search) struct FetchOptions<'a> {
    pub source: Option<&'a SourceFilter>,
    pub stored_fields: Option<&'a StoredFields>,
    pub fields: &'a [FieldRequest],
    pub docvalue_fields: &'a [FieldRequest],
    pub script_fields: &'a ScriptFields,
    pub collapsed_by: Option<&'a str>,
    pub highlight: Option<&'a Highlight>,
    pub version: bool,
    pub seq_no_primary_term: bool,
    pub explain: bool,
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(in crate::search) struct FieldRequest(pub(super) FieldOptions);

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a name, or an object with a [field] and a [format]")]
pub(super) struct FieldOptions {
    /// A name, or a pattern for names.
    pub field: String,
    pub format: Option<String>,
    #[serde(default)]
    pub include_unmapped: Loose<bool>,
}

/// Patterns for names.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(in crate::search) struct StoredFields(pub(super) Vec<String>);

impl TryFrom<Value> for FieldRequest {
    type Error = serde_json::Error;

    fn try_from(json: Value) -> serde_json::Result<FieldRequest> {
        match json {
            Value::String(field) => Ok(FieldRequest(FieldOptions { field, ..Default::default() })),
            options => FieldOptions::deserialize(&options).map(FieldRequest),
        }
    }
}

impl TryFrom<Value> for StoredFields {
    type Error = serde_json::Error;

    fn try_from(json: Value) -> serde_json::Result<StoredFields> {
        match json {
            Value::String(only) => Ok(StoredFields(vec![only])),
            list => Vec::deserialize(&list).map(StoredFields),
        }
    }
}

impl<'a> FetchOptions<'a> {
    pub fn check(&self) -> Result<()> {
        let wants_more = self.source.is_some_and(SourceFilter::is_enabled)
            || !self.fields.is_empty()
            || self.stored_fields.is_some_and(|patterns| patterns.0.len() > 1);
        if wants_more && !self.shows_metadata() {
            return Err(Error::validation(
                "[stored_fields] cannot be [_none_] if [_source] or other fields are requested",
            ));
        }
        Ok(())
    }

    pub fn needs_query(&self) -> bool {
        self.highlight.is_some() || self.explain
    }

    /// Whether a hit takes no more than copying.
    pub(super) fn is_plain(&self) -> bool {
        !self.needs_query()
            && self.fields.is_empty()
            && self.stored_fields.is_none()
            && self.script_fields.is_empty()
    }

    pub(super) fn shows_metadata(&self) -> bool {
        !self.names_stored("_none_")
    }

    /// A list of stored or script fields takes the source's place, unless it is asked for too.
    pub(super) fn source_filter(&self) -> Option<&'a SourceFilter> {
        let by_default = (self.stored_fields.is_none() && self.script_fields.is_empty())
            || self.names_stored("_source");
        self.source.or(by_default.then_some(SourceFilter::WHOLE))
    }

    fn names_stored(&self, name: &str) -> bool {
        self.stored_fields.is_some_and(|patterns| patterns.0.iter().any(|given| given == name))
    }
}
