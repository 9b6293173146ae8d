//! The counting that `terms` and `significant_terms` share.

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use tantivy::DocId;

use super::include::{Selection, Sieve};
use super::numbering::Table;
use crate::error::Result;
use crate::search::aggregation::collector::{Batch, BucketNumber, Place, Router};
use crate::search::aggregation::reader::Reader;
use crate::search::aggregation::source::{Domain, Source};
use crate::search::query::Query;

/// Gives each value of a field a bucket within each owner.
pub(super) struct Tally<'a> {
    place: Place<'a>,
    pub reader: Reader<'a>,
    pub table: Table<'a>,
    sieve: Sieve<'a>,
}

/// How many documents of a shard have each word.
#[derive(Default)]
pub(super) struct Census {
    pub docs: u64,
    pub counts: IndexMap<i64, u64, RandomState>,
}

impl<'a> Tally<'a> {
    pub fn new(
        place: Place<'a>,
        source: &Source,
        include: Option<&'a Selection>,
        exclude: Option<&'a Selection>,
    ) -> Result<Tally<'a>> {
        let reader = Reader::new(place.job, source, Domain::TERMS)?;
        let sieve = Sieve::new(include, exclude, &reader.field, place.job)?;
        Ok(Tally { place, reader, table: Table::new(place.job.budget), sieve })
    }

    pub fn divide(&mut self, batch: Batch<'_>, router: &mut Router<'a>) -> Result<()> {
        let found = self.reader.read_distinct(batch.docs)?;
        if self.sieve.passes_all() {
            return self.table.send(batch, &found.entries, &found.words, router);
        }
        for (entry, word) in self.reader.words().iter() {
            if self.sieve.passes(word, &self.reader)? {
                router.send(batch, entry, self.table.number(batch.owners[entry], word)?)?;
            }
        }
        Ok(())
    }

    /// Counts over all that `query` matches, whatever the search's own query.
    pub fn census(&mut self, query: &Query) -> Result<Census> {
        let Place { job, level, .. } = self.place;
        let (mut census, mut current) = (Census::default(), None);
        let mut docs: Vec<DocId> = Vec::new();
        job.scan(&query.plan(job, level, false)?, level, &mut |matches| {
            if current.replace(matches.segment.position) != Some(matches.segment.position) {
                self.reader.enter(matches.segment)?;
            }
            matches.docs.list(matches.window, &mut docs);
            census.docs += docs.len() as u64;
            let known = census.counts.len();
            for (_, word) in self.reader.read_distinct(&docs)?.iter() {
                *census.counts.entry(word).or_default() += 1;
            }
            job.budget.spend((census.counts.len() - known) * 4 * size_of::<u64>())
        })?;
        Ok(census)
    }

    pub fn add_empty_buckets(&mut self, owners: &[BucketNumber]) -> Result<()> {
        for word in self.census(&Query::default())?.counts.into_keys() {
            self.place.job.budget.check()?;
            if self.sieve.passes(word, &self.reader)? {
                owners.iter().try_for_each(|&owner| self.table.number(owner, word).map(drop))?;
            }
        }
        Ok(())
    }
}
