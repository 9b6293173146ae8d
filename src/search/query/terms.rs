//! `terms`: the documents that hold any of several exact values.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Planner;
use super::syntax::{Boost, Scalar};
use crate::error::{Error, Result};
use crate::search::matching::{self, BoxedPlan};

/// Unlike other queries, it has its `boost` beside the field.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub(super) struct TermsQuery {
    field: String,
    values: Vec<Scalar>,
    boost: Boost,
}

impl TryFrom<Map<String, Value>> for TermsQuery {
    type Error = String;

    fn try_from(entries: Map<String, Value>) -> Result<TermsQuery, String> {
        let (mut lists, mut boost) = (Vec::new(), Boost::default());
        for (key, value) in entries {
            match value {
                Value::Array(values) => lists.push((key, values)),
                Value::Object(_) => {
                    return Err(format!(
                        "Keelson does not support a [terms] lookup, as on [{key}]"
                    ));
                }
                value if key == "boost" => {
                    boost = Boost::deserialize(value).map_err(|why| why.to_string())?
                }
                _ => {
                    return Err(format!(
                        "[terms] query does not support [{key}], unless it is an array"
                    ));
                }
            }
        }
        let Ok([(field, values)]) = <[_; 1]>::try_from(lists) else {
            return Err("[terms] query needs exactly one field".to_owned());
        };
        let values: Result<_, _> = values.into_iter().map(Scalar::try_from).collect();
        let values = values.map_err(|why| format!("[terms] query on [{field}]: {why}"))?;
        Ok(TermsQuery { field, values, boost })
    }
}

impl TermsQuery {
    pub fn plan(&self, planner: &Planner, boost: f32) -> Result<BoxedPlan> {
        let (count, limit) = (self.values.len(), planner.shard.config.settings.max_terms_count);
        if count > limit {
            return Err(Error::illegal_argument(format!(
                "the [terms] query has [{count}] values, and [index.max_terms_count] allows [{limit}]"
            )));
        }
        let filter = planner.any_value(planner.field(&self.field)?, &self.values)?;
        Ok(matching::constant_score(filter, self.boost.times(boost)?))
    }
}
