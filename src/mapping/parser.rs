//! Matches a document's values with the fields of a mapping.
//!
//! A document with new fields yields only the update that maps them. The caller has that committed
//! and parses again, so a document is always indexed under a mapping that the cluster agrees on.
//! The first pass still checks every value: a document that would be refused maps nothing.

use std::cell::OnceCell;

use bytes::Bytes;
use serde_json::Value;

use super::checks::{MAX_DEPTH, check_depth, check_field_count};
use super::definition::{
    Dynamic, FieldDefinition, ObjectDefinition, Property, check_name, is_metadata_field, name_parts,
};
use super::dynamic::{guess_field, keyword_of_text};
use super::rows::DocumentBuilder;
use super::scalar::{Scalar, preview};
use super::template::DynamicTemplate;
use super::values::{unfit, unfit_value};
use super::{
    Definitions, Document, Entry, FieldId, FieldType, Mapping, MappingUpdate, json, source,
};
use crate::error::{Error, ErrorKind, Result};
use crate::settings::IndexSettings;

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
        let mut parser = Parser::new(self, &source, settings);
        parser.run()?;
        if parser.added.properties.is_empty() {
            let document = parser.rows.finish();
            return self.check_timestamp(&document).map(|()| Parsed::Document(document));
        }
        let mut update = MappingUpdate { definitions: parser.added, is_dynamic: true };
        if parser.used_template {
            self.complete(&mut update, &source, settings)?;
        }
        Ok(Parsed::NeedsMapping(update))
    }

    /// What a template has mapped is passed over at first. So this tries the document under the
    /// mapping that it would make, which may show more new fields, one level further in.
    fn complete(
        &self,
        update: &mut MappingUpdate,
        source: &Bytes,
        settings: &IndexSettings,
    ) -> Result<()> {
        for _ in 0..=MAX_DEPTH {
            let trial = self.merge(update.clone(), settings).map_err(refused)?;
            let mut parser = Parser::new(&trial, source, settings);
            parser.run()?;
            if parser.added.properties.is_empty() {
                return Ok(());
            }
            update.definitions.properties.extend(parser.added.properties);
        }
        Err(refused(Error::illegal_argument("the dynamic templates keep adding fields")))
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
        /// The hidden field of a nested object.
        nested: Option<FieldId>,
    },
    Field(FieldId),
    /// A field that needs to see all of a value at once.
    Compound(FieldId),
    /// To be mapped as whatever it turns out to hold.
    New {
        name_end: usize,
    },
}

pub(super) struct Parser<'a> {
    pub mapping: &'a Mapping,
    pub settings: &'a IndexSettings,
    pub rows: DocumentBuilder<'a>,
    pub weight: usize,
    source: &'a Bytes,
    source_tree: OnceCell<Value>,
    /// The full name of the latest key.
    path: String,
    /// A copy goes to rows that are open, and opens none.
    is_copying: bool,
    added: Definitions,
    used_template: bool,
}

