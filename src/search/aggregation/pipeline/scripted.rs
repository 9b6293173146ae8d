//! `bucket_script` and `bucket_selector`: a script over some numbers of each bucket.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value as Json;

use super::{GapPolicy, Pipeline, Stage};
use crate::error::{Error, Result};
use crate::platform::clock;
use crate::script::{Inputs, Runner, Script, Value};
use crate::search::Budget;
use crate::search::aggregation::{Bucket, Format, Outcome, Shape, syntax};

/// The path of each variable. A single path is `_value`, and a list is `_value0`, `_value1`, ...
#[derive(Deserialize)]
#[serde(try_from = "Json")]
struct Variables(BTreeMap<String, String>);

impl TryFrom<Json> for Variables {
    type Error = Error;

    fn try_from(given: Json) -> Result<Variables> {
        let named = match given {
            Json::Array(paths) => (0..).map(|place| format!("_value{place}")).zip(paths).collect(),
            Json::String(_) => Json::from_iter([("_value", given)]),
            named => named,
        };
        syntax::options(&named).map(Variables)
    }
}

impl Variables {
    fn paths(&self) -> Vec<&str> {
        self.0.values().map(String::as_str).collect()
    }

    fn read(
        &self,
        pipeline: &Pipeline,
        bucket: &Bucket,
        policy: GapPolicy,
    ) -> Result<Vec<(&str, Value)>> {
        let variables = self.0.keys().zip(&pipeline.paths).map(|(name, path)| {
            Ok((name.as_str(), policy.value(bucket, &path.0)?.map_or(Value::Null, Value::Double)))
        });
        variables.collect()
    }
}

fn inputs<'a>(variables: &'a [(&str, Value)], check: &'a dyn Fn() -> Result<()>) -> Inputs<'a> {
    let value = variables.iter().find(|(name, _)| *name == "_value").map(|(_, it)| it.clone());
    let now_millis = clock::now_millis();
    Inputs { variables, value, now_millis, check: Some(check), ..Inputs::default() }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BucketScript {
    buckets_path: Variables,
    script: Script,
    #[serde(default)]
    gap_policy: GapPolicy,
    #[serde(default)]
    format: Format,
}

impl Stage for BucketScript {
    fn parent(&self) -> Option<Shape> {
        Some(Shape::Buckets)
    }

    fn paths(&self) -> Vec<&str> {
        self.buckets_path.paths()
    }

    fn run(&self, pipeline: &Pipeline, buckets: &mut Vec<Bucket>, budget: &Budget) -> Result<()> {
        let (mut runner, check) = (Runner::new(&self.script)?, || budget.check());
        for bucket in buckets {
            budget.check()?;
            let variables = self.buckets_path.read(pipeline, bucket, self.gap_policy)?;
            let has_gap =
                variables.iter().any(|(_, value)| value.double().map_or(true, f64::is_nan));
            if has_gap && self.gap_policy != GapPolicy::InsertZeros {
                continue;
            }
            let result = runner.run(&inputs(&variables, &check))?;
            if !result.is_null() {
                let outcome = Outcome::Value(result.double()?, self.format.clone());
                pipeline.add(bucket, "simple_value", outcome);
            }
        }
        Ok(())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BucketSelector {
    buckets_path: Variables,
    script: Script,
    #[serde(default)]
    gap_policy: GapPolicy,
}

impl Stage for BucketSelector {
    fn parent(&self) -> Option<Shape> {
        Some(Shape::Buckets)
    }

    fn paths(&self) -> Vec<&str> {
        self.buckets_path.paths()
    }

    fn run(&self, pipeline: &Pipeline, buckets: &mut Vec<Bucket>, budget: &Budget) -> Result<()> {
        let (mut runner, check) = (Runner::new(&self.script)?, || budget.check());
        for bucket in std::mem::take(buckets) {
            budget.check()?;
            let variables = self.buckets_path.read(pipeline, &bucket, self.gap_policy)?;
            if runner.test(&inputs(&variables, &check))? {
                buckets.push(bucket);
            }
        }
        Ok(())
    }
}
