//! The documents that hold one term.

use compact_str::CompactString;
use tantivy::DocId;
use tantivy::postings::{BlockSegmentPostings, TermInfo};

use super::{
    BoxedMatcher, BoxedPlan, DocMask, Estimate, Lengths, Matcher, Norms, Plan, Scores, Scoring,
    WINDOW_DOCS, Window, constant_score, nothing,
};
use crate::engine::{Peaks, Terms};
use crate::error::Result;
use crate::mapping::{FieldId, MappedField, Storage};
use crate::search::view::{SegmentView, ShardView};

/// Seeking a document costs about as much as scanning this many postings.
const SEEK_COST: usize = 6;
/// From so many postings in a window on, it pays to gather them as bytes.
const DENSE_POSTINGS: usize = 32;

pub(crate) fn term(field: &MappedField, postings: TermPostings, scoring: Scoring) -> BoxedPlan {
    if postings.doc_freq() == 0 {
        return nothing();
    }
    let plan = |scoring| Box::new(TermPlan { postings, lengths: Lengths::of(field), scoring });
    match (field.storage(), scoring) {
        (Storage::Keyword, Scoring::Frequency) => constant_score(plan(Scoring::Nothing), 1.0),
        (Storage::Keyword, Scoring::Bm25(bm25)) => {
            constant_score(plan(Scoring::Nothing), bm25.flat_score())
        }
        (_, scoring) => plan(scoring),
    }
}

/// Where each segment keeps a term's postings. One lookup serves the statistics and the matching.
pub(crate) struct TermPostings {
    field: FieldId,
    text: CompactString,
    by_segment: Vec<Option<TermInfo>>,
}

impl TermPostings {
    pub fn find(shard: &ShardView, field: FieldId, text: &str) -> Result<TermPostings> {
        let find = |segment: &SegmentView| match segment.terms(field)? {
            Some(index) => index.get(text),
            None => Ok(None),
        };
        Ok(TermPostings {
            field,
            text: text.into(),
            by_segment: shard.segments.iter().map(find).collect::<Result<_>>()?,
        })
    }

    pub fn doc_freq(&self) -> u64 {
        self.by_segment.iter().flatten().map(|info| u64::from(info.doc_freq)).sum()
    }

    pub(super) fn doc_freq_in(&self, segment: &SegmentView) -> u32 {
        self.by_segment[segment.position].as_ref().map_or(0, |info| info.doc_freq)
    }

    /// For a segment that has the term.
    pub(super) fn locate<'a>(
        &'a self,
        segment: &'a SegmentView,
    ) -> Result<(Terms<'a>, &'a TermInfo)> {
        let found = segment.terms(self.field)?.zip(self.by_segment[segment.position].as_ref());
        Ok(found.expect("no matcher is opened where the estimate is zero"))
    }

    /// For a segment that has the term.
    pub(super) fn peaks<'a>(
        &'a self,
        segment: &'a SegmentView,
        average_length: Option<f32>,
    ) -> Result<Option<Peaks<'a>>> {
        let (index, info) = self.locate(segment)?;
        average_length.map_or(Ok(None), |average| index.peaks(&self.text, info, average))
    }
}

struct TermPlan {
    postings: TermPostings,
    lengths: Lengths,
    scoring: Scoring,
}

impl Plan for TermPlan {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        Estimate::exactly(self.postings.doc_freq_in(segment))
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        let (index, info) = self.postings.locate(segment)?;
        let is_scored = !matches!(self.scoring, Scoring::Nothing);
        let cursor = Cursor {
            block: if is_scored { index.frequencies(info)? } else { index.docs(info)? },
            has_frequencies: is_scored,
            at: 0,
            per_window: info.doc_freq as usize * WINDOW_DOCS / segment.max_doc() as usize,
        };
        if !is_scored {
            return Ok(Box::new(cursor));
        }
        Ok(Box::new(ScoredTerm {
            cursor,
            scoring: &self.scoring,
            norms: self.lengths.norms(segment),
            peaks: self.postings.peaks(segment, self.scoring.average_length(self.lengths))?,
            frequencies: [0; WINDOW_DOCS],
        }))
    }
}

/// Whether to look for each of `docs`, and not at each of the postings that a window has.
pub(super) fn should_seek(postings: usize, docs: &DocMask) -> bool {
    postings > SEEK_COST && docs.len() * SEEK_COST < postings
}

