//! The two ways to number buckets: by place where the request lists them, and as they are met
//! where the documents' values make them.

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::search::Budget;
use crate::search::aggregation::collector::{Batch, BucketNumber, Router};
use crate::search::aggregation::key::Key;
use crate::search::aggregation::partial::{Partial, PartialBuckets};
use crate::search::aggregation::reporter::Reporters;
use crate::search::aggregation::{Bucket, Buckets};

const DIRECT_PLACES: usize = 1 << 16;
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
    buckets: IndexSet<(BucketNumber, i64), RandomState>,
    /// A short cut, as most keywords' words are small: by owner, and by word in the low `word_bits`.
    direct: Vec<BucketNumber>,
    word_bits: u32,
    /// Another, as dates come in runs.
    last: Option<(BucketNumber, i64, BucketNumber)>,
    /// Of the last batch.
    numbers: Vec<BucketNumber>,
    budget: &'a Budget,
}

impl<'a> Table<'a> {
    pub fn new(budget: &'a Budget) -> Table<'a> {
        let (buckets, direct, numbers) = (IndexSet::default(), Vec::new(), Vec::new());
        Table { buckets, direct, word_bits: 0, last: None, numbers, budget }
    }

    #[inline]
    pub fn number(&mut self, owner: BucketNumber, word: i64) -> Result<BucketNumber> {
        match (self.direct.get(direct_place(owner, word, self.word_bits)), self.last) {
            (Some(&number), _) if number != UNUSED => Ok(number),
            (_, Some((above, own, number))) if (above, own) == (owner, word) => Ok(number),
            _ => self.find_or_add(owner, word),
        }
    }

    /// Puts each of the batch's `entries` in the bucket of the word that stands beside it.
    pub fn send(
        &mut self,
        batch: Batch<'_>,
        entries: &[u32],
        words: &[i64],
        router: &mut Router<'_>,
    ) -> Result<()> {
        let mut numbers = std::mem::take(&mut self.numbers);
        let owner = |entry: u32| batch.owners[entry as usize];
        // Mostly the short cut knows them all, and a loop without calls is much faster.
        let (direct, word_bits) = (&self.direct[..], self.word_bits);
        let known = |places: &[_], place| places.get(place).copied().unwrap_or(UNUSED);
        numbers.clear();
        if let Some(sole) = batch.sole_owner() {
            let own = direct.chunks(1 << word_bits).nth(sole as usize).unwrap_or_default();
            numbers.extend(words.iter().map(|&word| known(own, word as usize)));
        } else {
            let place = |(&entry, &word)| direct_place(owner(entry), word, word_bits);
            numbers.extend(entries.iter().zip(words).map(|it| known(direct, place(it))));
        }
        if numbers.contains(&UNUSED) {
            for (number, (&entry, &word)) in numbers.iter_mut().zip(entries.iter().zip(words)) {
                *number = self.number(owner(entry), word)?;
            }
        }
        self.numbers = numbers;
        let last = self.buckets.len().saturating_sub(1) as BucketNumber;
        router.send_each(batch, entries, &self.numbers, last)
    }

    #[inline(never)]
    fn find_or_add(&mut self, owner: BucketNumber, word: i64) -> Result<BucketNumber> {
        let (number, is_new) = self.buckets.insert_full((owner, word));
        if is_new {
            self.budget.spend(TABLE_BYTES)?;
        }
        let number = BucketNumber::try_from(number).map_err(|_| too_many())?;
        self.last = Some((owner, word, number));

        let word_bits = self.word_bits.max(i64::BITS - word.leading_zeros());
        if word_bits <= DIRECT_PLACES.ilog2()
            && let place @ ..DIRECT_PLACES = direct_place(owner, word, word_bits)
        {
            if std::mem::replace(&mut self.word_bits, word_bits) < word_bits {
                self.direct.clear();
            }
            self.direct.resize(self.direct.len().max(place + 1), UNUSED);
            self.direct[place] = number;
        }
        Ok(number)
    }

    /// The words and buckets within each of `owners`.
    pub fn within(&self, owners: &[BucketNumber]) -> Vec<Vec<(i64, BucketNumber)>> {
        let mut groups: IndexMap<_, _, RandomState> =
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

/// Out of reach if the word has more bits.
#[inline]
fn direct_place(owner: BucketNumber, word: i64, word_bits: u32) -> usize {
    if word >> word_bits == 0 { (owner as usize) << word_bits | word as usize } else { usize::MAX }
}
