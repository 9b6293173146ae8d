//! Turns JSON documents into typed fields.
//!
//! A [`Mapping`] is an index's schema. It is kept flat: every object and field goes by its full,
//! dotted name, so `{"a": {"b": 1}}` and `{"a.b": 1}` mean the same. It only grows, by merging a
//! [`MappingUpdate`], and a field's [`FieldId`] is its place in the order of arrival. So whatever
//! was indexed under an older mapping is still right under a newer one.
//!
//! [`Mapping::parse`] reduces a source to a [`Document`] of four kinds of value: text, keywords,
//! 64-bit numbers and addresses. The engine knows nothing of dates, floats or booleans: a
//! [`MappedField`] translates queries into stored values, and stored values back into JSON.

mod address;
mod date;
mod definition;
mod document;
mod dynamic;
mod field;
mod json;
mod merge;
mod number;
mod parser;
mod query;
mod render;
mod scalar;
#[cfg(test)]
mod tests;
mod update;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub(crate) use date::DateFormat;
use definition::{ObjectDefinition, Property, RootDefinition};
pub(crate) use document::{Document, FieldValue};
pub(crate) use field::{FieldId, FieldType, MappedField, Storage};
pub(crate) use number::NumberType;
pub(crate) use parser::Parsed;
pub(crate) use query::{Matching, RangeRequest, ValueFormat};
pub(crate) use update::MappingUpdate;

/// The objects and fields of an index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Definitions", into = "Definitions")]
pub(crate) struct Mapping {
    root: RootDefinition,
    /// By full name, in order of arrival: a parent comes before its children.
    entries: IndexMap<String, Entry>,
    fields: Vec<MappedField>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Entry {
    Object(ObjectDefinition),
    Field(FieldId),
    MultiField(FieldId),
}

/// A mapping as it is stored, and as it is merged. The order of `properties` gives the ids.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Definitions {
    root: RootDefinition,
    #[serde(with = "indexmap::map::serde_seq")]
    properties: IndexMap<String, Property>,
}

impl Mapping {
    /// Every field, multi-fields included. A field's place is its id, and never changes.
    pub fn fields(&self) -> &[MappedField] {
        &self.fields
    }

    /// The field or multi-field of this full name. An object is not a field.
    pub fn field(&self, name: &str) -> Option<&MappedField> {
        match self.entries.get(name)? {
            Entry::Field(id) | Entry::MultiField(id) => Some(self.field_by_id(*id)),
            Entry::Object(_) => None,
        }
    }

    /// The fields at any depth inside an object.
    pub fn fields_under<'a>(&'a self, object: &'a str) -> impl Iterator<Item = &'a MappedField> {
        self.fields.iter().filter(move |field| {
            field.name.strip_prefix(object).is_some_and(|rest| rest.starts_with('.'))
        })
    }

    pub fn routing_required(&self) -> bool {
        self.root.routing_required == Some(true)
    }

    /// Whether users may read documents' sources, or build on them in an update.
    pub fn source_enabled(&self) -> bool {
        self.root.source_enabled != Some(false)
    }

    fn field_by_id(&self, id: FieldId) -> &MappedField {
        &self.fields[id.0 as usize]
    }
}

impl From<Definitions> for Mapping {
    fn from(definitions: Definitions) -> Mapping {
        let mut mapping = Mapping { root: definitions.root, ..Mapping::default() };
        for (name, property) in definitions.properties {
            let id = FieldId(mapping.fields.len() as u32);
            let (entry, definition) = match property {
                Property::Object(object) => (Entry::Object(object), None),
                Property::Field(field) => (Entry::Field(id), Some(field)),
                Property::MultiField(field) => (Entry::MultiField(id), Some(field)),
            };
            if let Entry::MultiField(_) = entry
                && let Some(owner) = parent_of(&name).and_then(|parent| mapping.field(parent))
            {
                let owner = owner.id.0 as usize;
                mapping.fields[owner].multi_fields.push(id);
            }
            mapping.fields.extend(definition.map(|field| MappedField::new(id, &name, field)));
            mapping.entries.insert(name, entry);
        }
        mapping
    }
}

impl From<Mapping> for Definitions {
    fn from(mapping: Mapping) -> Definitions {
        let definition = |id: FieldId| mapping.fields[id.0 as usize].definition.clone();
        let properties = mapping.entries.into_iter().map(|(name, entry)| match entry {
            Entry::Object(object) => (name, Property::Object(object)),
            Entry::Field(id) => (name, Property::Field(definition(id))),
            Entry::MultiField(id) => (name, Property::MultiField(definition(id))),
        });
        Definitions { root: mapping.root, properties: properties.collect() }
    }
}

/// The full name of the object or field that holds `name`, unless that is the root.
fn parent_of(name: &str) -> Option<&str> {
    name.rsplit_once('.').map(|(parent, _)| parent)
}
