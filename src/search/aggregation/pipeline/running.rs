//! `derivative` and `cumulative_sum`: numbers that carry on from one bucket of a series to the next.

use serde::Deserialize;

use super::{GapPolicy, OnePath, Pipeline, Stage};
use crate::error::{Error, Result};
use crate::search::Budget;
use crate::search::aggregation::{Bucket, Format, Outcome, Shape};
use crate::settings::units::parse_duration;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Derivative {
    buckets_path: OnePath,
    #[serde(default)]
    gap_policy: GapPolicy,
    #[serde(default)]
    format: Format,
    unit: Option<Unit>,
}

/// In milliseconds. Those of the calendar have their mean lengths.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Unit(f64);

impl TryFrom<String> for Unit {
    type Error = Error;

    fn try_from(name: String) -> Result<Unit> {
        const YEAR: f64 = 365.2425 * 86_400.0;
        let seconds = match name.as_str() {
            "second" => 1.0,
            "minute" => 60.0,
            "hour" => 3600.0,
            "day" => 86_400.0,
            "week" | "1w" => 7.0 * 86_400.0,
            "month" | "1M" => YEAR / 12.0,
            "quarter" | "1q" => YEAR / 4.0,
            "year" | "1y" => YEAR,
            length => parse_duration(length)?.as_secs_f64(),
        };
        Ok(Unit(seconds * 1000.0))
    }
}

impl Stage for Derivative {
    fn parent(&self) -> Option<Shape> {
        Some(Shape::Series)
    }

    fn paths(&self) -> Vec<&str> {
        vec![&self.buckets_path.0]
    }

    fn run(&self, pipeline: &Pipeline, buckets: &mut Vec<Bucket>, budget: &Budget) -> Result<()> {
        let mut last = None;
        for bucket in buckets {
            budget.check()?;
            let point =
                bucket.key.number().zip(self.gap_policy.value(bucket, &pipeline.paths[0].0)?);
            if let Some(((last_key, last_value), (key, value))) = last.zip(point) {
                let value: f64 = value - last_value;
                let normalized = self.unit.as_ref().map(|unit| value / ((key - last_key) / unit.0));
                let format = self.format.clone();
                pipeline.add(
                    bucket,
                    "derivative",
                    Outcome::Derivative { value, normalized, format },
                );
            }
            last = point;
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CumulativeSum {
    buckets_path: OnePath,
    #[serde(default)]
    format: Format,
}

impl Stage for CumulativeSum {
    fn parent(&self) -> Option<Shape> {
        Some(Shape::Series)
    }

    fn paths(&self) -> Vec<&str> {
        vec![&self.buckets_path.0]
    }

    fn run(&self, pipeline: &Pipeline, buckets: &mut Vec<Bucket>, budget: &Budget) -> Result<()> {
        let mut sum = 0.0;
        for bucket in buckets {
            budget.check()?;
            sum += GapPolicy::InsertZeros.value(bucket, &pipeline.paths[0].0)?.unwrap_or(0.0);
            pipeline.add(bucket, "simple_value", Outcome::Value(sum, self.format.clone()));
        }
        Ok(())
    }
}
