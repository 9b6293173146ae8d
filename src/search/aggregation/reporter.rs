//! From merged partial results to reports.
//!
//! An aggregation is reported once for each bucket above it. What those times share, such as its
//! field's format, is worked out once and kept in a [`Reporter`].

use super::Aggregations;
use super::partial::{Partial, PartialBucket};
use super::report::{Bucket, Outcome, Quota, Report, Reports};
use super::source::Schema;
use crate::error::Result;

pub(super) struct Reporter<'a> {
    type_name: &'static str,
    conclude: Box<dyn Fn(Partial) -> Result<Outcome> + 'a>,
}

impl<'a> Reporter<'a> {
    pub fn new(
        type_name: &'static str,
        conclude: impl Fn(Partial) -> Result<Outcome> + 'a,
    ) -> Result<Reporter<'a>> {
        Ok(Reporter { type_name, conclude: Box::new(conclude) })
    }
}

/// Those of the aggregations inside one other.
pub(super) struct Reporters<'a> {
    pub aggregations: &'a Aggregations,
    pub quota: &'a Quota,
    each: Vec<Reporter<'a>>,
}

impl<'a> Reporters<'a> {
    pub fn new(
        aggregations: &'a Aggregations,
        schema: Schema<'a>,
        quota: &'a Quota,
    ) -> Result<Reporters<'a>> {
        let each = aggregations.members.iter().map(|member| {
            member.kind.reporter(schema, Reporters::new(&member.children, schema, quota)?)
        });
        Ok(Reporters { aggregations, quota, each: each.collect::<Result<_>>()? })
    }

    /// One of a list of buckets, with the reports of all aggregations in it.
    pub fn bucket(&self, partial: PartialBucket) -> Result<Bucket> {
        self.quota.take_bucket()?;
        self.only_bucket(partial)
    }

    /// As in Elasticsearch, this one does not count towards `search.max_buckets`.
    pub fn only_bucket(&self, partial: PartialBucket) -> Result<Bucket> {
        let PartialBucket { key, doc_count, children, .. } = partial;
        Ok(Bucket { key, doc_count, reports: self.reports(children)?, ..Bucket::default() })
    }

    /// Without those of the pipelines beside them, which are run over all buckets of the parent.
    pub fn reports(&self, mut partials: Vec<Partial>) -> Result<Reports> {
        let Aggregations { members, pipelines } = self.aggregations;
        self.quota.take_reports(members.len() + pipelines.len())?;
        let budget = &self.quota.budget;
        partials.resize_with(members.len(), Partial::default);
        let mut reports = Vec::with_capacity(members.len() + pipelines.len());
        for ((member, reporter), partial) in members.iter().zip(&self.each).zip(partials) {
            let mut outcome = (reporter.conclude)(partial)?;
            match &mut outcome {
                Outcome::Buckets(buckets) => {
                    member.children.run_pipelines(&mut buckets.list, budget)?
                }
                Outcome::OneBucket(bucket) => {
                    let mut alone = vec![std::mem::take(bucket)];
                    member.children.run_pipelines(&mut alone, budget)?;
                    *bucket = alone.pop().unwrap_or_default();
                }
                _ => {}
            }
            let (heading, type_name) = (member.heading.clone(), reporter.type_name);
            reports.push(Report { heading, type_name, outcome });
        }
        Ok(reports)
    }
}
