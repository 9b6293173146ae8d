//! `range`: the documents with a value between two bounds.

use std::ops::Bound;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::FieldQuery;
use super::resolver::{Field, Resolver, unfit};
use super::syntax::Loose;
use crate::error::Result;
use crate::mapping::{RangeRequest, Relation};
use crate::search::criterion::Criterion;

/// Several keys set the same bound, and the last one counts. So they are read in order.
#[derive(Default, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub(super) struct RangeQuery {
    lower: Limit,
    upper: Limit,
    format: Option<String>,
    time_zone: Option<String>,
    relation: Relation,
}

#[derive(Default)]
struct Limit {
    /// Null for no limit.
    value: Value,
    is_excluded: bool,
}

impl Limit {
    fn bound(&self, field: Field, resolver: &Resolver) -> Result<Bound<Value>> {
        let value = match &self.value {
            Value::Null => return Ok(Bound::Unbounded),
            Value::String(text) => resolver.as_indexed(field, text)?.into(),
            other => other.clone(),
        };
        Ok(if self.is_excluded { Bound::Excluded(value) } else { Bound::Included(value) })
    }
}

impl TryFrom<Map<String, Value>> for RangeQuery {
    type Error = serde_json::Error;

    fn try_from(options: Map<String, Value>) -> Result<RangeQuery, serde_json::Error> {
        let mut range = RangeQuery::default();
        for (key, value) in options {
            match key.as_str() {
                "gt" | "gte" => range.lower = Limit { value, is_excluded: key == "gt" },
                "lt" | "lte" => range.upper = Limit { value, is_excluded: key == "lt" },
                "from" => range.lower.value = value,
                "to" => range.upper.value = value,
                "include_lower" => range.lower.is_excluded = !Loose::<bool>::deserialize(value)?.0,
                "include_upper" => range.upper.is_excluded = !Loose::<bool>::deserialize(value)?.0,
                "format" => range.format = Option::deserialize(value)?,
                "time_zone" => range.time_zone = Option::deserialize(value)?,
                "relation" => range.relation = Option::deserialize(value)?.unwrap_or_default(),
                _ => return Err(serde::de::Error::custom(format!("it does not support [{key}]"))),
            }
        }
        Ok(range)
    }
}

impl FieldQuery for RangeQuery {
    fn resolve<'a>(&self, field: &str, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        let field = resolver.field(field)?;
        let (lower, upper) =
            (self.lower.bound(field, resolver)?, self.upper.bound(field, resolver)?);
        let request = RangeRequest {
            lower: lower.as_ref(),
            upper: upper.as_ref(),
            format: self.format.as_deref(),
            time_zone: self.time_zone.as_deref(),
            relation: self.relation,
        };
        between(resolver, field, &request)
    }
}

pub(super) fn between<'a>(
    resolver: &Resolver<'a, '_>,
    field: Field<'a>,
    request: &RangeRequest,
) -> Result<Criterion<'a>> {
    let field = match field {
        Field::Mapped(field) => field,
        Field::Unmapped => return Ok(Criterion::Nothing),
        Field::Id | Field::Index | Field::Routing => {
            return Err(unfit(
                "[range] queries do not work on [_id], [_index] and [_routing]".into(),
            ));
        }
    };
    field.require_searchable()?;
    let criterion = if (request.lower, request.upper) == (Bound::Unbounded, Bound::Unbounded) {
        Criterion::Exists(field)
    } else {
        if field.has_plain_terms() {
            resolver.allow_expensive("[range] queries on [text] or [keyword] fields", "")?;
        }
        Criterion::Values(field, vec![field.range(request, &resolver.job.now)?])
    };
    resolver.spend_clauses(1).map(|()| criterion)
}
