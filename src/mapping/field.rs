//! A field of a mapping: its type, and how the engine holds its values.

use serde::{Deserialize, Serialize};

use super::date::{DateFormat, Resolution};
use super::definition::FieldDefinition;
use super::number::NumberType;
use crate::error::{Error, ErrorKind, Result};

/// A field's place in [`super::Mapping::fields`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct FieldId(pub u32);

impl FieldId {
    /// `_ignored`, the names of the fields in which a document has a value that was left out.
    pub const IGNORED: FieldId = FieldId(0);
    /// `_type`, the label that older requests put on a document.
    pub const TYPE: FieldId = FieldId(1);
}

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
    /// A `token_count` is an integer too.
    Number(NumberType),
    /// Stored as 0 or 1.
    Boolean,
    /// Stored as the time since 1970.
    Date(DateFormat, Resolution),
    /// Stored as IPv6, into which IPv4 is mapped.
    Ip,
    /// Stored as [`super::GeoPoint::encode`] has it.
    GeoPoint,
    /// Spans of numbers, dates or addresses, each stored as a keyword.
    Range(Box<FieldType>),
    /// Stored as a keyword in Base64, if it has doc values.
    Binary,
    /// Each [`super::Completion`] is stored as a keyword.
    Completion,
    /// Stands for a nested object. Each of its rows has its offset among its siblings here.
    Nested,
}

impl FieldType {
    pub fn name(&self) -> &'static str {
        match self {
            FieldType::Text => "text",
            FieldType::Keyword => "keyword",
            FieldType::Number(number) => number.name(),
            FieldType::Boolean => "boolean",
            FieldType::Date(_, Resolution::Millis) => "date",
            FieldType::Date(_, Resolution::Nanos) => "date_nanos",
            FieldType::Ip => "ip",
            FieldType::GeoPoint => "geo_point",
            FieldType::Range(ends) => match **ends {
                FieldType::Number(NumberType::Integer) => "integer_range",
                FieldType::Number(NumberType::Float) => "float_range",
                FieldType::Number(NumberType::Double) => "double_range",
                FieldType::Date(..) => "date_range",
                FieldType::Ip => "ip_range",
                _ => "long_range",
            },
            FieldType::Binary => "binary",
            FieldType::Completion => "completion",
            FieldType::Nested => "nested",
        }
    }

    /// Whether an object, or an array of numbers, may be a single value.
    pub(super) fn is_compound(&self) -> bool {
        matches!(self, FieldType::GeoPoint | FieldType::Range(_) | FieldType::Completion)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MappedField {
    pub id: FieldId,
    /// The full name, such as `dest.name.keyword`.
    pub name: String,
    /// The nearest nested object above it, whose rows hold its values.
    pub scope: Option<FieldId>,
    pub(super) definition: FieldDefinition,
    pub(super) multi_fields: Vec<FieldId>,
    /// The field whose multi-field it is.
    pub(super) owner: Option<FieldId>,
    /// The fields whose `copy_to` names it.
    pub(super) copied_from: Vec<FieldId>,
}

impl MappedField {
    pub(super) fn new(id: FieldId, name: &str, definition: FieldDefinition) -> MappedField {
        MappedField {
            id,
            name: name.to_owned(),
            scope: None,
            definition,
            multi_fields: Vec::new(),
            owner: None,
            copied_from: Vec::new(),
        }
    }

    pub fn field_type(&self) -> &FieldType {
        &self.definition.field_type
    }

    pub fn storage(&self) -> Storage {
        use FieldType::*;
        match self.field_type() {
            Text => Storage::Text,
            Keyword | Range(_) | Binary | Completion => Storage::Keyword,
            Number(_) | Boolean | Date(..) | GeoPoint | Nested => Storage::Number,
            Ip => Storage::Address,
        }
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
        self.definition.doc_values
    }

    /// Whether its terms are words, to which prefixes, patterns and edits apply.
    pub fn has_plain_terms(&self) -> bool {
        matches!(self.field_type(), FieldType::Text | FieldType::Keyword)
    }

    /// What a stored number stands for. A date is in milliseconds.
    pub fn to_f64(&self, stored: i64) -> f64 {
        match self.field_type() {
            FieldType::Number(number) => number.to_f64(stored),
            FieldType::Date(_, resolution) => resolution.to_millis(stored) as f64,
            _ => stored as f64,
        }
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
        Err(Error::illegal_argument(match self.field_type() {
            FieldType::Text => format!(
                "Fielddata is disabled on [{name}]: a text field has no values to sort by or to list. Use a keyword field instead"
            ),
            FieldType::Completion => {
                format!("Fielddata is not supported on field [{name}] of type [completion]")
            }
            _ => format!("[{name}] has no values to sort by or to list: its [doc_values] is false"),
        }))
    }
}
