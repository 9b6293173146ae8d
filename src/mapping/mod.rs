//! Turns JSON documents into typed fields.
//!
//! A [`Mapping`] is an index's schema. It is kept flat: every object and field goes by its full,
//! dotted name, so `{"a": {"b": 1}}` and `{"a.b": 1}` mean the same. It only grows, by merging a
//! [`MappingUpdate`], and a field's [`FieldId`] is its place in the order of arrival. So whatever
//! was indexed under an older mapping is still right under a newer one.
//!
//! [`Mapping::parse`] reduces a source to a [`Document`] of four kinds of value: text, keywords,
//! 64-bit numbers and addresses. The engine knows nothing of dates, floats, points or spans: a
//! [`MappedField`] translates queries into stored values, and stored values back into JSON.
//!
//! Each nested object becomes a row of its own, which the engine stores before its document.

mod address;
mod capabilities;
mod checks;
mod completion;
mod date;
mod decimal;
mod definition;
mod distance;
mod document;
mod dynamic;
mod field;
mod field_update;
mod geo;
mod json;
mod merge;
mod number;
mod parameters;
mod parser;
mod query;
mod render;
mod rows;
mod scalar;
mod source;
mod span;
mod template;
#[cfg(test)]
mod tests;
mod text;
mod update;
mod values;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub(crate) use address::{parse_address, parse_address_block};
pub(crate) use capabilities::Capabilities;
pub(crate) use completion::Completion;
pub(crate) use date::{DateFormat, Now, Resolution, Rounding, parse_time_zone};
pub(crate) use decimal::DecimalFormat;
use definition::{FieldDefinition, ObjectDefinition, Property, RootDefinition};
pub(crate) use distance::{DistanceUnit, parse_distance};
pub(crate) use document::{Document, FieldValue, Item};
pub(crate) use field::{FieldId, FieldType, MappedField, Storage};
pub(crate) use geo::GeoPoint;
pub(crate) use number::NumberType;
pub(crate) use parser::Parsed;
pub(crate) use query::{Matching, RangeRequest, ValueFormat};
pub(crate) use source::objects_at;
pub(crate) use span::{Relation, SpanFilter};
pub(crate) use update::MappingUpdate;

use crate::error::{ErrorKind, Result};
use crate::wildcard;

const IGNORED: &str = "_ignored";
/// Holds a document's label. Queries also find it as `_type`, unless that is a field of the user's.
pub(crate) const TYPE: &str = "_mapping_type";
/// The type of a document that has no label. A request that names it means any type.
pub(crate) const NO_TYPE: &str = "_doc";
const TIMESTAMP: &str = "@timestamp";

/// The objects and fields of an index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Definitions", into = "Definitions")]
pub(crate) struct Mapping {
    root: RootDefinition,
    /// By full name, in order of arrival: a parent comes before its children.
    entries: IndexMap<String, Entry, RandomState>,
    fields: Vec<MappedField>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Entry {
    Object(ObjectDefinition),
    /// With the hidden field that marks its rows.
    Nested(ObjectDefinition, FieldId),
    Field(FieldId),
    MultiField(FieldId),
    Alias(FieldId),
}

impl Entry {
    fn field(self) -> Option<FieldId> {
        match self {
            Entry::Field(id) | Entry::MultiField(id) | Entry::Alias(id) => Some(id),
            Entry::Object(_) | Entry::Nested(..) => None,
        }
    }
}

/// A mapping as it is stored, and as it is merged. The order of `properties` gives the ids.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Definitions {
    root: RootDefinition,
    #[serde(with = "indexmap::map::serde_seq")]
    properties: IndexMap<String, Property>,
}

impl Mapping {
    /// Every field, with multi-fields and the hidden ones: `_ignored`, the label, and one for each nested
    /// object. A field's place is its id, and never changes.
    pub fn fields(&self) -> &[MappedField] {
        &self.fields
    }

    /// The field or multi-field of this full name, or the one that an alias stands for. An object
    /// is not a field.
    pub fn field(&self, name: &str) -> Option<&MappedField> {
        let id = match self.entries.get(name) {
            Some(entry) => entry.field(),
            None if name == TYPE || name == "_type" => Some(FieldId::TYPE),
            None => (name == IGNORED).then_some(FieldId::IGNORED),
        };
        id.map(|id| self.field_by_id(id))
    }

    pub fn field_by_id(&self, id: FieldId) -> &MappedField {
        &self.fields[id.0 as usize]
    }

    /// The hidden field of the nested object at `path`.
    pub fn nested(&self, path: &str) -> Option<&MappedField> {
        match self.entries.get(path)? {
            Entry::Nested(_, id) => Some(self.field_by_id(*id)),
            _ => None,
        }
    }

    /// The names that fit a pattern, those of aliases too, each with its field.
    pub fn fields_matching<'a, 'p>(
        &'a self,
        pattern: &'p str,
    ) -> impl Iterator<Item = (&'a str, &'a MappedField)> + use<'a, 'p> {
        self.named_fields().filter(move |(name, _)| wildcard::matches(pattern, name))
    }

