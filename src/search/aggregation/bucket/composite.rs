//! `composite`: pages through all combinations of several fields' values, in the order of keys.
//!
//! A shard keeps only the first `size` keys after the page's start. A key that is among the first of
//! all shards is among the first of each shard that has it, so counts are exact.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::composite_source::{Column, CompositeSource, Rank};
use super::terms::Sizes;
use super::{Divider, divide};
use crate::error::{Error, Result};
use crate::search::Loose;
use crate::search::aggregation::collector::{Batch, BoxedCollector, BucketNumber, Place, Router};
use crate::search::aggregation::format::text_of;
use crate::search::aggregation::key::Key;
use crate::search::aggregation::partial::{Partial, PartialBuckets};
use crate::search::aggregation::reporter::{Reporter, Reporters};
use crate::search::aggregation::source::{Field, Schema};
use crate::search::aggregation::{Aggregations, Bucket, Buckets, Kind, Outcome, Shape};
use crate::search::view::SegmentView;

const MAX_SOURCES: usize = 128;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Composite {
    sources: Option<Vec<CompositeSource>>,
    size: Option<Loose<usize>>,
    after: Option<Map<String, Value>>,
}

impl Composite {
    fn sources(&self) -> &[CompositeSource] {
        self.sources.as_deref().unwrap_or_default()
    }

    fn size(&self) -> usize {
        self.size.map_or(10, |size| size.0)
    }

    fn problem(&self) -> Option<String> {
        let Some(sources) = &self.sources else {
            return Some("Required [sources]".to_owned());
        };
        if !(1..=MAX_SOURCES).contains(&sources.len()) {
            return Some(format!(
                "Composite [sources] cannot be null or empty, or over {MAX_SOURCES}"
            ));
        }
        let mut names = BTreeSet::new();
        if let Some(repeated) = sources.iter().find(|source| !names.insert(&source.name)) {
            let name = &repeated.name;
            return Some(format!(
                "Composite source names must be unique, found duplicates: [{name}]"
            ));
        }
        let given: BTreeSet<_> = self.after.as_ref()?.keys().collect();
        (given != names).then(|| "[after] must have one value for each of the [sources]".to_owned())
    }

    /// Leaves the first page of `buckets`, in its order.
    fn keep_page(&self, buckets: &mut PartialBuckets) {
        buckets.list.sort_by_cached_key(|bucket| {
            let parts = self.sources().iter().zip(bucket.key.parts());
            parts.map(|(source, part)| source.rank(part.clone())).collect::<Vec<_>>()
        });
        buckets.list.truncate(self.size());
    }

    fn conclude(
        &self,
        partial: Partial,
        fields: &[Field<'_>],
        children: &Reporters<'_>,
    ) -> Result<Buckets> {
        let sources = || self.sources().iter().zip(fields);
        let mut buckets = partial.into_buckets();
        buckets.rekey(children.aggregations, &mut |key| {
            let parts = sources().zip(key.parts());
            let parts = parts.map(|((source, field), part)| source.adopt(part.clone(), field));
            parts.collect::<Result<_>>().map(Key::List)
        })?;
        self.keep_page(&mut buckets);
        let mut page = Buckets { hides_keys: true, ..Buckets::default() };
        for partial in buckets.list {
            let parts = sources().zip(partial.key.parts());
            let shown: Value =
                parts.map(|((it, field), part)| (&*it.name, it.show(part, field))).collect();
            let formatted_key = Some(name_of(&shown));
            page.details = vec![("after_key", shown.clone())];
            let details = vec![("key", shown)];
            page.list.push(Bucket { formatted_key, details, ..children.bucket(partial)? });
        }
        Ok(page)
    }
}

/// As pipelines name a bucket: `{colour=red, size=3}`.
fn name_of(key: &Value) -> String {
    let parts = key.as_object().into_iter().flatten();
    let parts = parts.map(|(name, part)| format!("{name}={}", text_of(part)));
    format!("{{{}}}", parts.collect::<Vec<_>>().join(", "))
}

impl Kind for Composite {
    fn shape(&self) -> Shape {
        Shape::Buckets
    }

    fn check(&self, name: &str, _children: &Aggregations) -> Result<()> {
        Sizes::check(self.size, name)?;
        self.problem().map_or(Ok(()), |problem| Err(Error::illegal_argument(problem)))
    }

