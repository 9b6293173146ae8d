//! `terms` and `ids`: the documents that hold any of several exact values.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::QueryType;
use super::resolver::{Field, Resolver};
use super::syntax::{Scalar, only_field};
use crate::error::{Error, Result};
use crate::search::criterion::Criterion;

#[derive(Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub(super) struct TermsQuery {
    field: String,
    source: Source,
}

enum Source {
    Listed(Scalars),
    /// In a document, which the coordinator has fetched.
    Lookup(Lookup),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Lookup {
    index: String,
    id: Scalar,
    path: String,
    routing: Option<Scalar>,
}

/// An array of them, or one.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
struct Scalars(Vec<Value>);

impl TryFrom<Value> for Scalars {
    type Error = &'static str;

    fn try_from(json: Value) -> Result<Scalars, Self::Error> {
        let values = match json {
            Value::Array(values) => values,
            one => vec![one],
        };
        let checked = values.into_iter().map(|value| Scalar::try_from(value).map(|it| it.0));
        checked.collect::<Result<_, _>>().map(Scalars)
    }
}

impl TryFrom<Map<String, Value>> for TermsQuery {
    type Error = String;

    fn try_from(entries: Map<String, Value>) -> Result<TermsQuery, String> {
        let (field, values) = only_field(entries)?;
        let source = match values {
            Value::Array(_) => Scalars::try_from(values).map(Source::Listed).map_err(str::to_owned),
            Value::Object(_) => Lookup::deserialize(values)
                .map(Source::Lookup)
                .map_err(|why| format!("a lookup: {why}")),
            _ => Err("expected an array of values, or a lookup".to_owned()),
        };
        Ok(TermsQuery { source: source.map_err(|why| format!("on [{field}]: {why}"))?, field })
    }
}

impl QueryType for TermsQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        let values = match &self.source {
            Source::Listed(values) => &values.0[..],
            Source::Lookup(Lookup { index, id, path, routing }) => {
                let routing = routing.as_ref().map(Scalar::text);
                resolver.job.looked_up(index, &id.text(), path, routing.as_deref())?
            }
        };
        let (count, limit) = (values.len(), resolver.job.settings().max_terms_count);
        if count > limit {
            return Err(Error::illegal_argument(format!(
                "the [terms] query has [{count}] values, and [index.max_terms_count] allows [{limit}]"
            )));
        }
        resolver.any_value(resolver.field(&self.field)?, values)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct IdsQuery {
    #[serde(default)]
    values: Scalars,
}

impl QueryType for IdsQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        resolver.any_value(Field::Id, &self.values.0)
    }
}
