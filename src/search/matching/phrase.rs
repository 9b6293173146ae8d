//! The documents that hold several terms next to each other, or nearly so.
//!
//! Reading positions is what a phrase costs. They are read only for a document that has all of the
//! terms, and whose score could pass the floor if each occurrence of them were part of a match.

use tantivy::fieldnorm::FieldNormReader;
use tantivy::postings::{Postings, SegmentPostings};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, DocSet, TERMINATED};

use super::phrase_positions::{Slot, exact_frequency, sloppy_frequency};
use super::{
    Bm25, BoxedMatcher, BoxedPlan, DocMask, Estimate, Lengths, Matcher, Plan, Scores, Scoring,
    TermPostings, WINDOW_DOCS, Window,
};
use crate::error::Result;
use crate::search::Budget;
use crate::search::view::SegmentView;

/// One place in a phrase.
pub(crate) struct PhraseSlot {
    pub position: u32,
    /// Any of them will do.
    pub terms: Vec<TermPostings>,
    /// The same in slots that share a term.
    pub word: usize,
}

/// `slots` are two or more. `slop` is how many moves by one position may bring them in line.
pub(crate) fn phrase(
    mut slots: Vec<PhraseSlot>,
    slop: u32,
    lengths: Lengths,
    scoring: Scoring,
    budget: &Budget,
) -> BoxedPlan {
    slots.sort_by_cached_key(|slot| slot.terms.iter().map(TermPostings::doc_freq).sum::<u64>());
    Box::new(Phrase { slots, slop, lengths, scoring, budget: budget.clone() })
}

struct Phrase {
    /// The rarest first.
    slots: Vec<PhraseSlot>,
    slop: u32,
    lengths: Lengths,
    scoring: Scoring,
    budget: Budget,
}

impl Plan for Phrase {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        let docs = |slot: &PhraseSlot| {
            slot.terms.iter().map(|term| term.doc_freq_in(segment)).fold(0, u32::saturating_add)
        };
        Estimate { least: 0, most: self.slots.iter().map(docs).fold(segment.max_doc(), u32::min) }
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        let open = |slot| SlotPostings::open(slot, segment);
        Ok(Box::new(PhraseMatcher {
            postings: self.slots.iter().map(open).collect::<Result<_>>()?,
            slots: self.slots.iter().map(|slot| Slot::new(slot.position, slot.word)).collect(),
            slop: self.slop,
            scoring: &self.scoring,
            budget: &self.budget,
            norms: self.lengths.norms(segment)?,
            frequencies: [0.0; WINDOW_DOCS],
        }))
    }
}

/// The postings of a slot's terms, read as one.
struct SlotPostings {
    terms: Vec<SegmentPostings>,
    /// The least that any of them stands on.
    doc: DocId,
}

impl SlotPostings {
    fn open(slot: &PhraseSlot, segment: &SegmentView) -> Result<SlotPostings> {
        let mut terms = Vec::with_capacity(slot.terms.len());
        for term in slot.terms.iter().filter(|term| term.doc_freq_in(segment) > 0) {
            let (index, info) = term.locate(segment)?;
            let detail = IndexRecordOption::WithFreqsAndPositions;
            terms.push(index.read_postings_from_terminfo(info, detail)?);
        }
        Ok(SlotPostings { doc: terms.iter().map(DocSet::doc).min().unwrap_or(TERMINATED), terms })
    }

    #[inline]
    fn seek(&mut self, target: DocId) -> DocId {
        if self.doc < target {
            let seek = |term: &mut SegmentPostings| match term.doc() {
                doc if doc < target => term.seek(target),
                doc => doc,
            };
            self.doc = self.terms.iter_mut().map(seek).fold(TERMINATED, DocId::min);
        }
        self.doc
    }

    fn frequency(&self) -> u32 {
        self.terms.iter().filter(|term| term.doc() == self.doc).map(Postings::term_freq).sum()
    }

    fn read_positions(&mut self, positions: &mut Vec<u32>) {
        if let [only] = &mut self.terms[..] {
            return only.positions(positions);
        }
        positions.clear();
        for term in self.terms.iter_mut().filter(|term| term.doc() == self.doc) {
            term.append_positions_with_offset(0, positions);
        }
        positions.sort_unstable();
    }
}

struct PhraseMatcher<'a> {
    postings: Vec<SlotPostings>,
    slots: Vec<Slot>,
    slop: u32,
    scoring: &'a Scoring,
    budget: &'a Budget,
    norms: FieldNormReader,
    /// Of the documents that the last window kept.
    frequencies: [f32; WINDOW_DOCS],
}

impl PhraseMatcher<'_> {
    /// Moves to the first document from `target` on that has every term, or to one past `window`.
    fn next_with_all_terms(&mut self, mut target: DocId, window: Window) -> Option<DocId> {
        'candidates: while target < window.end() {
            for (index, postings) in self.postings.iter_mut().enumerate() {
                let doc = postings.seek(target);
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

    fn could_pass(&self, doc: DocId, too_weak: Option<(&Bm25, f32)>) -> bool {
        let Some((bm25, too_weak)) = too_weak else {
            return true;
        };
        let frequencies = self.postings.iter().map(SlotPostings::frequency);
        let most = if self.slop == 0 { frequencies.min().unwrap_or(0) } else { frequencies.sum() };
        bm25.strength(most as f32, self.norms.fieldnorm_id(doc)) > too_weak
    }

    /// How often the phrase occurs in the document that all postings stand on.
    fn frequency(&mut self) -> f32 {
        for (postings, slot) in self.postings.iter_mut().zip(&mut self.slots) {
            postings.read_positions(&mut slot.positions);
        }
        match self.slop {
            0 => exact_frequency(&mut self.slots) as f32,
            slop => sloppy_frequency(&mut self.slots, slop),
        }
    }
}

impl Matcher for PhraseMatcher<'_> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, floor: f64) {
        let too_weak = self.scoring.too_weak_for(floor);
        let mut found = DocMask::EMPTY;
        let mut target = window.start();
        // One window of long texts can take seconds.
        while self.budget.check().is_ok()
            && let Some(doc) = self.next_with_all_terms(target, window)
        {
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
        docs.for_each(|offset| {
            let frequency = self.frequencies[offset];
            scores[offset] += self.scoring.score(frequency, &self.norms, window.doc(offset));
        });
    }

    fn max_score(&self) -> f64 {
        self.scoring.max_score()
    }

    fn earliest(&self) -> DocId {
        self.postings.iter().map(|postings| postings.doc).max().unwrap_or(0)
    }
}
