//! Where in its documents one term occurs.
//!
//! tantivy keeps a term's positions as one long list of steps, so the place of a document's share
//! is the sum of the frequencies before it. This keeps that sum as it goes.

use tantivy::DocId;
use tantivy::positions::PositionReader;
use tantivy::postings::{BlockSegmentPostings, TermInfo};

use super::term::should_seek;
use super::{DocMask, WINDOW_DOCS, Window};
use crate::engine::Terms;
use crate::error::Result;

/// tantivy decodes this many steps at a time.
const BLOCK_STEPS: u64 = 128;

pub(super) struct Occurrences {
    block: BlockSegmentPostings,
    /// In the block, and how many occurrences come before that.
    at: usize,
    passed: u64,
    /// How many postings an average window has.
    per_window: usize,
    /// Of the last window, and how many of those are done with.
    found: Vec<Posting>,
    done: usize,
    reader: PositionReader,
    steps: Vec<u32>,
    first_step: u64,
}

#[derive(Clone, Copy, Default)]
struct Posting {
    doc: DocId,
    frequency: u32,
    first_step: u64,
}

impl Occurrences {
    pub fn open(terms: &Terms, term: &TermInfo, max_doc: DocId) -> Result<Occurrences> {
        Ok(Occurrences {
            block: terms.frequencies(term)?,
            at: 0,
            passed: 0,
            per_window: term.doc_freq as usize * WINDOW_DOCS / max_doc as usize,
            found: Vec::new(),
            done: 0,
            reader: terms.steps(term)?,
            steps: Vec::new(),
            first_step: 0,
        })
    }

    /// None of the windows to come has it before this document.
    pub fn earliest(&self) -> DocId {
        self.block.doc(self.at)
    }

    /// Those of `docs` that have the term.
    pub fn find(&mut self, window: Window, docs: &DocMask) -> DocMask {
        self.found.clear();
        self.done = 0;
        if should_seek(self.per_window, docs) {
            docs.for_each(|offset| {
                let doc = window.doc(offset);
                self.pass_before(doc);
                if self.earliest() == doc {
                    let frequency = self.block.freq(self.at);
                    self.found.push(Posting { doc, frequency, first_step: self.passed });
                }
            });
        } else {
            self.pass_before(window.start());
            while self.earliest() < window.end() {
                self.take_from_block(window.end());
            }
        }
        let mut found = DocMask::EMPTY;
        found.insert_rising(self.found.iter().map(|posting| (posting.doc, true)));
        found & *docs
    }

    /// Forgets the documents of the last window that are not in `docs`.
    pub fn keep(&mut self, docs: &DocMask) {
        let (found, mut kept) = (&mut self.found[..], 0);
        for place in 0..found.len() {
            // Copying every one spares the processor a branch that it can't predict.
            found[kept] = found[place];
            kept += usize::from(docs.contains(Window::offset(found[place].doc)));
        }
        self.found.truncate(kept);
    }

    /// Moves on to the next of the kept documents, and tells how often that has the term.
    #[inline]
    pub fn enter(&mut self, doc: DocId) -> u32 {
        self.done += usize::from(self.found.get(self.done).is_some_and(|it| it.doc < doc));
        self.found.get(self.done).filter(|it| it.doc == doc).map_or(0, |it| it.frequency)
    }

    /// In the document that was entered last.
    #[inline]
    pub fn positions(&mut self, doc: DocId) -> impl Iterator<Item = u32> {
        let own = self.found.get(self.done).filter(|it| it.doc == doc).copied();
        let (start, count) = own.map_or((self.first_step, 0), |it| (it.first_step, it.frequency));
        let end = start + u64::from(count);
        if end > self.first_step + self.steps.len() as u64 {
            // The rest of the block comes along, as far as it is known to reach.
            let last = end.next_multiple_of(BLOCK_STEPS).min(self.passed).max(end);
            self.steps.resize((last - start) as usize, 0);
            self.reader.read(start, &mut self.steps);
            self.first_step = start;
        }
        let steps = &self.steps[(start - self.first_step) as usize..][..count as usize];
        steps.iter().scan(0_u32, |position, &step| {
            *position = position.wrapping_add(step);
            Some(*position)
        })
    }

    fn pass_before(&mut self, target: DocId) {
        while self.earliest() < target {
            let end = self.end_before(target);
            self.passed +=
                self.block.freqs()[self.at..end].iter().map(|&it| u64::from(it)).sum::<u64>();
            self.move_to(end);
        }
    }

    fn take_from_block(&mut self, target: DocId) {
        let (own, mut passed) = (self.at..self.end_before(target), self.passed);
        let postings = self.block.docs()[own.clone()].iter().zip(&self.block.freqs()[own.clone()]);
        self.found.extend(postings.map(|(&doc, &frequency)| {
            passed += u64::from(frequency);
            Posting { doc, frequency, first_step: passed - u64::from(frequency) }
        }));
        self.passed = passed;
        self.move_to(own.end);
    }

    /// Where the block's documents before `target` end.
    fn end_before(&mut self, target: DocId) -> usize {
        let docs = self.block.docs();
        if docs[docs.len() - 1] < target { docs.len() } else { self.block.seek(target) }
    }

    fn move_to(&mut self, place: usize) {
        self.at = place;
        if place == self.block.block_len() {
            self.block.advance();
            self.at = 0;
        }
    }
}
