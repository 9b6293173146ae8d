//! The documents that hold one term.

use std::ops::Range;

use tantivy::fieldnorm::FieldNormReader;
use tantivy::postings::{BlockSegmentPostings, TermInfo};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, InvertedIndexReader};

use super::{
    BoxedMatcher, BoxedPlan, DocMask, Estimate, Lengths, Matcher, Plan, Scores, Scoring,
    WINDOW_DOCS, Window, constant_score, nothing,
};
use crate::error::Result;
use crate::mapping::{FieldId, MappedField, Storage};
use crate::search::view::{SegmentView, ShardView};

/// Seeking a document costs about as much as scanning this many postings.
const SEEK_COST: usize = 6;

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
    by_segment: Vec<Option<TermInfo>>,
}

impl TermPostings {
    pub fn find(shard: &ShardView, field: FieldId, text: &str) -> Result<TermPostings> {
        let find = |segment: &SegmentView| match segment.terms(field)? {
            Some(index) => Ok(index.terms().get(text)?),
            None => Ok(None),
        };
        Ok(TermPostings {
            field,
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
    ) -> Result<(&'a InvertedIndexReader, &'a TermInfo)> {
        let found = segment.terms(self.field)?.zip(self.by_segment[segment.position].as_ref());
        Ok(found.expect("no matcher is opened where the estimate is zero"))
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
        let detail =
            if is_scored { IndexRecordOption::WithFreqs } else { IndexRecordOption::Basic };
        let cursor = Cursor {
            block: index.read_block_postings_from_terminfo(info, detail)?,
            at: 0,
            per_window: info.doc_freq as usize * WINDOW_DOCS / segment.max_doc() as usize,
        };
        if !is_scored {
            return Ok(Box::new(cursor));
        }
        Ok(Box::new(ScoredTerm {
            cursor,
            scoring: &self.scoring,
            norms: self.lengths.norms(segment)?,
            frequencies: [0; WINDOW_DOCS],
        }))
    }
}

/// A place in a term's postings, which are decoded a block at a time.
struct Cursor {
    block: BlockSegmentPostings,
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

    /// Whether to look for each of `docs`, and not at every posting.
    fn should_seek(&self, docs: &DocMask) -> bool {
        self.per_window > SEEK_COST && docs.len() * SEEK_COST < self.per_window
    }

    /// Shows the window's postings to `visit`, as a range in each block that has some.
    #[inline]
    fn scan(&mut self, window: Window, mut visit: impl FnMut(&BlockSegmentPostings, Range<usize>)) {
        self.seek(window.start());
        while self.block.doc(self.at) < window.end() {
            let docs = self.block.docs();
            if docs[docs.len() - 1] < window.end() {
                visit(&self.block, self.at..docs.len());
                self.block.advance();
                self.at = 0;
            } else {
                let end = self.at + docs[self.at..].partition_point(|&doc| doc < window.end());
                visit(&self.block, self.at..end);
                self.at = end;
            }
        }
    }
}

impl Matcher for Cursor {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, _floor: f64) {
        if self.should_seek(docs) {
            return docs.retain(|offset| self.seek(window.doc(offset)) == window.doc(offset));
        }
        let mut found = DocMask::EMPTY;
        self.scan(window, |block, range| {
            found.insert_rising(block.docs()[range].iter().map(|&doc| (doc, true)));
        });
        *docs &= found;
    }

    fn earliest(&self) -> DocId {
        self.block.doc(self.at)
    }
}

struct ScoredTerm<'a> {
    cursor: Cursor,
    scoring: &'a Scoring,
    norms: FieldNormReader,
    /// Of the documents that the last window kept.
    frequencies: [u32; WINDOW_DOCS],
}

impl Matcher for ScoredTerm<'_> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, floor: f64) {
        let ScoredTerm { cursor, scoring, norms, frequencies } = self;
        if cursor.should_seek(docs) {
            return docs.retain(|offset| {
                let found = cursor.seek(window.doc(offset)) == window.doc(offset);
                frequencies[offset] = cursor.block.freq(cursor.at);
                found
            });
        }
        let too_weak = scoring.too_weak_for(floor);
        let mut found = DocMask::EMPTY;
        cursor.scan(window, |block, range| {
            let postings = block.docs()[range.clone()].iter().zip(&block.freqs()[range]);
            let postings = postings.map(|(&doc, &frequency)| {
                frequencies[Window::offset(doc)] = frequency;
                (doc, frequency)
            });
            let Some((bm25, too_weak)) = too_weak else {
                return found.insert_rising(postings.map(|(doc, _)| (doc, true)));
            };
            found.insert_rising(postings.map(|(doc, frequency)| {
                (doc, bm25.strength(frequency as f32, norms.fieldnorm_id(doc)) > too_weak)
            }));
        });
        *docs &= found;
    }

    fn add_scores(&self, window: Window, docs: &DocMask, scores: &mut Scores) {
        docs.for_each(|offset| {
            let frequency = self.frequencies[offset] as f32;
            scores[offset] += self.scoring.score(frequency, &self.norms, window.doc(offset));
        });
    }

    fn max_score(&self) -> f64 {
        self.scoring.max_score()
    }

    fn earliest(&self) -> DocId {
        self.cursor.earliest()
    }
}
