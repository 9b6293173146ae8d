//! Aggregations: figures and buckets over all the documents that match a search.
//!
//! ```text
//! Aggregations -> Collector -> Partial -> (coordinator: merge) -> Report -> pipelines
//! ```
//!
//! A request is a tree of [`Kind`]s. On a shard each becomes one [`Collector`], however many buckets
//! lie above it. It is fed batches of documents, each with the number of the bucket that it fell in
//! one level up, so it reads its column in bulk and keeps its state in arrays. A shard's result is a
//! [`Partial`]: raw keys and sums that merge pairwise. Only the last step picks the final buckets,
//! fills the gaps between them, and applies formats and pipelines.
//!
//! A new aggregation is a [`Kind`] in `metric/` or `bucket/`, and a line in that folder's `parse`.

mod bucket;
mod collector;
mod format;
mod key;
mod metric;
mod order;
mod partial;
mod path;
mod pipeline;
mod reader;
mod report;
mod reporter;
mod source;
mod syntax;
#[cfg(test)]
mod tests;
mod words;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::collector::{BoxedCollector, Place, Plans, Router, WHOLE};
pub(crate) use self::format::{Format, java_double};
pub(crate) use self::metric::Stats;
use self::partial::Partial;
use self::pipeline::Pipeline;
pub(crate) use self::report::{Bucket, Buckets, Outcome, Report, Reports};
use self::report::{Heading, Quota};
use self::reporter::{Reporter, Reporters};
use self::source::Schema;
use super::criterion::Criterion;
use super::matching::BoxedPlan;
use super::{Budget, Job};
use crate::error::{Error, Result};
use crate::mapping::{Mapping, Now};

/// The aggregations of a search, or those inside another one.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Aggregations {
    members: Vec<Aggregation>,
    /// Each comes after those that it reads.
    pipelines: Vec<Pipeline>,
}

struct Aggregation {
    heading: Arc<Heading>,
    kind: Box<dyn Kind>,
    children: Aggregations,
}

/// The results of some shards, one for each aggregation. Empty for no shard.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Partials(Vec<Partial>);

/// What an aggregation gives, which decides what may stand above and below it.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Metric,
    OneBucket,
    Buckets,
    /// Buckets that follow each other on a scale.
    Series,
}

/// A type of aggregation with its options.
trait Kind: Send + Sync {
    fn shape(&self) -> Shape;

    /// Refuses what is wrong whatever the index.
    fn check(&self, _name: &str, _children: &Aggregations) -> Result<()> {
        Ok(())
    }

    /// Whether it counts documents that the query does not match.
    fn needs_every_shard(&self) -> bool {
        false
    }

    fn needs_scores(&self) -> bool {
        false
    }

    /// Whether it is fed all documents in place of the matches.
    fn is_global(&self) -> bool {
        false
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>>;

    /// Neither is [`Partial::Empty`].
    fn merge(&self, into: &mut Partial, other: Partial, children: &Aggregations) {
        into.merge(other, children);
    }

    /// The figure to order buckets by. `None` if this kind has none of that name.
    fn measure(&self, _partial: &Partial, _figure: Option<&str>) -> Option<f64> {
        None
    }

    fn reporter<'a>(&'a self, schema: Schema<'a>, children: Reporters<'a>) -> Result<Reporter<'a>>;
}

impl Aggregations {
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Whether a shard without matches still has something to add.
    pub fn needs_every_shard(&self) -> bool {
        self.any(|kind| kind.needs_every_shard())
    }

    pub fn has_pipelines(&self) -> bool {
        !self.pipelines.is_empty() || self.members.iter().any(|it| it.children.has_pipelines())
    }

    pub fn needs_scores(&self) -> bool {
        self.any(|kind| kind.needs_scores())
    }

    /// Also counts the matches.
    pub(super) fn collect(&self, job: &Job<'_>, plan: &BoxedPlan) -> Result<(Partials, u64)> {
        let plans = Plans::above(self);
        let place = Place { job, level: None, children: self, plans: &plans };
        let (of_matches, count) = collect_over(place, |member| !member.kind.is_global(), plan)?;
        let mut of_all = Vec::new();
        if self.any(|kind| kind.is_global()) {
            let boost = if self.needs_scores() { 1.0 } else { 0.0 };
            let everything = job.within_view(Criterion::Everything)?.plan(job, boost)?;
            (of_all, _) = collect_over(place, |member| member.kind.is_global(), &everything)?;
        }
        let (mut of_matches, mut of_all) = (of_matches.into_iter(), of_all.into_iter());
        let partials = self.members.iter().filter_map(|member| match member.kind.is_global() {
            true => of_all.next(),
            false => of_matches.next(),
        });
        Ok((Partials(partials.collect()), count))
    }

    pub fn merge(&self, into: &mut Partials, other: Partials, budget: &Budget) -> Result<()> {
        budget.check()?;
        budget.afford(other.bytes())?;
        let before = into.bytes();
        self.merge_each(&mut into.0, other.0);
        budget.spend(into.bytes().saturating_sub(before))
    }

    /// `mappings` are those of the indices that were searched.
    pub fn finish(
        &self,
        partials: Partials,
        mappings: &[&Mapping],
        now: &Now,
        max_buckets: usize,
        budget: &Budget,
    ) -> Result<Reports> {
        let quota = Quota::new(max_buckets, budget.clone());
        let reporters = Reporters::new(self, Schema { mappings, now }, &quota)?;
        let mut whole =
            vec![Bucket { reports: reporters.reports(partials.0)?, ..Bucket::default() }];
        self.run_pipelines(&mut whole, budget)?;
        Ok(whole.pop().unwrap_or_default().reports)
    }

    fn any(&self, test: fn(&dyn Kind) -> bool) -> bool {
        self.members.iter().any(|member| test(&*member.kind) || member.children.any(test))
    }

    fn merge_each(&self, into: &mut Vec<Partial>, other: Vec<Partial>) {
        if into.is_empty() {
            return *into = other;
        }
        for ((member, into), other) in self.members.iter().zip(into).zip(other) {
            match (into, other) {
                (_, Partial::Empty) => {}
                (into @ Partial::Empty, other) => *into = other,
                (into, other) => member.kind.merge(into, other, &member.children),
            }
        }
    }

    /// `buckets` are those that these aggregations are inside of.
    fn run_pipelines(&self, buckets: &mut Vec<Bucket>, budget: &Budget) -> Result<()> {
        self.pipelines.iter().try_for_each(|pipeline| pipeline.run(buckets, budget))
    }
}

impl TryFrom<Value> for Aggregations {
    type Error = Error;

    fn try_from(request: Value) -> Result<Aggregations> {
        syntax::parse(&request)
    }
}

impl Partials {
    /// Roughly.
    pub fn bytes(&self) -> usize {
        self.0.iter().map(Partial::bytes).sum()
    }
}

/// The results of the `wanted` aggregations over the matches of `plan`, and their number.
fn collect_over(
    place: Place<'_>,
    wanted: fn(&Aggregation) -> bool,
    plan: &BoxedPlan,
) -> Result<(Vec<Partial>, u64)> {
    let mut router = Router::to_some(place, wanted)?;
    let (mut current, mut count) = (None, 0);
    place.job.scan(plan, None, &mut |matches| {
        if current.replace(matches.segment.position) != Some(matches.segment.position) {
            router.enter(matches.segment)?;
        }
        count += matches.docs.len() as u64;
        router.send_matches(&matches)
    })?;
    Ok((router.finish_children(&[WHOLE])?.pop().unwrap_or_default(), count))
}
