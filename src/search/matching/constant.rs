//! Plans whose matches all have one score.

use tantivy::DocId;

use super::{
    BoxedMatcher, BoxedPlan, DocMask, Estimate, Matcher, NO_FLOOR, Plan, Scores, Window, at_least,
};
use crate::error::Result;
use crate::search::view::SegmentView;

pub(crate) fn nothing() -> BoxedPlan {
    at_least(1, Vec::new())
}

pub(crate) fn everything() -> BoxedPlan {
    Box::new(Everything)
}

/// Gives `score` to each match of `filter`, which has no scores of its own.
pub(crate) fn constant_score(filter: BoxedPlan, score: f32) -> BoxedPlan {
    if score == 0.0 { filter } else { Box::new(Constant { filter, score: score.into() }) }
}

pub(super) struct Everything;

impl Plan for Everything {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        Estimate::exactly(segment.max_doc())
    }

    fn matcher<'a>(&'a self, _segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        Ok(Box::new(Everything))
    }
}

impl Matcher for Everything {
    fn narrow(&mut self, _window: Window, _docs: &mut DocMask, _floor: f64) {}
}

struct Constant<Filter> {
    filter: Filter,
    score: f64,
}

impl Plan for Constant<BoxedPlan> {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        self.filter.estimate(segment)
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        Ok(Box::new(Constant { filter: self.filter.matcher(segment)?, score: self.score }))
    }
}

impl Matcher for Constant<BoxedMatcher<'_>> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, _floor: f64) {
        self.filter.narrow(window, docs, NO_FLOOR);
    }

    fn add_scores(&self, _window: Window, docs: &DocMask, scores: &mut Scores) {
        docs.for_each(|offset| scores[offset] += self.score);
    }

    fn max_score(&self) -> f64 {
        self.score
    }

    fn earliest(&self) -> DocId {
        self.filter.earliest()
    }
}
