//! `exists`: the documents with a value in a field, in any field of an object, or in any field
//! that a pattern names.

use std::ops::Bound::Unbounded;

use serde::Deserialize;

use super::planner::{Field, Planner};
use super::syntax::Boost;
use crate::error::Result;
use crate::mapping::MappedField;
use crate::search::matching::{self, BoxedPlan};
use crate::wildcard;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the options of [exists]")]
pub(super) struct ExistsQuery {
    field: String,
    #[serde(default)]
    boost: Boost,
}

impl ExistsQuery {
    pub fn plan(&self, planner: &Planner, boost: f32) -> Result<BoxedPlan> {
        Ok(matching::constant_score(self.filter(planner)?, self.boost.times(boost)?))
    }

    fn filter(&self, planner: &Planner) -> Result<BoxedPlan> {
        let (shard, name) = (planner.shard, self.field.as_str());
        if matches!(name, "_seq_no" | "_version") {
            return Ok(matching::everything());
        }
        let mapping = &shard.config.mapping;
        let fields: Vec<&MappedField> = match planner.field(name)? {
            Field::Id | Field::Index => return Ok(matching::everything()),
            Field::Routing => {
                return matching::listed(shard, |segment, list| {
                    list.add_terms_between(&*segment.routings()?, &Unbounded, &Unbounded)
                });
            }
            Field::Mapped(field) => vec![field],
            Field::Unmapped if wildcard::is_pattern(name) => mapping
                .fields()
                .iter()
                .filter(|field| wildcard::matches(name, &field.name))
                .collect(),
            Field::Unmapped => mapping.fields_under(name).collect(),
        };
        planner.spend_clauses(fields.len().saturating_sub(1))?;
        let searchable = fields.into_iter().filter(|field| field.is_searchable());
        let plans = searchable.map(|field| matching::has_value(shard, field));
        Ok(matching::at_least(1, plans.collect::<Result<_>>()?))
    }
}
