//! Finds and scores the documents that match a query.
//!
//! A query becomes a tree of [`Plan`]s, once for a shard: fields are resolved, terms looked up and
//! statistics gathered. A plan opens a tree of [`Matcher`]s for each segment. Matchers work on a
//! [`Window`] of documents at a time, so the cost of walking the tree is shared by up to a thousand
//! documents, and the leaves are plain loops.
//!
//! A boost of zero stands for filter context: such a plan reads no frequencies and no norms.

mod bm25;
mod column;
mod conjunction;
mod constant;
mod disjunction;
mod listed;
mod phrase;
mod phrase_positions;
mod presence;
mod term;
mod window;

use tantivy::DocId;

pub(super) use self::bm25::Bm25;
pub(super) use self::column::{ColumnReader, within};
pub(super) use self::conjunction::{all_of, none_of};
pub(super) use self::constant::{constant_score, everything, nothing};
pub(super) use self::disjunction::at_least;
pub(super) use self::listed::listed;
pub(super) use self::phrase::phrase;
pub(super) use self::presence::has_value;
pub(super) use self::term::term;
pub(super) use self::window::{DocMask, Scores, WINDOW_DOCS, Window};
use super::view::{SegmentView, ShardView};
use crate::error::Result;

/// The floor that every score is above.
pub(super) const NO_FLOOR: f64 = f64::NEG_INFINITY;

pub(super) type BoxedPlan = Box<dyn Plan>;
pub(super) type BoxedMatcher<'a> = Box<dyn Matcher + 'a>;

/// A query, made ready for one snapshot.
pub(super) trait Plan {
    fn estimate(&self, segment: &SegmentView) -> Estimate;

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

    /// No document scores more.
    fn max_score(&self) -> f64 {
        0.0
    }

    /// None of the windows to come has a match before this document.
    fn earliest(&self) -> DocId {
        0
    }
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
