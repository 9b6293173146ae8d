//! The documents that match all of several plans, or none of them.

use std::ops::Range;

use tantivy::DocId;

use super::constant::Everything;
use super::{
    BoxedMatcher, BoxedPlan, DocMask, Estimate, Matcher, NO_FLOOR, Plan, Scores, Window, at_least,
    floor_for_part,
};
use crate::error::Result;
use crate::search::view::SegmentView;

/// The score is the sum of the clauses' scores.
pub(crate) fn all_of(clauses: Vec<BoxedPlan>) -> BoxedPlan {
    match <[BoxedPlan; 1]>::try_from(clauses) {
        Ok([only]) => only,
        Err(clauses) => Box::new(Conjunction(clauses)),
    }
}

pub(crate) fn none_of(clauses: Vec<BoxedPlan>) -> BoxedPlan {
    Box::new(Negation(at_least(1, clauses)))
}

struct Conjunction(Vec<BoxedPlan>);

impl Plan for Conjunction {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        let max_doc = segment.max_doc();
        self.0.iter().fold(Estimate::exactly(max_doc), |so_far, clause| {
            let Estimate { least, most } = clause.estimate(segment);
            Estimate {
                least: so_far.least.saturating_sub(max_doc - least),
                most: so_far.most.min(most),
            }
        })
    }

    fn reach(&self, segment: &SegmentView) -> Range<DocId> {
        let reaches = self.0.iter().map(|clause| clause.reach(segment));
        reaches
            .fold(0..segment.max_doc(), |all, own| all.start.max(own.start)..all.end.min(own.end))
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        // The rarest goes first, and leaves the others few documents to look at.
        let mut plans: Vec<&BoxedPlan> = self.0.iter().collect();
        plans.sort_by_cached_key(|plan| plan.estimate(segment).most);
        let mut clauses = Vec::with_capacity(plans.len());
        for plan in plans {
            let matcher = plan.matcher(segment)?;
            clauses.push(Clause { max_score: matcher.max_score(), matcher });
        }
        let max_score = clauses.iter().map(|clause| clause.max_score).sum();
        Ok(Box::new(ConjunctionMatcher { clauses, max_score }))
    }
}

struct ConjunctionMatcher<'a> {
    clauses: Vec<Clause<'a>>,
    max_score: f64,
}

struct Clause<'a> {
    matcher: BoxedMatcher<'a>,
    /// In the last window that had a floor.
    max_score: f64,
}

impl Matcher for ConjunctionMatcher<'_> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, floor: f64) {
        let mut max_sum = f64::INFINITY;
        if floor > NO_FLOOR {
            self.clauses.iter_mut().for_each(|it| it.max_score = it.matcher.max_score_in(window));
            max_sum = self.clauses.iter().map(|clause| clause.max_score).sum();
        }
        for clause in &mut self.clauses {
            let floor = floor_for_part(floor, max_sum, clause.max_score);
            clause.matcher.narrow(window, docs, floor);
            if docs.is_empty() {
                return;
            }
        }
    }

    fn add_scores(&self, window: Window, docs: &DocMask, scores: &mut Scores) {
        for clause in &self.clauses {
            clause.matcher.add_scores(window, docs, scores);
        }
    }

    fn max_score(&self) -> f64 {
        self.max_score
    }

    fn max_score_in(&self, window: Window) -> f64 {
        self.clauses.iter().map(|clause| clause.matcher.max_score_in(window)).sum()
    }

    fn earliest(&self) -> DocId {
        self.clauses.iter().map(|clause| clause.matcher.earliest()).max().unwrap_or(0)
    }
}

struct Negation<Inner>(Inner);

impl Plan for Negation<BoxedPlan> {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        let Estimate { least, most } = self.0.estimate(segment);
        Estimate { least: segment.max_doc() - most, most: segment.max_doc() - least }
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        if self.0.estimate(segment).most == 0 {
            return Ok(Box::new(Everything));
        }
        Ok(Box::new(Negation(self.0.matcher(segment)?)))
    }
}

impl Matcher for Negation<BoxedMatcher<'_>> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, _floor: f64) {
        let mut excluded = *docs;
        self.0.narrow(window, &mut excluded, NO_FLOOR);
        *docs &= !excluded;
    }
}