impl<'a> Parser<'a> {
    fn new(mapping: &'a Mapping, source: &'a Bytes, settings: &'a IndexSettings) -> Parser<'a> {
        Parser {
            mapping,
            settings,
            rows: DocumentBuilder::new(source),
            weight: 0,
            source,
            source_tree: OnceCell::new(),
            path: String::with_capacity(64),
            is_copying: false,
            added: Definitions::default(),
            used_template: false,
        }
    }

    fn run(&mut self) -> Result<()> {
        json::walk(self.source, self, self.root())
    }

    /// An object starts at `place`. Returns the place to look its members up in.
    pub fn object(&mut self, place: Place) -> Result<Place> {
        match place {
            Place::Object { nested: Some(id), .. } if !self.is_copying => {
                self.open_row(id).map(|()| place)
            }
            Place::Ignored | Place::Object { .. } => Ok(place),
            Place::Field(id) | Place::Compound(id) => {
                let field = self.mapping.field_by_id(id);
                Err(unfit(&field.name, &field.definition, "it is given an object"))
            }
            Place::New { name_end } => {
                let name = self.path[..name_end].to_owned();
                if self.add_by_template(&name, None)? {
                    return Ok(Place::Ignored);
                }
                check_depth(&name, self.settings.depth_limit).map_err(refused)?;
                self.add(&name, Property::Object(ObjectDefinition::default()))?;
                Ok(Place::Object { name_end, dynamic: Dynamic::True, nested: None })
            }
        }
    }

    /// An array starts at `place`. Returns the place of its elements.
    pub fn array(&mut self, place: Place) -> Result<Place> {
        let Place::New { name_end } = place else { return Ok(place) };
        // It may be one point, whose numbers must not pick a template of their own.
        let name = self.path[..name_end].to_owned();
        let made = self.template_for(&name, None).and_then(|it| it.instantiate(&name, None).ok());
        match made.as_ref().and_then(|made| made.properties.get(&name)) {
            Some(Property::Field(field)) if field.field_type.is_compound() => self.object(place),
            _ => Ok(place),
        }
    }

    /// The place of an object's member. Each dot in `key` opens another object.
    pub fn member(&mut self, object: Place, key: &str, is_null: bool) -> Result<Place> {
        if !key.as_bytes().contains(&b'.') {
            return self.child(object, key);
        }
        let mut place = object;
        for (depth, part) in name_parts(key).enumerate() {
            // A null is no reason to map its parents, to open their rows, or to object to them.
            if depth > 0 && is_null && !matches!(place, Place::Object { nested: None, .. }) {
                return Ok(Place::Ignored);
            }
            let parent = if depth > 0 { self.object(place)? } else { place };
            place = self.child(parent, part)?;
        }
        Ok(place)
    }

    /// Takes a string, number or boolean, or `None` for `null`.
    pub fn scalar(&mut self, place: Place, scalar: Option<&Scalar<'a>>) -> Result<()> {
        self.index(place, scalar)?;
        let Place::Field(id) = place else { return Ok(()) };
        self.copy(id, scalar.is_none(), &mut |parser, target| parser.index(target, scalar))
    }

    /// Takes all that a [`Place::Compound`] holds.
    pub fn compound(&mut self, id: FieldId, json: &Value) -> Result<()> {
        let field = self.mapping.field_by_id(id);
        let mut values = Vec::new();
        source::flatten(json, *field.field_type() == FieldType::GeoPoint, &mut values);
        for value in values {
            self.store_compound(field, value)?;
            self.copy(id, value.is_null(), &mut |parser, target| match (target, value) {
                (Place::Compound(id), _) => {
                    parser.store_compound(parser.mapping.field_by_id(id), value)
                }
                (_, Value::Array(_) | Value::Object(_)) => {
                    Err(unfit(&field.name, &field.definition, "[copy_to] cannot copy this form"))
                }
                _ => {
                    parser.index(target, Scalar::from_json(value).map(Scalar::into_owned).as_ref())
                }
            })?;
        }
        Ok(())
    }

    /// Null if the source is no JSON, which the walk will find out.
    pub fn source_tree(&self) -> &Value {
        self.source_tree.get_or_init(|| serde_json::from_slice(self.source).unwrap_or_default())
    }

    /// Copies are not copied on, so fields may name each other.
    #[inline]
    fn copy(
        &mut self,
        id: FieldId,
        is_null: bool,
        store: &mut dyn FnMut(&mut Self, Place) -> Result<()>,
    ) -> Result<()> {
        for target in &self.mapping.field_by_id(id).definition.copy_to {
            let path = std::mem::take(&mut self.path);
            self.is_copying = true;
            let target = self.member(self.root(), target, is_null)?;
            store(self, target)?;
            (self.path, self.is_copying) = (path, false);
        }
        Ok(())
    }

    fn root(&self) -> Place {
        object_place(self.mapping.root.object, 0, Dynamic::True, None)
    }

    fn open_row(&mut self, id: FieldId) -> Result<()> {
        let limit = self.settings.nested_objects_limit;
        if self.rows.nested_rows() >= limit {
            return Err(ErrorKind::DocumentParsing.because(format!(
                "The number of nested documents has exceeded the allowed limit of [{limit}]. This limit can be set by changing the [index.mapping.nested_objects.limit] index level setting."
            )));
        }
        if let Some(Entry::Nested(ObjectDefinition { nesting: Some(nesting), .. }, _)) =
            self.mapping.entries.get(&self.mapping.field_by_id(id).name)
        {
            self.rows.open_row(id, *nesting);
        }
        Ok(())
    }

    fn child(&mut self, parent: Place, key: &str) -> Result<Place> {
        let Place::Object { name_end: parent_end, dynamic, .. } = parent else {
            return Ok(Place::Ignored);
        };
        self.path.truncate(parent_end);
        if parent_end > 0 {
            self.path.push('.');
        }
        self.path.push_str(key);
        let (name, name_end) = (&self.path, self.path.len());
        match (self.mapping.entries.get(name).copied(), dynamic) {
            (Some(Entry::Field(id) | Entry::MultiField(id)), _) => {
                let is_compound = self.mapping.field_by_id(id).field_type().is_compound();
                Ok(if is_compound { Place::Compound(id) } else { Place::Field(id) })
            }
            (Some(Entry::Object(object)), _) => Ok(object_place(object, name_end, dynamic, None)),
            (Some(Entry::Nested(object, id)), _) => {
                Ok(object_place(object, name_end, dynamic, Some(id)))
            }
            (Some(Entry::Alias(_)), _) => Err(ErrorKind::DocumentParsing
                .because(format!("Cannot write to a field alias [{name}]."))),
            (None, _) if is_metadata_field(name) => Err(ErrorKind::DocumentParsing.because(
                format!("Field [{name}] is a metadata field and cannot be added inside a document"),
            )),
            (None, Dynamic::True) => {
                check_name(name).map_err(refused)?;
                Ok(Place::New { name_end })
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
        match (place, scalar) {
            (Place::Field(id) | Place::Compound(id), _) => self.store_scalar(id, scalar),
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

    fn add_field(&mut self, name_end: usize, scalar: &Scalar<'_>) -> Result<()> {
        let name = self.path[..name_end].to_owned();
        let field = guess_field(scalar, &self.mapping.root);
        if self.add_by_template(&name, Some(&field))? {
            return Ok(());
        }
        if let Err(why) = field.convert(scalar, self.settings.coerce)
            && !self.settings.ignore_malformed
        {
            return Err(unfit_value(&name, &field, &scalar.text, &why));
        }
        let is_text = field.field_type == FieldType::Text;
        self.add(&name, Property::Field(field.into()))?;
        if is_text {
            self.add(&format!("{name}.keyword"), Property::MultiField(keyword_of_text().into()))?;
        }
        Ok(())
    }

    /// Returns whether a template has dealt with the name. `guess` is `None` for an object.
    fn add_by_template(&mut self, name: &str, guess: Option<&FieldDefinition>) -> Result<bool> {
        if self.used_template && self.added.properties.contains_key(name) {
            return Ok(true);
        }
        let Some(template) = self.template_for(name, guess) else { return Ok(false) };
        self.used_template = true;
        for (name, property) in template.instantiate(name, guess).map_err(refused)?.properties {
            self.add(&name, property)?;
        }
        Ok(true)
    }

    fn template_for(
        &self,
        name: &str,
        guess: Option<&FieldDefinition>,
    ) -> Option<&'a DynamicTemplate> {
        let mut templates = self.mapping.root.dynamic_templates.iter().flatten();
        templates.find(|template| template.applies(name, guess))
    }

    /// Fails if the document itself gives a name two types, as `[1, "a"]` does.
    fn add(&mut self, name: &str, property: Property) -> Result<()> {
        self.added.merge_property(name, property)?;
        let count = self.mapping.entries.len() + self.added.properties.len();
        check_field_count(count, self.settings).map_err(refused)
    }
}

fn object_place(
    object: ObjectDefinition,
    name_end: usize,
    inherited: Dynamic,
    nested: Option<FieldId>,
) -> Place {
    if !object.is_enabled() {
        return Place::Ignored;
    }
    Place::Object { name_end, dynamic: object.dynamic.unwrap_or(inherited), nested }
}

fn refused(cause: Error) -> Error {
    ErrorKind::DocumentParsing.because(format!("failed to parse: {cause}")).caused_by(cause)
}