    /// The fields at any depth inside an object.
    pub fn fields_under<'a, 'p>(
        &'a self,
        object: &'p str,
    ) -> impl Iterator<Item = &'a MappedField> + use<'a, 'p> {
        let is_inside = move |name| source::path_inside(name, object).is_some();
        self.named_fields().filter_map(move |(name, field)| is_inside(name).then_some(field))
    }

    pub fn routing_required(&self) -> bool {
        self.root.routing_required == Some(true)
    }

    /// Whether users may read documents' sources, or build on them in an update.
    pub fn source_enabled(&self) -> bool {
        self.root.source_enabled != Some(false)
    }

    /// The patterns of what users may read of a source, and of what they may not.
    pub fn source_filter(&self) -> (&[String], &[String]) {
        (&self.root.source_includes, &self.root.source_excludes)
    }

    fn check_timestamp(&self, document: &Document) -> Result<()> {
        if !self.root.timestamp_required {
            return Ok(());
        }
        let dates =
            self.field(TIMESTAMP).filter(|it| matches!(it.field_type(), FieldType::Date(..)));
        let is_timestamp = |item: &Item| matches!(item, Item::Value(id, _) if dates.is_some_and(|it| it.id == *id));
        let problem = match document.items().filter(is_timestamp).count() {
            0 => "is missing",
            1 => return Ok(()),
            _ => "encountered multiple values",
        };
        let reason = format!("data stream timestamp field [{TIMESTAMP}] {problem}");
        Err(ErrorKind::DocumentParsing.because(reason))
    }

    fn named_fields(&self) -> impl Iterator<Item = (&str, &MappedField)> {
        let entries = self.entries.iter();
        entries.filter_map(|(name, entry)| Some((name.as_str(), self.field_by_id(entry.field()?))))
    }

    /// The nearest nested object above `name`.
    fn scope_of(&self, name: &str) -> Option<FieldId> {
        ancestors(name).find_map(|object| Some(self.nested(object)?.id))
    }

    fn add_field(&mut self, name: &str, definition: FieldDefinition) -> FieldId {
        let id = FieldId(self.fields.len() as u32);
        let scope = self.scope_of(name);
        self.fields.push(MappedField { scope, ..MappedField::new(id, name, definition) });
        id
    }

    fn add_multi_field(&mut self, name: &str, definition: FieldDefinition) -> FieldId {
        let id = self.add_field(name, definition);
        if let Some(owner) = parent_of(name).and_then(|parent| Some(self.field(parent)?.id)) {
            self.fields[owner.0 as usize].multi_fields.push(id);
            self.fields[id.0 as usize].owner = Some(owner);
        }
        id
    }

    fn link_copies(&mut self) {
        let mut copies = Vec::new();
        for field in &self.fields {
            let targets = field.definition.copy_to.iter().filter_map(|name| self.field(name));
            copies.extend(targets.map(|target| (field.id, target.id)));
        }
        for (origin, target) in copies {
            self.fields[target.0 as usize].copied_from.push(origin);
        }
    }
}

impl Default for Mapping {
    fn default() -> Mapping {
        Definitions::default().into()
    }
}

impl From<Definitions> for Mapping {
    fn from(Definitions { root, properties }: Definitions) -> Mapping {
        let mut mapping = Mapping { root, entries: IndexMap::default(), fields: Vec::new() };
        mapping.add_field(IGNORED, FieldDefinition::new(FieldType::Keyword));
        mapping.add_field(TYPE, FieldDefinition::new(FieldType::Keyword));
        let mut aliases = Vec::new();
        for (name, property) in properties {
            let entry = match property {
                Property::Object(object) if object.nesting.is_some() => {
                    let marker = FieldDefinition::new(FieldType::Nested);
                    Entry::Nested(object, mapping.add_field(&name, marker))
                }
                Property::Object(object) => Entry::Object(object),
                Property::Field(field) => Entry::Field(mapping.add_field(&name, *field)),
                Property::MultiField(field) => {
                    Entry::MultiField(mapping.add_multi_field(&name, *field))
                }
                // It keeps its place until its field, which may come later, has an id.
                Property::Alias(path) => {
                    aliases.push((mapping.entries.len(), path));
                    Entry::Alias(FieldId::IGNORED)
                }
            };
            mapping.entries.insert(name, entry);
        }
        for (place, path) in aliases {
            let target = mapping.field(&path).expect("a merge has checked the alias");
            mapping.entries[place] = Entry::Alias(target.id);
        }
        mapping.link_copies();
        mapping
    }
}

impl From<Mapping> for Definitions {
    fn from(Mapping { root, entries, fields }: Mapping) -> Definitions {
        let definition = |id: FieldId| Box::new(fields[id.0 as usize].definition.clone());
        let properties = entries.into_iter().map(|(name, entry)| match entry {
            Entry::Object(object) | Entry::Nested(object, _) => (name, Property::Object(object)),
            Entry::Field(id) => (name, Property::Field(definition(id))),
            Entry::MultiField(id) => (name, Property::MultiField(definition(id))),
            Entry::Alias(id) => (name, Property::Alias(fields[id.0 as usize].name.clone())),
        });
        Definitions { root, properties: properties.collect() }
    }
}

/// The full names of all that holds `name`, from the nearest outwards.
fn ancestors(name: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(parent_of(name), |name| parent_of(name))
}

/// The full name of the object or field that holds `name`, unless that is the root.
fn parent_of(name: &str) -> Option<&str> {
    name.rsplit_once('.').map(|(parent, _)| parent)
}
