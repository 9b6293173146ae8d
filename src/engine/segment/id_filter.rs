//! A Bloom filter of a segment's ids.
//!
//! Every write looks its id up in every segment, and most segments don't have it. The filter says
//! so from one word of memory.

use bytes::Bytes;

/// 16 bits for each id, of which it sets 5 in one word: about one lookup in 200 passes wrongly.
const IDS_PER_WORD: usize = 4;

/// Computed once for a lookup in all segments. The function is part of the segment format.
#[derive(Clone, Copy)]
pub(crate) struct IdHash(u64);

impl IdHash {
    pub fn of(id: &[u8]) -> IdHash {
        IdHash(xxhash_rust::xxh3::xxh3_64(id))
    }

    fn word(self, words: usize) -> usize {
        (((self.0 >> 32) * words as u64) >> 32) as usize
    }

    fn bits(self) -> u64 {
        (0..5).fold(0, |bits, n| bits | 1 << ((self.0 >> (6 * n)) & 63))
    }
}

pub(super) struct IdFilter(Bytes);

impl IdFilter {
    pub fn encode(count: usize, ids: impl Iterator<Item = IdHash>) -> Vec<u8> {
        let mut words = vec![0; count / IDS_PER_WORD + 1];
        let length = words.len();
        for id in ids {
            words[id.word(length)] |= id.bits();
        }
        words.into_iter().flat_map(u64::to_le_bytes).collect()
    }

    pub fn open(bytes: Bytes) -> IdFilter {
        IdFilter(bytes)
    }

    pub fn may_contain(&self, id: IdHash) -> bool {
        let (words, _) = self.0.as_chunks();
        u64::from_le_bytes(words[id.word(words.len())]) & id.bits() == id.bits()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_every_id_it_holds_and_few_others() {
        let hash = |n: u32| IdHash::of(n.to_string().as_bytes());
        let filter = IdFilter::open(IdFilter::encode(10_000, (0..10_000).map(hash)).into());
        assert!((0..10_000).all(|n| filter.may_contain(hash(n))));
        assert!((10_000..110_000).filter(|&n| filter.may_contain(hash(n))).count() < 1_000);
    }
}
