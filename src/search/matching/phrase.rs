//! The documents that hold several terms next to each other, or nearly so.
//!
//! Reading positions is what a phrase costs. They are read only for a document that has all of the
//! terms, and whose score could pass the floor if each occurrence of them were part of a match.

use tantivy::{DocId, TERMINATED};

use super::occurrences::Occurrences;
use super::phrase_positions::{Slot, exact_frequency, sloppy_frequency};
use super::{
    BoxedMatcher, BoxedPlan, DocMask, Estimate, Lengths, Matcher, Norms, Plan, Scores, Scoring,
    TermPostings, WINDOW_DOCS, Window,
};
use crate::engine::Peaks;
use crate::error::Result;
use crate::search::Budget;
use crate::search::view::SegmentView;

/// Fewer in a window are sooner looked at one by one.
const SIFTED_DOCS: usize = 16;
/// A document with more has its cost told to the budget: a plan assumes that they are few.
const FEW_OCCURRENCES: usize = 32;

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

/// As so many postings.
pub(crate) fn effort_per_occurrence(slop: u32) -> usize {
    if slop == 0 { 8 } else { 64 }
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
        // An exact phrase occurs no more often than any of its terms.
        let average_length = self.scoring.average_length(self.lengths).filter(|_| self.slop == 0);
        let mut peaks = Vec::new();
        for slot in &self.slots {
            if let [only] = &slot.terms[..] {
                peaks.extend(only.peaks(segment, average_length)?);
            }
        }
        Ok(Box::new(PhraseMatcher {
            peaks,
            postings: self.slots.iter().map(open).collect::<Result<_>>()?,
            slots: self.slots.iter().map(|slot| Slot::new(slot.position, slot.word)).collect(),
            slop: self.slop,
            scoring: &self.scoring,
            budget: &self.budget,
            norms: self.lengths.norms(segment),
            frequencies: [0.0; WINDOW_DOCS],
        }))
    }
}

/// The postings of a slot's terms, read as one.
struct SlotPostings {
    terms: Vec<Occurrences>,
    position: u32,
}

impl SlotPostings {
    fn open(slot: &PhraseSlot, segment: &SegmentView) -> Result<SlotPostings> {
        let mut terms = Vec::with_capacity(slot.terms.len());
        for term in slot.terms.iter().filter(|term| term.doc_freq_in(segment) > 0) {
            let (index, info) = term.locate(segment)?;
            terms.push(Occurrences::open(&index, info, segment.max_doc())?);
        }
        Ok(SlotPostings { terms, position: slot.position })
    }

    fn earliest(&self) -> DocId {
        self.terms.iter().map(Occurrences::earliest).min().unwrap_or(TERMINATED)
    }

    fn narrow(&mut self, window: Window, docs: &mut DocMask) {
        let mut found = DocMask::EMPTY;
        self.terms.iter_mut().for_each(|term| found |= term.find(window, docs));
        *docs = found;
    }

    fn read_positions(&mut self, doc: DocId, positions: &mut Vec<u32>) {
        positions.clear();
        self.terms.iter_mut().for_each(|term| term.add_positions(doc, positions));
        if self.terms.len() > 1 {
            positions.sort_unstable();
        }
    }
}

struct PhraseMatcher<'a> {
    postings: Vec<SlotPostings>,
    slots: Vec<Slot>,
    slop: u32,
    scoring: &'a Scoring,
    budget: &'a Budget,
    norms: Norms<'a>,
    peaks: Vec<Peaks<'a>>,
    /// Of the documents that the last window kept.
    frequencies: [f32; WINDOW_DOCS],
}

impl PhraseMatcher<'_> {
    /// Moves to the next document that has every term, and tells how often it has each slot's.
    #[inline]
    fn enter(&mut self, doc: DocId) -> impl Iterator<Item = usize> {
        let in_term = move |term: &mut Occurrences| term.enter(doc) as usize;
        self.postings.iter_mut().map(move |slot| slot.terms.iter_mut().map(in_term).sum())
    }

    fn keep(&mut self, docs: &DocMask) {
        self.postings.iter_mut().flat_map(|slot| &mut slot.terms).for_each(|term| term.keep(docs));
    }

    /// Removes most of the documents whose terms are not next to each other, in a few plain loops.
    fn sift(&mut self, docs: &mut DocMask) {
        let mut starts = [u64::MAX; WINDOW_DOCS];
        for slot in &mut self.postings {
            if let [only] = &mut slot.terms[..] {
                only.rule_out_starts(slot.position, &mut starts);
            }
        }
        docs.retain(|offset| starts[offset] != 0);
        self.keep(docs);
    }

    /// How often the phrase occurs in the document that was entered.
    #[inline]
    fn frequency(&mut self, doc: DocId) -> f32 {
        for (postings, slot) in self.postings.iter_mut().zip(&mut self.slots) {
            postings.read_positions(doc, &mut slot.positions);
        }
        match self.slop {
            0 => exact_frequency(&mut self.slots) as f32,
            slop => sloppy_frequency(&mut self.slots, slop),
        }
    }
}

impl Matcher for PhraseMatcher<'_> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, floor: f64) {
        for slot in &mut self.postings {
            slot.narrow(window, docs);
            if docs.is_empty() {
                return;
            }
        }
        self.keep(docs);
        if let (norms, Some((bm25, too_weak))) = (self.norms, self.scoring.too_weak_for(floor)) {
            docs.retain(|offset| {
                let doc = window.doc(offset);
                let most = match self.slop {
                    0 => self.enter(doc).fold(usize::MAX, usize::min),
                    _ => self.enter(doc).sum(),
                };
                bm25.strength(most as f32, norms.of(doc)) > too_weak
            });
            self.keep(docs);
        }
        if self.slop == 0 && docs.len() >= SIFTED_DOCS {
            self.sift(docs);
        }
        docs.retain(|offset| {
            let occurrences: usize = self.enter(window.doc(offset)).sum();
            if occurrences > FEW_OCCURRENCES {
                self.budget.foresee_work(occurrences * effort_per_occurrence(self.slop));
            }
            // One window of long texts can take seconds.
            if self.budget.check().is_err() {
                return false;
            }
            self.frequencies[offset] = self.frequency(window.doc(offset));
            self.frequencies[offset] > 0.0
        });
    }

    fn add_scores(&self, window: Window, docs: &DocMask, scores: &mut Scores) {
        docs.for_each(|offset| {
            let frequency = self.frequencies[offset];
            scores[offset] += self.scoring.score(frequency, self.norms, window.doc(offset));
        });
    }

    fn max_score(&self) -> f64 {
        self.scoring.max_score()
    }

    fn max_score_in(&self, window: Window) -> f64 {
        let bounds = self.peaks.iter().map(|peaks| self.scoring.max_score_in(Some(peaks), window));
        bounds.fold(self.max_score(), f64::min)
    }

    fn earliest(&self) -> DocId {
        self.postings.iter().map(SlotPostings::earliest).max().unwrap_or(0)
    }
}
