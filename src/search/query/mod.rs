//! The query DSL.
//!
//! Each type of query is a serde struct in a file of its own, with a `plan` method that makes it
//! ready for one shard. A new type needs such a file, and a line in each `match` below.
//!
//! The JSON parser takes 128 levels at most, which bounds every recursion over a query.

mod boolean;
mod constant_score;
mod exists;
mod ids;
mod match_all;
mod match_phrase;
mod match_text;
mod minimum_should_match;
mod planner;
mod range;
mod syntax;
mod term;
mod terms;

use std::fmt;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use self::planner::Planner;
pub(crate) use self::syntax::Loose;
use self::syntax::OnField;
use super::matching::BoxedPlan;
use super::view::ShardView;
use crate::error::{ErrorKind, Result};

/// A query that has passed its syntax check. It travels between nodes as the user wrote it.
#[derive(Debug)]
pub(crate) struct Query {
    json: Box<str>,
    root: Clause,
}

impl Query {
    pub fn parse(json: &str) -> Result<Query> {
        let root = serde_json::from_str(json)
            .map_err(|error| ErrorKind::QueryParsing.because(format!("{error} of [query]")))?;
        Ok(Query { json: json.into(), root })
    }

    /// `now` is what dates count from, in milliseconds.
    pub(super) fn plan(&self, shard: &ShardView, now: i64, scored: bool) -> Result<BoxedPlan> {
        self.root.plan(&Planner::new(shard, now), if scored { 1.0 } else { 0.0 })
    }
}

impl Default for Query {
    fn default() -> Query {
        Query::parse(r#"{"match_all":{}}"#).expect("this is a query")
    }
}

impl Serialize for Query {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.json)
    }
}

impl<'de> Deserialize<'de> for Query {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Query, D::Error> {
        Query::parse(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

#[derive(Debug)]
enum Clause {
    Bool(boolean::BoolQuery),
    ConstantScore(constant_score::ConstantScoreQuery),
    Exists(exists::ExistsQuery),
    Ids(ids::IdsQuery),
    Match(Box<OnField<match_text::MatchQuery>>),
    MatchAll(match_all::MatchAllQuery),
    MatchNone(match_all::MatchNoneQuery),
    MatchPhrase(Box<OnField<match_phrase::MatchPhraseQuery>>),
    Range(Box<OnField<range::RangeQuery>>),
    Term(Box<OnField<term::TermQuery>>),
    Terms(terms::TermsQuery),
}

impl Clause {
    fn read<'de, A: MapAccess<'de>>(name: &str, body: &mut A) -> Result<Clause, A::Error> {
        match name {
            "bool" => body.next_value().map(Clause::Bool),
            "constant_score" => body.next_value().map(Clause::ConstantScore),
            "exists" => body.next_value().map(Clause::Exists),
            "ids" => body.next_value().map(Clause::Ids),
            "match" => body.next_value().map(Clause::Match),
            "match_all" => body.next_value().map(Clause::MatchAll),
            "match_none" => body.next_value().map(Clause::MatchNone),
            "match_phrase" => body.next_value().map(Clause::MatchPhrase),
            "range" => body.next_value().map(Clause::Range),
            "term" => body.next_value().map(Clause::Term),
            "terms" => body.next_value().map(Clause::Terms),
            _ => Err(de::Error::custom(format!(
                "unknown query [{name}]: Keelson does not support it"
            ))),
        }
    }

    /// `boost` is the product of the boosts around this clause, and zero in filter context.
    fn plan(&self, planner: &Planner, boost: f32) -> Result<BoxedPlan> {
        planner.spend_clauses(1)?;
        match self {
            Clause::Bool(query) => query.plan(planner, boost),
            Clause::ConstantScore(query) => query.plan(planner, boost),
            Clause::Exists(query) => query.plan(planner, boost),
            Clause::Ids(query) => query.plan(planner, boost),
            Clause::Match(on) => on.query.plan(&on.field, planner, boost),
            Clause::MatchAll(query) => query.plan(boost),
            Clause::MatchNone(query) => Ok(query.plan()),
            Clause::MatchPhrase(on) => on.query.plan(&on.field, planner, boost),
            Clause::Range(on) => on.query.plan(&on.field, planner, boost),
            Clause::Term(on) => on.query.plan(&on.field, planner, boost),
            Clause::Terms(query) => query.plan(planner, boost),
        }
    }
}

impl<'de> Deserialize<'de> for Clause {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Clause, D::Error> {
        deserializer.deserialize_map(ClauseVisitor)
    }
}

struct ClauseVisitor;

impl<'de> Visitor<'de> for ClauseVisitor {
    type Value = Clause;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a query: an object with the query's type as its only key")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Clause, A::Error> {
        let Some(name) = map.next_key::<String>()? else {
            return Err(de::Error::custom("query malformed, empty clause found"));
        };
        let clause = Clause::read(&name, &mut map)?;
        match map.next_key::<String>()? {
            None => Ok(clause),
            Some(other) => Err(de::Error::custom(format!(
                "[{name}] malformed query: [{other}] stands beside it, but a query has one key"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_what_is_wrong() {
        for (json, named) in [
            ("null", "a query"),
            (r#"{"fuzzy": {"a": "b"}}"#, "[fuzzy]"),
            (r#"{"match": {"a": {"query": "b", "fuzziness": 1}}}"#, "fuzziness"),
            (r#"{"match": {"a": "b", "c": "d"}}"#, "[a] and [c]"),
            (r#"{"match_all": {}, "size": 3}"#, "[size]"),
            (r#"{"bool": {"must": [{}]}}"#, "empty clause"),
            (r#"{"term": {"a": {"value": 1, "boost": -1}}}"#, "[boost]"),
            (r#"{"term": {"a": [1]}}"#, "string, number or boolean"),
            (r#"{"terms": {"a": {"index": "i", "id": "1", "path": "p"}}}"#, "lookup"),
        ] {
            let error = Query::parse(json).unwrap_err();
            assert_eq!(error.status(), 400);
            assert!(error.reason().contains(named), "{json}: {error}");
        }
    }

    #[test]
    fn nesting_is_bounded() {
        let nested = |depth: usize| {
            let (open, close) = (r#"{"bool":{"must":["#.repeat(depth), "]}}".repeat(depth));
            Query::parse(&format!(r#"{open}{{"match_all":{{}}}}{close}"#))
        };
        assert!(nested(30).is_ok());
        assert_eq!(nested(10_000).unwrap_err().status(), 400);
    }
}
