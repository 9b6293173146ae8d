//! One phase of one search on one shard, and what all of its parts have at hand.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::lookup::Lookup;
use super::matching::{BoxedPlan, DocMask, NO_FLOOR, Scores, WINDOW_DOCS, Window};
use super::view::{DocNumber, Level, SegmentView, ShardView};
use super::{Budget, Limits, ShardSearch};
use crate::engine::FieldStats;
use crate::error::{ErrorKind, Result};
use crate::mapping::{MappedField, Mapping, Now};
use crate::settings::IndexSettings;

pub(crate) struct Job<'a> {
    pub(super) shard: &'a ShardView,
    pub(super) search: &'a ShardSearch,
    pub(super) budget: &'a Budget,
    /// Reading it keeps the answer out of the request cache.
    pub(super) now: Now,
    /// Notes the statistics that are asked for, while they are being gathered.
    pub(super) asked: RefCell<Option<Statistics>>,
}

/// What BM25 needs to know of a query's fields and terms, by the fields' names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Statistics {
    fields: BTreeMap<String, FieldStats>,
    doc_freqs: BTreeMap<String, BTreeMap<String, u64>>,
}

impl Statistics {
    pub fn add(&mut self, other: Statistics) {
        for (field, stats) in other.fields {
            *self.fields.entry(field).or_default() += stats;
        }
        for (field, terms) in other.doc_freqs {
            let totals = self.doc_freqs.entry(field).or_default();
            terms.into_iter().for_each(|(term, docs)| *totals.entry(term).or_default() += docs);
        }
    }
}

/// The matches in one window.
pub(super) struct Matches<'a, 'w> {
    pub segment: &'a SegmentView,
    pub window: Window,
    /// Never empty.
    pub docs: &'w DocMask,
    /// Of `docs`. Zero where the plan has no scores.
    pub scores: &'w Scores,
}

impl<'a> Job<'a> {
    pub fn new(shard: &'a ShardView, search: &'a ShardSearch, budget: &'a Budget) -> Job<'a> {
        Job { shard, search, budget, now: Now::new(search.now), asked: RefCell::new(None) }
    }

    pub fn depends_on_time(&self) -> bool {
        self.now.was_used()
    }

    pub(super) fn mapping(&self) -> &'a Mapping {
        &self.shard.config.mapping
    }

