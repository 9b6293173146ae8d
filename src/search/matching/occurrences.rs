//! Where in its documents one term occurs.
//!
//! tantivy keeps a term's positions as one long list of steps, so the place of a document's share
//! is the sum of the frequencies before it. This keeps that sum as it goes.

use std::ops::Range;

use tantivy::DocId;
use tantivy::positions::PositionReader;
use tantivy::postings::{BlockSegmentPostings, TermInfo};

use super::phrase_positions::Start;
use super::term::should_seek;
use super::{DocMask, WINDOW_DOCS, Window};
use crate::engine::Terms;
use crate::error::Result;

/// tantivy decodes this many steps at a time.
const BLOCK_STEPS: u64 = 128;
/// Most documents have a term no more often, so this many are taken without a loop.
const FEW_STEPS: usize = 4;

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
    greatest_frequency: u32,
    reader: PositionReader,
    /// The steps that are `loaded`, and a few more that mean nothing.
    steps: Vec<u32>,
    loaded: Range<u64>,
}

#[derive(Clone, Copy, Default)]
struct Posting {
    doc: DocId,
    frequency: u32,
    first_step: u64,
}

impl Posting {
    fn steps(self) -> Range<u64> {
        self.first_step..self.first_step + u64::from(self.frequency)
    }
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
            greatest_frequency: 0,
            reader: terms.steps(term)?,
            steps: Vec::new(),
            loaded: 0..0,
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
        self.done = 0;
    }

    /// Moves on to the next of the kept documents, and tells how often that has the term.
    #[inline]
    pub fn enter(&mut self, doc: DocId) -> u32 {
        self.done += usize::from(self.found.get(self.done).is_some_and(|it| it.doc < doc));
        self.found.get(self.done).filter(|it| it.doc == doc).map_or(0, |it| it.frequency)
    }

    /// Appends those in the document that was entered last.
    #[inline]
    pub fn add_positions(&mut self, doc: DocId, positions: &mut Vec<u32>) {
        let Some(&own) = self.found.get(self.done).filter(|it| it.doc == doc) else { return };
        self.load(own.steps());
        let mut position = 0_u32;
        positions.extend(self.steps_from(own)[..own.frequency as usize].iter().map(|&step| {
            position = position.wrapping_add(step);
            position
        }));
    }

    /// How many there are in the documents that were kept.
    pub fn count(&self) -> usize {
        self.found.iter().map(|posting| posting.frequency as usize).sum()
    }

    /// In the documents that are kept now, or were when this was asked before.
    pub fn greatest_frequency(&mut self) -> usize {
        let frequencies = self.found.iter().map(|posting| posting.frequency);
        self.greatest_frequency = frequencies.fold(self.greatest_frequency, u32::max);
        self.greatest_frequency as usize
    }

    /// Moves past the kept documents before `end`, and appends the starts that they imply for a
    /// phrase that has this term at `place`.
    pub fn add_starts(&mut self, end: DocId, place: u32, starts: &mut Vec<Start>) {
        while let Some(&own) = self.found.get(self.done).filter(|it| it.doc < end) {
            self.done += 1;
            self.load(own.steps());
            let (steps, frequency) = (self.steps_from(own), own.frequency as usize);
            let (length, mut position) = (starts.len() + frequency, 0_u32);
            let mut advance = |&step: &u32| {
                position = position.wrapping_add(step);
                Start::implied_by(own.doc, position, place)
            };
            starts.extend(steps[..FEW_STEPS].iter().map(&mut advance));
            if frequency > FEW_STEPS {
                starts.extend(steps[FEW_STEPS..frequency].iter().map(advance));
            }
            starts.truncate(length);
        }
    }

    /// It must not start before the last.
    #[inline]
    fn load(&mut self, wanted: Range<u64>) {
        if wanted.end > self.loaded.end {
            // The rest of the block comes along, as far as it is known to reach.
            let end = wanted.end.next_multiple_of(BLOCK_STEPS).min(self.passed).max(wanted.end);
            let count = (end - wanted.start) as usize;
            self.steps.resize(count + FEW_STEPS, 0);
            self.reader.read(wanted.start, &mut self.steps[..count]);
            self.loaded = wanted.start..end;
        }
    }

    #[inline]
    fn steps_from(&self, posting: Posting) -> &[u32] {
        &self.steps[(posting.first_step - self.loaded.start) as usize..]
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
