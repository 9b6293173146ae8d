//! What a mapping says about its root, an object or a field. These types are stored with the
//! cluster state. A `None` was never set: it is not shown, and the default applies.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::completion::CompletionOptions;
use super::date::DateFormat;
use super::scalar::{Malformed, Scalar, preview};
use super::template::DynamicTemplate;
use super::text::TextOptions;
use super::{FieldType, FieldValue, GeoPoint, address};
use crate::error::{Error, Result};

/// Names that belong to a document's envelope, and so not to the top level of its source.
const METADATA_FIELDS: [&str; 14] = [
    "_data_stream_timestamp",
    "_doc_count",
    "_feature",
    "_field_names",
    "_id",
    "_ignored",
    "_index",
    "_mapping_type",
    "_nested_path",
    "_routing",
    "_seq_no",
    "_source",
    "_tier",
    "_version",
];

/// Each child repeats its parent's name, so long names would multiply in memory.
const MAX_NAME_BYTES: usize = 4096;

/// What becomes of a field that the mapping lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Dynamic {
    /// It is added.
    #[default]
    True,
    /// It stays in the source, and is not indexed.
    False,
    /// The document is refused.
    Strict,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct RootDefinition {
    pub object: ObjectDefinition,
    pub date_detection: Option<bool>,
    pub numeric_detection: Option<bool>,
    pub dynamic_date_formats: Option<Vec<DateFormat>>,
    pub dynamic_templates: Option<Vec<DynamicTemplate>>,
    pub routing_required: Option<bool>,
    /// Each document must have one `@timestamp`, as in a data stream.
    pub timestamp_required: bool,
    pub source_enabled: Option<bool>,
    pub source_includes: Vec<String>,
    pub source_excludes: Vec<String>,
    /// The user's `_meta`, as JSON text.
    pub meta: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Property {
    Object(ObjectDefinition),
    Field(Box<FieldDefinition>),
    /// Indexes the values of the field that is its parent in another way.
    MultiField(Box<FieldDefinition>),
    /// Another name for the field at this path.
    Alias(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ObjectDefinition {
    /// Inherited from the parent if not set.
    pub dynamic: Option<Dynamic>,
    pub enabled: Option<bool>,
    /// Only a nested object has it.
    pub nesting: Option<Nesting>,
}

/// Which rows besides its own get a nested object's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Nesting {
    pub include_in_parent: bool,
    pub include_in_root: bool,
}

/// What a `token_count` counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum TokenCount {
    /// Those of dropped tokens too.
    Positions,
    Tokens,
}

impl ObjectDefinition {
    pub fn is_enabled(self) -> bool {
        self.enabled != Some(false)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct FieldDefinition {
    pub field_type: FieldType,
    pub index: bool,
    pub doc_values: bool,
    pub store: bool,
    pub text: TextOptions,
    pub token_count: Option<TokenCount>,
    pub completion: Option<CompletionOptions>,
    pub null_value: Option<Scalar<'static>>,
    /// In UTF-16 units.
    pub ignore_above: Option<u32>,
    pub coerce: Option<bool>,
    pub ignore_malformed: Option<bool>,
    pub ignore_z_value: Option<bool>,
    /// Shows dates in place of the first of the field's formats.
    pub print_format: Option<DateFormat>,
    pub copy_to: Vec<String>,
    pub meta: BTreeMap<String, String>,
}

impl FieldDefinition {
    pub fn new(field_type: FieldType) -> FieldDefinition {
        FieldDefinition {
            index: field_type != FieldType::Binary,
            doc_values: !matches!(
                field_type,
                FieldType::Text | FieldType::Binary | FieldType::Completion
            ),
            field_type,
            store: false,
            text: TextOptions::default(),
            token_count: None,
            completion: None,
            ignore_z_value: None,
            null_value: None,
            ignore_above: None,
            coerce: None,
            ignore_malformed: None,
            print_format: None,
            copy_to: Vec::new(),
            meta: BTreeMap::new(),
        }
    }

    pub fn type_name(&self) -> &'static str {
        if self.token_count.is_some() { "token_count" } else { self.field_type.name() }
    }

    pub fn can_ignore_malformed(&self) -> bool {
        use FieldType::{Boolean, Date, GeoPoint, Ip, Number};
        matches!(self.field_type, Number(_) | Boolean | Date(..) | Ip | GeoPoint)
            && self.token_count.is_none()
    }

    /// Whether `ignore_above` leaves the keyword out.
    pub fn is_above_limit(&self, keyword: &str) -> bool {
        let Some(limit) = self.ignore_above.map(|limit| limit as usize) else { return false };
        keyword.len() > limit && keyword.encode_utf16().nth(limit).is_some()
    }

    /// What is stored for a `null`.
    pub fn stored_null(&self) -> Option<FieldValue<'_>> {
        self.convert(self.null_value.as_ref()?, true).ok()
    }

    /// A document's value in the form that is stored, before any analysis.
    pub fn convert<'a>(
        &self,
        scalar: &'a Scalar<'_>,
        coerce: bool,
    ) -> Result<FieldValue<'a>, Malformed> {
        Ok(match &self.field_type {
            FieldType::Text => FieldValue::Text(&scalar.text),
            FieldType::Keyword | FieldType::Binary => FieldValue::Keyword(&scalar.text),
            FieldType::Number(number) => FieldValue::Number(number.parse(scalar, coerce)?),
            FieldType::Boolean if scalar.text.is_empty() => FieldValue::Number(0),
            FieldType::Boolean => FieldValue::Number(scalar.to_boolean()?.into()),
            FieldType::Date(format, unit) => FieldValue::Number(format.parse(&scalar.text, *unit)?),
            FieldType::Ip => FieldValue::Address(address::parse(&scalar.text)?),
            FieldType::GeoPoint => {
                FieldValue::Number(GeoPoint::read_text(&scalar.text, true)?.checked()?.encode())
            }
            FieldType::Range(_) | FieldType::Completion | FieldType::Nested => {
                return Err("it is not a single value".into());
            }
        })
    }
}

pub(super) fn is_metadata_field(name: &str) -> bool {
    METADATA_FIELDS.contains(&name)
}

/// The parts of a dotted key. As in Elasticsearch, dots at its end mean nothing.
pub(super) fn name_parts(key: &str) -> impl Iterator<Item = &str> {
    key.trim_end_matches('.').split('.')
}

/// Checks a full name whose parent has been checked.
pub(super) fn check_name(name: &str) -> Result<()> {
    let last_part = name.rsplit_once('.').map_or(name, |(_, last)| last);
    let problem = if last_part.is_empty() {
        "cannot be an empty string, start with a dot, or have two dots in a row".to_owned()
    } else if last_part.trim().is_empty() {
        "cannot contain only whitespace".to_owned()
    } else if name.len() > MAX_NAME_BYTES {
        format!("cannot be longer than {MAX_NAME_BYTES} bytes")
    } else {
        return Ok(());
    };
    Err(Error::illegal_argument(format!("field name {problem}: [{}]", preview(name))))
}
