//! `terms`: a bucket for each of a field's best values.
//!
//! A shard sends only its own best `shard_size`, so a count may lack the documents of shards where
//! the term just missed the cut. The count of a shard's last bucket bounds that error.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::include::Selection;
use super::tally::Tally;
use super::{Divider, divide};
use crate::error::{Error, Result};
use crate::search::Loose;
use crate::search::aggregation::collector::{Batch, BoxedCollector, BucketNumber, Place, Router};
use crate::search::aggregation::order::{Candidate, Order, Ranking};
use crate::search::aggregation::partial::{Partial, PartialBucket, PartialBuckets};
use crate::search::aggregation::reporter::{Reporter, Reporters};
use crate::search::aggregation::source::{Domain, Field, Schema, Source};
use crate::search::aggregation::{Aggregations, Bucket, Buckets, Kind, Outcome, Shape};
use crate::search::view::SegmentView;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Terms {
    #[serde(flatten)]
    source: Source,
    size: Option<Loose<usize>>,
    shard_size: Option<Loose<usize>>,
    min_doc_count: Option<Loose<u64>>,
    #[serde(default)]
    shard_min_doc_count: Loose<u64>,
    #[serde(default)]
    show_term_doc_count_error: Loose<bool>,
    #[serde(default = "Order::by_falling_count")]
    order: Order,
    include: Option<Selection>,
    exclude: Option<Selection>,
    #[serde(rename = "execution_hint")]
    _execution_hint: Option<IgnoredAny>,
    #[serde(rename = "collect_mode")]
    _collect_mode: Option<IgnoredAny>,
}

/// How many buckets a response shows, and how many each shard sends for that.
pub(super) struct Sizes {
    pub shown: usize,
    pub sent: usize,
}

impl Sizes {
    pub fn new(size: Option<Loose<usize>>, shard_size: Option<Loose<usize>>) -> Sizes {
        let shown = size.map_or(10, |size| size.0);
        let usual = shown.saturating_add(shown / 2).saturating_add(10);
        Sizes { shown, sent: shard_size.map_or(usual, |size| size.0.max(shown)) }
    }

    pub fn check(size: Option<Loose<usize>>, name: &str) -> Result<()> {
        if size.is_none_or(|size| size.0 > 0) {
            return Ok(());
        }
        Err(Error::illegal_argument(format!(
            "[size] must be greater than 0. Found [0] in [{name}]"
        )))
    }
}

impl Terms {
    fn min_doc_count(&self) -> u64 {
        self.min_doc_count.map_or(1, |count| count.0)
    }

    fn sizes(&self, ranking: &Ranking<'_>) -> Sizes {
        let sizes = Sizes::new(self.size, self.shard_size);
        // By key, the best of all shards are among the best of each.
        let is_enough = ranking.is_by_key() && self.shard_size.is_none();
        Sizes { sent: if is_enough { sizes.shown } else { sizes.sent }, ..sizes }
    }

    fn conclude(
        &self,
        partial: Partial,
        field: &Field<'_>,
        ranking: &Ranking<'_>,
        children: &Reporters<'_>,
    ) -> Result<Buckets> {
        let PartialBuckets { mut list, shards, other_count, error, is_error_unbounded, .. } =
            unify_keys(partial, field, children)?;
        let shown_error = |error: u64| if is_error_unbounded { -1 } else { error as i64 };
        let total = |list: &[PartialBucket]| list.iter().map(|it| it.doc_count).sum::<u64>();
        list.retain(|bucket| bucket.doc_count >= self.min_doc_count());
        let eligible_count = total(&list);
        let best = ranking.best(list, self.sizes(ranking).shown);
        let details = vec![
            ("doc_count_error_upper_bound", shown_error(if shards > 1 { error } else { 0 }).into()),
            ("sum_other_doc_count", (other_count + eligible_count - total(&best)).into()),
        ];
        let list = best.into_iter().map(|partial| {
            let own_error = shown_error(error.saturating_sub(partial.ruled_out_error));
            let mut bucket = term_bucket(partial, field, children)?;
            if self.show_term_doc_count_error.0 {
                bucket.details.push(("doc_count_error_upper_bound", own_error.into()));
            }
            Ok(bucket)
        });
        Ok(Buckets { list: list.collect::<Result<_>>()?, details, ..Buckets::default() })
    }
}

