//! Finds and scores the documents that match a query.
//!
//! A criterion becomes a tree of [`Plan`]s, once for a shard: terms are looked up and statistics
//! gathered. A plan opens a tree of [`Matcher`]s for each segment. Matchers work on a
//! [`Window`] of documents at a time, so the cost of walking the tree is shared by up to a thousand
//! documents, and the leaves are plain loops.
//!
//! A boost of zero stands for filter context: such a plan reads no frequencies and no norms.

mod adjusted;
mod area;
mod best_of;
mod bm25;
mod column;
mod conjunction;
mod constant;
mod disjunction;
pub(super) mod formula;
mod function_score;
mod join;
mod listed;
mod occurrences;
mod pattern;
mod phrase;
mod phrase_positions;
mod presence;
mod term;

use std::ops::Range;

use tantivy::DocId;

pub(super) use self::adjusted::{at_least_score, saturated};
pub(super) use self::area::{Area, in_area};
pub(super) use self::best_of::best_of;
pub(super) use self::bm25::{Bm25, Lengths, Norms, Scoring};
pub(super) use self::column::{ColumnReader, within};
pub(super) use self::conjunction::{all_of, none_of};
pub(super) use self::constant::{between, constant_score, everything, nothing, unscored};
pub(super) use self::disjunction::at_least;
pub(super) use self::function_score::{Blend, ScoreFunction, ScoreMode, function_score};
pub(super) use self::join::{JoinMode, holders};
pub(super) use self::listed::{DocList, listed};
pub(super) use self::pattern::{RegexpFlags, RegexpOptions, TermPattern, Wild};
pub(super) use self::phrase::{PhraseSlot, effort_per_occurrence, phrase};
pub(super) use self::presence::has_value;
pub(super) use self::term::{TermPostings, term};
use super::view::{SegmentView, ShardView};
pub(super) use crate::engine::{DocMask, WINDOW_DOCS, Window};
use crate::error::Result;

/// The floor that every score is above.
pub(super) const NO_FLOOR: f64 = f64::NEG_INFINITY;

/// By offset in the window. Sums are wider than scores, so their order doesn't show in the result.
pub(super) type Scores = [f64; WINDOW_DOCS];

pub(super) type BoxedPlan = Box<dyn Plan>;
pub(super) type BoxedMatcher<'a> = Box<dyn Matcher + 'a>;

/// A query, made ready for one snapshot.
pub(super) trait Plan {
    fn estimate(&self, segment: &SegmentView) -> Estimate;

    /// No match in the segment is outside of it.
    fn reach(&self, segment: &SegmentView) -> Range<DocId> {
        0..segment.max_doc()
    }

    /// Only called for a segment whose estimate allows a match.
    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>>;
}

/// Sure bounds on the number of matches in a segment, deleted documents included.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Estimate {
    pub least: u32,
    pub most: u32,
}

impl Estimate {
    fn exactly(count: u32) -> Estimate {
        Estimate { least: count, most: count }
    }
}

/// A plan at work on one segment. It is shown windows in rising order, and may be spared some.
pub(super) trait Matcher {
    /// Removes the documents that don't match from `docs`.
    ///
    /// The caller has no use for a document that scores `floor` or less. Such a one may be removed
    /// as well, or later get less than its true score.
    fn narrow(&mut self, window: Window, docs: &mut DocMask, floor: f64);

    /// Adds the scores of `docs`, all of which the last [`Matcher::narrow`] has kept.
    fn add_scores(&self, _window: Window, _docs: &DocMask, _scores: &mut Scores) {}

    /// No document scores more. It is infinite where no bound is known.
    fn max_score(&self) -> f64 {
        0.0
    }

    /// As [`Matcher::max_score`], for one of the windows to come.
    fn max_score_in(&self, _window: Window) -> f64 {
        self.max_score()
    }

    /// None of the windows to come has a match before this document.
    fn earliest(&self) -> DocId {
        0
    }
}

/// The floor for one part of a sum, given the most that the sum and the part can score.
fn floor_for_part(floor: f64, max_sum: f64, max_part: f64) -> f64 {
    if max_sum.is_finite() { floor - (max_sum - max_part) } else { NO_FLOOR }
}

/// The number of matches as statistics count it.
pub(super) fn count_with_deleted(shard: &ShardView, plan: &BoxedPlan) -> Result<u64> {
    let mut count = 0;
    for segment in &shard.segments {
        let Estimate { least, most } = plan.estimate(segment);
        if least == most {
            count += u64::from(most);
            continue;
        }
        let mut matcher = plan.matcher(segment)?;
        for window in Window::all(segment.max_doc()) {
            let mut docs = DocMask::existing(window, segment.max_doc());
            matcher.narrow(window, &mut docs, NO_FLOOR);
            count += docs.len() as u64;
        }
    }
    Ok(count)
}
