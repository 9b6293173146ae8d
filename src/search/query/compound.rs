//! `constant_score`, `dis_max` and `boosting`, which give other queries' matches new scores.

use serde::Deserialize;

use super::syntax::{Boost, TieBreaker, one_or_many};
use super::{Query, QueryType, Resolver, resolve_all};
use crate::error::Result;
use crate::search::criterion::{Criterion, Function, FunctionScore};
use crate::search::matching::Blend;
use crate::search::matching::formula::Formula;

/// The matches of a filter, each with the boost as its score.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ConstantScoreQuery {
    filter: Query,
}

impl QueryType for ConstantScoreQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        Ok(self.filter.resolve_in(resolver)?.constant())
    }

    fn has_plain_clauses(&self) -> bool {
        self.filter.is_plain
    }
}

/// The matches of any of the queries, with the best of their scores.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DisMaxQuery {
    #[serde(deserialize_with = "one_or_many")]
    queries: Vec<Query>,
    #[serde(default)]
    tie_breaker: TieBreaker,
}

impl QueryType for DisMaxQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        let options = resolve_all(&self.queries, resolver)?;
        Ok(Criterion::best_of(options, self.tie_breaker.0).unwrap_or(Criterion::Nothing))
    }
}

/// The matches of `positive`, with a lower score for those that also match `negative`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BoostingQuery {
    positive: Query,
    negative: Query,
    negative_boost: Boost,
}

impl QueryType for BoostingQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        let demotion = Function {
            filter: self.negative.resolve_in(resolver)?,
            formula: Formula::Constant(1.0),
            weight: self.negative_boost.0,
        };
        Ok(Criterion::FunctionScore(Box::new(FunctionScore {
            query: self.positive.resolve_in(resolver)?,
            functions: vec![demotion],
            blend: Blend::PRODUCT,
            boosts_functions: false,
            min_score: None,
        })))
    }
}
