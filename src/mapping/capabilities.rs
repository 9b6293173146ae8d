//! What can be done with each name of a mapping, as `_field_caps` tells it.

use std::collections::BTreeMap;

use super::{Entry, FieldType, Mapping};

/// Each with whether it can be searched, and aggregated.
const METADATA: [(&str, bool, bool); 7] = [
    ("_id", true, false),
    ("_ignored", true, true),
    ("_index", true, false),
    ("_routing", true, false),
    ("_seq_no", false, false),
    ("_source", false, false),
    ("_version", false, false),
];

#[derive(Default)]
pub(crate) struct Capabilities<'a> {
    pub name: &'a str,
    pub type_name: &'static str,
    pub is_searchable: bool,
    pub is_aggregatable: bool,
    pub is_metadata: bool,
    pub is_object: bool,
    pub is_multi_field: bool,
    pub is_in_nested: bool,
    pub meta: Option<&'a BTreeMap<String, String>>,
}

impl Mapping {
    /// Of the metadata fields, and then of the objects and fields, each after its parent.
    pub fn capabilities(&self) -> impl Iterator<Item = Capabilities<'_>> {
        let metadata = METADATA.map(|(name, is_searchable, is_aggregatable)| Capabilities {
            name,
            type_name: name,
            is_searchable,
            is_aggregatable,
            is_metadata: true,
            ..Capabilities::default()
        });
        let mapped = self.entries.iter().map(|(name, entry)| self.capabilities_of(name, *entry));
        metadata.into_iter().chain(mapped)
    }

    fn capabilities_of<'a>(&'a self, name: &'a str, entry: Entry) -> Capabilities<'a> {
        let is_in_nested = self.scope_of(name).is_some();
        let common = Capabilities { name, is_in_nested, ..Capabilities::default() };
        let Some(field) = entry.field().map(|id| self.field_by_id(id)) else {
            let type_name =
                if let Entry::Nested(..) = entry { FieldType::Nested.name() } else { "object" };
            return Capabilities { type_name, is_object: true, ..common };
        };
        Capabilities {
            type_name: field.field_type().name(),
            is_searchable: field.definition.index,
            is_aggregatable: field.has_doc_values(),
            is_multi_field: matches!(entry, Entry::MultiField(_)),
            meta: Some(&field.definition.meta),
            ..common
        }
    }
}
