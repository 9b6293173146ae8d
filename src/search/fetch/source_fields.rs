//! `fields` and `stored_fields`: values from the source, as their fields' types read them.
//!
//! The source is always kept, so a stored field needs no second copy of its values.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::nested::relative_name;
use super::{FetchOptions, FieldRequest, append};
use crate::error::{Error, Result};
use crate::mapping::{self, MappedField, Mapping};
use crate::search::{FetchedDocument, Job};
use crate::wildcard;

#[derive(Default)]
pub(super) struct SourceFields<'a> {
    wanted: Vec<Wanted<'a>>,
    stored: Vec<Wanted<'a>>,
    /// Patterns that also take values which no field maps.
    unmapped: Vec<&'a str>,
    metadata: Vec<&'a str>,
}

struct Wanted<'a> {
    name: &'a str,
    field: &'a MappedField,
    format: Option<&'a str>,
}

impl<'a> SourceFields<'a> {
    pub fn new(job: &Job<'a>, options: &FetchOptions<'a>) -> Result<SourceFields<'a>> {
        let (mapping, mut fields) = (job.mapping(), SourceFields::default());
        if !options.fields.is_empty() && !mapping.source_enabled() {
            return Err(Error::illegal_argument("[fields] needs [_source], which is disabled"));
        }
        let mut seen = BTreeSet::new();
        // Of two patterns for one field, the later gives the format.
        for FieldRequest(request) in options.fields.iter().rev() {
            job.budget.check()?;
            let (pattern, format) = (request.field.as_str(), request.format.as_deref());
            for (name, field) in mapping.fields_matching(pattern) {
                if seen.insert(name) {
                    field.check_format(format)?;
                    fields.wanted.push(Wanted { name, field, format });
                }
            }
            fields.unmapped.extend(request.include_unmapped.0.then_some(pattern));
            fields
                .metadata
                .extend(["_id", "_index", "_routing"].iter().filter(|it| **it == pattern));
        }
        fields.wanted.reverse();
        for pattern in options.stored_fields.iter().flat_map(|patterns| &patterns.0) {
            job.budget.check()?;
            for (name, field) in mapping.fields_matching(pattern) {
                if field.is_stored() && seen.insert(name) {
                    fields.stored.push(Wanted { name, field, format: None });
                }
            }
        }
        Ok(fields)
    }

    /// Whether the source need not be parsed.
    pub fn is_empty(&self) -> bool {
        self.wanted.is_empty() && self.stored.is_empty() && self.unmapped.is_empty()
    }

    /// `source` is an object of the nested field `within`, or the whole one.
    pub fn add_to(
        &self,
        fields: &mut Map<String, Value>,
        job: &Job,
        document: &FetchedDocument,
        source: &Value,
        within: Option<&MappedField>,
    ) -> Result<()> {
        for &name in &self.metadata {
            let value = match name {
                "_id" => document.id.as_deref(),
                "_routing" => document.routing.as_deref(),
                _ => Some(&*job.shard.config.index_name),
            };
            fields.extend(value.map(|value| (name.to_owned(), vec![value].into())));
        }
        let level = within.map(|nested| nested.id);
        for stored in self.stored.iter().filter(|stored| stored.field.scope == level) {
            append(fields, stored.name, stored.values(job, source, within)?);
        }
        let found = self.wanted_in(job, source, within)?;
        match within {
            None => fields.extend(found),
            Some(_) if found.is_empty() => {}
            Some(nested) => append(fields, &nested.name, vec![found.into()]),
        }
        if !self.unmapped.is_empty() {
            let mut path = within.map(|nested| nested.name.clone()).unwrap_or_default();
            self.add_unmapped(fields, job.mapping(), &mut path, source);
        }
        Ok(())
    }

    /// The values of nested objects stay together, as a list of objects under their field's name.
    fn wanted_in(
        &self,
        job: &Job,
        source: &Value,
        within: Option<&MappedField>,
    ) -> Result<Map<String, Value>> {
        let (mapping, level) = (job.mapping(), within.map(|nested| nested.id));
        let (mut fields, mut nested_fields) = (Map::new(), BTreeSet::new());
        for wanted in &self.wanted {
            if wanted.field.scope == level {
                append(
                    &mut fields,
                    relative_name(wanted.name, within),
                    wanted.values(job, source, within)?,
                );
                continue;
            }
            let scopes =
                std::iter::successors(wanted.field.scope, |&id| mapping.field_by_id(id).scope);
            nested_fields.extend(scopes.filter(|&id| mapping.field_by_id(id).scope == level));
        }
        for nested in nested_fields.into_iter().map(|id| mapping.field_by_id(id)) {
            let name = relative_name(&nested.name, within);
            for object in mapping::objects_at(source, name) {
                let inner = self.wanted_in(job, object, Some(nested))?;
                append(
                    &mut fields,
                    name,
                    Vec::from_iter((!inner.is_empty()).then(|| inner.into())),
                );
            }
        }
        Ok(fields)
    }

    fn add_unmapped(
        &self,
        fields: &mut Map<String, Value>,
        mapping: &Mapping,
        path: &mut String,
        json: &Value,
    ) {
        match json {
            Value::Null => {}
            _ if mapping.field(path).is_some() => {}
            Value::Array(items) => {
                items.iter().for_each(|item| self.add_unmapped(fields, mapping, path, item));
            }
            Value::Object(members) => {
                let parent = path.len();
                for (key, value) in members {
                    path.extend((parent > 0).then_some('.'));
                    path.push_str(key);
                    self.add_unmapped(fields, mapping, path, value);
                    path.truncate(parent);
                }
            }
            plain if self.unmapped.iter().any(|pattern| wildcard::matches(pattern, path)) => {
                append(fields, path, vec![plain.clone()]);
            }
            _ => {}
        }
    }
}

impl Wanted<'_> {
    fn values(
        &self,
        job: &Job,
        source: &Value,
        within: Option<&MappedField>,
    ) -> Result<Vec<Value>> {
        let values = job.mapping().source_values(self.field, source, within).into_iter();
        let show = |value| self.field.show(value, self.format, job.settings()).transpose();
        values.filter_map(show).collect()
    }
}
