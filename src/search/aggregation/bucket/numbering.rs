//! The two ways to number buckets: by place where the request lists them, and as they are met
//! where the documents' values make them.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxBuildHasher;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::search::Budget;
use crate::search::aggregation::collector::{BucketNumber, Router, WHOLE};
use crate::search::aggregation::key::Key;
use crate::search::aggregation::partial::{Partial, PartialBuckets};
use crate::search::aggregation::reporter::Reporters;
use crate::search::aggregation::{Bucket, Buckets};

const DIRECT_WORDS: usize = 1 << 16;
const UNUSED: BucketNumber = BucketNumber::MAX;
/// What a bucket takes in a [`Table`], and while the best are chosen.
const TABLE_BYTES: usize = 48;

/// This many buckets within each owner.
#[derive(Clone, Copy)]
pub(super) struct Slots(pub usize);

/// How a response shows a bucket that its request has listed.
pub(super) struct Label {
    pub name: String,
    pub details: Vec<(&'static str, Value)>,
}

impl Slots {
    #[inline]
    pub fn number(self, owner: BucketNumber, place: usize) -> Result<BucketNumber> {
        (owner as usize * self.0 + place).try_into().map_err(|_| too_many())
    }

    pub fn finish(
        self,
        owners: &[BucketNumber],
        router: &mut Router<'_>,
    ) -> Result<Vec<PartialBuckets>> {
        router.budget.afford(owners.len() * self.0 * TABLE_BYTES)?;
        let slots = |&owner: &BucketNumber| {
            let slot = |place: usize| Ok((Key::Integer(place as i64), self.number(owner, place)?));
            (0..self.0).map(slot).collect()
        };
        router.finish(owners.iter().map(slots).collect::<Result<_>>()?)
    }

    /// An object of buckets needs no keys inside them.
    pub fn report(
        partial: Partial,
        labels: &[Label],
        is_keyed: bool,
        children: &Reporters<'_>,
    ) -> Result<Buckets> {
        let mut found = partial.into_buckets().list.into_iter();
        let list = labels.iter().map(|Label { name, details }| {
            let bucket = children.bucket(found.next().unwrap_or_default())?;
            Ok(Bucket { key: Key::Text(name.into()), details: details.clone(), ..bucket })
        });
        let list = list.collect::<Result<_>>()?;
        Ok(Buckets { list, details: Vec::new(), is_keyed, hides_keys: is_keyed })
    }
}

fn too_many() -> Error {
    Error::illegal_argument("an aggregation has more than 4 billion buckets on a shard")
}

/// A bucket for each word that has come up within each owner.
pub(super) struct Table<'a> {
    buckets: IndexSet<(BucketNumber, i64), FxBuildHasher>,
    /// By word. A short cut for the top level, as most keywords' words are small.
    direct: Vec<BucketNumber>,
    budget: &'a Budget,
}

impl<'a> Table<'a> {
    pub fn new(budget: &'a Budget) -> Table<'a> {
        Table { buckets: IndexSet::default(), direct: Vec::new(), budget }
    }

    #[inline]
    pub fn number(&mut self, owner: BucketNumber, word: i64) -> Result<BucketNumber> {
        let known = match self.direct.get(word as usize) {
            Some(&number) if owner == WHOLE => Some(number).filter(|&number| number != UNUSED),
            _ => self.buckets.get_index_of(&(owner, word)).map(|number| number as BucketNumber),
        };
        known.map_or_else(|| self.add(owner, word), Ok)
    }

    #[cold]
    fn add(&mut self, owner: BucketNumber, word: i64) -> Result<BucketNumber> {
        self.budget.spend(TABLE_BYTES)?;
        let (number, _) = self.buckets.insert_full((owner, word));
        let number = BucketNumber::try_from(number).map_err(|_| too_many())?;
        let place = word as usize;
        if owner == WHOLE && place < DIRECT_WORDS {
            self.direct.resize(self.direct.len().max(place + 1), UNUSED);
            self.direct[place] = number;
        }
        Ok(number)
    }

    /// The words and buckets within each of `owners`.
    pub fn within(&self, owners: &[BucketNumber]) -> Vec<Vec<(i64, BucketNumber)>> {
        let mut groups: IndexMap<_, _, FxBuildHasher> =
            owners.iter().map(|&owner| (owner, Vec::new())).collect();
        for (number, (owner, word)) in (0..).zip(&self.buckets) {
            if let Some(group) = groups.get_mut(owner) {
                group.push((*word, number));
            }
        }
        groups.into_values().collect()
    }

    /// Completes every bucket within `owners`, with its word as its key.
    pub fn finish(
        &self,
        owners: &[BucketNumber],
        router: &mut Router<'_>,
    ) -> Result<Vec<PartialBuckets>> {
        let keyed = |group: Vec<(i64, BucketNumber)>| {
            group.into_iter().map(|(word, number)| (Key::Integer(word), number)).collect()
        };
        router.finish(self.within(owners).into_iter().map(keyed).collect())
    }
}
