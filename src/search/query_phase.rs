//! The first phase on a shard: counts the matches and ranks the best `from + size`.
//!
//! A window is only looked at if it has to be counted, or could hold a document that beats those
//! found so far. By relevance, windows go in order and the matchers are told which score to beat.
//! By a number, the zones tell which windows are the most promising, and those go first.

use serde::{Deserialize, Serialize};

use super::ShardSearch;
use super::counter::Counter;
use super::matching::{BoxedPlan, NO_FLOOR, Scores, WINDOW_DOCS, Window};
use super::sort::{KeyReader, Position, Ranked, ShardKey, Top};
use super::view::{DocNumber, SegmentView, ShardView};
use crate::error::Result;

/// Each round takes this many times the windows of the one before.
const ROUND_GROWTH: usize = 4;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ShardHits {
    /// Exact unless it is above what the search counts up to.
    pub total: u64,
    pub max_score: Option<f32>,
    pub ranked: Ranked,
}

impl ShardView {
    /// A scroll passes the last hit that it has shown from this shard, and gets no total then.
    pub fn query(&self, search: &ShardSearch, resume: Option<&Position>) -> Result<ShardHits> {
        search.check_window(&self.config.settings)?;
        search.fetch.check(self)?;
        let keys = search.sort.keys.iter().map(|key| ShardKey::new(key, self, search.now));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let search_after = search_after(search, &keys)?;
        let plan = search.query.plan(self, search.now, search.is_scored())?;

        let estimates: Vec<_> =
            self.segments.iter().map(|segment| plan.estimate(segment)).collect();
        let limit = search.count_up_to.filter(|_| resume.is_none());
        let mut phase = QueryPhase {
            search,
            plan: &plan,
            keys: &keys,
            after: resume.or(search_after.as_ref()),
            counter: Counter::new(limit, &self.segments, &estimates),
            scores: [0.0; WINDOW_DOCS],
            best_tracked_score: None,
        };
        let segments = self.segments.iter().filter(|segment| estimates[segment.position].most > 0);
        let ranked = phase.run(&segments.collect::<Vec<_>>())?;
        let best_ranked_score = ranked.best_score().filter(|_| search.sort.is_by_relevance());
        Ok(ShardHits {
            total: phase.counter.total(),
            max_score: best_ranked_score.or(phase.best_tracked_score),
            ranked,
        })
    }
}

fn search_after(search: &ShardSearch, keys: &[ShardKey<'_>]) -> Result<Option<Position>> {
    let Some(literals) = &search.search_after else {
        return Ok(None);
    };
    let values = keys.iter().zip(literals).map(|(key, literal)| key.parse(literal, "search_after"));
    // Every document with just these values counts as seen.
    Ok(Some(Position { values: values.collect::<Result<_>>()?, doc: DocNumber::MAX }))
}

struct QueryPhase<'a> {
    search: &'a ShardSearch,
    plan: &'a BoxedPlan,
    keys: &'a [ShardKey<'a>],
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

impl<'a> QueryPhase<'a> {
    fn run(&mut self, segments: &[&'a SegmentView]) -> Result<Ranked> {
        if self.search.depth() == 0 || segments.is_empty() {
            segments.iter().try_for_each(|segment| self.only_count(segment))?;
            return Ok(Ranked::default());
        }
        if self.keys.iter().all(ShardKey::compares_across_segments) {
            return self.rank(segments);
        }
        let lists = segments.chunks(1).map(|segment| self.rank(segment)).collect::<Result<_>>()?;
        Ok(Ranked::merge(lists, &self.search.sort, self.search.depth()))
    }

    fn only_count(&mut self, segment: &SegmentView) -> Result<()> {
        if !self.counter.needs(segment) {
            return Ok(());
        }
        let mut matcher = self.plan.matcher(segment)?;
        let mut earliest = matcher.earliest();
        for window in Window::all(segment.max_doc()) {
            if earliest < window.end() && self.counter.needs(segment) {
                let mut docs = segment.live_docs_in(window);
                matcher.narrow(window, &mut docs, NO_FLOOR);
                self.counter.add(&docs);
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
        let mut top = Top::new(self.search.depth(), &segments[0].readers, self.after)?;
        if keys[0].has_zones() {
            self.visit_best_first(&mut segments, &mut top)?;
        } else {
            for sorted in &mut segments {
                self.visit(sorted, Window::all(sorted.segment.max_doc()), &mut top)?;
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
            let windows = Window::all(sorted.segment.max_doc());
            pending.extend(
                windows.map(|window| (*sorted.readers[0].bounds(window).start(), index, window)),
            );
        }
        let mut round_size = ROUND_GROWTH * self.search.depth().div_ceil(WINDOW_DOCS);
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

    fn needs_every_match(&self, segment: &SegmentView) -> bool {
        self.search.track_scores || self.counter.needs(segment)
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
        let is_scored = self.search.is_scored();
        for window in windows {
            if earliest >= window.end() {
                continue;
            }
            let floor = top.score_floor().filter(|_| self.keys[0].is_best_score_first());
            let could_pass_floor = floor.is_none_or(|floor| matcher.max_score() as f32 > floor);
            let competes = could_pass_floor && sorted.could_compete(window, top);
            let floor = match self.needs_every_match(segment) {
                true => NO_FLOOR,
                false if competes => floor.map_or(NO_FLOOR, f64::from),
                false => continue,
            };

            let mut docs = segment.live_docs_in(window);
            matcher.narrow(window, &mut docs, floor);
            earliest = matcher.earliest();
            if docs.is_empty() {
                continue;
            }
            if self.counter.needs(segment) {
                self.counter.add(&docs);
            }
            if is_scored && (competes || self.search.track_scores) {
                docs.for_each(|offset| self.scores[offset] = 0.0);
                matcher.add_scores(window, &docs, &mut self.scores);
            }
            if self.search.track_scores {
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
