//! Plans whose matches all have one score.

use tantivy::DocId;

use super::{
    BoxedMatcher, BoxedPlan, DocMask, Estimate, Matcher, NO_FLOOR, Plan, Scores, Window, at_least,
};
use crate::error::Result;
use crate::search::view::{DocNumber, SegmentView};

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

/// The matches of a plan that needs its scores to find them, without those scores.
pub(crate) fn unscored(plan: BoxedPlan) -> BoxedPlan {
    Box::new(Constant { filter: plan, score: 0.0 })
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

/// The documents that come before this one in the shard.
pub(crate) fn before(end: DocNumber) -> BoxedPlan {
    Box::new(Before(end))
}

struct Before<End>(End);

impl Plan for Before<DocNumber> {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        let count = self.0.saturating_sub(segment.number_of(0));
        Estimate::exactly(count.min(segment.max_doc().into()) as u32)
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        Ok(Box::new(Before(self.estimate(segment).most)))
    }
}

impl Matcher for Before<DocId> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, _floor: f64) {
        *docs &= if window.start() < self.0 {
            DocMask::existing(window, self.0)
        } else {
            DocMask::EMPTY
        };
    }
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
