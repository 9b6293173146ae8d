//! The documents that hold a matching nested object.
//!
//! An object's row may lie windows before its holder's, and matchers only move forwards. So the
//! holders are all found beforehand.

use serde::Deserialize;
use tantivy::{DocId, TERMINATED};

use super::{BoxedMatcher, BoxedPlan, DocMask, Estimate, Matcher, Plan, Scores, Window};
use crate::error::Result;
use crate::mapping::FieldId;
use crate::search::Job;
use crate::search::view::{Level, SegmentView};

/// How the scores of a document's matching objects make its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum JoinMode {
    #[default]
    Avg,
    Sum,
    Max,
    Min,
    None,
}

/// `objects` runs on the rows of `nested`, and the result on those at `level`.
pub(crate) fn holders(
    job: &Job,
    objects: &BoxedPlan,
    nested: FieldId,
    level: Level,
    mode: JoinMode,
) -> Result<BoxedPlan> {
    let mut by_segment = vec![Vec::<Holder>::new(); job.shard.segments.len()];
    let mut rows = Vec::new();
    job.scan(objects, Some(nested), &mut |matches| {
        let holders = &mut by_segment[matches.segment.position];
        matches.docs.list(matches.window, &mut rows);
        job.budget.afford(rows.len() * size_of::<Holder>())?;
        let known = holders.len();
        for &row in &rows {
            let score = matches.scores[Window::offset(row)];
            match holders.last_mut() {
                Some(holder) if row < holder.doc => holder.add(score, mode),
                _ => {
                    let doc = matches.segment.holder_at(level, row)?;
                    holders.push(Holder { doc, objects: 1, score });
                }
            }
        }
        job.budget.spend(size_of_val(&holders[known..]))
    })?;
    Ok(Box::new(Holders(by_segment)))
}

#[derive(Clone)]
struct Holder {
    doc: DocId,
    objects: u32,
    score: f64,
}

impl Holder {
    fn add(&mut self, score: f64, mode: JoinMode) {
        self.objects += 1;
        self.score = match mode {
            JoinMode::Avg => self.score + (score - self.score) / f64::from(self.objects),
            JoinMode::Sum | JoinMode::None => self.score + score,
            JoinMode::Max => self.score.max(score),
            JoinMode::Min => self.score.min(score),
        };
    }
}

/// By segment, rising.
struct Holders(Vec<Vec<Holder>>);

impl Plan for Holders {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        // Those that a slice hides are among them, and deleted ones are not.
        Estimate { least: 0, most: self.0[segment.position].len() as u32 }
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        let remaining = &self.0[segment.position][..];
        let max_score = remaining.iter().map(|holder| holder.score).fold(0.0, f64::max);
        Ok(Box::new(HolderMatcher { remaining, max_score }))
    }
}

struct HolderMatcher<'a> {
    /// From the last window on.
    remaining: &'a [Holder],
    max_score: f64,
}

impl HolderMatcher<'_> {
    fn within(&self, window: Window) -> impl Iterator<Item = &Holder> {
        self.remaining.iter().take_while(move |holder| holder.doc < window.end())
    }
}

impl Matcher for HolderMatcher<'_> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, _floor: f64) {
        let passed = self.remaining.partition_point(|holder| holder.doc < window.start());
        self.remaining = &self.remaining[passed..];
        let mut found = DocMask::EMPTY;
        found.insert_rising(self.within(window).map(|holder| (holder.doc, true)));
        *docs &= found;
    }

    fn add_scores(&self, window: Window, docs: &DocMask, scores: &mut Scores) {
        for holder in self.within(window).filter(|it| docs.contains(Window::offset(it.doc))) {
            scores[Window::offset(holder.doc)] += holder.score;
        }
    }

    fn max_score(&self) -> f64 {
        self.max_score
    }

    fn earliest(&self) -> DocId {
        self.remaining.first().map_or(TERMINATED, |holder| holder.doc)
    }
}
