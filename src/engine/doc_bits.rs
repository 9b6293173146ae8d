//! A set of one segment's documents.

use serde::{Deserialize, Serialize};
use tantivy::DocId;

/// One bit for each document of the segment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct DocBits {
    words: Vec<u64>,
    count: u32,
}

impl DocBits {
    pub fn empty(max_doc: DocId) -> DocBits {
        DocBits { words: vec![0; max_doc.div_ceil(64) as usize], count: 0 }
    }

    pub fn contains(&self, doc: DocId) -> bool {
        self.words[doc as usize / 64] & (1 << (doc % 64)) != 0
    }

    pub fn insert(&mut self, doc: DocId) {
        self.count += u32::from(!self.contains(doc));
        self.words[doc as usize / 64] |= 1 << (doc % 64);
    }

    pub fn union(&self, other: &DocBits) -> DocBits {
        let words: Vec<u64> = self.words.iter().zip(&other.words).map(|(a, b)| a | b).collect();
        DocBits { count: words.iter().map(|word| word.count_ones()).sum(), words }
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// Document `n` is bit `n % 64` of word `n / 64`.
    pub fn words(&self) -> &[u64] {
        &self.words
    }
}
