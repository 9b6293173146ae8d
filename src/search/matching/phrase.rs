//! The documents that hold several terms next to each other, or nearly so.
//!
//! Reading positions is what a phrase costs. They are read only for a document that has all of the
//! terms, and whose score could pass the floor if each occurrence of them were part of a match.

use std::sync::atomic::{AtomicUsize, Ordering};

use tantivy::{DocId, TERMINATED};

use super::occurrences::Occurrences;
use super::phrase_positions::{Slot, Start, keep_common, sloppy_frequency};
use super::{
    BoxedMatcher, BoxedPlan, DocMask, Estimate, Lengths, Matcher, Norms, Plan, Scores, Scoring,
    TermPostings, WINDOW_DOCS, Window,
};
use crate::engine::Peaks;
use crate::error::Result;
use crate::search::Budget;
use crate::search::view::SegmentView;

/// With more occurrences than this, a window is matched one document at a time.
const MAX_STARTS: usize = 1 << 15;
/// As a step, and again as a position or a start.
const OCCURRENCE_BYTES: usize = 12;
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
    Box::new(Phrase { slots, slop, lengths, scoring, budget: budget.clone(), paid_bytes: 0.into() })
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
    /// Each segment's matcher uses what those before it have paid for.
    paid_bytes: AtomicUsize,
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
            starts: Default::default(),
            slop: self.slop,
            scoring: &self.scoring,
            budget: &self.budget,
            paid_bytes: &self.paid_bytes,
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

    fn read_starts(&mut self, end: DocId, starts: &mut Vec<Start>) {
        starts.clear();
        self.terms.iter_mut().for_each(|term| term.add_starts(end, self.position, starts));
        if self.terms.len() > 1 {
            starts.sort_unstable();
        }
    }
}

struct PhraseMatcher<'a> {
    postings: Vec<SlotPostings>,
    slots: Vec<Slot>,
    /// Room for those that all slots so far agree on, and for those of the next.
    starts: [Vec<Start>; 2],
    slop: u32,
    scoring: &'a Scoring,
    budget: &'a Budget,
    paid_bytes: &'a AtomicUsize,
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

    /// Each term holds all of its occurrences in one document, and a phrase may repeat it often.
    fn pay_for_positions(&mut self) -> Result<()> {
        let terms = self.postings.iter_mut().flat_map(|slot| &mut slot.terms);
        let bytes = terms.map(Occurrences::greatest_frequency).sum::<usize>() * OCCURRENCE_BYTES;
        self.budget.spend(bytes.saturating_sub(self.paid_bytes.fetch_max(bytes, Ordering::Relaxed)))
    }

    fn match_exactly(&mut self, window: Window, docs: &mut DocMask) {
        let terms = self.postings.iter().flat_map(|slot| &slot.terms);
        let occurrences: usize = terms.map(Occurrences::count).sum();
        let unforeseen = occurrences.saturating_sub(FEW_OCCURRENCES * docs.len());
        self.budget.foresee_work(unforeseen * effort_per_occurrence(0));
        self.frequencies.fill(0.0);
        let mut found = DocMask::EMPTY;
        if occurrences <= MAX_STARTS {
            self.match_before(window.end(), &mut found);
        } else {
            docs.for_each(|offset| self.match_before(window.doc(offset) + 1, &mut found));
        }
        *docs = found;
    }

    /// Adds the exact matches among the kept documents before `end` that it has not passed yet.
    fn match_before(&mut self, end: DocId, found: &mut DocMask) {
        // One window of long texts can take seconds.
        if self.budget.check().is_err() {
            return;
        }
        let (lead, others) = self.postings.split_first_mut().expect("a phrase has terms");
        let [common, own] = &mut self.starts;
        lead.read_starts(end, common);
        for slot in others.iter_mut().take_while(|_| self.budget.check().is_ok()) {
            slot.read_starts(end, own);
            keep_common(common, own);
        }
        common.iter().for_each(|start| self.frequencies[start.offset()] += 1.0);
        found.insert_rising(common.iter().map(|start| (start.offset() as DocId, true)));
    }

    fn match_sloppily(&mut self, window: Window, docs: &mut DocMask) {
        docs.retain(|offset| {
            let occurrences: usize = self.enter(window.doc(offset)).sum();
            if occurrences > FEW_OCCURRENCES {
                self.budget.foresee_work(occurrences * effort_per_occurrence(self.slop));
            }
            if self.budget.check().is_err() {
                return false;
            }
            for (postings, slot) in self.postings.iter_mut().zip(&mut self.slots) {
                postings.read_positions(window.doc(offset), &mut slot.positions);
            }
            self.frequencies[offset] = sloppy_frequency(&mut self.slots, self.slop);
            self.frequencies[offset] > 0.0
        });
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
        if let Err(error) = self.pay_for_positions() {
            self.budget.fail(error);
        }
        match self.slop {
            0 => self.match_exactly(window, docs),
            _ => self.match_sloppily(window, docs),
        }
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
