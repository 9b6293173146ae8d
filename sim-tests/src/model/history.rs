//! All that clients asked and were told, and the checks on it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write as _};
use std::time::Duration;

use super::order::{self, Action, Decay, Step};
use super::replicas;
use super::{Answer, Found, Query, SCRATCH, Source, Stamp, Write};
use crate::harness::trace;

/// With `async` durability, a write is safe this long after its answer: the longest
/// `sync_interval` that a story may set, and time for the sync itself.
const ASYNC_WINDOW: Duration = Duration::from_secs(2 + 2);
/// Long enough for a node to act on an error, or to finish a write that nobody waits for.
pub const SETTLE: Duration = Duration::from_secs(2);
/// The shortest `gc_deletes` that a story may set, on the fastest clock.
const GC_DELETES: Duration = Duration::from_millis(1800);

/// A stretch of simulated time.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: Duration,
    pub end: Duration,
}

impl Span {
    pub fn since(start: Duration) -> Span {
        Span { start, end: trace::now() }
    }

    /// From now until further notice.
    pub fn open() -> Span {
        Span { start: trace::now(), end: Duration::MAX }
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.start <= other.end && other.start <= self.end
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:.6}..{:.6}", self.start.as_secs_f64(), self.end.as_secs_f64())
    }
}

/// The time from a fault until the cluster has recovered.
#[derive(Clone, Copy, Debug)]
pub struct Outage {
    pub span: Span,
    /// False if nodes were only stopped cleanly.
    pub may_lose_unsynced: bool,
    /// From when a node may have gone on running without news of the others.
    pub cut_off_from: Option<Duration>,
}

impl Outage {
    pub fn may_cut_off(&mut self) {
        self.cut_off_from.get_or_insert(trace::now());
    }
}

pub struct Violation {
    pub message: String,
    /// The request that shows it, if one does: when it ended, and what it was.
    pub request: Option<(Duration, String)>,
}

impl From<String> for Violation {
    fn from(message: String) -> Violation {
        Violation { message, request: None }
    }
}

pub struct Search {
    pub index: &'static str,
    pub query: Query,
    pub hits: BTreeMap<String, Source>,
    /// Whether it claims that all shards answered.
    pub complete: bool,
}

impl Search {
    /// Whether it is right for an index that holds these `documents`.
    pub fn fits(&self, documents: &BTreeMap<String, Source>) -> bool {
        let matching = |id: &str| documents.get(id).filter(|it| self.query.matches(id, it));
        let count = documents.keys().filter_map(|id| matching(id)).count();
        self.hits.iter().all(|(id, hit)| matching(id) == Some(hit))
            && (!self.complete || self.hits.len() == count)
    }
}

pub struct Written {
    pub span: Span,
    pub write: Write,
    pub answer: Answer,
    /// Whether the answer promised that searches see it.
    pub refreshed: bool,
    /// Whether the client hung up, and left the node to go on with it.
    pub abandoned: bool,
}

impl Written {
    /// When it may have taken effect. An abandoned write waits out an outage, and so may one that
    /// is on its way from one node to another.
    fn effective_span(&self, outages: &[Outage], is_replicated: bool) -> Span {
        let mut span = self.span;
        if self.answer == Answer::Unknown {
            span.end += SETTLE;
        }
        let lingers = self.abandoned || (is_replicated && self.answer == Answer::Unknown);
        for outage in outages.iter().filter(|_| lingers) {
            if outage.span.overlaps(span) {
                span.end = span.end.max(outage.span.end.saturating_add(SETTLE));
            }
        }
        span
    }
}

