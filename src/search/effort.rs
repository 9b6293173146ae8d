//! Where a shard's query should run: on the spot, on a worker, or on several.
//!
//! Waking a thread and being woken by it can take longer than a plain search. But what runs on the
//! spot can't be cancelled, and holds up other connections. So it must be of a few known kinds,
//! and the most that it could have to read is worked out first. The unit of effort is one posting.

use serde_json::{Map, Value};

use super::criterion::{Bool, Criterion, FEW_TERMS};
use super::matching::{self, BoxedPlan, Window};
use super::request::Body;
use super::{DocNumber, Findings, Job, Ranked, Request};
use crate::error::Result;
use crate::mapping::Matching;
use crate::platform::fault_point;

/// For all shards of a search together: about a millisecond at worst.
const MAX_EFFORT: usize = 1_000_000;
/// The least that is worth a core of its own.
const PART_EFFORT: usize = 500_000;
const SEGMENT_EFFORT: usize = 1000;
const WINDOW_EFFORT: usize = 32;
/// For each key of a document that is kept as one of the best.
const RANK_EFFORT: usize = 64;

/// On average. A larger row may have very many values in one field.
const SMALL_ROW_BYTES: u64 = 8 << 10;
const MAX_BODY_BYTES: usize = 2 << 10;
const PLAIN_KEYS: [&str; 12] = [
    "_source",
    "from",
    "min_score",
    "query",
    "search_after",
    "seq_no_primary_term",
    "size",
    "sort",
    "stats",
    "track_scores",
    "track_total_hits",
    "version",
];

pub(crate) enum Course {
    /// By [`Job::query_quickly`].
    Here(QuickQuery),
    Worker,
    /// By so many of [`Job::query_part`].
    Parts(usize),
}

pub(crate) struct QuickQuery(BoxedPlan);

impl Body {
    /// Whether it is short to resolve, and asks for nothing but hits.
    pub(super) fn is_plain(&self) -> bool {
        self.json.keys().all(|key| PLAIN_KEYS.contains(&key.as_str()))
            && self.query.is_plain
            && self.sort.is_plain()
            && object_bytes(&self.json) <= MAX_BODY_BYTES
    }
}

impl Job<'_> {
    /// `shards` is how many the search has, and `cores` how many they may share.
    pub fn course(&self, shards: usize, cores: usize) -> Result<Course> {
        let (request, segments) = (&self.search.request, &self.shard.segments);
        let is_plain = self.shard.filter.is_none()
            && self.search.looked_up.is_empty()
            && segments
                .iter()
                .all(|segment| segment.bytes() <= SMALL_ROW_BYTES * u64::from(segment.max_doc()))
            && request.is_plain();
        if !is_plain || fault_point("search on a worker") {
            return Ok(Course::Worker);
        }
        if fault_point("search in parts") {
            return Ok(Course::Parts(3));
        }
        self.check_options()?;
        let criterion = self.criterion()?;
        let Some(per_doc) = criterion.effort_per_doc().map(|effort| effort + 1) else {
            return Ok(Course::Worker);
        };
        let is_quick = |effort: usize| effort.saturating_mul(shards) <= MAX_EFFORT;
        let on_workers = |effort: usize| match (cores / shards).min(effort / PART_EFFORT) {
            0 | 1 => Course::Worker,
            parts => Course::Parts(parts),
        };
        let windows: usize = segments.iter().map(|it| Window::count(it.max_doc())).sum();
        let setting_out = per_doc * (SEGMENT_EFFORT * segments.len() + WINDOW_EFFORT * windows);
        if !is_quick(setting_out) {
            return Ok(on_workers(setting_out));
        }
        let plan = self.plan_for_hits(&criterion)?;
        let most: usize = segments.iter().map(|it| plan.estimate(it).most as usize).sum();
        let ranking = request.depth().min(most) * request.sort.key_count() * RANK_EFFORT;
        // Each part would have to rank as many as the whole.
        let shared = setting_out + per_doc * most;
        Ok(if is_quick(shared + ranking) {
            Course::Here(QuickQuery(plan))
        } else {
            on_workers(shared)
        })
    }

    /// As [`Job::query`]. It may fail, and then [`Job::needs_worker`].
    pub fn query_quickly(&self, QuickQuery(plan): &QuickQuery) -> Result<Findings> {
        self.budget.allow_work(MAX_EFFORT);
        self.find_only_hits(plan)
    }

    /// Whether it has met texts that are too long to go on with on the spot.
    pub fn needs_worker(&self) -> bool {
        self.budget.is_out_of_work()
    }

    /// As [`Job::query`], for one of `parts` equal stretches of the shard's documents.
    pub fn query_part(&self, part: usize, parts: usize) -> Result<Findings> {
        self.check_options()?;
        let docs: DocNumber =
            self.shard.segments.iter().map(|it| DocNumber::from(it.max_doc())).sum();
        let start = |part: usize| docs * part as DocNumber / parts as DocNumber;
        let stretch = matching::between(start(part)..start(part + 1));
        self.find_only_hits(&matching::all_of(vec![
            stretch,
            self.plan_for_hits(&self.criterion()?)?,
        ]))
    }

    fn find_only_hits(&self, plan: &BoxedPlan) -> Result<Findings> {
        let mut findings = Findings::default();
        self.find_hits(plan, self.search.count_up_to, &mut findings)?;
        self.budget.check().map(|()| findings)
    }
}

