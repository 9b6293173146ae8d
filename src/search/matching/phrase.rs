//! The documents that hold several terms next to each other, or nearly so.
//!
//! Reading positions is what a phrase costs. They are read only for a document that has all of the
//! terms, and whose score could pass the floor if each occurrence of them were part of a match.

use tantivy::fieldnorm::FieldNormReader;
use tantivy::postings::{Postings, SegmentPostings};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, DocSet};

use super::phrase_positions::{Slot, exact_frequency, sloppy_frequency};
use super::term::TermPostings;
use super::{
    Bm25, BoxedMatcher, BoxedPlan, DocMask, Estimate, Matcher, Plan, Scores, WINDOW_DOCS, Window,
    nothing,
};
use crate::analysis::Token;
use crate::error::Result;
use crate::mapping::FieldId;
use crate::search::view::{SegmentView, ShardView};

/// `tokens` are two or more. `slop` is how many moves by one position may bring them in line.
pub(crate) fn phrase(
    shard: &ShardView,
    field: FieldId,
    tokens: &[Token],
    slop: u32,
    boost: f32,
) -> Result<BoxedPlan> {
    let mut terms = Vec::with_capacity(tokens.len());
    for token in tokens {
        let postings = TermPostings::find(shard, field, &token.text)?;
        if postings.doc_freq() == 0 {
            return Ok(nothing());
        }
        let word = tokens.iter().take_while(|earlier| earlier.text != token.text).count();
        terms.push((postings, Slot::new(token.position, word)));
    }
    terms.sort_by_key(|(postings, _)| postings.doc_freq());
    let (terms, slots): (Vec<_>, _) = terms.into_iter().unzip();
    let doc_freqs = terms.iter().map(TermPostings::doc_freq);
    let bm25 = (boost > 0.0).then(|| Bm25::new(shard.field_stats(field), doc_freqs, boost));
    Ok(Box::new(Phrase { terms, slots, slop, bm25 }))
}

struct Phrase {
    /// The rarest first.
    terms: Vec<TermPostings>,
    /// One for each term.
    slots: Vec<Slot>,
    slop: u32,
    bm25: Option<Bm25>,
}

impl Plan for Phrase {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        let doc_freqs = self.terms.iter().map(|term| term.doc_freq_in(segment));
        Estimate { least: 0, most: doc_freqs.min().unwrap_or(0) }
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        let open = |term: &TermPostings| {
            let (index, info) = term.locate(segment)?;
            Ok(index.read_postings_from_terminfo(info, IndexRecordOption::WithFreqsAndPositions)?)
        };
        Ok(Box::new(PhraseMatcher {
            postings: self.terms.iter().map(open).collect::<Result<_>>()?,
            slots: self.slots.clone(),
            slop: self.slop,
            bm25: self.bm25.as_ref(),
            norms: self.terms[0].norms(segment)?,
            frequencies: [0.0; WINDOW_DOCS],
        }))
    }
}

struct PhraseMatcher<'a> {
    postings: Vec<SegmentPostings>,
    slots: Vec<Slot>,
    slop: u32,
    bm25: Option<&'a Bm25>,
    norms: FieldNormReader,
    /// Of the documents that the last window kept.
    frequencies: [f32; WINDOW_DOCS],
}

impl PhraseMatcher<'_> {
    /// Moves to the first document from `target` on that has every term, or to one past `window`.
    fn next_with_all_terms(&mut self, mut target: DocId, window: Window) -> Option<DocId> {
        'candidates: while target < window.end() {
            for (index, postings) in self.postings.iter_mut().enumerate() {
                let doc =
                    if postings.doc() < target { postings.seek(target) } else { postings.doc() };
                if doc > target {
                    target = doc;
                    if index > 0 || target >= window.end() {
                        continue 'candidates;
                    }
                }
            }
            return Some(target);
        }
        None
    }

    fn could_pass(&self, doc: DocId, too_weak: f32) -> bool {
        let Some(bm25) = self.bm25.filter(|_| too_weak > 0.0) else {
            return true;
        };
        let frequencies = self.postings.iter().map(SegmentPostings::term_freq);
        let most = if self.slop == 0 { frequencies.min().unwrap_or(0) } else { frequencies.sum() };
        bm25.strength(most as f32, self.norms.fieldnorm_id(doc)) > too_weak
    }

    /// How often the phrase occurs in the document that all postings stand on.
    fn frequency(&mut self) -> f32 {
        for (postings, slot) in self.postings.iter_mut().zip(&mut self.slots) {
            postings.positions(&mut slot.positions);
        }
        match self.slop {
            0 => exact_frequency(&mut self.slots) as f32,
            slop => sloppy_frequency(&mut self.slots, slop),
        }
    }
}

impl Matcher for PhraseMatcher<'_> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, floor: f64) {
        let too_weak = self.bm25.map_or(0.0, |bm25| bm25.strength_floor(floor));
        let mut found = DocMask::EMPTY;
        let mut target = window.start();
        while let Some(doc) = self.next_with_all_terms(target, window) {
            let offset = Window::offset(doc);
            if docs.contains(offset) && self.could_pass(doc, too_weak) {
                self.frequencies[offset] = self.frequency();
                if self.frequencies[offset] > 0.0 {
                    found.insert(offset);
                }
            }
            target = doc + 1;
        }
        *docs = found;
    }

    fn add_scores(&self, window: Window, docs: &DocMask, scores: &mut Scores) {
        let Some(bm25) = self.bm25 else { return };
        docs.for_each(|offset| {
            let norm = self.norms.fieldnorm_id(window.doc(offset));
            scores[offset] += f64::from(bm25.score(self.frequencies[offset], norm));
        });
    }

    fn max_score(&self) -> f64 {
        self.bm25.map_or(0.0, Bm25::max_score)
    }

    fn earliest(&self) -> DocId {
        self.postings.iter().map(DocSet::doc).max().unwrap_or(0)
    }
}
