//! How documents flow down the tree of aggregations on a shard.

use std::cell::OnceCell;

use tantivy::DocId;

use super::key::Key;
use super::partial::{Partial, PartialBucket, PartialBuckets};
use super::{Aggregation, Aggregations};
use crate::error::Result;
use crate::search::job::Matches;
use crate::search::matching::{BoxedPlan, Window};
use crate::search::view::{Level, SegmentView};
use crate::search::{Budget, Job};

const BATCH_DOCS: usize = 1024;

/// Counts through all the buckets of one aggregation, whichever bucket above holds them.
pub(super) type BucketNumber = u32;

/// The bucket that the aggregations at the top level are in.
pub(super) const WHOLE: BucketNumber = 0;

/// Documents of one segment. They never fall, and one comes once for each bucket that it is in.
#[derive(Clone, Copy)]
pub(super) struct Batch<'b> {
    pub docs: &'b [DocId],
    /// For each document, its bucket in the aggregation above.
    pub owners: &'b [BucketNumber],
    /// None of them is higher.
    pub last_owner: BucketNumber,
    /// For each document, or empty if nothing from here down needs them.
    pub scores: &'b [f32],
}

impl Batch<'_> {
    /// The bucket above, if it is the same for all.
    pub fn sole_owner(&self) -> Option<BucketNumber> {
        if self.last_owner == WHOLE {
            return Some(WHOLE);
        }
        let first = *self.owners.first()?;
        (self.owners.iter().fold(0, |others, owner| others | (owner ^ first)) == 0).then_some(first)
    }
}

pub(super) type BoxedCollector<'a> = Box<dyn Collector<'a> + 'a>;

/// An aggregation at work on one shard, for all the buckets above it at once.
pub(super) trait Collector<'a> {
    /// The batches that follow are of this segment.
    fn enter(&mut self, segment: &'a SegmentView) -> Result<()>;

    fn collect(&mut self, batch: Batch<'_>) -> Result<()>;

    /// At the top level, takes a window's matches without a list of them. False if it can't.
    fn collect_window(&mut self, _matches: &Matches<'_, '_>) -> Result<bool> {
        Ok(false)
    }

    /// A result before the end, to order buckets by. `route` leads to it through the children of
    /// single buckets.
    fn preview(&mut self, _owner: BucketNumber, _route: &[usize]) -> Result<Partial> {
        Ok(Partial::Empty)
    }

    /// The result within each of `owners`. These are distinct, and it is called once.
    fn finish(&mut self, owners: &[BucketNumber]) -> Result<Vec<Partial>>;
}

/// Where in a search a collector works.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub job: &'a Job<'a>,
    pub level: Level,
    pub children: &'a Aggregations,
    pub plans: &'a Plans,
}

/// Holds the plans of an aggregation's queries, and those of its children's. A collector cannot
/// own them, as its matchers borrow them.
pub(super) struct Plans {
    own: OnceCell<Vec<BoxedPlan>>,
    children: Vec<Plans>,
}

impl Plans {
    pub fn above(children: &Aggregations) -> Plans {
        let children = children.members.iter().map(|member| Plans::above(&member.children));
        Plans { own: OnceCell::new(), children: children.collect() }
    }

    pub fn keep(&self, plans: Vec<BoxedPlan>) -> &[BoxedPlan] {
        self.own.get_or_init(|| plans)
    }
}

/// Counts the documents of an aggregation's buckets, and hands them on to its children.
pub(super) struct Router<'a> {
    pub budget: &'a Budget,
    children: Vec<BoxedCollector<'a>>,
    needs_scores: bool,
    doc_counts: Vec<u64>,
    docs: Vec<DocId>,
    buckets: Vec<BucketNumber>,
    scores: Vec<f32>,
    /// Documents since the budget was last checked.
    pending: usize,
}

