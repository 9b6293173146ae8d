//! Plans that work out a score of their own from that of another, and may drop a match for it.

use tantivy::DocId;

use super::{
    Bm25, BoxedMatcher, BoxedPlan, DocMask, Estimate, Lengths, Matcher, NO_FLOOR, Norms, Plan,
    Scores, WINDOW_DOCS, Window,
};
use crate::error::Result;
use crate::search::view::SegmentView;

pub(super) trait Adjustment {
    fn open<'a>(&'a self, segment: &'a SegmentView) -> Result<Box<dyn Adjuster + 'a>>;

    fn keeps_every_match(&self) -> bool {
        true
    }
}

/// An adjustment at work on one segment.
pub(super) trait Adjuster {
    fn adjust(&mut self, window: Window, docs: &mut DocMask, scores: &mut Scores);

    /// Given that of the inner plan. It may be infinite.
    fn max_score(&self, inner: f64) -> f64;
}

pub(super) fn adjusted(inner: BoxedPlan, adjustment: Box<dyn Adjustment>) -> BoxedPlan {
    Box::new(Adjusted { inner, adjustment })
}

struct Adjusted {
    inner: BoxedPlan,
    adjustment: Box<dyn Adjustment>,
}

impl Plan for Adjusted {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        let Estimate { least, most } = self.inner.estimate(segment);
        Estimate { least: if self.adjustment.keeps_every_match() { least } else { 0 }, most }
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        let (inner, adjuster) = (self.inner.matcher(segment)?, self.adjustment.open(segment)?);
        let max_score = adjuster.max_score(inner.max_score());
        Ok(Box::new(AdjustedMatcher { inner, adjuster, max_score, scores: [0.0; WINDOW_DOCS] }))
    }
}

struct AdjustedMatcher<'a> {
    inner: BoxedMatcher<'a>,
    adjuster: Box<dyn Adjuster + 'a>,
    max_score: f64,
    /// Of the documents that the last window kept.
    scores: Scores,
}

impl Matcher for AdjustedMatcher<'_> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, _floor: f64) {
        self.inner.narrow(window, docs, NO_FLOOR);
        if docs.is_empty() {
            return;
        }
        docs.for_each(|offset| self.scores[offset] = 0.0);
        self.inner.add_scores(window, docs, &mut self.scores);
        self.adjuster.adjust(window, docs, &mut self.scores);
    }

    fn add_scores(&self, _window: Window, docs: &DocMask, scores: &mut Scores) {
        docs.for_each(|offset| scores[offset] += self.scores[offset]);
    }

    fn max_score(&self) -> f64 {
        self.max_score
    }

    fn earliest(&self) -> DocId {
        self.inner.earliest()
    }
}

/// The matches of `plan` that score `minimum` or more.
pub(crate) fn at_least_score(plan: BoxedPlan, minimum: f32) -> BoxedPlan {
    adjusted(plan, Box::new(MinimumScore(minimum)))
}

#[derive(Clone, Copy)]
struct MinimumScore(f32);

impl Adjustment for MinimumScore {
    fn open<'a>(&'a self, _segment: &'a SegmentView) -> Result<Box<dyn Adjuster + 'a>> {
        Ok(Box::new(*self))
    }

    fn keeps_every_match(&self) -> bool {
        false
    }
}

impl Adjuster for MinimumScore {
    fn adjust(&mut self, _window: Window, docs: &mut DocMask, scores: &mut Scores) {
        docs.retain(|offset| scores[offset] as f32 >= self.0);
    }

    fn max_score(&self, inner: f64) -> f64 {
        inner
    }
}

/// Scores several terms or phrases as one. The score of `frequencies` is how often they occur.
pub(crate) fn saturated(frequencies: BoxedPlan, lengths: Lengths, bm25: Bm25) -> BoxedPlan {
    adjusted(frequencies, Box::new(Saturation { lengths, bm25 }))
}

struct Saturation {
    lengths: Lengths,
    bm25: Bm25,
}

impl Adjustment for Saturation {
    fn open<'a>(&'a self, segment: &'a SegmentView) -> Result<Box<dyn Adjuster + 'a>> {
        Ok(Box::new(Saturator { bm25: &self.bm25, norms: self.lengths.norms(segment) }))
    }
}

struct Saturator<'a> {
    bm25: &'a Bm25,
    norms: Norms<'a>,
}

impl Adjuster for Saturator<'_> {
    fn adjust(&mut self, window: Window, docs: &mut DocMask, scores: &mut Scores) {
        docs.for_each(|offset| {
            let norm = self.norms.of(window.doc(offset));
            scores[offset] = self.bm25.score(scores[offset] as f32, norm).into();
        });
    }

    fn max_score(&self, _inner: f64) -> f64 {
        self.bm25.max_score()
    }
}
