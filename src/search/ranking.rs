//! Counts a shard's matches, and ranks the best of them.
//!
//! A window is only looked at if it has to be counted, or could hold a document that beats those
//! found so far. By relevance, windows go in order and the matchers are told which score to beat.
//! By a number, the zones tell which windows are the most promising, and those go first.

use super::counter::Counter;
use super::matching::{BoxedPlan, NO_FLOOR, Scores, WINDOW_DOCS, Window};
use super::sort::{KeyReader, Position, Ranked, ShardKey, Top};
use super::view::SegmentView;
use super::{Budget, Job, Request};
use crate::error::Result;

/// Each round takes this many times the windows of the one before.
const ROUND_GROWTH: usize = 4;
/// A candidate's key as a word, twice, and then as a value.
const BYTES_PER_KEY: usize = 48;

pub(super) struct Ranking {
    pub total: u64,
    pub max_score: Option<f32>,
    pub ranked: Ranked,
}

impl<'a> Job<'a> {
    /// The best `depth` of what ranks after `after`. If the budget fails, the best found by then.
    pub(super) fn rank(
        &self,
        plan: &BoxedPlan,
        keys: &[ShardKey<'a>],
        depth: usize,
        after: Option<&Position>,
        count_up_to: Option<u64>,
    ) -> Result<Ranking> {
        let (request, segments) = (&self.search.request, &self.shard.segments);
        let estimates: Vec<_> = segments.iter().map(|segment| plan.estimate(segment)).collect();
        let most: usize = estimates.iter().map(|estimate| estimate.most as usize).sum();
        self.budget.spend(depth.min(most) * (keys.len() + 1) * BYTES_PER_KEY)?;
        let mut ranker = Ranker {
            request,
            budget: self.budget,
            plan,
            keys,
            depth,
            after,
            counter: Counter::new(count_up_to, segments, &estimates),
            scores: [0.0; WINDOW_DOCS],
            best_tracked_score: None,
        };
        let segments = segments.iter().filter(|segment| estimates[segment.position].most > 0);
        let ranked = ranker.run(&segments.collect::<Vec<_>>())?;
        let best_ranked_score = ranked.best_score().filter(|_| request.sort.is_by_relevance());
        Ok(Ranking {
            total: ranker.counter.total(),
            max_score: best_ranked_score.or(ranker.best_tracked_score),
            ranked,
        })
    }
}

struct Ranker<'a> {
    request: &'a Request,
    budget: &'a Budget,
    plan: &'a BoxedPlan,
    keys: &'a [ShardKey<'a>],
    depth: usize,
    after: Option<&'a Position>,
    counter: Counter,
    scores: Scores,
    best_tracked_score: Option<f32>,
}

/// A segment that may have matches, with a reader for each key of the sort.
struct SortedSegment<'a> {
    segment: &'a SegmentView,
    readers: Vec<Box<dyn KeyReader + 'a>>,
}

impl SortedSegment<'_> {
    fn could_compete(&self, window: Window, top: &Top) -> bool {
        top.could_take(&self.readers[0].bounds(window), self.segment.number_of(window.start()))
    }
}

