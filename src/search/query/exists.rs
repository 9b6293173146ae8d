//! `exists`: the documents with a value in a field, in any field of an object, or in any field
//! that a pattern names.

use serde::Deserialize;

use super::QueryType;
use super::resolver::{Field, Resolver};
use crate::error::Result;
use crate::mapping::MappedField;
use crate::search::criterion::Criterion;
use crate::wildcard;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExistsQuery {
    field: String,
}

impl QueryType for ExistsQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        exists(resolver, &self.field)
    }
}

pub(super) fn exists<'a>(resolver: &Resolver<'a, '_>, name: &str) -> Result<Criterion<'a>> {
    if matches!(name, "_seq_no" | "_version") {
        return Ok(Criterion::Everything);
    }
    let mapping = resolver.job.mapping();
    let mut fields: Vec<&MappedField> = match resolver.field(name)? {
        Field::Id | Field::Index => return Ok(Criterion::Everything),
        Field::Routing => return Ok(Criterion::Routings(None)),
        Field::Mapped(field) => vec![field],
        Field::Unmapped if wildcard::is_pattern(name) => {
            mapping.fields_matching(name).map(|(_, field)| field).collect()
        }
        Field::Unmapped => mapping.fields_under(name).collect(),
    };
    fields.retain(|field| field.is_searchable());
    resolver.spend_clauses(fields.len())?;
    let options = fields.into_iter().map(Criterion::Exists).collect();
    Ok(Criterion::best_of(options, 0.0).map_or(Criterion::Nothing, Criterion::constant))
}
