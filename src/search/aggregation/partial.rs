//! The result of one aggregation on some of the shards, in a form that merges with others.

use serde::{Deserialize, Serialize};

use super::Aggregations;
use super::key::Key;
use super::metric::{Digest, Distinct, Stats, Weighted};
use crate::error::Result;
use crate::search::Hits;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) enum Partial {
    /// Of any aggregation that has seen nothing.
    #[default]
    Empty,
    Stats(Stats),
    Weighted(Weighted),
    Distinct(Distinct),
    Digest(Digest),
    Hits(Hits),
    Buckets(PartialBuckets),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct PartialBuckets {
    /// By key.
    pub list: Vec<PartialBucket>,
    /// How many shards these come from.
    pub shards: u32,
    /// The documents in buckets that the shards have left out.
    pub other_count: u64,
    /// How many documents a bucket that no shard has sent could have.
    pub error: u64,
    /// Whether a shard has left out buckets by an order that says nothing of their counts.
    pub is_error_unbounded: bool,
    /// For `significant_terms`: the documents that it was fed, and those that it compares them to.
    pub foreground_count: u64,
    pub background_count: u64,
    /// For `auto_date_histogram`: the coarsest unit among the keys.
    pub coarseness: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct PartialBucket {
    pub key: Key,
    pub doc_count: u64,
    /// The part of [`PartialBuckets::error`] that comes from shards which did send this bucket.
    pub ruled_out_error: u64,
    pub background_count: u64,
    /// Empty where no shard has sent the bucket.
    pub children: Vec<Partial>,
}

impl Partial {
    pub fn merge(&mut self, other: Partial, children: &Aggregations) {
        match (self, other) {
            (Partial::Stats(into), Partial::Stats(other)) => into.merge(other),
            (Partial::Weighted(into), Partial::Weighted(other)) => into.merge(other),
            (Partial::Distinct(into), Partial::Distinct(other)) => into.merge(other),
            (Partial::Digest(into), Partial::Digest(other)) => into.merge(other),
            (Partial::Buckets(into), Partial::Buckets(other)) => into.merge(other, children),
            _ => unreachable!("all shards answer the same request, and hits merge by their sort"),
        }
    }

    pub fn into_buckets(self) -> PartialBuckets {
        if let Partial::Buckets(buckets) = self { buckets } else { PartialBuckets::default() }
    }

    /// Roughly.
    pub fn bytes(&self) -> usize {
        let bucket_bytes = |bucket: &PartialBucket| {
            let children = bucket.children.iter().map(Partial::bytes).sum::<usize>();
            size_of::<PartialBucket>() + bucket.key.bytes() + children
        };
        size_of::<Partial>()
            + match self {
                Partial::Empty | Partial::Stats(_) | Partial::Weighted(_) => 0,
                Partial::Distinct(distinct) => distinct.bytes(),
                Partial::Digest(digest) => digest.bytes(),
                Partial::Hits(hits) => hits.bytes(),
                Partial::Buckets(buckets) => buckets.list.iter().map(bucket_bytes).sum(),
            }
    }
}

impl From<PartialBuckets> for Partial {
    fn from(buckets: PartialBuckets) -> Partial {
        Partial::Buckets(buckets)
    }
}

impl PartialBuckets {
    /// Those of one shard, in any order.
    pub fn new(mut list: Vec<PartialBucket>) -> PartialBuckets {
        list.sort_by(|left, right| left.key.cmp(&right.key));
        PartialBuckets { list, shards: 1, ..PartialBuckets::default() }
    }

    /// Gives each bucket another key, and joins those that then have the same.
    pub fn rekey(
        &mut self,
        children: &Aggregations,
        new_key: &mut dyn FnMut(Key) -> Result<Key>,
    ) -> Result<()> {
        for bucket in &mut self.list {
            bucket.key = new_key(std::mem::take(&mut bucket.key))?;
        }
        self.join_equal_keys(children);
        Ok(())
    }

    fn merge(&mut self, other: PartialBuckets, children: &Aggregations) {
        self.shards += other.shards;
        self.other_count += other.other_count;
        self.error += other.error;
        self.is_error_unbounded |= other.is_error_unbounded;
        self.foreground_count += other.foreground_count;
        self.background_count += other.background_count;
        self.coarseness = self.coarseness.max(other.coarseness);
        self.list.extend(other.list);
        self.join_equal_keys(children);
    }

    fn join_equal_keys(&mut self, children: &Aggregations) {
        // The sort is stable, and takes linear time for two sorted runs.
        self.list.sort_by(|left, right| left.key.cmp(&right.key));
        self.list.dedup_by(|next, kept| {
            if next.key != kept.key {
                return false;
            }
            kept.doc_count += next.doc_count;
            kept.ruled_out_error += next.ruled_out_error;
            kept.background_count += next.background_count;
            children.merge_each(&mut kept.children, std::mem::take(&mut next.children));
            true
        });
    }
}

impl PartialBucket {
    pub fn empty(key: Key) -> PartialBucket {
        PartialBucket { key, ..PartialBucket::default() }
    }
}
