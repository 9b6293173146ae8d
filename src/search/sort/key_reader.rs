//! How a key of the sort sees one segment's documents, and the three simplest kinds of key.

use std::net::Ipv6Addr;
use std::ops::RangeInclusive;

use tantivy::{DocId, f64_to_u64, i64_to_u64};

use super::value::NumberKind;
use super::{Mode, ShardKey, SortKey, SortValue};
use crate::error::Result;
use crate::search::matching::{ColumnReader, DocMask, Scores, Window};
use crate::search::view::SegmentView;

/// Gives each document a few words. Compared in turn, smaller words rank higher.
pub(crate) trait KeyReader {
    fn width(&self) -> usize {
        1
    }

    /// Replaces `words` with word number `part` of each of `docs`, which rise within one window.
    fn read(&mut self, part: usize, docs: &[DocId], scores: &Scores, words: &mut Vec<u64>);

    /// Holds the first word of every document in `window`.
    fn bounds(&self, _window: Window) -> RangeInclusive<u64> {
        0..=u64::MAX
    }

    /// May remove documents whose first word is not `admitted`, if that is quicker than reading it.
    fn sift(&self, _window: Window, _admitted: RangeInclusive<u64>, _docs: &mut DocMask) {}

    /// Appends the words that a document with `value` would have.
    fn encode(&self, value: &SortValue, words: &mut Vec<u64>) -> Result<()>;

    /// The value that each of `cells` starts with.
    fn decode(&self, cells: &mut dyn Iterator<Item = &[u64]>) -> Result<Vec<SortValue>>;
}

impl SortKey {
    pub(super) fn number_word(&self, number: &SortValue) -> u64 {
        self.direct(number.word().expect("a numeric key has a number for every document"))
    }

    pub(super) fn score_word(&self, score: f32) -> u64 {
        self.direct(f64_to_u64(score.into()))
    }

    pub(super) fn decode_numbers(
        &self,
        kind: NumberKind,
        cells: &mut dyn Iterator<Item = &[u64]>,
    ) -> Vec<SortValue> {
        cells.map(|cell| kind.value(self.direct(cell[0]))).collect()
    }

    /// The words of the values from `least` to `greatest`.
    pub(super) fn directed_range(&self, least: u64, greatest: u64) -> RangeInclusive<u64> {
        if self.descending { !greatest..=!least } else { least..=greatest }
    }

    /// The least or the greatest of a document's values, as the mode says.
    pub(super) fn pick<T: Copy + Ord>(&self, values: &[T]) -> T {
        let picked =
            if self.mode() == Mode::Max { values.iter().max() } else { values.iter().min() };
        *picked.expect("only a document with values is asked")
    }
}

pub(super) struct ScoreReader<'a>(pub &'a SortKey);

impl KeyReader for ScoreReader<'_> {
    fn read(&mut self, _part: usize, docs: &[DocId], scores: &Scores, words: &mut Vec<u64>) {
        words.clear();
        words.extend(docs.iter().map(|&doc| self.0.score_word(scores[Window::offset(doc)] as f32)));
    }

    fn encode(&self, value: &SortValue, words: &mut Vec<u64>) -> Result<()> {
        words.push(self.0.number_word(value));
        Ok(())
    }

    fn decode(&self, cells: &mut dyn Iterator<Item = &[u64]>) -> Result<Vec<SortValue>> {
        Ok(self.0.decode_numbers(NumberKind::Float, cells))
    }
}

pub(super) struct DocReader<'a> {
    pub key: &'a SortKey,
    pub segment: &'a SegmentView,
    /// Added to each document's number.
    pub base: u64,
}

impl DocReader<'_> {
    fn rising_word(&self, doc: DocId) -> u64 {
        i64_to_u64((self.base + self.segment.number_of(doc)) as i64)
    }
}

impl KeyReader for DocReader<'_> {
    fn read(&mut self, _part: usize, docs: &[DocId], _scores: &Scores, words: &mut Vec<u64>) {
        words.clear();
        words.extend(docs.iter().map(|&doc| self.key.direct(self.rising_word(doc))));
    }

    fn bounds(&self, window: Window) -> RangeInclusive<u64> {
        self.key
            .directed_range(self.rising_word(window.start()), self.rising_word(window.end() - 1))
    }

    fn encode(&self, value: &SortValue, words: &mut Vec<u64>) -> Result<()> {
        words.push(self.key.number_word(value));
        Ok(())
    }

    fn decode(&self, cells: &mut dyn Iterator<Item = &[u64]>) -> Result<Vec<SortValue>> {
        Ok(self.key.decode_numbers(NumberKind::Long, cells))
    }
}

/// An address fills two words, and a word before them tells it from a missing one.
pub(super) struct AddressReader<'a> {
    key: &'a SortKey,
    column: Option<ColumnReader<'a, Ipv6Addr>>,
    missing: SortValue,
}

const PRESENT: u64 = 1;

impl<'a> AddressReader<'a> {
    pub fn new(key: &ShardKey<'a>, segment: &'a SegmentView) -> Result<AddressReader<'a>> {
        let column = key.field.map(|field| segment.addresses(field.id)).transpose()?.flatten();
        Ok(AddressReader {
            key: key.key,
            column: column.map(|column| key.column_reader(segment, column)),
            missing: key.missing.clone(),
        })
    }
}

fn address_words(key: &SortKey, value: &SortValue) -> [u64; 3] {
    let SortValue::Address(address) = value else {
        return [key.missing_word(), 0, 0];
    };
    let bits = address.to_bits();
    [PRESENT, key.direct((bits >> 64) as u64), key.direct(bits as u64)]
}

impl KeyReader for AddressReader<'_> {
    fn width(&self) -> usize {
        3
    }

    fn read(&mut self, part: usize, docs: &[DocId], _scores: &Scores, words: &mut Vec<u64>) {
        let key = self.key;
        let missing = address_words(key, &self.missing)[part];
        ColumnReader::read_reduced(self.column.as_mut(), docs, missing, words, |addresses| {
            address_words(key, &SortValue::Address(key.pick(addresses)))[part]
        });
    }

    fn encode(&self, value: &SortValue, words: &mut Vec<u64>) -> Result<()> {
        words.extend(address_words(self.key, value));
        Ok(())
    }

    fn decode(&self, cells: &mut dyn Iterator<Item = &[u64]>) -> Result<Vec<SortValue>> {
        let half = |word| u128::from(self.key.direct(word));
        let value = |cell: &[u64]| match cell[0] {
            PRESENT => SortValue::Address((half(cell[1]) << 64 | half(cell[2])).into()),
            _ => SortValue::Missing,
        };
        Ok(cells.map(value).collect())
    }
}
