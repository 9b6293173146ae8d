//! The unit of execution: a short run of a segment's documents, and a bit for each.

use std::ops::{BitAnd, BitAndAssign, BitOrAssign, Not, Range};

use tantivy::DocId;

use super::Vectors;

/// A window is one zone of each column, and its bits and scores fit the processor's first cache.
/// The number is part of the segment format.
pub(crate) const WINDOW_DOCS: usize = 1024;
const SPAN: DocId = WINDOW_DOCS as DocId;
const WORDS: usize = WINDOW_DOCS / 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Window(u32);

impl Window {
    pub fn all(max_doc: u32) -> impl Iterator<Item = Window> {
        Window::covering(0..max_doc)
    }

    pub fn covering(docs: Range<DocId>) -> impl Iterator<Item = Window> {
        (docs.start / SPAN..docs.end.div_ceil(SPAN)).map(Window)
    }

    /// How many a segment has.
    pub fn count(max_doc: u32) -> usize {
        max_doc.div_ceil(SPAN) as usize
    }

    pub fn containing(doc: DocId) -> Window {
        Window(doc / SPAN)
    }

    /// Where `doc` stands in its window.
    pub fn offset(doc: DocId) -> usize {
        doc as usize % WINDOW_DOCS
    }

    pub fn number(self) -> usize {
        self.0 as usize
    }

    pub fn start(self) -> DocId {
        self.0 * SPAN
    }

    /// The start of the next window.
    pub fn end(self) -> DocId {
        self.start() + SPAN
    }

    pub fn doc(self, offset: usize) -> DocId {
        self.start() + offset as u32
    }
}

/// A set of offsets in a window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct DocMask([u64; WORDS]);

impl DocMask {
    pub const EMPTY: DocMask = DocMask([0; WORDS]);

    /// The documents of `window` that a segment of `max_doc` documents has.
    pub fn existing(window: Window, max_doc: u32) -> DocMask {
        if window.end() <= max_doc {
            return !DocMask::EMPTY;
        }
        let count = Window::offset(max_doc);
        let mut mask = DocMask::EMPTY;
        mask.0[..count / 64].fill(u64::MAX);
        mask.0[count / 64] = (1 << (count % 64)) - 1;
        mask
    }

    /// The part of a whole segment's bits that falls in `window`.
    pub fn within(window: Window, segment_words: &[u64]) -> DocMask {
        let mut mask = DocMask::EMPTY;
        let words = segment_words.get(window.number() * WORDS..).unwrap_or_default();
        mask.0.iter_mut().zip(words).for_each(|(own, word)| *own = *word);
        mask
    }

    /// A loop sets bytes much faster than bits.
    pub fn from_flags(flags: &[bool; WINDOW_DOCS]) -> DocMask {
        let mut mask = !DocMask::EMPTY;
        Vectors::widest().keep_bits(flags, |flag| flag, &mut mask.0);
        mask
    }

    pub(super) fn from_bytes(bits: &[u8; WINDOW_DOCS / 8]) -> DocMask {
        let (words, _) = bits.as_chunks();
        DocMask(std::array::from_fn(|index| u64::from_le_bytes(words[index])))
    }

    pub(super) fn words_mut(&mut self) -> &mut [u64] {
        &mut self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    pub fn len(&self) -> usize {
        Vectors::widest().count_bits(&self.0)
    }

    pub fn contains(&self, offset: usize) -> bool {
        self.0[offset / 64] >> (offset % 64) & 1 == 1
    }

    pub fn insert(&mut self, offset: usize) {
        self.0[offset / 64] |= 1 << (offset % 64);
    }

    /// Adds each document whose flag is set. They must rise, and lie in this mask's window.
    #[inline]
    pub fn insert_rising(&mut self, docs: impl Iterator<Item = (DocId, bool)>) {
        // The word stays in a register: reading back what the last document stored would stall.
        let mut added = DocMask::EMPTY;
        let (mut current, mut word) = (0, 0);
        for (doc, wanted) in docs {
            let offset = Window::offset(doc);
            word = std::hint::select_unpredictable(offset / 64 == current, word, 0);
            word |= u64::from(wanted) << (offset % 64);
            current = offset / 64;
            added.0[current] = word;
        }
        *self |= added;
    }

    /// Visits the offsets in rising order.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        for (index, mut word) in self.0.iter().copied().enumerate() {
            while word != 0 {
                visit(index * 64 + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }

    /// Asks about the offsets in rising order.
    #[inline]
    pub fn retain(&mut self, mut keep: impl FnMut(usize) -> bool) {
        for (index, word) in self.0.iter_mut().enumerate() {
            let mut unseen = std::mem::take(word);
            while unseen != 0 {
                let bit = unseen.trailing_zeros();
                *word |= u64::from(keep(index * 64 + bit as usize)) << bit;
                unseen &= unseen - 1;
            }
        }
    }

    /// Replaces the contents of `docs` with this mask's documents.
    pub fn list(&self, window: Window, docs: &mut Vec<DocId>) {
        let count = self.len();
        if count < WINDOW_DOCS / 32 {
            docs.clear();
            return self.for_each(|offset| docs.push(window.doc(offset)));
        }
        docs.resize(count + 8, 0);
        Vectors::widest().list_bits(&self.0, window.start(), docs);
        docs.truncate(count);
    }
}

impl BitAndAssign for DocMask {
    fn bitand_assign(&mut self, other: DocMask) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word &= other);
    }
}

impl BitOrAssign for DocMask {
    fn bitor_assign(&mut self, other: DocMask) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
    }
}

impl BitAnd for DocMask {
    type Output = DocMask;

    fn bitand(mut self, other: DocMask) -> DocMask {
        self &= other;
        self
    }
}

impl Not for DocMask {
    type Output = DocMask;

    fn not(self) -> DocMask {
        DocMask(self.0.map(|word| !word))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_wide_loops_agree_with_their_plain_twins(
            offsets in prop::collection::btree_set(0..WINDOW_DOCS, 0..900)
        ) {
            let (window, mut flags, mut plain) = (Window(3), [false; WINDOW_DOCS], DocMask::EMPTY);
            for &offset in &offsets {
                flags[offset] = true;
                plain.insert(offset);
            }
            prop_assert_eq!(DocMask::from_flags(&flags), plain);
            let mut docs = vec![7];
            plain.list(window, &mut docs);
            prop_assert_eq!(docs, Vec::from_iter(offsets.iter().map(|&it| window.doc(it))));
        }
    }
}