    fn collector<'a>(&'a self, place: Place<'a>) -> Result<BoxedCollector<'a>> {
        let columns = self.sources().iter().map(|source| Column::new(source, place.job));
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        let after = self.after.as_ref();
        let after = after.map(|after| columns.iter().map(|it| it.rank_after(after)).collect());
        let page = Page { size: self.size(), after: after.transpose()?, ..Page::default() };
        divide(ByCombination { columns, page }, place)
    }

    fn merge(&self, into: &mut Partial, other: Partial, children: &Aggregations) {
        into.merge(other, children);
        let Partial::Buckets(buckets) = into else { return };
        // Keys of indices that disagree on a type can only be compared at the end.
        let is_uniform = |place: usize| {
            let parts = buckets.list.iter().map(|bucket| &bucket.key.parts()[place]);
            let mut variants = parts.filter(|part| **part != Key::Null).map(discriminant);
            variants.next().is_none_or(|first| variants.all(|other| other == first))
        };
        if (0..self.sources().len()).all(is_uniform) {
            self.keep_page(buckets);
        }
    }

    fn reporter<'a>(&'a self, schema: Schema<'a>, children: Reporters<'a>) -> Result<Reporter<'a>> {
        children.quota.admit_buckets(self.size())?;
        let fields = self.sources().iter().map(|source| source.field(schema));
        let fields: Vec<_> = fields.collect::<Result<_>>()?;
        Reporter::new("composite", move |partial| {
            self.conclude(partial, &fields, &children).map(Outcome::Buckets)
        })
    }
}

/// Only single buckets may be above a composite, so all documents have the same owner.
struct ByCombination<'a> {
    columns: Vec<Column<'a>>,
    page: Page,
}

#[derive(Default)]
struct Page {
    size: usize,
    after: Option<Vec<Rank>>,
    buckets: BTreeMap<Vec<Rank>, BucketNumber>,
    /// A bucket that is pushed off the page keeps its number.
    next_number: BucketNumber,
}

impl Page {
    /// Whether a key that starts with `start` could be on the page.
    fn could_hold(&self, start: &[Rank]) -> bool {
        let last = self.buckets.last_key_value().filter(|_| self.buckets.len() == self.size);
        self.after.as_ref().is_none_or(|after| *start >= after[..start.len()])
            && last.is_none_or(|(last, _)| *start <= last[..start.len()])
    }

    /// `key` must have passed [`Page::could_hold`].
    fn number(&mut self, key: &[Rank], router: &Router<'_>) -> Result<Option<BucketNumber>> {
        if let Some(&number) = self.buckets.get(key) {
            return Ok(Some(number));
        }
        if self.after.as_deref() == Some(key) {
            return Ok(None);
        }
        if self.buckets.len() == self.size {
            self.buckets.pop_last();
        } else {
            router.budget.spend(2 * size_of_val(key))?;
        }
        self.buckets.insert(key.to_vec(), self.next_number);
        self.next_number += 1;
        Ok(Some(self.next_number - 1))
    }

    /// Sends a document to each bucket whose key is `key` and then one value from each of `columns`.
    fn offer(
        &mut self,
        key: &mut Vec<Rank>,
        columns: &[Column<'_>],
        (batch, entry): (Batch<'_>, usize),
        router: &mut Router<'_>,
    ) -> Result<()> {
        let Some((column, rest)) = columns.split_first() else {
            let number = self.number(key, router)?;
            return number.map_or(Ok(()), |number| router.send(batch, entry, number));
        };
        router.budget.check()?;
        for rank in column.ranks(entry) {
            key.push(rank.clone());
            if self.could_hold(key) {
                self.offer(key, rest, (batch, entry), router)?;
            }
            key.pop();
        }
        Ok(())
    }
}

impl<'a> Divider<'a> for ByCombination<'a> {
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.columns.iter_mut().try_for_each(|column| column.enter(segment))
    }

    fn divide(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()> {
        self.columns.iter_mut().try_for_each(|column| column.read(batch.docs))?;
        let mut key = Vec::new();
        (0..batch.docs.len())
            .try_for_each(|entry| self.page.offer(&mut key, &self.columns, (batch, entry), router))
    }

    fn finish(
        &mut self,
        owners: &[BucketNumber],
        router: &mut Router<'a>,
    ) -> Result<Vec<PartialBuckets>> {
        let take_page = |_| {
            let buckets = std::mem::take(&mut self.page.buckets).into_iter();
            let key = |ranks: Vec<Rank>| Key::List(ranks.into_iter().map(Rank::into_key).collect());
            buckets.map(|(ranks, number)| (key(ranks), number)).collect()
        };
        router.finish(owners.iter().map(take_page).collect())
    }
}
