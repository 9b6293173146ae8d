//! `bucket_sort`: sorts the buckets of its parent, and cuts a page from them.

use std::cmp::Ordering;

use serde::Deserialize;
use serde_json::Value;

use super::{GapPolicy, Pipeline, Stage};
use crate::error::{Error, Result};
use crate::search::aggregation::order::Direction;
use crate::search::aggregation::{Bucket, Shape, syntax};
use crate::search::{Budget, Loose};

const BY_KEY: &str = "_key";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct BucketSort {
    sort: Criteria,
    from: Loose<usize>,
    size: Option<Loose<usize>>,
    gap_policy: GapPolicy,
}

/// Each is `"path"`, `{"path": "desc"}` or `{"path": {"order": "desc"}}`.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
struct Criteria(Vec<(String, Direction)>);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LongForm {
    order: Direction,
}

impl TryFrom<Value> for Criteria {
    type Error = Error;

    fn try_from(given: Value) -> Result<Criteria> {
        let mut criteria = Vec::new();
        for element in given.as_array().map_or(std::slice::from_ref(&given), Vec::as_slice) {
            let Value::Object(members) = element else {
                criteria.push((syntax::options(element)?, Direction::Ascending));
                continue;
            };
            for (path, how) in members {
                let direction = match how {
                    Value::Object(_) => syntax::options::<LongForm>(how)?.order,
                    _ => syntax::options(how)?,
                };
                criteria.push((path.clone(), direction));
            }
        }
        Ok(Criteria(criteria))
    }
}

impl Stage for BucketSort {
    fn parent(&self) -> Option<Shape> {
        Some(Shape::Buckets)
    }

    fn paths(&self) -> Vec<&str> {
        self.sort.0.iter().map(|(path, _)| path.as_str()).collect()
    }

    fn run(&self, pipeline: &Pipeline, buckets: &mut Vec<Bucket>, budget: &Budget) -> Result<()> {
        let Criteria(criteria) = &self.sort;
        let mut measured = Vec::new();
        for bucket in buckets.drain(..) {
            budget.check()?;
            let values =
                criteria.iter().zip(&pipeline.paths).map(|((text, _), path)| match &**text {
                    BY_KEY => Ok(0.0),
                    _ => Ok(self.gap_policy.value(&bucket, &path.0)?.unwrap_or(f64::NAN)),
                });
            let values: Vec<f64> = values.collect::<Result<_>>()?;
            if self.gap_policy == GapPolicy::InsertZeros || !values.iter().any(|it| it.is_nan()) {
                measured.push((values, bucket));
            }
        }
        measured.sort_by(|(left_values, left), (right_values, right)| {
            let orderings =
                criteria.iter().enumerate().map(|(at, (text, direction))| match &**text {
                    BY_KEY => direction.apply(left.key.cmp(&right.key)),
                    _ => direction.compare(left_values[at], right_values[at]),
                });
            orderings.fold(Ordering::Equal, Ordering::then)
        });
        let page =
            measured.into_iter().skip(self.from.0).take(self.size.map_or(usize::MAX, |it| it.0));
        buckets.extend(page.map(|(_, bucket)| bucket));
        Ok(())
    }
}