#[derive(Default)]
pub struct History {
    writes: Vec<Written>,
    /// For each write, the number of its request.
    requests: Vec<usize>,
    gets: Vec<(Span, &'static str, String, Option<Found>)>,
    searches: Vec<(Span, Search)>,
    /// Refreshes and flushes that succeeded on all shards.
    pub refreshes: Vec<(Span, &'static str)>,
    pub flushes: Vec<(Span, &'static str)>,
    /// When an index had, or may have had, `async` durability.
    pub async_periods: Vec<(Span, &'static str)>,
    /// Attempts to delete [`SCRATCH`], and whether they were acknowledged.
    pub deletions: Vec<(Span, bool)>,
    /// Requests that got no answer, or a server error.
    pub failures: Vec<(Span, String)>,
    /// Indices in which no two operations may share a stamp.
    pub single_shard: BTreeSet<&'static str>,
    /// Whether reads may come from other copies than the one that takes the writes.
    pub is_replicated: bool,
    /// When a copy became a primary.
    pub takeovers: Vec<Duration>,
}

impl History {
    /// The writes of one request, in its order.
    pub fn wrote(&mut self, writes: Vec<Written>) {
        self.requests.extend(vec![self.writes.len(); writes.len()]);
        self.writes.extend(writes);
    }

    pub fn got(&mut self, span: Span, index: &'static str, id: String, found: Option<Found>) {
        self.gets.push((span, index, id, found));
    }

    pub fn searched(&mut self, span: Span, search: Search) {
        self.searches.push((span, search));
    }

    /// Every id of `index` that was written or seen.
    pub fn ids(&self, index: &str) -> BTreeSet<&String> {
        let writes = self.writes.iter().map(|it| &it.write).filter(|it| it.index == index);
        let gets = self.gets.iter().filter(|get| get.1 == index).map(|get| &get.2);
        let hits = self.hits(index).map(|(id, _)| id);
        writes.filter_map(|write| write.id.as_ref()).chain(gets).chain(hits).collect()
    }

    /// Whether a document was refused for not fitting the mapping of `index`.
    pub fn has_refusal(&self, index: &str) -> bool {
        self.writes.iter().any(|it| it.write.index == index && it.answer == Answer::Invalid)
    }

    fn hits(&self, index: &str) -> impl Iterator<Item = (&String, &Source)> {
        self.searches.iter().filter(move |(_, it)| it.index == index).flat_map(|(_, it)| &it.hits)
    }

    /// The stamp of the latest write of a document that was acknowledged.
    pub fn last_stamp(&self, index: &str, id: &str) -> Option<Stamp> {
        self.writes.iter().rev().find_map(|Written { write, answer, .. }| match answer {
            Answer::Acknowledged { stamp, .. } if write.is_for(index, id) => Some(*stamp),
            _ => None,
        })
    }

    pub fn check(&mut self, outages: &[Outage]) -> Result<(), Violation> {
        self.learn_generated_ids()?;
        let written = self.writes.iter().map(|it| it.write.index);
        let searched = self.searches.iter().map(|(_, search)| search.index);
        for index in BTreeSet::from_iter(written.chain(searched)) {
            for id in self.ids(index) {
                self.check_document(index, id, outages)?;
            }
        }
        self.check_stamps()?;
        let excused = |span: Span| outages.iter().any(|outage| outage.span.overlaps(span));
        match self.failures.iter().find(|(span, _)| !excused(*span)) {
            Some((span, failure)) => Err(Violation {
                message: format!("LIVE: without a fault, at {span:?}: {failure}"),
                request: Some((span.end, failure.clone())),
            }),
            None => Ok(()),
        }
    }

    /// A write that got no answer shows its generated id only by turning up in a search.
    fn learn_generated_ids(&mut self) -> Result<(), String> {
        let mut ids = BTreeMap::new();
        for (id, source) in self.searches.iter().flat_map(|(_, search)| &search.hits) {
            if let Some(other) = ids.insert(source.token(), id).filter(|other| *other != id) {
                return Err(format!("ONCE: both [{other}] and [{id}] hold {source:?}"));
            }
        }
        for Written { write, .. } in self.writes.iter_mut().filter(|it| it.write.id.is_none()) {
            write.id = ids.get(&write.source().and_then(Source::token)).map(|id| id.to_string());
        }
        Ok(())
    }

    fn check_document(&self, index: &str, id: &str, outages: &[Outage]) -> Result<(), Violation> {
        let steps = self.steps(index, id, outages);
        let Err(stuck) = order::find(id, &steps) else {
            return Ok(());
        };
        let Step { span, action, .. } = &steps[stuck];
        let request = Some((span.end, format!("[{index}][{id}] {action:?}")));
        let invariant = if matches!(action, Action::Search { .. }) { "HONEST" } else { "ACKED" };
        let mut message = format!(
            "{invariant}: no order of the requests for [{index}][{id}] explains the one marked\n"
        );
        let mut numbered: Vec<_> = steps.iter().enumerate().collect();
        numbered.retain(|(_, step)| step.span.start <= steps[stuck].span.end);
        numbered.sort_by_key(|(_, step)| step.span.start);
        for (number, Step { span, action, .. }) in numbered {
            if number == stuck || !matches!(action, Action::Search { hit: None, .. }) {
                let mark = if number == stuck { "=>" } else { "  " };
                _ = writeln!(message, "{mark} {span:?} {action:?}");
            }
        }
        Err(Violation { message: format!("{message}{outages:?}"), request })
    }

    fn steps(&self, index: &str, id: &str, outages: &[Outage]) -> Vec<Step<'_>> {
        let (writes, requests): (Vec<_>, Vec<usize>) = self
            .writes
            .iter()
            .zip(&self.requests)
            .filter(|(it, _)| it.write.is_for(index, id))
            .unzip();
        let mut steps = Vec::new();
        for (step, written @ Written { write, answer, .. }) in writes.iter().enumerate() {
            // The items of a bulk request apply in order.
            let after = (0..step).filter(|earlier| requests[*earlier] == requests[step]).collect();
            let action =
                Action::Write { write, answer: *answer, decay: self.decay(written, outages) };
            let span = written.effective_span(outages, self.is_replicated);
            steps.push(Step { span, after, discarded: Vec::new(), action });
        }
        for &(span, acknowledged) in self.deletions.iter().filter(|_| index == SCRATCH) {
            // All attempts do the same, so one order of them stands for every other.
            let after = Vec::from_iter((writes.len()..steps.len()).last());
            let action = Action::DeleteIndex { acknowledged };
            steps.push(Step { span, after, discarded: Vec::new(), action });
        }
        let changes = steps.len();
        // What is read is no older than at the start of `span`.
        let read = |steps: &[Step<'_>], span, after, action| {
            let mut read = Step { span, after, discarded: Vec::new(), action };
            if self.is_replicated {
                replicas::widen(&mut read, &steps[..changes], outages, &self.takeovers);
            } else {
                replicas::allow_for_reopening(&mut read, &steps[..changes], &self.takeovers);
            }
            read
        };
        let outages = if self.is_replicated { outages } else { &[] };
        for (span, _, _, found) in self.gets.iter().filter(|get| get.1 == index && get.2 == id) {
            let span = Span { start: replicas::last_news(*span, outages), ..*span };
            steps.push(read(&steps, span, Vec::new(), Action::Get(found.as_ref())));
        }
        for (span, search) in self.searches.iter().filter(|(_, search)| search.index == index) {
            let hit = search.hits.get(id);
            if hit.is_none() && !search.complete {
                continue;
            }
            // A search shows the document as it was at some moment since the last refresh.
            let news = replicas::last_news(*span, outages);
            let counts = |refresh: Span| refresh.end < news && !replicas::is_cut(refresh, outages);
            let refreshes = self.refreshes.iter().filter(|it| it.1 == index && counts(it.0));
            let start = refreshes.map(|(refresh, _)| refresh.start).max().unwrap_or_default();
            let after = (0..writes.len())
                .filter(|step| writes[*step].refreshed && counts(writes[*step].span))
                .collect();
            let action = Action::Search { query: &search.query, hit };
            steps.push(read(&steps, Span { start, end: span.end }, after, action));
        }
        steps
    }

    fn decay(&self, Written { span, write, answer, .. }: &Written, outages: &[Outage]) -> Decay {
        let is_async =
            self.async_periods.iter().any(|it| it.1 == write.index && it.0.overlaps(*span));
        let unsafe_until = match answer {
            // With replicas, only reads can see a write before it is safe, and they are told apart.
            Answer::Unknown if is_async || !self.is_replicated => Some(Duration::MAX),
            _ if is_async => {
                let flushes =
                    self.flushes.iter().filter(|it| it.1 == write.index && it.0.start > span.end);
                flushes.map(|(flush, _)| flush.end).chain([span.end + ASYNC_WINDOW]).min()
            }
            _ => None,
        };
        let mut later = outages.iter().filter(|outage| outage.span.end >= span.start);
        let next_outage = later.clone().next().map_or(Duration::MAX, |outage| outage.span.start);
        let next_loss =
            later.find(|outage| outage.may_lose_unsynced).map(|outage| outage.span.start);
        Decay {
            undone_from: next_loss.filter(|loss| Some(*loss) <= unsafe_until),
            forgotten_from: next_outage.min(span.start + GC_DELETES),
        }
    }

    fn check_stamps(&self) -> Result<(), String> {
        let written = self.writes.iter().filter_map(|Written { write, answer, .. }| {
            let Answer::Acknowledged { stamp, version, .. } = *answer else {
                return None;
            };
            // What an update leaves is not known from the request alone.
            let token = write.source().map_or(Some(None), |source| source.token().map(Some))?;
            Some((write.index, write.id.as_ref()?, stamp, version, token))
        });
        let read = self.gets.iter().filter_map(|(_, index, id, found)| {
            found.as_ref().map(|it| (*index, id, it.stamp, it.version, it.source.token()))
        });
        let mut contents = BTreeMap::new();
        for (index, id, stamp, version, token) in written.chain(read).filter(|it| it.0 != SCRATCH) {
            let scope = Some(id).filter(|_| !self.single_shard.contains(index));
            let content = (id, version, token);
            let other = *contents.entry((index, scope, stamp)).or_insert(content);
            if other != content {
                return Err(format!(
                    "UNIQUE: in [{index}], {stamp:?} is {content:?} and {other:?}"
                ));
            }
        }
        Ok(())
    }
}
