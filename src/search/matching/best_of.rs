//! The documents that match any of several plans, scored by the best of them.

use std::cell::RefCell;

use tantivy::{DocId, TERMINATED};

use super::{
    BoxedMatcher, BoxedPlan, DocMask, Estimate, Matcher, Plan, Scores, WINDOW_DOCS, Window,
    floor_for_part,
};
use crate::error::Result;
use crate::search::view::SegmentView;

/// The other clauses that match add `tie_breaker` times their scores.
pub(crate) fn best_of(clauses: Vec<BoxedPlan>, tie_breaker: f32) -> BoxedPlan {
    Box::new(BestOf { clauses, tie_breaker: tie_breaker.into() })
}

struct BestOf {
    clauses: Vec<BoxedPlan>,
    tie_breaker: f64,
}

impl Plan for BestOf {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        self.clauses.iter().fold(Estimate::default(), |so_far, clause| {
            let Estimate { least, most } = clause.estimate(segment);
            Estimate {
                least: so_far.least.max(least),
                most: so_far.most.saturating_add(most).min(segment.max_doc()),
            }
        })
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        let mut clauses = Vec::with_capacity(self.clauses.len());
        for plan in self.clauses.iter().filter(|plan| plan.estimate(segment).most > 0) {
            let matcher = plan.matcher(segment)?;
            clauses.push(Clause {
                max_score: matcher.max_score(),
                matcher,
                matched: DocMask::EMPTY,
            });
        }
        Ok(Box::new(BestOfMatcher {
            max_sum: clauses.iter().map(|clause| clause.max_score).sum(),
            clauses,
            tie_breaker: self.tie_breaker,
            scratch: RefCell::new([[0.0; WINDOW_DOCS]; 2]),
        }))
    }
}

struct BestOfMatcher<'a> {
    clauses: Vec<Clause<'a>>,
    tie_breaker: f64,
    max_sum: f64,
    scratch: RefCell<[Scores; 2]>,
}

struct Clause<'a> {
    matcher: BoxedMatcher<'a>,
    max_score: f64,
    /// In the last window.
    matched: DocMask,
}

impl Matcher for BestOfMatcher<'_> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, floor: f64) {
        let mut found = DocMask::EMPTY;
        for clause in &mut self.clauses {
            let floor = match self.tie_breaker > 0.0 {
                true => floor_for_part(floor, self.max_sum, clause.max_score),
                false => floor,
            };
            clause.matched = DocMask::EMPTY;
            if clause.max_score > floor && clause.matcher.earliest() < window.end() {
                clause.matched = *docs;
                clause.matcher.narrow(window, &mut clause.matched, floor);
                found |= clause.matched;
            }
        }
        *docs = found;
    }

    fn add_scores(&self, window: Window, docs: &DocMask, scores: &mut Scores) {
        let [own, best] = &mut *self.scratch.borrow_mut();
        docs.for_each(|offset| best[offset] = 0.0);
        for clause in &self.clauses {
            let matched = clause.matched & *docs;
            if matched.is_empty() {
                continue;
            }
            matched.for_each(|offset| own[offset] = 0.0);
            clause.matcher.add_scores(window, &matched, own);
            matched.for_each(|offset| {
                scores[offset] += own[offset] * self.tie_breaker;
                best[offset] = best[offset].max(own[offset]);
            });
        }
        docs.for_each(|offset| scores[offset] += best[offset] * (1.0 - self.tie_breaker));
    }

    fn max_score(&self) -> f64 {
        let best = self.clauses.iter().map(|clause| clause.max_score).fold(0.0, f64::max);
        if best.is_finite() { best + self.tie_breaker * (self.max_sum - best) } else { best }
    }

    fn earliest(&self) -> DocId {
        self.clauses.iter().map(|clause| clause.matcher.earliest()).min().unwrap_or(TERMINATED)
    }
}
