//! Plans whose matches all have one score.

use std::ops::Range;

use tantivy::{DocId, TERMINATED};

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

/// A stretch of the shard's documents.
pub(crate) fn between(docs: Range<DocNumber>) -> BoxedPlan {
    Box::new(Between(docs))
}

struct Between<Doc>(Range<Doc>);

impl Plan for Between<DocNumber> {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        Estimate::exactly(self.reach(segment).len() as u32)
    }

    fn reach(&self, segment: &SegmentView) -> Range<DocId> {
        let own = |number: DocNumber| {
            number.saturating_sub(segment.number_of(0)).min(segment.max_doc().into()) as DocId
        };
        own(self.0.start)..own(self.0.end)
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        Ok(Box::new(Between(self.reach(segment))))
    }
}

/// It drops the windows that it has seen.
impl Matcher for Between<DocId> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, _floor: f64) {
        let before = |end| {
            if window.start() < end { DocMask::existing(window, end) } else { DocMask::EMPTY }
        };
        *docs &= before(self.0.end) & !before(self.0.start);
        self.0.start = self.0.start.max(window.end());
    }

    fn earliest(&self) -> DocId {
        if self.0.is_empty() { TERMINATED } else { self.0.start }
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

    fn reach(&self, segment: &SegmentView) -> Range<DocId> {
        self.filter.reach(segment)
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
