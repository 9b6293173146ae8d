//! `significant_terms`: the values that are more common among the matches than in the whole index.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::include::Selection;
use super::tally::Tally;
use super::terms::{Sizes, term_bucket, unify_keys};
use super::{Divider, divide};
use crate::error::Result;
use crate::search::Loose;
use crate::search::aggregation::collector::{
    Batch, BoxedCollector, BucketNumber, Place, Router, grow,
};
use crate::search::aggregation::partial::{Partial, PartialBuckets};
use crate::search::aggregation::reporter::{Reporter, Reporters};
use crate::search::aggregation::source::{Domain, Field, Schema, Source};
use crate::search::aggregation::{Aggregations, Buckets, Kind, Outcome, Shape};
use crate::search::query::Query;
use crate::search::view::SegmentView;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SignificantTerms {
    #[serde(flatten)]
    source: Source,
    size: Option<Loose<usize>>,
    shard_size: Option<Loose<usize>>,
    min_doc_count: Option<Loose<u64>>,
    #[serde(default)]
    shard_min_doc_count: Loose<u64>,
    include: Option<Selection>,
    exclude: Option<Selection>,
    #[serde(default)]
    background_filter: Query,
    percentage: Option<IgnoredAny>,
    #[serde(rename = "jlh")]
    _jlh: Option<IgnoredAny>,
    #[serde(rename = "execution_hint")]
    _execution_hint: Option<IgnoredAny>,
}

impl SignificantTerms {
    /// Each pair is the documents that have the term, and all documents.
    fn score(&self, foreground: (u64, u64), background: (u64, u64)) -> f64 {
        if self.percentage.is_some() {
            return if background.0 == 0 { 0.0 } else { foreground.0 as f64 / background.0 as f64 };
        }
        let here = foreground.0 as f64 / foreground.1 as f64;
        let usual = background.0.max(1) as f64 / background.1 as f64;
        if here > usual { (here - usual) * (here / usual) } else { 0.0 }
    }

    fn conclude(
        &self,
        partial: Partial,
        field: &Field<'_>,
        children: &Reporters<'_>,
    ) -> Result<Buckets> {
        let PartialBuckets { list, foreground_count, background_count, .. } =
            unify_keys(partial, field, children)?;
        let least = self.min_doc_count.map_or(3, |count| count.0);
        let scored = list.into_iter().map(|bucket| {
            let background = (bucket.background_count, background_count);
            (self.score((bucket.doc_count, foreground_count), background), bucket)
        });
        let mut best: Vec<_> =
            scored.filter(|(score, it)| *score > 0.0 && it.doc_count >= least).collect();
        best.sort_by(|left, right| right.0.total_cmp(&left.0));
        best.truncate(Sizes::new(self.size, self.shard_size).shown);
        let list = best.into_iter().map(|(score, partial)| {
            let details =
                vec![("score", score.into()), ("bg_count", partial.background_count.into())];
            let mut bucket = term_bucket(partial, field, children)?;
            bucket.details = details;
            Ok(bucket)
        });
        let details =
            vec![("doc_count", foreground_count.into()), ("bg_count", background_count.into())];
        Ok(Buckets { list: list.collect::<Result<_>>()?, details, ..Buckets::default() })
    }
}

impl Kind for SignificantTerms {
    fn shape(&self) -> Shape {
        Shape::Buckets
    }

    fn check(&self, name: &str, _children: &Aggregations) -> Result<()> {
        Sizes::check(self.size, name)
    }

    fn needs_every_shard(&self) -> bool {
        true
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        let tally = Tally::new(place, &self.source, self.include.as_ref(), self.exclude.as_ref())?;
        divide(BySignificance { options: self, tally, foreground_counts: Vec::new() }, place)
    }

    fn reporter<'a>(&'a self, schema: Schema<'a>, children: Reporters<'a>) -> Result<Reporter<'a>> {
        let field = schema.field(&self.source, Domain::TERMS)?;
        let is_text = matches!(field.domain, Domain::Text | Domain::Address);
        Reporter::new(if is_text { "sigsterms" } else { "siglterms" }, move |partial| {
            self.conclude(partial, &field, &children).map(Outcome::Buckets)
        })
    }
}

struct BySignificance<'a> {
    options: &'a SignificantTerms,
    tally: Tally<'a>,
    /// By owner.
    foreground_counts: Vec<u64>,
}

impl<'a> Divider<'a> for BySignificance<'a> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.tally.reader.enter(segment)
    }

    fn divide(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()> {
        grow(&mut self.foreground_counts, batch.last_owner, router.budget)?;
        batch.owners.iter().for_each(|&owner| self.foreground_counts[owner as usize] += 1);
        self.tally.divide(batch, router)
    }

    fn finish(
        &mut self,
        owners: &[BucketNumber],
        router: &mut Router<'a>,
    ) -> Result<Vec<PartialBuckets>> {
        let options = self.options;
        let census = self.tally.census(&options.background_filter)?;
        let usual = |word: i64| census.counts.get(&word).copied().unwrap_or(0);
        let fed = |owner: u32| self.foreground_counts.get(owner as usize).copied().unwrap_or(0);
        let (mut chosen, mut background_counts) = (Vec::new(), Vec::new());
        for (mut found, &owner) in self.tally.table.within(owners).into_iter().zip(owners) {
            router.budget.check()?;
            let score = |&(word, bucket): &(i64, BucketNumber)| {
                options.score((router.doc_count(bucket), fed(owner)), (usual(word), census.docs))
            };
            found.retain(|&(_, bucket)| router.doc_count(bucket) >= options.shard_min_doc_count.0);
            // The bits of floats that are not negative rise with them.
            found.sort_by_cached_key(|term| !score(term).to_bits());
            found.truncate(Sizes::new(options.size, options.shard_size).sent);
            found.sort_by_cached_key(|&(word, _)| self.tally.reader.key(word));
            background_counts.extend(found.iter().map(|&(word, _)| usual(word)));
            let keyed =
                found.into_iter().map(|(word, bucket)| (self.tally.reader.key(word), bucket));
            chosen.push(keyed.collect());
        }
        let mut results = router.finish(chosen)?;
        for (buckets, &owner) in results.iter_mut().zip(owners) {
            (buckets.foreground_count, buckets.background_count) = (fed(owner), census.docs);
        }
        let buckets = results.iter_mut().flat_map(|buckets| &mut buckets.list);
        buckets.zip(background_counts).for_each(|(bucket, count)| bucket.background_count = count);
        Ok(results)
    }
}
