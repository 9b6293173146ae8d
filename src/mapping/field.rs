//! A field of a mapping: its type, and how the engine holds its values.

use serde::{Deserialize, Serialize};

use super::date::DateFormat;
use super::definition::FieldDefinition;
use super::number::NumberType;
use crate::analysis::Analyzer;
use crate::error::{Error, ErrorKind, Result};

/// A field's place in [`super::Mapping::fields`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct FieldId(pub u32);

/// Which kind of [`super::FieldValue`] a field has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Storage {
    Text,
    Keyword,
    Number,
    Address,
}

/// A field's `type`, with the parameters that decide what its stored values mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum FieldType {
    Text,
    Keyword,
    Number(NumberType),
    /// Stored as 0 or 1.
    Boolean,
    /// Stored as milliseconds since 1970.
    Date(DateFormat),
    /// Stored as IPv6, into which IPv4 is mapped.
    Ip,
}

impl FieldType {
    pub fn name(&self) -> &'static str {
        match self {
            FieldType::Text => "text",
            FieldType::Keyword => "keyword",
            FieldType::Number(number) => number.name(),
            FieldType::Boolean => "boolean",
            FieldType::Date(_) => "date",
            FieldType::Ip => "ip",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MappedField {
    pub id: FieldId,
    /// The full name, such as `dest.name.keyword`.
    pub name: String,
    pub(super) definition: FieldDefinition,
    pub(super) multi_fields: Vec<FieldId>,
}

impl MappedField {
    pub(super) fn new(id: FieldId, name: &str, definition: FieldDefinition) -> MappedField {
        MappedField { id, name: name.to_owned(), definition, multi_fields: Vec::new() }
    }

    pub fn field_type(&self) -> &FieldType {
        &self.definition.field_type
    }

    pub fn storage(&self) -> Storage {
        match self.field_type() {
            FieldType::Text => Storage::Text,
            FieldType::Keyword => Storage::Keyword,
            FieldType::Number(_) | FieldType::Boolean | FieldType::Date(_) => Storage::Number,
            FieldType::Ip => Storage::Address,
        }
    }

    /// What cuts the field's values, and a `match` query on it, into terms. Only text has one.
    pub fn analyzer(&self) -> Option<Analyzer> {
        (self.storage() == Storage::Text).then_some(Analyzer::Standard)
    }

    /// Whether queries may use the field. If not, `exists` finds nothing in it.
    pub fn is_searchable(&self) -> bool {
        self.definition.index || self.has_doc_values()
    }

    /// Whether `stored_fields` returns the field.
    pub fn is_stored(&self) -> bool {
        self.definition.store
    }

    pub fn has_doc_values(&self) -> bool {
        self.storage() != Storage::Text && self.definition.doc_values
    }

    /// Refuses a query on a field whose mapping turned searching off.
    pub fn require_searchable(&self) -> Result<()> {
        if self.is_searchable() {
            return Ok(());
        }
        let reason = format!("Cannot search on field [{}] since it is not indexed", self.name);
        Err(ErrorKind::QueryShard.because(format!("failed to create query: {reason}")))
    }

    /// Refuses to sort by a field, or to list its values, unless it has doc values.
    pub fn require_doc_values(&self) -> Result<()> {
        if self.has_doc_values() {
            return Ok(());
        }
        let name = &self.name;
        Err(Error::illegal_argument(match self.storage() {
            Storage::Text => format!(
                "Fielddata is disabled on [{name}]: a text field has no values to sort by or to list. Use a keyword field instead"
            ),
            _ => format!("[{name}] has no values to sort by or to list: its [doc_values] is false"),
        }))
    }
}