/// Joins the buckets of indices that give the field different types.
pub(super) fn unify_keys(
    partial: Partial,
    field: &Field<'_>,
    children: &Reporters<'_>,
) -> Result<PartialBuckets> {
    let mut buckets = partial.into_buckets();
    if buckets.list.iter().any(|bucket| field.is_foreign(&bucket.key)) {
        buckets.rekey(children.aggregations, &mut |key| field.adopt(key))?;
    }
    Ok(buckets)
}

pub(super) fn term_bucket(
    partial: PartialBucket,
    field: &Field<'_>,
    children: &Reporters<'_>,
) -> Result<Bucket> {
    let formatted_key = field.format.print_key(&partial.key);
    Ok(Bucket { formatted_key, ..children.bucket(partial)? })
}

impl Kind for Terms {
    fn shape(&self) -> Shape {
        Shape::Buckets
    }

    fn check(&self, name: &str, children: &Aggregations) -> Result<()> {
        Sizes::check(self.size, name)?;
        self.order.resolve(children).map(drop)
    }

    fn needs_every_shard(&self) -> bool {
        self.min_doc_count() == 0
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        let tally = Tally::new(place, &self.source, self.include.as_ref(), self.exclude.as_ref())?;
        divide(ByTerm { terms: self, tally, ranking: self.order.resolve(place.children)? }, place)
    }

    fn reporter<'a>(&'a self, schema: Schema<'a>, children: Reporters<'a>) -> Result<Reporter<'a>> {
        let field = schema.field(&self.source, Domain::TERMS)?;
        let ranking = self.order.resolve(children.aggregations)?;
        let type_name = match field.domain {
            Domain::Text | Domain::Address => "sterms",
            Domain::Float => "dterms",
            _ => "lterms",
        };
        Reporter::new(type_name, move |partial| {
            self.conclude(partial, &field, &ranking, &children).map(Outcome::Buckets)
        })
    }
}

struct ByTerm<'a> {
    terms: &'a Terms,
    tally: Tally<'a>,
    ranking: Ranking<'a>,
}

impl<'a> ByTerm<'a> {
    fn best(
        &self,
        found: &[(i64, BucketNumber)],
        router: &mut Router<'a>,
    ) -> Result<Vec<Candidate<BucketNumber>>> {
        let size = self.terms.sizes(&self.ranking).sent;
        let least = self.terms.shard_min_doc_count.0.min(self.terms.min_doc_count());
        let mut best = Vec::new();
        for chunk in found.chunks(size.max(4096)) {
            for &(word, bucket) in chunk {
                router.budget.check()?;
                let doc_count = router.doc_count(bucket);
                if doc_count >= least {
                    let key = self.tally.reader.key(word);
                    let figures =
                        self.ranking.figures(&mut |route| router.preview(bucket, route))?;
                    best.push(Candidate { key, doc_count, figures, bucket });
                }
            }
            self.ranking.keep_best(&mut best, size);
        }
        Ok(best)
    }
}

impl<'a> Divider<'a> for ByTerm<'a> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.tally.reader.enter(segment)
    }

    fn divide(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()> {
        self.tally.divide(batch, router)
    }

    fn finish(
        &mut self,
        owners: &[BucketNumber],
        router: &mut Router<'a>,
    ) -> Result<Vec<PartialBuckets>> {
        if self.terms.min_doc_count() == 0 {
            self.tally.add_empty_buckets(owners)?;
        }
        let (mut chosen, mut counts) = (Vec::new(), Vec::new());
        for found in self.tally.table.within(owners) {
            let best = self.best(&found, router)?;
            let all: u64 = found.iter().map(|&(_, bucket)| router.doc_count(bucket)).sum();
            let kept: u64 = best.iter().map(|candidate| candidate.doc_count).sum();
            counts.push((all - kept, best.last().map_or(0, |last| last.doc_count)));
            chosen.push(best.into_iter().map(|best| (best.key, best.bucket)).collect());
        }
        let mut results = router.finish(chosen)?;
        for (buckets, (other_count, last_count)) in results.iter_mut().zip(counts) {
            buckets.other_count = other_count;
            if buckets.list.len() < self.terms.sizes(&self.ranking).sent || self.ranking.is_by_key()
            {
                continue;
            }
            buckets.is_error_unbounded = !self.ranking.is_by_falling_count();
            buckets.error = last_count;
            buckets.list.iter_mut().for_each(|bucket| bucket.ruled_out_error = last_count);
        }
        Ok(results)
    }
}
