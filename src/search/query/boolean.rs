//! `bool`: a combination of other queries.

use serde::Deserialize;

use super::minimum_should_match::MinimumShouldMatch;
use super::syntax::{Boost, Loose, one_or_many};
use super::{Clause, Planner};
use crate::error::Result;
use crate::search::matching::{self, BoxedPlan};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "the clauses of [bool]")]
pub(super) struct BoolQuery {
    #[serde(deserialize_with = "one_or_many")]
    must: Vec<Clause>,
    #[serde(deserialize_with = "one_or_many")]
    filter: Vec<Clause>,
    #[serde(deserialize_with = "one_or_many")]
    should: Vec<Clause>,
    #[serde(deserialize_with = "one_or_many")]
    must_not: Vec<Clause>,
    minimum_should_match: Option<Loose<MinimumShouldMatch>>,
    /// Whether `must_not` alone excludes from everything, as it does by default, or from nothing.
    adjust_pure_negative: Option<Loose<bool>>,
    boost: Boost,
}

impl BoolQuery {
    pub fn plan(&self, planner: &Planner, boost: f32) -> Result<BoxedPlan> {
        let boost = self.boost.times(boost)?;
        let plans = |clauses: &[Clause], boost| -> Result<Vec<BoxedPlan>> {
            clauses.iter().map(|clause| clause.plan(planner, boost)).collect()
        };
        let mut required = plans(&self.must, boost)?;
        required.extend(plans(&self.filter, 0.0)?);
        let optional = plans(&self.should, boost)?;
        let excluded = plans(&self.must_not, 0.0)?;

        if required.is_empty() && optional.is_empty() {
            if excluded.is_empty() {
                return Ok(matching::constant_score(matching::everything(), boost));
            }
            if matches!(self.adjust_pure_negative, Some(Loose(false))) {
                return Ok(matching::nothing());
            }
        }
        let asked = self.minimum_should_match.as_ref().map_or(0, |rule| rule.0.of(optional.len()));
        let only_optional = required.is_empty() && !optional.is_empty();
        let minimum = asked.max(only_optional.into());
        if minimum > 0 || (boost > 0.0 && !optional.is_empty()) {
            required.push(matching::at_least(minimum, optional));
        }
        if !excluded.is_empty() {
            required.push(matching::none_of(excluded));
        }
        Ok(matching::all_of(required))
    }
}
