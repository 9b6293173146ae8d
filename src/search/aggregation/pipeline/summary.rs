//! The `*_bucket` family: a metric over one number from each bucket of another aggregation.

use serde::Deserialize;
use serde_json::Value;

use super::{GapPolicy, OnePath, Pipeline, Stage};
use crate::error::{Error, Result};
use crate::search::aggregation::metric::{check_percents, default_percents};
use crate::search::aggregation::path::{Path, find};
use crate::search::aggregation::{Aggregations, Bucket, Format, Outcome, Shape, Stats, syntax};
use crate::search::{Budget, Loose};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Wanted {
    Min,
    Max,
    Sum,
    Average,
    #[default]
    Stats,
    ExtendedStats,
    Percentiles,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Summary {
    #[serde(skip)]
    wanted: Wanted,
    buckets_path: OnePath,
    #[serde(default)]
    gap_policy: GapPolicy,
    #[serde(default)]
    format: Format,
    sigma: Option<Loose<f64>>,
    #[serde(default = "default_percents")]
    percents: Vec<Loose<f64>>,
    keyed: Option<Loose<bool>>,
}

/// It must lead through single buckets to a list of buckets, and on from there.
pub(super) fn check_path(name: &str, Path(steps): &Path, mut level: &Aggregations) -> Result<()> {
    for step in &steps[..steps.len().saturating_sub(1)] {
        let member = level.members.iter().find(|member| member.heading.name == *step);
        match member.map(|member| (member.kind.shape(), &member.children)) {
            Some((Shape::Buckets | Shape::Series, _)) => return Ok(()),
            Some((Shape::OneBucket, children)) => level = children,
            _ => break,
        }
    }
    Err(Error::validation(format_args!(
        "the buckets_path of [{name}] must lead through a multi-bucket aggregation to a number"
    )))
}

/// The buckets that `steps` lead to, and the steps that are left for each of them.
fn buckets_at<'a>(bucket: &'a Bucket, steps: &'a [String]) -> Option<(&'a [Bucket], &'a [String])> {
    let (first, rest) = steps.split_first()?;
    match (&find(bucket, first)?.outcome, rest) {
        (Outcome::OneBucket(inner), _) => buckets_at(inner, rest),
        (Outcome::Buckets(buckets), [key, rest @ ..]) if key.starts_with('\'') => {
            let inner = buckets.named(key.trim_matches('\''))?;
            buckets_at(inner, rest).or(Some((std::slice::from_ref(inner), rest)))
        }
        (Outcome::Buckets(buckets), _) => Some((&buckets.list, rest)),
        _ => None,
    }
}

impl Summary {
    pub fn parse(wanted: Wanted, options: &Value) -> Result<Box<dyn Stage>> {
        let summary = Summary { wanted, ..syntax::options(options)? };
        Stats::checked_sigma(summary.sigma, &summary.buckets_path.0)?;
        check_percents(&summary.percents, &summary.buckets_path.0)?;
        Ok(Box::new(summary))
    }

    fn conclude(&self, values: &[(f64, &Bucket)]) -> Result<(&'static str, Outcome)> {
        let stats = Stats::of(values.iter().map(|&(value, _)| value));
        let format = self.format.clone();
        Ok(match self.wanted {
            Wanted::Min | Wanted::Max => {
                let value = if self.wanted == Wanted::Min { stats.min } else { stats.max };
                let keys = values.iter().filter(|it| it.0 == value).map(|it| it.1.name()).collect();
                ("bucket_metric_value", Outcome::Extreme { value, keys, format })
            }
            Wanted::Sum => ("simple_value", Outcome::Value(stats.sum(), format)),
            Wanted::Average => ("simple_value", Outcome::Value(stats.average(), format)),
            Wanted::Stats => ("stats_bucket", Outcome::Stats { stats, sigma: None, format }),
            Wanted::ExtendedStats => {
                let sigma = Some(Stats::checked_sigma(self.sigma, &self.buckets_path.0)?);
                ("extended_stats_bucket", Outcome::Stats { stats, sigma, format })
            }
            Wanted::Percentiles => {
                let mut rising: Vec<_> = values.iter().map(|&(value, _)| value).collect();
                rising.sort_unstable_by(f64::total_cmp);
                let nearest = |&Loose(percent): &Loose<f64>| {
                    let place = (percent / 100.0 * (rising.len() as f64 - 1.0)).round();
                    (percent, rising.get(place as usize).copied().unwrap_or(f64::NAN))
                };
                let values = self.percents.iter().map(nearest).collect();
                let is_keyed = self.keyed.is_none_or(|keyed| keyed.0);
                ("percentiles_bucket", Outcome::Percentiles { values, is_keyed, format })
            }
        })
    }
}

impl Stage for Summary {
    fn parent(&self) -> Option<Shape> {
        None
    }

    fn paths(&self) -> Vec<&str> {
        vec![&self.buckets_path.0]
    }

    fn run(&self, pipeline: &Pipeline, buckets: &mut Vec<Bucket>, budget: &Budget) -> Result<()> {
        for holder in buckets {
            budget.check()?;
            let (inner, steps) = buckets_at(holder, &pipeline.paths[0].0).unwrap_or_default();
            let mut values = Vec::new();
            for bucket in inner {
                let value = self.gap_policy.value(bucket, steps)?.filter(|value| !value.is_nan());
                values.extend(value.map(|value| (value, bucket)));
            }
            let (type_name, outcome) = self.conclude(&values)?;
            pipeline.add(holder, type_name, outcome);
        }
        Ok(())
    }
}