impl Findings {
    /// `parts` must be in their order.
    pub fn of_parts(parts: Vec<Findings>, request: &Request) -> Findings {
        let total = parts.iter().map(|part| part.total).sum();
        let max_score = parts.iter().filter_map(|part| part.max_score).reduce(f32::max);
        let lists = parts.into_iter().map(|part| part.ranked).collect();
        let ranked = Ranked::merge(lists, &request.sort, request.depth());
        Findings { total, max_score, ranked, ..Findings::default() }
    }
}

impl Criterion<'_> {
    /// For each document that could match. `None` where that is no measure of it.
    fn effort_per_doc(&self) -> Option<usize> {
        match self {
            Criterion::Everything | Criterion::Nothing => Some(0),
            Criterion::Exists(_) | Criterion::Term { .. } | Criterion::Flag(..) => Some(1),
            Criterion::Ids(ids) => Some(ids.len()),
            Criterion::Synonyms(_, terms) => Some(terms.len()),
            Criterion::Values(_, wanted) => {
                let walks_terms =
                    |it: &Matching| matches!(it, Matching::Terms(..) | Matching::Spans(_));
                // More than a few terms are read in full while they are planned.
                let is_bounded = wanted.len() <= FEW_TERMS;
                (is_bounded && !wanted.iter().any(walks_terms)).then_some(wanted.len())
            }
            Criterion::Phrase(phrase) if phrase.max_expansions.is_none() => {
                let terms: usize = phrase.paths.iter().flatten().map(|it| it.terms.len()).sum();
                Some(terms * matching::effort_per_occurrence(phrase.slop))
            }
            Criterion::Constant(inner)
            | Criterion::Boosted(inner, _)
            | Criterion::Named(_, inner) => inner.effort_per_doc(),
            Criterion::Bool(Bool { must, filter, should, must_not, .. }) => {
                let clauses = [must, filter, should, must_not].into_iter().flatten();
                clauses.map(Criterion::effort_per_doc).sum()
            }
            _ => None,
        }
    }
}

fn object_bytes(members: &Map<String, Value>) -> usize {
    members.iter().map(|(key, value)| key.len() + bytes(value)).sum()
}

/// Roughly, as JSON.
fn bytes(json: &Value) -> usize {
    4 + match json {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(bytes).sum(),
        Value::Object(members) => object_bytes(members),
        _ => 0,
    }
}
