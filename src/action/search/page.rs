//! From the shards' answers to a response: the merge and the fetch, which searches and scrolls share.
//!
//! Answers are merged in batches as they arrive. So the coordinator holds one page of hits and one
//! tree of buckets, and a batch, however many shards there are.

use std::mem::take;
use std::sync::Arc;

use super::held::{HeldId, HeldKind, HeldShard};
use super::leases::Lease;
use super::shard_requests::FetchShard;
use super::targets::Target;
use super::{
    SearchFailure, SearchOutcome, SearchResponse, ShardCounts, ShardFailure, concurrently,
};
use crate::action::Context;
use crate::error::{Error, Result};
use crate::mapping::{Mapping, Now};
use crate::search::aggregation::{Partials, Reports};
use crate::search::suggest::Suggestions;
use crate::search::{Budget, FetchedDocument, Findings, Hit, Hits, Ranked, ShardSearch, Total};

const DEFAULT_BATCH_SIZE: usize = 32;
/// Up to here, aggregations are sooner finished than handed to a worker.
const QUICK_PARTIAL_BYTES: usize = 128 << 10;
const QUICK_BUCKETS: usize = 1000;

/// What one shard found in the query phase.
pub(super) struct Answer {
    pub index: Arc<str>,
    pub shard: u32,
    pub findings: Findings,
    pub newer_mapping: Option<Arc<Mapping>>,
    /// Every shard with hits has one, and every shard of a scroll.
    pub lease: Option<Lease>,
}

pub(super) struct Page {
    pub search: Arc<ShardSearch>,
    pub shards: ShardCounts,
    answers: Vec<Answer>,
    batch_size: usize,
    /// How many of the answers have been through a reduction, and in how many batches.
    reduced: usize,
    batches: usize,
    /// `None` on a scroll's later pages, which have only hits.
    summaries: Option<Summaries>,
}

/// The aggregations and suggestions of the answers so far.
struct Summaries {
    search: Arc<ShardSearch>,
    mappings: Vec<Arc<Mapping>>,
    budget: Budget,
    aggregations: Partials,
    suggestions: Suggestions,
}

impl Page {
    pub fn new(search: &ShardSearch, targets: &[Target], batch_size: Option<usize>) -> Page {
        let search = Arc::new(search.clone());
        let request = &search.request;
        let has_summaries = !request.aggregations.is_empty() || !request.suggesters.is_empty();
        let summaries = has_summaries.then(|| {
            let mut indices: Vec<_> = targets.iter().map(|target| &target.index).collect();
            indices.sort_by_key(|index| &index.name);
            indices.dedup_by_key(|index| index.name.clone());
            Summaries {
                search: search.clone(),
                mappings: indices.iter().map(|index| index.mapping.clone()).collect(),
                budget: Budget::new(search.limits.memory_bytes),
                aggregations: Partials::default(),
                suggestions: Suggestions::default(),
            }
        });
        let batch_size = batch_size.unwrap_or(DEFAULT_BATCH_SIZE);
        Page { summaries, batch_size, ..Page::of_scroll(search, targets.len()) }
    }

    pub fn of_scroll(search: Arc<ShardSearch>, shard_count: usize) -> Page {
        Page {
            search,
            shards: ShardCounts { total: shard_count, ..ShardCounts::default() },
            answers: Vec::new(),
            batch_size: DEFAULT_BATCH_SIZE,
            reduced: 0,
            batches: 0,
            summaries: None,
        }
    }

    pub fn add(&mut self, result: Result<Answer, ShardFailure>) {
        match result {
            Ok(mut answer) => {
                if let Some(summaries) = &mut self.summaries {
                    summaries.mappings.extend(answer.newer_mapping.take());
                }
                self.answers.push(answer);
            }
            Err(failure) => self.shards.failures.push(failure),
        }
    }

    pub fn is_batch_full(&self) -> bool {
        let ShardCounts { total, skipped, failures } = &self.shards;
        let is_last = self.answers.len() + failures.len() + skipped == *total;
        self.answers.len() - self.reduced >= self.batch_size && !is_last
    }