    pub(super) fn settings(&self) -> &'a IndexSettings {
        &self.shard.config.settings
    }

    pub(super) fn limits(&self) -> &'a Limits {
        &self.search.limits
    }

    /// The values that the coordinator has fetched for a `terms` lookup.
    pub(super) fn looked_up(
        &self,
        index: &str,
        id: &str,
        path: &str,
        routing: Option<&str>,
    ) -> Result<&'a [Value]> {
        let is_meant = |lookup: &Lookup| {
            (&*lookup.index, &*lookup.id, &*lookup.path, lookup.routing.as_deref())
                == (index, id, path, routing)
        };
        let found = self.search.looked_up.iter().find(|(lookup, _)| is_meant(lookup));
        found.map(|(_, values)| &values[..]).ok_or_else(|| {
            ErrorKind::QueryParsing.because("a [terms] lookup needs an [index], [id] and [path]")
        })
    }

    /// Of all shards after a DFS phase, and else of this one.
    pub(super) fn field_stats(&self, field: &MappedField) -> FieldStats {
        let own = self.shard.field_stats(field.id);
        if let Some(asked) = &mut *self.asked.borrow_mut() {
            asked.fields.insert(field.name.clone(), own);
        }
        let shared = self.search.statistics.as_ref().and_then(|all| all.fields.get(&field.name));
        // This shard may have gained documents since.
        shared.copied().filter(|shared| shared.docs >= own.docs).unwrap_or(own)
    }

    /// How many documents count as having a term that `own` of this shard's have. Ask even if that
    /// is none.
    pub(super) fn doc_freq(&self, field: &MappedField, term: &str, own: u64) -> u64 {
        if self.asked.borrow().is_some() {
            self.field_stats(field);
        }
        if let Some(asked) = &mut *self.asked.borrow_mut() {
            asked.doc_freqs.entry(field.name.clone()).or_default().insert(term.to_owned(), own);
        }
        let all = self.search.statistics.as_ref();
        all.and_then(|all| all.doc_freqs.get(&field.name)?.get(term)).map_or(own, |&n| n.max(own))
    }

    /// Shows `visit` every live match at `level`, in the documents' order.
    pub(super) fn scan(
        &self,
        plan: &BoxedPlan,
        level: Level,
        visit: &mut dyn FnMut(Matches<'a, '_>) -> Result<()>,
    ) -> Result<()> {
        self.scan_while(plan, level, &mut |matches| visit(matches).map(|()| true))
    }

    /// [`Job::scan`], until `visit` returns false.
    pub(super) fn scan_while(
        &self,
        plan: &BoxedPlan,
        level: Level,
        visit: &mut dyn FnMut(Matches<'a, '_>) -> Result<bool>,
    ) -> Result<()> {
        let mut scores = [0.0; WINDOW_DOCS];
        for segment in self.shard.segments.iter().filter(|it| plan.estimate(it).most > 0) {
            let mut matcher = plan.matcher(segment)?;
            let is_scored = matcher.max_score() > 0.0;
            for window in Window::all(segment.max_doc()) {
                if matcher.earliest() >= window.end() {
                    continue;
                }
                self.budget.check()?;
                let mut docs = segment.docs_at(level, window)?;
                matcher.narrow(window, &mut docs, NO_FLOOR);
                self.budget.check()?;
                if docs.is_empty() {
                    continue;
                }
                if is_scored {
                    docs.for_each(|offset| scores[offset] = 0.0);
                    matcher.add_scores(window, &docs, &mut scores);
                }
                if !visit(Matches { segment, window, docs: &docs, scores: &scores })? {
                    return Ok(());
                }
            }
            if is_scored {
                scores.fill(0.0);
            }
        }
        self.budget.check()
    }

    /// The score of each of `docs` that matches. They may come in any order, and from any level.
    pub(super) fn scores(&self, plan: &BoxedPlan, docs: &[DocNumber]) -> Result<Vec<Option<f32>>> {
        let locate = |(place, &number)| {
            let (segment, doc) = self.shard.locate(number);
            (segment.position, doc, place)
        };
        let mut rising: Vec<_> = docs.iter().enumerate().map(locate).collect();
        rising.sort_unstable();

        let (mut found, mut scores) = (vec![None; docs.len()], [0.0; WINDOW_DOCS]);
        for in_segment in rising.chunk_by(|left, right| left.0 == right.0) {
            let segment = &self.shard.segments[in_segment[0].0];
            if plan.estimate(segment).most == 0 {
                continue;
            }
            let mut matcher = plan.matcher(segment)?;
            let window_of = |entry: &(usize, u32, usize)| Window::containing(entry.1);
            for in_window in in_segment.chunk_by(|left, right| window_of(left) == window_of(right))
            {
                let (window, mut mask) = (window_of(&in_window[0]), DocMask::EMPTY);
                in_window.iter().for_each(|&(_, doc, _)| mask.insert(Window::offset(doc)));
                matcher.narrow(window, &mut mask, NO_FLOOR);
                self.budget.check()?;
                if !mask.is_empty() {
                    mask.for_each(|offset| scores[offset] = 0.0);
                    matcher.add_scores(window, &mask, &mut scores);
                }
                for &(_, doc, place) in in_window {
                    let offset = Window::offset(doc);
                    found[place] = mask.contains(offset).then_some(scores[offset] as f32);
                }
                self.budget.check()?;
            }
        }
        Ok(found)
    }
}
