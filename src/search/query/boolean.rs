//! `bool`: a combination of other queries.

use serde::Deserialize;

use super::minimum_should_match::MinimumShouldMatch;
use super::syntax::{Loose, one_or_many};
use super::{Query, QueryType, Resolver, resolve_all};
use crate::error::Result;
use crate::search::criterion::{Bool, Criterion};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct BoolQuery {
    #[serde(deserialize_with = "one_or_many")]
    must: Vec<Query>,
    #[serde(deserialize_with = "one_or_many")]
    filter: Vec<Query>,
    #[serde(deserialize_with = "one_or_many")]
    should: Vec<Query>,
    #[serde(deserialize_with = "one_or_many")]
    must_not: Vec<Query>,
    minimum_should_match: Option<Loose<MinimumShouldMatch>>,
    /// Whether `must_not` alone excludes from everything, as it does by default, or from nothing.
    adjust_pure_negative: Option<Loose<bool>>,
}

impl QueryType for BoolQuery {
    fn resolve<'a>(&'a self, resolver: &Resolver<'a, '_>) -> Result<Criterion<'a>> {
        if [&self.must, &self.filter, &self.should, &self.must_not].iter().all(|it| it.is_empty()) {
            return Ok(Criterion::Everything);
        }
        let rule = self.minimum_should_match.as_ref();
        let mut bool = Bool {
            must: resolve_all(&self.must, resolver)?,
            filter: resolve_all(&self.filter, resolver)?,
            should: resolve_all(&self.should, resolver)?,
            must_not: resolve_all(&self.must_not, resolver)?,
            minimum_should_match: rule.map_or(0, |rule| rule.0.of(self.should.len())),
        };
        if self.adjust_pure_negative.is_none_or(|adjusts| adjusts.0) {
            bool.allow_pure_negative();
        }
        Ok(Criterion::Bool(bool))
    }

    fn has_plain_clauses(&self) -> bool {
        let clauses = [&self.must, &self.filter, &self.should, &self.must_not];
        clauses.into_iter().flatten().all(|clause| clause.is_plain)
    }
}
