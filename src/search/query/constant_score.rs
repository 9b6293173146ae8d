//! `constant_score`: the matches of a filter, each with the boost as its score.

use serde::Deserialize;

use super::syntax::Boost;
use super::{Clause, Planner};
use crate::error::Result;
use crate::search::matching::{self, BoxedPlan};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the options of [constant_score]")]
pub(super) struct ConstantScoreQuery {
    filter: Box<Clause>,
    #[serde(default)]
    boost: Boost,
}

impl ConstantScoreQuery {
    pub fn plan(&self, planner: &Planner, boost: f32) -> Result<BoxedPlan> {
        Ok(matching::constant_score(self.filter.plan(planner, 0.0)?, self.boost.times(boost)?))
    }
}
