//! The documents that match some of several plans.
//!
//! Under a floor this is the MaxScore algorithm. The weakest clauses, whose best scores in a
//! window together don't pass the floor, are minor there: they bring in no documents. They are only
//! asked about those that the major clauses found, while a document can still pass with their help.

use tantivy::{DocId, TERMINATED};

use super::{
    BoxedMatcher, BoxedPlan, DocMask, Estimate, Matcher, NO_FLOOR, Plan, Scores, WINDOW_DOCS,
    Window, floor_for_part,
};
use crate::error::Result;
use crate::search::view::SegmentView;

/// The score is the sum over the clauses that match. With a minimum of zero, they only add scores.
pub(crate) fn at_least(minimum: usize, mut clauses: Vec<BoxedPlan>) -> BoxedPlan {
    match minimum {
        1 if clauses.len() == 1 => clauses.remove(0),
        2.. if clauses.len() == minimum => super::all_of(clauses),
        _ => Box::new(Disjunction { clauses, minimum }),
    }
}

struct Disjunction {
    clauses: Vec<BoxedPlan>,
    minimum: usize,
}

impl Plan for Disjunction {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        if self.minimum == 0 {
            return Estimate::exactly(segment.max_doc());
        }
        let (mut largest, mut sum) = (0, 0);
        for estimate in self.clauses.iter().map(|clause| clause.estimate(segment)) {
            largest = largest.max(estimate.least);
            sum += u64::from(estimate.most);
        }
        Estimate {
            least: if self.minimum == 1 { largest } else { 0 },
            most: (sum / self.minimum as u64).min(segment.max_doc().into()) as u32,
        }
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        let mut clauses = Vec::with_capacity(self.clauses.len());
        for plan in self.clauses.iter().filter(|plan| plan.estimate(segment).most > 0) {
            let matcher = plan.matcher(segment)?;
            let max_score = matcher.max_score();
            clauses.push(Clause {
                matcher,
                max_score,
                max_with_weaker: 0.0,
                matched: DocMask::EMPTY,
            });
        }
        let max_score = clauses.iter().map(|clause| clause.max_score).sum();
        Ok(Box::new(DisjunctionMatcher {
            clauses,
            minimum: self.minimum,
            max_score,
            partial_scores: None,
        }))
    }
}

struct DisjunctionMatcher<'a> {
    /// The weakest first, in the last window that had a floor.
    clauses: Vec<Clause<'a>>,
    minimum: usize,
    max_score: f64,
    partial_scores: Option<Box<Scores>>,
}

struct Clause<'a> {
    matcher: BoxedMatcher<'a>,
    max_score: f64,
    /// The most that this clause and those before it can add.
    max_with_weaker: f64,
    /// In the last window.
    matched: DocMask,
}

impl Clause<'_> {
    fn max_score_in(&self, window: Window) -> f64 {
        if self.matcher.earliest() < window.end() { self.matcher.max_score_in(window) } else { 0.0 }
    }

    fn find_among(&mut self, window: Window, docs: &DocMask, floor: f64) {
        if self.matcher.earliest() >= window.end() {
            self.matched = DocMask::EMPTY;
            return;
        }
        self.matched = *docs;
        self.matcher.narrow(window, &mut self.matched, floor);
    }

    fn add_scores(&self, window: Window, docs: &DocMask, scores: &mut Scores) {
        let matched = self.matched & *docs;
        if !matched.is_empty() {
            self.matcher.add_scores(window, &matched, scores);
        }
    }
}

impl DisjunctionMatcher<'_> {
    /// Puts the clauses in their order for `window`, and returns the most that they score there.
    fn weigh_clauses(&mut self, window: Window) -> f64 {
        self.clauses.iter_mut().for_each(|clause| clause.max_score = clause.max_score_in(window));
        self.clauses.sort_by(|left, right| left.max_score.total_cmp(&right.max_score));
        let mut sum = 0.0;
        for clause in &mut self.clauses {
            sum += clause.max_score;
            clause.max_with_weaker = sum;
        }
        sum
    }
}

impl Matcher for DisjunctionMatcher<'_> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, floor: f64) {
        let max_sum = if floor > NO_FLOOR { self.weigh_clauses(window) } else { f64::INFINITY };
        let minor_count = self.clauses.partition_point(|clause| clause.max_with_weaker <= floor);
        let (minor, major) = self.clauses.split_at_mut(minor_count);

        let mut found = DocMask::EMPTY;
        for clause in major.iter_mut() {
            clause.find_among(window, docs, floor_for_part(floor, max_sum, clause.max_score));
            found |= clause.matched;
        }
        // A document that matches no clause scores zero.
        if self.minimum > 0 || floor >= 0.0 {
            *docs = found;
        }

        if !minor.is_empty() && !docs.is_empty() {
            let partial = self.partial_scores.get_or_insert_with(|| Box::new([0.0; WINDOW_DOCS]));
            docs.for_each(|offset| partial[offset] = 0.0);
            major.iter().for_each(|clause| clause.add_scores(window, docs, partial));
            for clause in minor.iter_mut().rev() {
                docs.retain(|offset| partial[offset] + clause.max_with_weaker > floor);
                if docs.is_empty() {
                    return;
                }
                clause.find_among(window, docs, NO_FLOOR);
                clause.add_scores(window, docs, partial);
            }
            docs.retain(|offset| partial[offset] > floor);
        }

        if self.minimum > 1 && !docs.is_empty() {
            let mut counts = [0_u32; WINDOW_DOCS];
            for clause in &self.clauses {
                clause.matched.for_each(|offset| counts[offset] += 1);
            }
            docs.retain(|offset| counts[offset] as usize >= self.minimum);
        }
    }

    fn add_scores(&self, window: Window, docs: &DocMask, scores: &mut Scores) {
        self.clauses.iter().for_each(|clause| clause.add_scores(window, docs, scores));
    }

    fn max_score(&self) -> f64 {
        self.max_score
    }

    fn max_score_in(&self, window: Window) -> f64 {
        self.clauses.iter().map(|clause| clause.max_score_in(window)).sum()
    }

    fn earliest(&self) -> DocId {
        if self.minimum == 0 {
            return 0;
        }
        self.clauses.iter().map(|clause| clause.matcher.earliest()).min().unwrap_or(TERMINATED)
    }
}
