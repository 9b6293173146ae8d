//! Turning a field's values by document into its documents by term.

use compact_str::CompactString;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use tantivy::DocId;
use tantivy::fieldnorm::FieldNormReader;

use super::column::ColumnWriter;
use super::draft::TermWriter;
use crate::analysis::{POSITION_GAP, TermList, standard_terms};
use crate::error::Result;
use crate::varint;

/// Documents must not fall.
#[derive(Default)]
pub(super) struct TextInversion {
    terms: IndexMap<CompactString, Occurrences, RandomState>,
    /// Each document with a value, and its length.
    lengths: Vec<(DocId, u32)>,
    /// Of the last document's next value.
    next_position: u32,
    scratch: String,
}

/// For each, a varint of twice the step from the last position. The first in a document has one
/// before it of twice the step from the last document, plus one.
#[derive(Default)]
struct Occurrences {
    encoded: Vec<u8>,
    doc_freq: u32,
    last_doc: DocId,
    last_position: u32,
}

impl Occurrences {
    #[inline]
    fn add(&mut self, doc: DocId, position: u32) {
        if self.doc_freq == 0 || doc != self.last_doc {
            varint::put(&mut self.encoded, u64::from(doc - self.last_doc) << 1 | 1);
            (self.doc_freq, self.last_doc, self.last_position) = (self.doc_freq + 1, doc, 0);
        }
        varint::put(&mut self.encoded, u64::from(position.wrapping_sub(self.last_position)) << 1);
        self.last_position = position;
    }

    fn write(&self, steps: &mut Vec<u32>, writer: &mut TermWriter) -> Result<()> {
        let (mut rest, mut doc) = (&self.encoded[..], 0);
        while let Some(step) = varint::take(&mut rest) {
            doc += (step >> 1) as DocId;
            steps.clear();
            while rest.first().is_some_and(|low| low & 1 == 0)
                && let Some(step) = varint::take(&mut rest)
            {
                steps.push((step >> 1) as u32);
            }
            writer.add(doc, steps)?;
        }
        Ok(())
    }
}

impl TextInversion {
    /// Adds a value that the standard analyzer has yet to cut.
    pub fn add_text(&mut self, doc: DocId, text: &str) {
        self.enter(doc);
        let (terms, mut position) = (&mut self.terms, self.next_position);
        standard_terms(text, &mut self.scratch, |term| {
            add_term(terms, term, doc, position);
            position += 1;
        });
        self.lengthen(position - self.next_position);
        self.next_position = position + POSITION_GAP as u32;
    }

    pub fn add_term_list(&mut self, doc: DocId, mut encoded: &str, length: u32) {
        self.enter(doc);
        while let Some((position, term)) = TermList::take_first(&mut encoded) {
            add_term(&mut self.terms, term, doc, position);
        }
        self.lengthen(length);
    }

    pub fn norms(&self, max_doc: DocId) -> (Vec<u8>, f32) {
        let (mut norms, mut docs, mut tokens) = (vec![0; max_doc as usize], 0, 0);
        for &(doc, length) in self.lengths.iter().filter(|(_, length)| *length > 0) {
            norms[doc as usize] = FieldNormReader::fieldnorm_to_id(length);
            (docs, tokens) = (docs + 1, tokens + u64::from(length));
        }
        (norms, super::FieldStats { docs, tokens }.average_length())
    }

    pub fn write_terms(&mut self, writer: &mut TermWriter) -> Result<()> {
        let (terms, mut steps) = (std::mem::take(&mut self.terms), Vec::new());
        for (term, number) in sorted(terms.keys().map(CompactString::as_str)) {
            writer.open_term(term.as_bytes(), terms[number].doc_freq);
            terms[number].write(&mut steps, writer)?;
            writer.close_term()?;
        }
        Ok(())
    }

    pub fn write_column(&self, writer: &mut ColumnWriter<i64>) -> Result<()> {
        self.lengths.iter().try_for_each(|&(doc, _)| writer.push(doc, 0))
    }

    fn enter(&mut self, doc: DocId) {
        if self.lengths.last().is_none_or(|&(last, _)| last != doc) {
            self.lengths.push((doc, 0));
            self.next_position = 0;
        }
    }

    fn lengthen(&mut self, tokens: u32) {
        self.lengths.last_mut().expect("it has entered a document").1 += tokens;
    }
}

#[inline]
fn add_term(
    terms: &mut IndexMap<CompactString, Occurrences, RandomState>,
    term: &str,
    doc: DocId,
    position: u32,
) {
    match terms.get_mut(term) {
        Some(occurrences) => occurrences.add(doc, position),
        None => terms.entry(term.into()).or_default().add(doc, position),
    }
}

/// Documents must not fall, and each must bring its keywords in their order, once.
#[derive(Default)]
pub(super) struct KeywordInversion<'a> {
    terms: IndexSet<&'a str, RandomState>,
    /// A term's number is its place in `terms` until they are written, and its ordinal after that.
    values: Vec<(DocId, u32)>,
}

impl<'a> KeywordInversion<'a> {
    pub fn add(&mut self, doc: DocId, keyword: &'a str) {
        self.values.push((doc, self.terms.insert_full(keyword).0 as u32));
    }

    pub fn write_terms(&mut self, writer: &mut TermWriter) -> Result<()> {
        let terms = sorted(self.terms.iter().copied());
        let (mut ordinals, mut ends) = (vec![0; terms.len()], vec![0; terms.len() + 1]);
        (0..).zip(&terms).for_each(|(ordinal, &(_, number))| ordinals[number] = ordinal);

        // A counting sort. Each term's end moves up from its start.
        for (_, number) in &mut self.values {
            *number = ordinals[*number as usize];
            ends[*number as usize + 1] += 1;
        }
        (1..ends.len()).for_each(|ordinal| ends[ordinal] += ends[ordinal - 1]);
        let mut docs = vec![0; self.values.len()];
        for &(doc, ordinal) in &self.values {
            docs[ends[ordinal as usize]] = doc;
            ends[ordinal as usize] += 1;
        }

        let mut start = 0;
        for ((term, _), end) in terms.into_iter().zip(ends) {
            writer.open_term(term.as_bytes(), (end - start) as u32);
            docs[start..end].iter().try_for_each(|&doc| writer.add(doc, &[]))?;
            writer.close_term()?;
            start = end;
        }
        Ok(())
    }

    pub fn write_column(&self, writer: &mut ColumnWriter<i64>) -> Result<()> {
        self.values.iter().try_for_each(|&(doc, ordinal)| writer.push(doc, ordinal.into()))
    }
}

/// Each term with the place that it had.
fn sorted<'a>(terms: impl Iterator<Item = &'a str>) -> Vec<(&'a str, usize)> {
    // The first bytes decide most comparisons, without a look at the text.
    let head = |term: &str| {
        let byte = |place| term.as_bytes().get(place).copied().unwrap_or(0);
        u64::from_be_bytes(std::array::from_fn(byte))
    };
    let mut terms: Vec<_> = terms.enumerate().map(|(at, term)| (head(term), term, at)).collect();
    terms.sort_unstable();
    terms.into_iter().map(|(_, term, place)| (term, place)).collect()
}
