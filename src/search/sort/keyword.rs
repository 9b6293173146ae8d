//! Sorting by a keyword, through its ordinal in the segment's dictionary.
//!
//! The values of `missing` and `search_after` need words too, and may not be in the dictionary. So
//! ordinals are spread out, and three words are left free before each: the middle one for the
//! `missing` value, and its neighbours for any other text in that gap.

use tantivy::DocId;

use super::{KeyReader, ShardKey, SortKey, SortValue};
use crate::engine::Keywords;
use crate::error::Result;
use crate::search::matching::{ColumnReader, Scores};
use crate::search::view::SegmentView;

const SPREAD: u64 = 4;

pub(super) struct KeywordReader<'a> {
    key: &'a SortKey,
    column: Option<Keywords<'a>>,
    reader: Option<ColumnReader<'a, i64>>,
    missing: SortValue,
    missing_word: u64,
}

impl<'a> KeywordReader<'a> {
    pub fn new(key: &ShardKey<'a>, segment: &'a SegmentView) -> Result<KeywordReader<'a>> {
        let column = key.field.map(|field| segment.keywords(field.id)).transpose()?.flatten();
        let reader = column.map(|column| key.column_reader(segment, column.ordinals));
        let mut keyword = KeywordReader {
            key: key.key,
            column,
            reader,
            missing: key.missing.clone(),
            missing_word: 0,
        };
        keyword.missing_word = keyword.word(&key.missing)?;
        Ok(keyword)
    }

    fn word(&self, value: &SortValue) -> Result<u64> {
        let SortValue::Text(text) = value else {
            return Ok(self.key.missing_word());
        };
        let next = match self.column {
            None => 0,
            Some(column) => match column.terms.ordinal(text.as_bytes())? {
                Ok(ordinal) => return Ok(ordinal_word(self.key, ordinal)),
                Err(next) => next as u64,
            },
        };
        let middle = next * SPREAD + SPREAD / 2;
        Ok(self.key.direct(middle.saturating_add_signed(value.compare(&self.missing) as i64)))
    }

    fn ordinal(&self, word: u64) -> Option<i64> {
        (word != self.missing_word).then(|| (self.key.direct(word) / SPREAD - 1) as i64)
    }
}

fn ordinal_word(key: &SortKey, ordinal: i64) -> u64 {
    key.direct((ordinal as u64 + 1) * SPREAD)
}

impl KeyReader for KeywordReader<'_> {
    fn read(&mut self, _part: usize, docs: &[DocId], _scores: &Scores, words: &mut Vec<u64>) {
        let key = self.key;
        ColumnReader::read_reduced(
            self.reader.as_mut(),
            docs,
            self.missing_word,
            words,
            |ordinals| ordinal_word(key, key.pick(ordinals)),
        );
    }

    fn encode(&self, value: &SortValue, words: &mut Vec<u64>) -> Result<()> {
        words.push(self.word(value)?);
        Ok(())
    }

    fn decode(&self, cells: &mut dyn Iterator<Item = &[u64]>) -> Result<Vec<SortValue>> {
        let ordinals: Vec<Option<i64>> = cells.map(|cell| self.ordinal(cell[0])).collect();
        let mut distinct: Vec<i64> = ordinals.iter().flatten().copied().collect();
        distinct.sort_unstable();
        distinct.dedup();
        let mut texts = Vec::with_capacity(distinct.len());
        if let Some(column) = self.column {
            column.terms.for_ordinals(&distinct, &mut |term| {
                texts.push(SortValue::Text(String::from_utf8_lossy(term).into()));
            })?;
        }
        let value = |ordinal: Option<i64>| match ordinal {
            Some(ordinal) => texts[distinct.partition_point(|&lower| lower < ordinal)].clone(),
            None => self.missing.clone(),
        };
        Ok(ordinals.into_iter().map(value).collect())
    }
}
