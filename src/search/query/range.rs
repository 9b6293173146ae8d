//! `range`: the documents with a value between two bounds.

use std::ops::Bound;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::planner::{Field, Planner};
use super::syntax::{Boost, FieldQuery, Loose};
use crate::error::{Error, Result};
use crate::mapping::RangeRequest;
use crate::search::matching::{self, BoxedPlan};

/// Several keys set the same bound, and the last one counts. So they are read in order.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub(super) struct RangeQuery {
    lower: Limit,
    upper: Limit,
    format: Option<String>,
    time_zone: Option<String>,
    boost: Boost,
}

#[derive(Debug, Default)]
struct Limit {
    /// Null for no limit.
    value: Value,
    is_excluded: bool,
}

impl Limit {
    fn bound(&self) -> Bound<&Value> {
        if self.is_excluded { Bound::Excluded(&self.value) } else { Bound::Included(&self.value) }
    }
}

impl FieldQuery for RangeQuery {
    const NAME: &'static str = "range";
    const SHORT_FOR: Option<&'static str> = None;
}

impl TryFrom<Map<String, Value>> for RangeQuery {
    type Error = serde_json::Error;

    fn try_from(options: Map<String, Value>) -> Result<RangeQuery, serde_json::Error> {
        let mut range = RangeQuery::default();
        for (key, value) in options {
            match key.as_str() {
                "gt" | "gte" => range.lower = Limit { value, is_excluded: key == "gt" },
                "lt" | "lte" => range.upper = Limit { value, is_excluded: key == "lt" },
                "from" => range.lower.value = value,
                "to" => range.upper.value = value,
                "include_lower" => range.lower.is_excluded = !Loose::<bool>::deserialize(value)?.0,
                "include_upper" => range.upper.is_excluded = !Loose::<bool>::deserialize(value)?.0,
                "format" => range.format = Option::deserialize(value)?,
                "time_zone" => range.time_zone = Option::deserialize(value)?,
                "boost" => range.boost = Boost::deserialize(value)?,
                // It only matters to fields that hold ranges.
                "relation" => {}
                _ => return Err(serde::de::Error::custom(format!("it does not support [{key}]"))),
            }
        }
        Ok(range)
    }
}

impl RangeQuery {
    pub fn plan(&self, name: &str, planner: &Planner, boost: f32) -> Result<BoxedPlan> {
        let field = match planner.field(name)? {
            Field::Mapped(field) => field,
            Field::Unmapped => return Ok(matching::nothing()),
            Field::Id | Field::Index | Field::Routing => {
                return Err(Error::unsupported(format!("a [range] query on [{name}]")));
            }
        };
        let filter = if self.lower.value.is_null() && self.upper.value.is_null() {
            field.require_searchable()?;
            matching::has_value(planner.shard, field)?
        } else {
            let request = RangeRequest {
                lower: self.lower.bound(),
                upper: self.upper.bound(),
                format: self.format.as_deref(),
                time_zone: self.time_zone.as_deref(),
            };
            planner.any_of(field, vec![field.range(&request, planner.now)?])?
        };
        Ok(matching::constant_score(filter, self.boost.times(boost)?))
    }
}
