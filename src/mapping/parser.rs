//! Matches a document's values with the fields of a mapping.
//!
//! A document with new fields yields only the update that maps them. The caller has that committed
//! and parses again, so a document is always indexed under a mapping that the cluster agrees on.
//! The first pass still checks every value: a document that would be refused maps nothing.

use bytes::Bytes;

use super::definition::{
    Dynamic, FieldDefinition, ObjectDefinition, Property, check_name, is_metadata_field, name_parts,
};
use super::document::DocumentBuilder;
use super::dynamic::{guess_field, keyword_of_text};
use super::merge::{check_depth, check_field_count};
use super::scalar::{Scalar, preview};
use super::{
    Definitions, Document, Entry, FieldId, FieldType, FieldValue, MappedField, Mapping,
    MappingUpdate, json,
};
use crate::analysis::POSITION_GAP;
use crate::error::{Error, ErrorKind, Result};
use crate::settings::IndexSettings;

/// Lucene's limit, kept so that the same documents are accepted.
const MAX_KEYWORD_BYTES: usize = 32766;

/// Bounds the sum over all values of their length and a position gap. A token takes at least a
/// byte, so positions fit a `u32`, and `copy_to` and multi-fields cannot multiply without end.
const MAX_WEIGHT: usize = 1 << 30;

#[derive(Debug)]
pub(crate) enum Parsed {
    Document(Document),
    /// Merge this into the mapping, and parse again.
    NeedsMapping(MappingUpdate),
}

impl Mapping {
    pub fn parse(&self, mut source: Bytes, settings: &IndexSettings) -> Result<Parsed> {
        // The source is later copied into responses, where a byte order mark is not JSON.
        if let Some(rest) = source.strip_prefix("\u{feff}".as_bytes()) {
            source = source.slice_ref(rest);
        }
        let mut parser = Parser {
            mapping: self,
            settings,
            path: String::with_capacity(64),
            document: DocumentBuilder::new(&source),
            weight: 0,
            added: Definitions::default(),
        };
        let root = parser.root();
        json::walk(&source, &mut parser, root)?;
        if parser.added.properties.is_empty() {
            return Ok(Parsed::Document(parser.document.finish()));
        }
        Ok(Parsed::NeedsMapping(MappingUpdate { definitions: parser.added, is_dynamic: true }))
    }
}

/// What the mapping has where a value is. `name_end` cuts its full name from [`Parser::path`].
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// Nothing here, or inside, is indexed.
    Ignored,
    Object {
        name_end: usize,
        dynamic: Dynamic,
    },
    Field(FieldId),
    /// To be mapped as whatever it turns out to hold.
    New {
        name_end: usize,
    },
}

pub(super) struct Parser<'a> {
    mapping: &'a Mapping,
    settings: &'a IndexSettings,
    /// The full name of the latest key.
    path: String,
    document: DocumentBuilder<'a>,
    weight: usize,
    added: Definitions,
}

impl<'a> Parser<'a> {
    /// An object starts at `place`. Returns the place to look its members up in.
    pub fn object(&mut self, place: Place) -> Result<Place> {
        match place {
            Place::Ignored | Place::Object { .. } => Ok(place),
            Place::Field(id) => {
                let field = self.mapping.field_by_id(id);
                Err(unfit(&field.name, &field.definition, "it is given an object"))
            }
            Place::New { name_end } => {
                check_depth(&self.path[..name_end], self.settings.depth_limit).map_err(refused)?;
                let name = self.path[..name_end].to_owned();
                self.add(&name, Property::Object(ObjectDefinition::default()))?;
                Ok(Place::Object { name_end, dynamic: Dynamic::True })
            }
        }
    }

    /// The place of an object's member. Each dot in `key` opens another object.
    pub fn member(&mut self, object: Place, key: &str, is_null: bool) -> Result<Place> {
        if !key.as_bytes().contains(&b'.') {
            return self.child(object, key);
        }
        let mut place = object;
        for part in name_parts(key) {
            // A null is no reason to map its parents, or to object to what they are.
            if is_null && !matches!(place, Place::Object { .. }) {
                return Ok(Place::Ignored);
            }
            let parent = self.object(place)?;
            place = self.child(parent, part)?;
        }
        Ok(place)
    }

    /// Takes a string, number or boolean, or `None` for `null`.
    pub fn scalar(&mut self, place: Place, scalar: Option<&Scalar<'a>>) -> Result<()> {
        self.index(place, scalar)?;
        let Place::Field(id) = place else { return Ok(()) };
        // Copies are not copied on, so fields may name each other.
        for target in &self.mapping.field_by_id(id).definition.copy_to {
            let path = std::mem::take(&mut self.path);
            let target = self.member(self.root(), target, scalar.is_none())?;
            self.index(target, scalar)?;
            self.path = path;
        }
        Ok(())
    }

    fn root(&self) -> Place {
        object_place(self.mapping.root.object, 0, Dynamic::True)
    }

    fn child(&mut self, parent: Place, key: &str) -> Result<Place> {
        let Place::Object { name_end: parent_end, dynamic } = parent else {
            return Ok(Place::Ignored);
        };
        self.path.truncate(parent_end);
        if parent_end > 0 {
            self.path.push('.');
        }
        self.path.push_str(key);
        let name = &self.path;
        match (self.mapping.entries.get(name), dynamic) {
            (Some(Entry::Field(id) | Entry::MultiField(id)), _) => Ok(Place::Field(*id)),
            (Some(Entry::Object(object)), _) => Ok(object_place(*object, name.len(), dynamic)),
            (None, _) if is_metadata_field(name) => Err(ErrorKind::DocumentParsing.because(
                format!("Field [{name}] is a metadata field and cannot be added inside a document"),
            )),
            (None, Dynamic::True) => {
                check_name(name).map_err(refused)?;
                Ok(Place::New { name_end: name.len() })
            }
            (None, Dynamic::False) => Ok(Place::Ignored),
            (None, Dynamic::Strict) => Err(ErrorKind::StrictDynamicMapping.because(format!(
                "mapping set to strict, dynamic introduction of [{}] within [{}] is not allowed",
                preview(key),
                if parent_end == 0 { "_doc" } else { &name[..parent_end] }
            ))),
        }
    }

