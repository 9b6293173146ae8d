//! A segment's ids, by document and by their hash.
//!
//! Every write looks its id up in every segment, and most segments don't have it. So ids fall into
//! buckets by their hash, and each bucket has one word of a Bloom filter, which mostly says no.

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tantivy::DocId;

use super::column::{Column, ColumnWriter};
use super::file::Output;
use crate::error::Result;

/// 16 bits for each id, of which it sets 5: about one lookup in 200 passes wrongly.
const IDS_PER_BUCKET: usize = 4;

/// Computed once for a lookup in all segments. The function is part of the segment format.
#[derive(Clone, Copy)]
pub(crate) struct IdHash(u64);

impl IdHash {
    pub fn of(id: &[u8]) -> IdHash {
        IdHash(xxhash_rust::xxh3::xxh3_64(id))
    }

    fn rank(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// Buckets are in the order of ranks.
    fn bucket(self, buckets: usize) -> usize {
        ((u64::from(self.rank()) * buckets as u64) >> 32) as usize
    }

    fn bits(self) -> u64 {
        (0..5).fold(0, |bits, n| bits | 1 << ((self.0 >> (6 * n)) & 63))
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct IdPlaces {
    text: Range<usize>,
    filter: Range<usize>,
    starts: Range<usize>,
    buckets: Range<usize>,
    docs: Range<usize>,
}

pub(super) struct Ids {
    /// One after the other. A nested row's is empty.
    text: Bytes,
    filter: Bytes,
    /// Where each id starts in `text`, and where the last ends.
    starts: Column<i64>,
    /// Likewise for each bucket in `docs`.
    buckets: Column<i64>,
    /// By the rank of their ids' hashes.
    docs: Column<i64>,
}

impl Ids {
    pub fn open(file: &Bytes, places: IdPlaces) -> Result<Ids> {
        Ok(Ids {
            text: file.slice(places.text),
            filter: file.slice(places.filter),
            starts: Column::open(file.slice(places.starts))?,
            buckets: Column::open(file.slice(places.buckets))?,
            docs: Column::open(file.slice(places.docs))?,
        })
    }

    pub fn of(&self, doc: DocId) -> &[u8] {
        &self.text[self.starts.at(doc)..self.starts.at(doc + 1)]
    }

    #[inline]
    pub fn find(&self, id: &[u8], hash: IdHash) -> Option<DocId> {
        let bucket = self.bucket_that_may_hold(hash)?;
        self.find_in(bucket, id, hash)
    }

    #[inline]
    fn bucket_that_may_hold(&self, hash: IdHash) -> Option<u32> {
        let (words, _) = self.filter.as_chunks();
        let bucket = hash.bucket(words.len());
        (u64::from_le_bytes(words[bucket]) & hash.bits() == hash.bits()).then_some(bucket as u32)
    }

    /// A binary search, so that ids which were chosen to share a bucket are no slower to find.
    fn find_in(&self, bucket: u32, id: &[u8], hash: IdHash) -> Option<DocId> {
        let doc_at = |place| self.docs.at(place as u32) as DocId;
        let rank_at = |place| IdHash::of(self.of(doc_at(place))).rank();
        let (start, end) = (self.buckets.at(bucket), self.buckets.at(bucket + 1));
        let first = super::partition_point(start..end, |place| rank_at(place) < hash.rank());
        let alike = (first..end).take_while(|&place| rank_at(place) == hash.rank());
        alike.map(doc_at).find(|&doc| self.of(doc) == id)
    }
}

/// `ids` gives one for each row, and is called twice.
pub(super) fn write<'a>(
    output: &mut Output,
    max_doc: DocId,
    ids: &dyn Fn() -> Box<dyn Iterator<Item = &'a [u8]> + 'a>,
) -> Result<IdPlaces> {
    let mut words = vec![0_u64; max_doc as usize / IDS_PER_BUCKET + 1];
    let mut sizes = vec![0_u32; words.len()];
    let mut ranked = Vec::with_capacity(max_doc as usize);
    let text_start = output.length();
    for (doc, id) in (0..max_doc).zip(ids()).filter(|(_, id)| !id.is_empty()) {
        output.append(id)?;
        let hash = IdHash::of(id);
        let bucket = hash.bucket(words.len());
        words[bucket] |= hash.bits();
        sizes[bucket] += 1;
        ranked.push(u64::from(hash.rank()) << 32 | u64::from(doc));
    }
    ranked.sort_unstable();
    let text = text_start..output.length();
    let filter: Vec<u8> = words.into_iter().flat_map(u64::to_le_bytes).collect();
    Ok(IdPlaces {
        text,
        filter: output.append(&filter)?,
        starts: write_starts(output, max_doc, &mut ids().map(<[u8]>::len))?,
        buckets: write_starts(
            output,
            sizes.len() as u32,
            &mut sizes.iter().map(|&it| it as usize),
        )?,
        docs: ColumnWriter::write_all(output, ranked.iter().map(|&it| it as DocId as usize))?,
    })
}

/// Where each of `count` things of these sizes starts, and where the last ends.
fn write_starts(
    output: &mut Output,
    count: u32,
    sizes: &mut dyn Iterator<Item = usize>,
) -> Result<Range<usize>> {
    let mut end = 0;
    let starts = (0..count + 1).map(|_| {
        let start = end;
        end += sizes.next().unwrap_or(0);
        start
    });
    ColumnWriter::write_all(output, starts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::segment::file::tests::written;

    #[test]
    fn finds_every_id_and_looks_at_few_others() {
        // Two of these share a rank. Every tenth row is a nested one.
        let name = |n: u32| if n.is_multiple_of(10) { String::new() } else { n.to_string() };
        let names: Vec<String> = (0..200_000).map(name).collect();
        let (file, places) = written(|output| {
            write(output, 200_000, &|| Box::new(names.iter().map(|it| it.as_bytes())))
        });
        let ids = Ids::open(&file, places).unwrap();
        let find = |id: &str| ids.find(id.as_bytes(), IdHash::of(id.as_bytes()));

        let mut ranks: Vec<_> = names.iter().map(|it| IdHash::of(it.as_bytes()).rank()).collect();
        ranks.sort_unstable();
        ranks.dedup();
        assert!(ranks.len() <= 180_000);
        for (doc, name) in (0..).zip(&names) {
            assert_eq!(ids.of(doc), name.as_bytes());
            assert_eq!(find(name), Some(doc).filter(|_| !name.is_empty()));
        }
        let others = || (200_000..300_000).map(|n| n.to_string());
        assert!(others().all(|id| find(&id).is_none()));
        let passes = |id: &String| ids.bucket_that_may_hold(IdHash::of(id.as_bytes())).is_some();
        assert!(others().filter(passes).count() < 1_000);
    }
}