impl<'a> Ranker<'a> {
    fn run(&mut self, segments: &[&'a SegmentView]) -> Result<Ranked> {
        if self.depth == 0 || segments.is_empty() {
            segments.iter().try_for_each(|segment| self.only_count(segment))?;
            return Ok(Ranked::default());
        }
        if self.keys.iter().all(ShardKey::compares_across_segments) {
            return self.rank(segments);
        }
        let lists = segments.chunks(1).map(|segment| self.rank(segment)).collect::<Result<_>>()?;
        Ok(Ranked::merge(lists, &self.request.sort, self.depth))
    }

    fn only_count(&mut self, segment: &SegmentView) -> Result<()> {
        if !self.counter.needs(segment) {
            return Ok(());
        }
        let mut matcher = self.plan.matcher(segment)?;
        let mut earliest = matcher.earliest();
        for window in self.windows(segment) {
            if earliest < window.end() && self.counter.needs(segment) && self.budget.check().is_ok()
            {
                let mut docs = segment.live_docs_in(window);
                matcher.narrow(window, &mut docs, NO_FLOOR);
                if self.budget.check().is_ok() {
                    self.counter.add(&docs);
                }
                earliest = matcher.earliest();
            }
        }
        Ok(())
    }

    fn rank(&mut self, segments: &[&'a SegmentView]) -> Result<Ranked> {
        let keys = self.keys;
        let open = |&segment: &&'a SegmentView| {
            let readers = keys.iter().map(|key| key.reader(segment)).collect::<Result<_>>()?;
            Ok(SortedSegment { segment, readers })
        };
        let mut segments = segments.iter().map(open).collect::<Result<Vec<_>>>()?;
        let mut top = Top::new(self.depth, &segments[0].readers, self.after)?;
        if keys[0].has_zones() {
            self.visit_best_first(&mut segments, &mut top)?;
        } else {
            for sorted in &mut segments {
                self.visit(sorted, self.windows(sorted.segment), &mut top)?;
            }
        }
        top.finish(&segments[0].readers)
    }

    /// Matchers only move forwards. So windows go in a few growing rounds, each of which takes the
    /// most promising that are left and visits them in the documents' order.
    fn visit_best_first(
        &mut self,
        segments: &mut [SortedSegment<'a>],
        top: &mut Top,
    ) -> Result<()> {
        let mut pending = Vec::new();
        for (index, sorted) in segments.iter().enumerate() {
            let windows = self.windows(sorted.segment);
            pending.extend(
                windows.map(|window| (*sorted.readers[0].bounds(window).start(), index, window)),
            );
        }
        let mut round_size = 2 * self.depth.div_ceil(WINDOW_DOCS);
        while !pending.is_empty() {
            if round_size < pending.len() {
                pending.select_nth_unstable(round_size);
            }
            let mut round: Vec<_> = pending.drain(..round_size.min(pending.len())).collect();
            round.sort_unstable_by_key(|&(_, index, window)| (index, window));
            for in_segment in round.chunk_by(|left, right| left.1 == right.1) {
                let windows = in_segment.iter().map(|&(_, _, window)| window);
                self.visit(&mut segments[in_segment[0].1], windows, top)?;
            }
            pending.retain(|&(_, index, window)| {
                let sorted = &segments[index];
                self.needs_every_match(sorted.segment) || sorted.could_compete(window, top)
            });
            round_size *= ROUND_GROWTH;
        }
        Ok(())
    }

    fn windows(&self, segment: &SegmentView) -> impl Iterator<Item = Window> + use<> {
        Window::covering(self.plan.reach(segment))
    }

    fn needs_every_match(&self, segment: &SegmentView) -> bool {
        self.request.track_scores || self.counter.needs(segment)
    }

    /// `windows` must rise.
    fn visit(
        &mut self,
        sorted: &mut SortedSegment<'a>,
        windows: impl Iterator<Item = Window>,
        top: &mut Top,
    ) -> Result<()> {
        let segment = sorted.segment;
        let mut matcher = self.plan.matcher(segment)?;
        let mut earliest = matcher.earliest();
        let is_scored = self.request.is_scored();
        for window in windows {
            if earliest >= window.end() {
                continue;
            }
            let floor = top.score_floor().filter(|_| self.keys[0].is_best_score_first());
            let could_pass_floor =
                floor.is_none_or(|floor| matcher.max_score_in(window) as f32 > floor);
            let competes = could_pass_floor && sorted.could_compete(window, top);
            let floor = match self.needs_every_match(segment) {
                true => NO_FLOOR,
                false if competes => floor.map_or(NO_FLOOR, f64::from),
                false => continue,
            };
            if self.budget.check().is_err() {
                break;
            }

            let mut docs = segment.live_docs_in(window);
            matcher.narrow(window, &mut docs, floor);
            earliest = matcher.earliest();
            if docs.is_empty() {
                continue;
            }
            if is_scored && (competes || self.request.track_scores) {
                docs.for_each(|offset| self.scores[offset] = 0.0);
                matcher.add_scores(window, &docs, &mut self.scores);
            }
            // A matcher that was stopped has left the window half done.
            if self.budget.check().is_err() {
                break;
            }
            if self.counter.needs(segment) {
                self.counter.add(&docs);
            }
            if self.request.track_scores {
                let best = self.best_tracked_score.get_or_insert(0.0);
                docs.for_each(|offset| *best = best.max(self.scores[offset] as f32));
            }
            if competes {
                top.offer(segment, window, &docs, &self.scores, &mut sorted.readers);
            }
        }
        Ok(())
    }
}
