//! Pipelines: aggregations of other aggregations' results, run on the coordinator at the very end.
//!
//! A pipeline is given the buckets that it is declared in. Most add a number to each. A summary
//! such as `max_bucket` reads, within each, the buckets of an aggregation beside it.

mod running;
mod scripted;
mod sort;
mod summary;

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::running::{CumulativeSum, Derivative};
use self::scripted::{BucketScript, BucketSelector};
use self::sort::BucketSort;
use self::summary::{Summary, Wanted};
use super::path::{Path, follow};
use super::report::{Bucket, Heading, Outcome, Report};
use super::{Aggregations, Shape, syntax};
use crate::error::{Error, Result};
use crate::search::Budget;

const MAX_PATHS: usize = 64;

/// `None` if no pipeline has this type.
pub(super) fn parse(type_name: &str, options: &Value) -> Option<Result<Box<dyn Stage>>> {
    Some(match type_name {
        "derivative" => stage::<Derivative>(options),
        "cumulative_sum" => stage::<CumulativeSum>(options),
        "bucket_script" => stage::<BucketScript>(options),
        "bucket_selector" => stage::<BucketSelector>(options),
        "bucket_sort" => stage::<BucketSort>(options),
        "min_bucket" => Summary::parse(Wanted::Min, options),
        "max_bucket" => Summary::parse(Wanted::Max, options),
        "sum_bucket" => Summary::parse(Wanted::Sum, options),
        "avg_bucket" => Summary::parse(Wanted::Average, options),
        "stats_bucket" => Summary::parse(Wanted::Stats, options),
        "extended_stats_bucket" => Summary::parse(Wanted::ExtendedStats, options),
        "percentiles_bucket" => Summary::parse(Wanted::Percentiles, options),
        _ => return None,
    })
}

fn stage<T: Stage + DeserializeOwned + 'static>(options: &Value) -> Result<Box<dyn Stage>> {
    Ok(Box::new(syntax::options::<T>(options)?))
}

/// A type of pipeline with its options.
pub(super) trait Stage: Send + Sync {
    /// What it must be declared in. `None` if it may be anywhere.
    fn parent(&self) -> Option<Shape>;

    fn paths(&self) -> Vec<&str>;

    fn run(&self, pipeline: &Pipeline, buckets: &mut Vec<Bucket>, budget: &Budget) -> Result<()>;
}

pub(super) struct Pipeline {
    heading: Arc<Heading>,
    stage: Box<dyn Stage>,
    /// Those of the stage, once they are linked.
    paths: Vec<Path>,
}

impl Pipeline {
    pub fn new(heading: Arc<Heading>, stage: Box<dyn Stage>) -> Pipeline {
        Pipeline { heading, stage, paths: Vec::new() }
    }

    pub fn name(&self) -> &str {
        &self.heading.name
    }

    pub fn check_parent(&self, type_name: &str, parent: Option<Shape>) -> Result<()> {
        let problem = match (self.stage.parent(), parent) {
            (None, _) | (_, Some(Shape::Series)) | (Some(Shape::Buckets), Some(Shape::Buckets)) => {
                return Ok(());
            }
            (Some(Shape::Series), _) => {
                "must have a histogram, date_histogram or auto_date_histogram as parent, with a \
                 min_doc_count of 0"
            }
            _ => "must be declared inside of another aggregation that has a list of buckets",
        };
        Err(Error::validation(format_args!("{type_name} aggregation [{}] {problem}", self.name())))
    }

    pub fn run(&self, buckets: &mut Vec<Bucket>, budget: &Budget) -> Result<()> {
        self.stage.run(self, buckets, budget)
    }

    fn add(&self, bucket: &mut Bucket, type_name: &'static str, outcome: Outcome) {
        bucket.reports.push(Report { heading: self.heading.clone(), type_name, outcome });
    }
}

/// Resolves the paths of a level's pipelines, and puts each after those that it reads.
pub(super) fn link(level: &mut Aggregations) -> Result<()> {
    let paths = level.pipelines.iter().map(|pipeline| resolve_paths(pipeline, level));
    let paths: Vec<_> = paths.collect::<Result<_>>()?;
    let linked = level.pipelines.drain(..).zip(paths).map(|(it, paths)| Pipeline { paths, ..it });
    let mut waiting: IndexMap<_, _, RandomState> =
        linked.map(|pipeline| (pipeline.name().to_owned(), Some(pipeline))).collect();
    while let Some(first) = waiting.keys().next().cloned() {
        schedule(&first, &mut waiting, &mut level.pipelines)?;
    }
    Ok(())
}

fn resolve_paths(pipeline: &Pipeline, level: &Aggregations) -> Result<Vec<Path>> {
    let (name, texts) = (pipeline.name(), pipeline.stage.paths());
    if texts.len() > MAX_PATHS {
        return Err(Error::illegal_argument(format!("[{name}] has more than {MAX_PATHS} paths")));
    }
    let paths = texts.into_iter().map(|text| Path::parse(text, level));
    let paths: Vec<_> = paths.collect::<Result<_>>()?;
    if pipeline.stage.parent().is_none() {
        summary::check_path(name, &paths[0], level)?;
    }
    Ok(paths)
}

/// A pipeline is `None` in `waiting` while those that it reads are being scheduled.
fn schedule(
    name: &str,
    waiting: &mut IndexMap<String, Option<Pipeline>, RandomState>,
    scheduled: &mut Vec<Pipeline>,
) -> Result<()> {
    let Some(slot) = waiting.get_mut(name) else {
        return Ok(());
    };
    let cycle = || Error::illegal_argument(format!("Cyclical dependency found with [{name}]"));
    let pipeline = slot.take().ok_or_else(cycle)?;
    for needed in pipeline.paths.iter().filter_map(|path| path.0.first()) {
        schedule(needed, waiting, scheduled)?;
    }
    waiting.shift_remove(name);
    scheduled.push(pipeline);
    Ok(())
}

/// What to do where a bucket is empty, or its metric has no value.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum GapPolicy {
    #[default]
    Skip,
    InsertZeros,
    /// Uses the value of an empty bucket too, if it has one.
    KeepValues,
}

impl GapPolicy {
    /// NaN in a gap that is to be skipped, and `None` where the path leads to nothing.
    fn value(self, bucket: &Bucket, steps: &[String]) -> Result<Option<f64>> {
        let is_count = matches!(steps, [only] if only == "_count");
        Ok(follow(bucket, steps)?.map(|value| match self {
            _ if value.is_finite() && (bucket.doc_count > 0 || is_count) => value,
            GapPolicy::KeepValues if value.is_finite() => value,
            GapPolicy::InsertZeros => 0.0,
            GapPolicy::Skip | GapPolicy::KeepValues => f64::NAN,
        }))
    }
}

/// A path, alone or as a list of one.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct OnePath(String);

impl TryFrom<Value> for OnePath {
    type Error = &'static str;

    fn try_from(given: Value) -> Result<OnePath, &'static str> {
        match given.as_array().map_or(std::slice::from_ref(&given), Vec::as_slice) {
            [Value::String(path)] => Ok(OnePath(path.clone())),
            _ => Err("[buckets_path] must contain a single entry"),
        }
    }
}
