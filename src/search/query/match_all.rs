//! `match_all` and `match_none`.

use serde::Deserialize;

use super::syntax::Boost;
use crate::error::Result;
use crate::search::matching::{self, BoxedPlan};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the options of [match_all]")]
pub(super) struct MatchAllQuery {
    #[serde(default)]
    boost: Boost,
}

impl MatchAllQuery {
    pub fn plan(&self, boost: f32) -> Result<BoxedPlan> {
        Ok(matching::constant_score(matching::everything(), self.boost.times(boost)?))
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the options of [match_none]")]
pub(super) struct MatchNoneQuery {
    #[serde(default, rename = "boost")]
    _boost: Boost,
}

impl MatchNoneQuery {
    pub fn plan(&self) -> BoxedPlan {
        matching::nothing()
    }
}
