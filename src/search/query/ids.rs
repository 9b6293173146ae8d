//! `ids`: the documents with any of the given ids.

use serde::Deserialize;

use super::planner::{Field, Planner};
use super::syntax::{Boost, Scalar};
use crate::error::Result;
use crate::search::matching::{self, BoxedPlan};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the options of [ids]")]
pub(super) struct IdsQuery {
    #[serde(default)]
    values: Ids,
    #[serde(default)]
    boost: Boost,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "[ids] takes strings or numbers as its [values]")]
enum Ids {
    Many(Vec<Scalar>),
    One(Scalar),
}

impl Default for Ids {
    fn default() -> Ids {
        Ids::Many(Vec::new())
    }
}

impl IdsQuery {
    pub fn plan(&self, planner: &Planner, boost: f32) -> Result<BoxedPlan> {
        let ids = match &self.values {
            Ids::Many(ids) => ids,
            Ids::One(id) => std::slice::from_ref(id),
        };
        Ok(matching::constant_score(planner.any_value(Field::Id, ids)?, self.boost.times(boost)?))
    }
}