    /// Merges the latest answers, and forgets the hits that can no longer reach the page.
    pub async fn reduce_batch(mut self, context: &Context) -> Result<Page> {
        tracing::debug!("reduced a batch of shard results");
        let reduce = move || {
            let batch = self.take_batch();
            self.summaries.as_mut().map(|summaries| summaries.merge(batch)).transpose()?;
            let mut kept: Vec<_> = self.answers.iter().map(|_| Ranked::default()).collect();
            for (answer, row) in self.places(0) {
                kept[answer].push_row(&self.answers[answer].findings.ranked, row);
            }
            self.answers
                .iter_mut()
                .zip(kept)
                .for_each(|(answer, kept)| answer.findings.ranked = kept);
            Ok(self)
        };
        context.pools.search.run(reduce).await
    }

    pub async fn complete(&mut self, context: &Context) -> Result<SearchOutcome> {
        if let Some(failure) = self.give_up("query") {
            return Ok(Err(failure));
        }
        let search = self.search.clone();
        let timed_out = self.answers.iter().any(|answer| answer.findings.timed_out);
        // A scroll would never come back for what was passed over.
        if timed_out && (search.is_scroll || !search.allows_partial_results) {
            return Err(Error::search_timeout());
        }
        let batch = self.take_batch();
        let (aggregations, suggestions) = match self.summaries.take() {
            Some(it) if let Some(reports) = it.finish_if_quick(&batch) => (Some(reports), None),
            Some(summaries) => context.pools.search.run(move || summaries.finish(batch)).await?,
            None => (None, None),
        };
        let mut hits = self.fetch(context, &self.places(search.request.from)).await;
        if let Some(failure) = self.give_up("fetch") {
            return Ok(Err(failure));
        }
        search.request.sort.apply_formats(hits.iter_mut().map(|hit| &mut hit.sort))?;

        let found = || self.answers.iter().map(|answer| &answer.findings);
        let total: u64 = found().map(|found| found.total).sum();
        let total = search.count_up_to.map(|limit| match total > limit || timed_out {
            true => Total::AtLeast(total.min(limit)),
            false => Total::Exactly(total),
        });
        let max_score = found().filter_map(|found| found.max_score).reduce(f32::max);
        let terminated_early = found().any(|found| found.terminated_early);
        Ok(Ok(SearchResponse {
            timed_out,
            terminated_early: search.request.terminate_after.map(|_| terminated_early),
            reduce_phases: self.batches,
            shards: take(&mut self.shards),
            hits: Hits { total, max_score, hits },
            aggregations,
            suggestions,
            ..SearchResponse::default()
        }))
    }

    pub fn give_up(&mut self, phase: &'static str) -> Option<SearchFailure> {
        let ShardCounts { total, skipped, failures } = &mut self.shards;
        let is_partial = failures.len() + *skipped < *total;
        if failures.is_empty() || (is_partial && self.search.allows_partial_results) {
            return None;
        }
        Some(SearchFailure { phase, is_partial, failures: take(failures) })
    }

    /// Leaves the contexts open, for the client to come back to.
    pub fn into_held(self, kind: HeldKind) -> HeldId {
        let held = |Answer { index, shard, lease, .. }| {
            let mut lease: Lease = lease?;
            lease.disown();
            Some(HeldShard { index, shard, node: lease.node.clone(), context: lease.id })
        };
        HeldId { kind, shards: self.answers.into_iter().filter_map(held).collect() }
    }

    fn take_batch(&mut self) -> Vec<(Partials, Suggestions)> {
        let first = std::mem::replace(&mut self.reduced, self.answers.len());
        self.batches += 1;
        let latest = self.answers[first..].iter_mut().map(|answer| &mut answer.findings);
        latest.map(|found| (take(&mut found.aggregations), take(&mut found.suggestions))).collect()
    }

    /// An answer and a row of it for each hit, from rank `first` to the page's end.
    fn places(&self, first: usize) -> Vec<(usize, usize)> {
        let lists: Vec<&Ranked> =
            self.answers.iter().map(|answer| &answer.findings.ranked).collect();
        Ranked::page(&lists, &self.search.request.sort, first..self.search.request.depth())
    }

