//! The query DSL.
//!
//! Each type of query is a serde struct that resolves into a [`Criterion`] for one index. A new
//! type needs such a struct, and a line in [`read_type`]. `boost` and `_name` are taken care of here.

mod across_fields;
mod boolean;
mod compound;
mod exists;
mod field_list;
mod function_score;
mod fuzzy;
mod geo;
mod match_all;
mod match_text;
mod minimum_should_match;
mod multi_match;
mod nested;
mod patterns;
mod query_string;
mod range;
mod resolver;
mod script;
mod simple_query_string;
mod syntax;
mod term;
mod terms;
#[cfg(test)]
mod tests;
mod text;

use serde::Deserialize;
use serde_json::Value;

pub(super) use self::fuzzy::Fuzziness;
use self::resolver::Resolver;
pub(crate) use self::syntax::Loose;
use self::syntax::{Body, Boost};
pub(super) use self::syntax::{Scalar, one_or_many};
use super::Job;
use super::criterion::Criterion;
use super::matching::BoxedPlan;
use super::view::Level;
use crate::error::Result;

/// A query that has passed its syntax check.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Query {
    typed: Box<dyn QueryType>,
    boost: Boost,
    name: Option<String>,
    /// Whether it takes no longer to resolve than to read.
    pub(super) is_plain: bool,
}

trait QueryType: Send + Sync {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>>;

    /// Whether it only combines queries that are plain.
    fn has_plain_clauses(&self) -> bool {
        false
    }
}

const PLAIN_TYPES: [&str; 9] =
    ["exists", "ids", "match", "match_all", "match_none", "match_phrase", "range", "term", "terms"];

/// A query of the form `{"field": {options}}`.
trait FieldQuery: Send + Sync {
    fn resolve<'a>(&self, field: &str, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>>;
}

fn read_type(name: &str, body: &mut Body) -> Result<Box<dyn QueryType>, String> {
    match name {
        "bool" => body.read::<boolean::BoolQuery>(),
        "boosting" => body.read::<compound::BoostingQuery>(),
        "constant_score" => body.read::<compound::ConstantScoreQuery>(),
        "dis_max" => body.read::<compound::DisMaxQuery>(),
        "exists" => body.read::<exists::ExistsQuery>(),
        "function_score" => body.read::<function_score::FunctionScoreQuery>(),
        "fuzzy" => body.read_on_field::<fuzzy::FuzzyQuery>(Some("value")),
        "geo_bounding_box" => body.read::<geo::BoundingBoxQuery>(),
        "geo_distance" => body.read::<geo::DistanceQuery>(),
        "ids" => body.read::<terms::IdsQuery>(),
        "match" => body.read_on_field::<match_text::MatchQuery>(Some("query")),
        "match_all" => body.read::<match_all::MatchAllQuery>(),
        "match_bool_prefix" => body.read_on_field::<match_text::BoolPrefixQuery>(Some("query")),
        "match_none" => body.read::<match_all::MatchNoneQuery>(),
        "match_phrase" => body.read_on_field::<match_text::PhraseQuery>(Some("query")),
        "match_phrase_prefix" => body.read_on_field::<match_text::PhrasePrefixQuery>(Some("query")),
        "multi_match" => body.read::<multi_match::MultiMatchQuery>(),
        "nested" => body.read::<nested::NestedQuery>(),
        "prefix" => body.read_on_field::<patterns::PrefixQuery>(Some("value")),
        "query_string" => body.read::<query_string::QueryStringQuery>(),
        "range" => body.read_on_field::<range::RangeQuery>(None),
        "regexp" => body.read_on_field::<patterns::RegexpQuery>(Some("value")),
        "script" => body.read::<script::ScriptQuery>(),
        "script_score" => body.read::<script::ScriptScoreQuery>(),
        "simple_query_string" => body.read::<simple_query_string::SimpleQueryStringQuery>(),
        "term" => body.read_on_field::<term::TermQuery>(Some("value")),
        "terms" => body.read::<terms::TermsQuery>(),
        "wildcard" => body.read_on_field::<patterns::WildcardQuery>(Some("value")),
        _ => Err(format!("unknown query [{name}]: Keelson does not support it")),
    }
}

impl TryFrom<Value> for Query {
    type Error = String;

    fn try_from(json: Value) -> Result<Query, String> {
        let Value::Object(entries) = json else {
            return Err("expected a query: an object with the query's type as its only key".into());
        };
        let mut entries = entries.into_iter();
        let (name, body) = entries.next().ok_or("query malformed, empty clause found")?;
        if let Some((other, _)) = entries.next() {
            return Err(format!(
                "[{name}] malformed query: [{other}] stands beside it, but a query has one key"
            ));
        }
        let mut body = Body::new(&name, body);
        let typed = read_type(&name, &mut body)?;
        let is_plain = PLAIN_TYPES.contains(&name.as_str()) || typed.has_plain_clauses();
        Ok(Query { typed, boost: body.boost, name: body.query_name, is_plain })
    }
}

impl Default for Query {
    fn default() -> Query {
        let typed = Box::new(match_all::MatchAllQuery {});
        Query { typed, boost: Boost::default(), name: None, is_plain: true }
    }
}

impl Query {
    pub(super) fn nothing() -> Query {
        Query { typed: Box::new(match_all::MatchNoneQuery {}), ..Query::default() }
    }

    /// `level` says which rows it is about.
    pub(super) fn resolve<'a>(&'a self, job: &Job<'a>, level: Level) -> Result<Criterion<'a>> {
        self.resolve_in(&Resolver::new(job, level))
    }

    pub(super) fn plan<'a>(
        &'a self,
        job: &Job<'a>,
        level: Level,
        scored: bool,
    ) -> Result<BoxedPlan> {
        self.resolve(job, level)?.plan(job, if scored { 1.0 } else { 0.0 })
    }

    fn resolve_in<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        let criterion = resolver.deeper(&|| self.typed.resolve(resolver))?.boosted(self.boost.0);
        Ok(match &self.name {
            Some(name) => Criterion::Named(name, Box::new(criterion)),
            None => criterion,
        })
    }
}

fn resolve_all<'a>(
    queries: &'a [Query],
    resolver: &Resolver<'a, '_>,
) -> Result<Vec<Criterion<'a>>> {
    queries.iter().map(|query| query.resolve_in(resolver)).collect()
}