impl<'a> Router<'a> {
    pub fn new(place: Place<'a>) -> Result<Router<'a>> {
        Router::to_some(place, |_| true)
    }

    /// Feeds only those of the children that are `wanted`.
    pub fn to_some(place: Place<'a>, wanted: fn(&Aggregation) -> bool) -> Result<Router<'a>> {
        let members = place.children.members.iter().zip(&place.plans.children);
        let children = members.filter(|(member, _)| wanted(member)).map(|(member, plans)| {
            // What the batches of a collector and its reader take.
            place.job.budget.spend(BATCH_DOCS * 5 * size_of::<u64>())?;
            member.kind.collector(Place { children: &member.children, plans, ..place })
        });
        Ok(Router {
            budget: place.job.budget,
            children: children.collect::<Result<_>>()?,
            needs_scores: place.children.needs_scores(),
            doc_counts: Vec::new(),
            docs: Vec::new(),
            buckets: Vec::new(),
            scores: Vec::new(),
            pending: 0,
        })
    }

    pub fn enter(&mut self, segment: &'a SegmentView) -> Result<()> {
        self.children.iter_mut().try_for_each(|child| child.enter(segment))
    }

    pub fn doc_count(&self, bucket: BucketNumber) -> u64 {
        self.doc_counts.get(bucket as usize).copied().unwrap_or(0)
    }

    pub fn only_counts(&self) -> bool {
        self.children.is_empty()
    }

    /// Counts documents that go to no child, or are passed on apart from this.
    #[inline]
    pub fn count(&mut self, bucket: BucketNumber, docs: usize) -> Result<()> {
        grow(&mut self.doc_counts, bucket, self.budget)?;
        self.doc_counts[bucket as usize] += docs as u64;
        Ok(())
    }

    /// Puts a document of `batch` in a bucket. Entries must not fall until the next flush.
    #[inline]
    pub fn send(&mut self, batch: Batch<'_>, entry: usize, bucket: BucketNumber) -> Result<()> {
        self.send_as(batch.docs[entry], batch, entry, bucket)
    }

    /// Puts `doc` in a bucket, with the score of another.
    #[inline]
    pub fn send_as(
        &mut self,
        doc: DocId,
        batch: Batch<'_>,
        entry: usize,
        bucket: BucketNumber,
    ) -> Result<()> {
        self.count(bucket, 1)?;
        if !self.children.is_empty() {
            self.docs.push(doc);
            self.buckets.push(bucket);
            if self.needs_scores {
                self.scores.push(batch.scores[entry]);
            }
        }
        self.pending += 1;
        if self.pending < BATCH_DOCS { Ok(()) } else { self.flush() }
    }

    /// [`Router::send`] for each of `entries`, with the bucket that stands beside it. None is
    /// higher than `last`.
    pub fn send_each(
        &mut self,
        batch: Batch<'_>,
        entries: &[u32],
        buckets: &[BucketNumber],
        last: BucketNumber,
    ) -> Result<()> {
        grow(&mut self.doc_counts, last, self.budget)?;
        let counts = &mut self.doc_counts[..];
        buckets.iter().for_each(|&bucket| counts[bucket as usize] += 1);
        if self.children.is_empty() {
            return Ok(());
        }
        for (entries, buckets) in entries.chunks(BATCH_DOCS).zip(buckets.chunks(BATCH_DOCS)) {
            self.pass_on(batch, entries);
            self.buckets.extend_from_slice(buckets);
            self.flush()?;
        }
        Ok(())
    }

    /// Puts all of `batch` in one bucket, and nothing else until the next flush.
    pub fn send_all(&mut self, batch: Batch<'_>, bucket: BucketNumber) -> Result<()> {
        self.count(bucket, batch.docs.len())?;
        if !self.children.is_empty() {
            self.docs.extend_from_slice(batch.docs);
            self.buckets.resize(self.docs.len(), bucket);
            self.scores.extend_from_slice(if self.needs_scores { batch.scores } else { &[] });
        }
        Ok(())
    }

    /// [`Router::send`] for each of `entries`, to one bucket. No entry may come twice in a batch.
    #[inline]
    pub fn send_run(
        &mut self,
        batch: Batch<'_>,
        entries: &[u32],
        bucket: BucketNumber,
    ) -> Result<()> {
        self.count(bucket, entries.len())?;
        if !self.children.is_empty() {
            self.pass_on(batch, entries);
            self.buckets.resize(self.docs.len(), bucket);
        }
        Ok(())
    }

    fn pass_on(&mut self, batch: Batch<'_>, entries: &[u32]) {
        let strays =
            || (0..).zip(entries).fold(0, |strays, (place, entry)| strays | (place ^ entry));
        if entries.len() == batch.docs.len() && strays() == 0 {
            self.docs.extend_from_slice(batch.docs);
        } else {
            self.docs.extend(entries.iter().map(|&entry| batch.docs[entry as usize]));
        }
        if self.needs_scores {
            self.scores.extend(entries.iter().map(|&entry| batch.scores[entry as usize]));
        }
    }

    /// Hands a window's matches to the aggregations at the top level.
    pub fn send_matches(&mut self, matches: &Matches<'_, '_>) -> Result<()> {
        if let [only] = &mut self.children[..]
            && only.collect_window(matches)?
        {
            return Ok(());
        }
        matches.docs.list(matches.window, &mut self.docs);
        self.buckets.resize(self.docs.len(), WHOLE);
        if self.needs_scores {
            let score = |&doc: &DocId| matches.scores[Window::offset(doc)] as f32;
            self.scores.extend(self.docs.iter().map(score));
        }
        self.flush()
    }

    /// A collector calls this at the end of each batch.
    pub fn flush(&mut self) -> Result<()> {
        let last_owner = self.doc_counts.len().saturating_sub(1) as BucketNumber;
        let batch =
            Batch { docs: &self.docs, owners: &self.buckets, last_owner, scores: &self.scores };
        for child in self.children.iter_mut().filter(|_| !batch.docs.is_empty()) {
            self.budget.check()?;
            child.collect(batch)?;
        }
        self.docs.clear();
        self.buckets.clear();
        self.scores.clear();
        self.pending = 0;
        self.budget.check()
    }

    /// What `route` leads to from `bucket`, or the bucket itself without its children.
    pub fn preview(&mut self, bucket: BucketNumber, route: &[usize]) -> Result<Partial> {
        if let Some((&child, rest)) = route.split_first() {
            return self.children[child].preview(bucket, rest);
        }
        let only = PartialBucket { doc_count: self.doc_count(bucket), ..PartialBucket::default() };
        Ok(PartialBuckets::new(vec![only]).into())
    }

    /// For each bucket, the results of all children.
    pub fn finish_children(&mut self, buckets: &[BucketNumber]) -> Result<Vec<Vec<Partial>>> {
        let each = size_of::<PartialBucket>() + self.children.len() * size_of::<Partial>();
        self.budget.spend(buckets.len().saturating_mul(each))?;
        let mut results: Vec<_> =
            buckets.iter().map(|_| Vec::with_capacity(self.children.len())).collect();
        for child in &mut self.children {
            self.budget.check()?;
            let partials = child.finish(buckets)?;
            results.iter_mut().zip(partials).for_each(|(all, partial)| all.push(partial));
        }
        Ok(results)
    }

    /// Completes the buckets that were chosen within each owner.
    pub fn finish(&mut self, chosen: Vec<Vec<(Key, BucketNumber)>>) -> Result<Vec<PartialBuckets>> {
        let numbers: Vec<_> = chosen.iter().flatten().map(|&(_, number)| number).collect();
        let mut children = self.finish_children(&numbers)?.into_iter();
        let complete = |buckets: Vec<(Key, BucketNumber)>| {
            let buckets =
                buckets.into_iter().zip(&mut children).map(|((key, number), children)| {
                    PartialBucket {
                        key,
                        doc_count: self.doc_count(number),
                        children,
                        ..Default::default()
                    }
                });
            PartialBuckets::new(buckets.collect())
        };
        Ok(chosen.into_iter().map(complete).collect())
    }
}

/// Makes `states` long enough to have one for `bucket`.
#[inline]
pub(super) fn grow<T: Default>(
    states: &mut Vec<T>,
    bucket: BucketNumber,
    budget: &Budget,
) -> Result<()> {
    if let Some(added @ 1..) = (bucket as usize + 1).checked_sub(states.len()) {
        budget.spend(added * size_of::<T>())?;
        states.resize_with(states.len() + added, T::default);
    }
    Ok(())
}