    fn index(&mut self, place: Place, scalar: Option<&Scalar<'a>>) -> Result<()> {
        let mapping = self.mapping;
        match (place, scalar) {
            (Place::Field(id), _) => {
                let field = mapping.field_by_id(id);
                self.index_in(field, scalar)?;
                let mut multi_fields = field.multi_fields.iter();
                multi_fields.try_for_each(|id| self.index_in(mapping.field_by_id(*id), scalar))
            }
            (Place::Ignored, _) | (_, None) => Ok(()),
            (Place::New { name_end }, Some(scalar)) => self.add_field(name_end, scalar),
            (Place::Object { name_end, .. }, Some(scalar)) => Err(ErrorKind::DocumentParsing
                .because(format!(
                    "object mapping for [{}] needs an object, but found a concrete value: '{}'",
                    &self.path[..name_end],
                    preview(&scalar.text)
                ))),
        }
    }

    fn index_in(&mut self, field: &'a MappedField, scalar: Option<&Scalar<'a>>) -> Result<()> {
        let definition = &field.definition;
        let coerce = definition.coerce.unwrap_or(self.settings.coerce);
        let empty_is_null = coerce && matches!(definition.field_type, FieldType::Number(_));
        let Some(scalar) = scalar.filter(|scalar| !(empty_is_null && scalar.text.is_empty()))
        else {
            let Some(stand_in) = &definition.null_value else { return Ok(()) };
            return self.store(field, &stand_in.borrowed(), true);
        };
        self.store(field, scalar, coerce)
    }

    fn store(&mut self, field: &MappedField, scalar: &Scalar<'a>, coerce: bool) -> Result<()> {
        let definition = &field.definition;
        self.weight += scalar.text.len() + POSITION_GAP + 1;
        if self.weight > MAX_WEIGHT {
            return Err(unfit(&field.name, definition, "the document has too many values"));
        }
        match definition.convert(scalar, coerce) {
            Ok(FieldValue::Text(text)) => self.document.add_text(field.id, text),
            Ok(FieldValue::Keyword(keyword)) if is_above(keyword, definition.ignore_above) => {}
            Ok(FieldValue::Keyword(keyword)) if keyword.len() > MAX_KEYWORD_BYTES => {
                let why = format!(
                    "it is an immense term, above {MAX_KEYWORD_BYTES} bytes: see [ignore_above]"
                );
                return Err(unfit_value(&field.name, definition, scalar, &why));
            }
            Ok(FieldValue::Keyword(_)) => self.document.add_keyword(field.id, scalar.text.clone()),
            Ok(FieldValue::Number(number)) => self.document.add_number(field.id, number),
            Ok(FieldValue::Address(address)) => self.document.add_address(field.id, address),
            Err(_) if definition.ignore_malformed.unwrap_or(self.settings.ignore_malformed) => {}
            Err(why) => return Err(unfit_value(&field.name, definition, scalar, &why)),
        }
        Ok(())
    }

    fn add_field(&mut self, name_end: usize, scalar: &Scalar<'_>) -> Result<()> {
        let name = self.path[..name_end].to_owned();
        let field = guess_field(scalar, &self.mapping.root);
        if let Err(why) = field.convert(scalar, self.settings.coerce)
            && !self.settings.ignore_malformed
        {
            return Err(unfit_value(&name, &field, scalar, &why));
        }
        let is_text = field.field_type == FieldType::Text;
        self.add(&name, Property::Field(field))?;
        if is_text {
            self.add(&format!("{name}.keyword"), Property::MultiField(keyword_of_text()))?;
        }
        Ok(())
    }

    /// Fails if the document itself gives a name two types, as `[1, "a"]` does.
    fn add(&mut self, name: &str, property: Property) -> Result<()> {
        self.added.merge_property(name, property)?;
        let count = self.mapping.entries.len() + self.added.properties.len();
        check_field_count(count, self.settings).map_err(refused)
    }
}

fn object_place(object: ObjectDefinition, name_end: usize, inherited: Dynamic) -> Place {
    if !object.is_enabled() {
        return Place::Ignored;
    }
    Place::Object { name_end, dynamic: object.dynamic.unwrap_or(inherited) }
}

fn is_above(keyword: &str, limit: Option<u32>) -> bool {
    let Some(limit) = limit.map(|limit| limit as usize) else { return false };
    keyword.len() > limit && keyword.encode_utf16().nth(limit).is_some()
}

fn refused(cause: Error) -> Error {
    ErrorKind::DocumentParsing.because(format!("failed to parse: {cause}")).caused_by(cause)
}

fn unfit(name: &str, field: &FieldDefinition, why: &str) -> Error {
    let type_name = field.field_type.name();
    ErrorKind::DocumentParsing
        .because(format!("failed to parse field [{name}] of type [{type_name}]: {why}"))
}

fn unfit_value(name: &str, field: &FieldDefinition, scalar: &Scalar<'_>, why: &str) -> Error {
    unfit(name, field, &format!("{why}. Preview of field's value: '{}'", preview(&scalar.text)))
}
