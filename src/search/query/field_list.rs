//! The fields of a query that searches several: names and patterns, each with a boost as in `title^2`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::resolver::{Field, Resolver};
use super::syntax::Boost;
use crate::error::{Error, Result};
use crate::mapping::{FieldType, MappedField};
use crate::wildcard;

/// A field that exists, and its boost.
pub(super) type Target<'a> = (Field<'a>, f32);

/// An empty one stands for the index's default fields.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct FieldList(BTreeMap<String, f32>);

impl TryFrom<Value> for FieldList {
    type Error = String;

    fn try_from(json: Value) -> Result<FieldList, String> {
        let entries = if json.is_string() { Value::Array(vec![json]) } else { json };
        FieldList::parse(&Vec::deserialize(entries).map_err(|why| format!("[fields]: {why}"))?)
    }
}

impl FieldList {
    fn parse(entries: &[String]) -> Result<FieldList, String> {
        let parse = |entry: &String| match entry.split_once('^') {
            None => Ok((entry.clone(), 1.0)),
            Some((name, boost)) => match Boost::deserialize(Value::from(boost)) {
                Ok(boost) => Ok((name.to_owned(), boost.0)),
                Err(why) => Err(format!("in [{entry}]: {why}")),
            },
        };
        entries.iter().map(parse).collect::<Result<_, _>>().map(FieldList)
    }

    pub fn of(name: &str) -> FieldList {
        FieldList(BTreeMap::from([(name.to_owned(), 1.0)]))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn or_default(&self, resolver: &Resolver) -> Result<FieldList> {
        if !self.is_empty() {
            return Ok(self.clone());
        }
        FieldList::parse(&resolver.job.settings().default_fields).map_err(Error::illegal_argument)
    }

    /// Then a value will not suit them all, and a query is lenient unless it says otherwise.
    pub fn has_every_field(&self) -> bool {
        self.0.keys().any(|name| is_every_field(name))
    }

    /// A field with `suffix` after its name stands in for the one without.
    pub fn targets<'a>(
        &self,
        resolver: &Resolver<'a, '_>,
        suffix: Option<&str>,
    ) -> Result<Vec<Target<'a>>> {
        let mapping = resolver.job.mapping();
        let (mut mapped, mut targets) = (BTreeMap::new(), Vec::new());
        for (name, &boost) in &self.0 {
            resolver.job.budget.check()?;
            let fields: BTreeMap<_, _> = match resolver.field(name)? {
                Field::Mapped(field) => [(field.id, field)].into(),
                Field::Unmapped if is_every_field(name) || wildcard::is_pattern(name) => {
                    let matches =
                        mapping.fields_matching(if is_every_field(name) { "*" } else { name });
                    let suitable = matches
                        .filter(|(name, field)| !name.starts_with('_') && takes_words(field));
                    suitable.map(|(_, field)| (field.id, field)).collect()
                }
                Field::Unmapped => continue,
                metadata => {
                    targets.push((metadata, boost));
                    continue;
                }
            };
            let suffixed = |field: &'a MappedField| {
                let other =
                    suffix.and_then(|suffix| mapping.field(&format!("{}{suffix}", field.name)));
                other.unwrap_or(field).id
            };
            let mut ids: Vec<_> = fields.into_values().map(suffixed).collect();
            ids.sort_unstable();
            ids.dedup();
            ids.into_iter().for_each(|id| *mapped.entry(id).or_insert(1.0) *= boost);
        }
        let mapped =
            mapped.into_iter().map(|(id, boost)| (Field::Mapped(mapping.field_by_id(id)), boost));
        targets.extend(mapped);
        Ok(targets)
    }
}

/// `_all` is what older versions of Elasticsearch called it.
pub(super) fn is_every_field(name: &str) -> bool {
    matches!(name, "*" | "_all")
}

fn takes_words(field: &MappedField) -> bool {
    field.is_searchable()
        && !matches!(
            field.field_type(),
            FieldType::GeoPoint | FieldType::Binary | FieldType::Completion
        )
}