/// A place in a term's postings, which are decoded a block at a time.
struct Cursor {
    block: BlockSegmentPostings,
    has_frequencies: bool,
    /// In the block. Past the last posting it finds `TERMINATED`, with which the block is padded.
    at: usize,
    /// How many postings an average window has.
    per_window: usize,
}

impl Cursor {
    /// Moves to the first document at or after `target`, and returns it.
    #[inline]
    fn seek(&mut self, target: DocId) -> DocId {
        if self.block.doc(self.at) < target {
            self.at = self.block.seek(target);
        }
        self.block.doc(self.at)
    }

    /// The documents of the window that have the term and are `wanted`, given their frequency.
    #[inline]
    fn find(&mut self, window: Window, mut wanted: impl FnMut(DocId, u32) -> bool) -> DocMask {
        if self.per_window < DENSE_POSTINGS {
            let mut found = DocMask::EMPTY;
            self.scan(window, |docs, frequencies| {
                let postings = docs.iter().zip(frequencies);
                found.insert_rising(postings.map(|(&doc, &it)| (doc, wanted(doc, it))));
            });
            return found;
        }
        let mut flags = [false; WINDOW_DOCS];
        self.scan(window, |docs, frequencies| {
            for (&doc, &frequency) in docs.iter().zip(frequencies) {
                flags[Window::offset(doc)] = wanted(doc, frequency);
            }
        });
        DocMask::from_flags(&flags)
    }

    /// Shows the window's postings to `visit`: documents and frequencies, a block at a time.
    #[inline]
    fn scan(&mut self, window: Window, mut visit: impl FnMut(&[DocId], &[u32])) {
        self.seek(window.start());
        while self.block.doc(self.at) < window.end() {
            let count = self.block.block_len();
            let is_whole = self.block.doc(count - 1) < window.end();
            let end = if is_whole { count } else { self.block.seek(window.end()) };
            let frequencies = if self.has_frequencies { self.block.freqs() } else { &[1; 128] };
            visit(&self.block.docs()[self.at..end], &frequencies[self.at..end]);
            self.at = end;
            if is_whole {
                self.block.advance();
                self.at = 0;
            }
        }
    }
}

impl Matcher for Cursor {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, _floor: f64) {
        if should_seek(self.per_window, docs) {
            return docs.retain(|offset| self.seek(window.doc(offset)) == window.doc(offset));
        }
        *docs &= self.find(window, |_, _| true);
    }

    fn earliest(&self) -> DocId {
        self.block.doc(self.at)
    }
}

struct ScoredTerm<'a> {
    cursor: Cursor,
    scoring: &'a Scoring,
    norms: Norms<'a>,
    peaks: Option<Peaks<'a>>,
    /// Of the documents that the last window kept.
    frequencies: [u32; WINDOW_DOCS],
}

impl Matcher for ScoredTerm<'_> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, floor: f64) {
        if self.max_score_in(window) <= floor {
            return *docs = DocMask::EMPTY;
        }
        let (norms, ScoredTerm { cursor, scoring, frequencies, .. }) = (self.norms, self);
        if should_seek(cursor.per_window, docs) {
            return docs.retain(|offset| {
                let found = cursor.seek(window.doc(offset)) == window.doc(offset);
                frequencies[offset] = cursor.block.freq(cursor.at);
                found
            });
        }
        *docs &= match scoring.too_weak_for(floor) {
            None => cursor.find(window, |doc, frequency| {
                frequencies[Window::offset(doc)] = frequency;
                true
            }),
            Some((bm25, too_weak)) => cursor.find(window, |doc, frequency| {
                frequencies[Window::offset(doc)] = frequency;
                bm25.strength(frequency as f32, norms.of(doc)) > too_weak
            }),
        };
    }

    fn add_scores(&self, window: Window, docs: &DocMask, scores: &mut Scores) {
        docs.for_each(|offset| {
            let frequency = self.frequencies[offset] as f32;
            scores[offset] += self.scoring.score(frequency, self.norms, window.doc(offset));
        });
    }

    fn max_score(&self) -> f64 {
        self.scoring.max_score()
    }

    fn max_score_in(&self, window: Window) -> f64 {
        self.scoring.max_score_in(self.peaks.as_ref(), window)
    }

    fn earliest(&self) -> DocId {
        self.cursor.earliest()
    }
}