    /// A shard that fails leaves its hits out.
    async fn fetch(&mut self, context: &Context, places: &[(usize, usize)]) -> Vec<Hit> {
        let (search, mut rows) = (&*self.search, vec![Vec::new(); self.answers.len()]);
        places.iter().for_each(|&(answer, row)| rows[answer].push(row));
        let answers = self.answers.iter_mut().zip(&rows);
        let fetches = answers.map(|(answer, rows)| answer.fetch(context, search, rows));

        let mut fetched = Vec::with_capacity(rows.len());
        for result in concurrently(fetches.collect()).await {
            let documents = result.map_err(|failure| self.shards.failures.push(failure));
            fetched.push(documents.unwrap_or_default().into_iter());
        }
        let hit = |&(answer, row): &(usize, usize)| {
            let Answer { index, findings: Findings { ranked, .. }, .. } = &self.answers[answer];
            Some(Hit {
                document: fetched[answer].next()?,
                index: index.clone(),
                score: search.request.is_scored().then(|| ranked.score(row)),
                sort: match search.request.sort.is_by_relevance() {
                    true => Vec::new(),
                    false => ranked.position(row).values,
                },
            })
        };
        places.iter().filter_map(hit).collect()
    }
}

impl Summaries {
    fn merge(&mut self, batch: Vec<(Partials, Suggestions)>) -> Result<()> {
        let request = &self.search.request;
        for (aggregations, suggestions) in batch {
            request.aggregations.merge(&mut self.aggregations, aggregations, &self.budget)?;
            request.suggesters.merge(&mut self.suggestions, suggestions);
        }
        Ok(())
    }

    /// It works on copies, since only a try shows how many empty buckets have to be added.
    fn finish_if_quick(&self, batch: &[(Partials, Suggestions)]) -> Option<Reports> {
        let ShardSearch { request, limits, .. } = &*self.search;
        let partials = || batch.iter().map(|(partials, _)| partials);
        let bytes: usize = partials().chain([&self.aggregations]).map(Partials::bytes).sum();
        let is_plain = request.suggesters.is_empty() && !request.aggregations.has_pipelines();
        if !is_plain || bytes > QUICK_PARTIAL_BYTES {
            return None;
        }
        let (mut merged, budget) = (self.aggregations.clone(), Budget::new(limits.memory_bytes));
        for more in partials() {
            request.aggregations.merge(&mut merged, more.clone(), &budget).ok()?;
        }
        self.report(merged, limits.max_buckets.min(QUICK_BUCKETS), &budget).ok()
    }

    fn report(&self, partials: Partials, max_buckets: usize, budget: &Budget) -> Result<Reports> {
        let mappings: Vec<&Mapping> = self.mappings.iter().map(Arc::as_ref).collect();
        let (aggregations, now) = (&self.search.request.aggregations, Now::new(self.search.now));
        aggregations.finish(partials, &mappings, &now, max_buckets, budget)
    }

    fn finish(
        mut self,
        batch: Vec<(Partials, Suggestions)>,
    ) -> Result<(Option<Reports>, Option<Suggestions>)> {
        self.merge(batch)?;
        let (partials, ShardSearch { request, limits, .. }) =
            (take(&mut self.aggregations), &*self.search);
        let reports = (!request.aggregations.is_empty())
            .then(|| self.report(partials, limits.max_buckets, &self.budget));
        request.suggesters.finish(&mut self.suggestions);
        Ok((reports.transpose()?, (!request.suggesters.is_empty()).then_some(self.suggestions)))
    }
}

impl Answer {
    async fn fetch(
        &mut self,
        context: &Context,
        search: &ShardSearch,
        rows: &[usize],
    ) -> Result<Vec<FetchedDocument>, ShardFailure> {
        let (Some(lease), Some(&last)) = (&mut self.lease, rows.last()) else {
            return Ok(Vec::new());
        };
        let ranked = &self.findings.ranked;
        let request = FetchShard {
            context: lease.id,
            docs: rows.iter().map(|&row| ranked.doc(row)).collect(),
            resume: search.is_scroll.then(|| ranked.position(last)),
        };
        let mut documents =
            context.ask(&lease.node, request).await.map_err(|error| ShardFailure {
                index: self.index.clone(),
                shard: self.shard,
                node: Some(lease.node.clone()),
                error,
            })?;
        for document in documents.iter_mut().filter(|_| search.request.explain) {
            document.extras().origin = Some((self.shard, lease.node.to_string()));
        }
        if !search.is_scroll {
            // The fetch has closed the context.
            lease.disown();
        }
        Ok(documents)
    }
}
