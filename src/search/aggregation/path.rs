//! Paths such as `sales>total`, `load.avg`, `load[99.9]` or `colour['red']>_count`, by which orders
//! and pipelines name a number.

use super::report::{Bucket, Outcome, Report};
use super::{Aggregations, Shape};
use crate::error::{Error, Result};

const EXPECTED: &str = "buckets_path must reference either a number value or a single value numeric metric aggregation";

/// Each step names an aggregation, a bucket of one (in quotes), or a figure.
pub(super) struct Path(pub Vec<String>);

impl Path {
    /// A dot may be part of a name or stand between two, so it takes `level` to read a path.
    pub fn parse(text: &str, level: &Aggregations) -> Result<Path> {
        let (mut steps, mut level) = (Vec::new(), Some(level));
        for element in text.split('>').map(str::trim) {
            let (mut rest, bracketed) = match element.strip_suffix(']') {
                Some(open) => open.split_once('[').map_or((element, None), |(a, b)| (a, Some(b))),
                None => (element, None),
            };
            while let Some((name, children)) = level.and_then(|level| longest_name(level, rest)) {
                steps.push(name.to_owned());
                rest = rest.get(name.len() + 1..).unwrap_or_default();
                level = children;
            }
            let is_figure = matches!(rest, "" | "_count" | "_key" | "_bucket_count" | "doc_count");
            if element.is_empty() || (level.is_some() && !is_figure) {
                let reason = format!("No aggregation found for path [{text}]");
                return Err(Error::validation(reason));
            }
            steps.extend(Some(rest).filter(|it| !it.is_empty()).map(str::to_owned));
            steps.extend(bracketed.map(str::to_owned));
        }
        Ok(Path(steps))
    }
}

/// The aggregation that `text` starts with, and its children if it has buckets.
fn longest_name<'a>(
    level: &'a Aggregations,
    text: &str,
) -> Option<(&'a str, Option<&'a Aggregations>)> {
    let members = level.members.iter().map(|member| {
        let has_buckets = member.kind.shape() != Shape::Metric;
        (member.heading.name.as_str(), has_buckets.then_some(&member.children))
    });
    let pipelines = level.pipelines.iter().map(|pipeline| (pipeline.name(), None));
    let starts = |name: &str| {
        text.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    members.chain(pipelines).filter(|(name, _)| starts(name)).max_by_key(|(name, _)| name.len())
}

pub(super) fn find<'a>(bucket: &'a Bucket, name: &str) -> Option<&'a Report> {
    bucket.reports.iter().find(|report| report.heading.name == name)
}

/// The number that `steps` lead to. `None` if the bucket lacks something on the way, as the first
/// of a histogram lacks a derivative.
pub(super) fn follow(bucket: &Bucket, steps: &[String]) -> Result<Option<f64>> {
    let Some((first, rest)) = steps.split_first() else {
        return Ok(Some(bucket.doc_count as f64));
    };
    let Some(report) = find(bucket, first) else {
        return match first.as_str() {
            "_count" | "doc_count" => Ok(Some(bucket.doc_count as f64)),
            "_key" => bucket.key.number().map(Some).ok_or_else(|| not_a_number("String", first)),
            _ => Ok(None),
        };
    };
    match (&report.outcome, rest) {
        (Outcome::OneBucket(inner), _) => follow(inner, rest),
        (Outcome::Buckets(_), []) => Err(not_a_number(class_name(report), first)),
        (Outcome::Buckets(buckets), [count]) if count == "_bucket_count" => {
            Ok(Some(buckets.list.len() as f64))
        }
        (Outcome::Buckets(buckets), [key, rest @ ..]) => {
            let name = key.strip_prefix('\'').and_then(|key| key.strip_suffix('\''));
            let name = name.ok_or_else(|| not_a_number("Object[]", first))?;
            buckets.named(name).map_or(Ok(None), |inner| follow(inner, rest))
        }
        (Outcome::Stats { .. } | Outcome::Percentiles { .. }, []) => {
            Err(Error::illegal_argument(format!(
                "{EXPECTED}, but [{first}] contains multiple values. Please specify which to use."
            )))
        }
        (metric, _) => {
            let name = rest.join(".");
            let figure = metric.figure(Some(name.as_str()).filter(|name| !name.is_empty()));
            let unknown = || Error::illegal_argument(format!("[{first}] has no value [{name}]"));
            figure.map(Some).ok_or_else(unknown)
        }
    }
}

fn not_a_number(found: &str, name: &str) -> Error {
    Error::illegal_argument(format!("{EXPECTED}, got: [{found}] at aggregation [{name}]"))
}

/// What Elasticsearch's errors call it.
fn class_name(report: &Report) -> &'static str {
    match report.type_name {
        "lterms" => "LongTerms",
        "dterms" => "DoubleTerms",
        "sterms" => "StringTerms",
        other => other,
    }
}
