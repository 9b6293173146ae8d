//! From the shards' answers to a response: the merge and the fetch, which searches and scrolls share.
//!
//! Answers are merged in batches as they arrive. So the coordinator holds one page of hits and one
//! tree of buckets, and a batch, however many shards there are.

use std::mem::take;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::held::{HeldId, HeldKind, HeldShard};
use super::leases::Lease;
use super::shard_requests::FetchShard;
use super::summaries::Summaries;
use super::targets::{Target, mappings_of};
use super::{
    SearchFailure, SearchOutcome, SearchResponse, ShardCounts, ShardFailure, concurrently,
};
use crate::action::Context;
use crate::error::{Error, Result};
use crate::mapping::Mapping;
use crate::search::aggregation::Partials;
use crate::search::suggest::Suggestions;
use crate::search::{FetchedDocument, Findings, Hit, Hits, Ranked, ShardSearch, Total};

const DEFAULT_BATCH_SIZE: usize = 32;

/// What one shard found in the query phase.
pub(super) struct Answer {
    pub index: Arc<str>,
    pub shard: u32,
    pub findings: Findings,
    pub newer_mapping: Option<Arc<Mapping>>,
    /// Every shard with hits has one, and every shard of a scroll.
    pub lease: Option<Lease>,
    /// If it stands for a whole other cluster, that has fetched them already.
    pub remote_hits: Option<Vec<Hit>>,
}

/// What one cluster has found for another's search.
#[derive(Serialize, Deserialize)]
pub(super) struct Share {
    /// Its documents are places in `hits`.
    pub findings: Findings,
    hits: Vec<Hit>,
    /// If aggregations need them.
    mappings: Vec<Arc<Mapping>>,
    pub shards: ShardCounts,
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

impl Page {
    pub fn new(search: &ShardSearch, targets: &[Target], batch_size: Option<usize>) -> Page {
        let search = Arc::new(search.clone());
        let summaries = Summaries::new(&search, || mappings_of(targets));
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

    /// After the last of this cluster's answers.
    pub fn add_share(&mut self, Share { findings, hits, mappings, shards }: Share) {
        self.shards.total += shards.total;
        self.shards.skipped += shards.skipped;
        self.shards.failures.extend(shards.failures);
        self.summaries.iter_mut().for_each(|it| it.mappings.extend_from_slice(&mappings));
        let answer = Answer::of_shard("".into(), 0, findings, None);
        self.answers.push(Answer { remote_hits: Some(hits), ..answer });
    }

    /// In place of [`Page::complete`]. What failures and time-outs mean is the coordinator's to say.
    pub async fn into_share(self, context: &Context) -> Result<Share> {
        let mut page = self.reduce_batch(context).await?;
        let (places, mut findings, mut hits) = (page.places(0), page.totals(), Vec::new());
        for (&(answer, row), hit) in places.iter().zip(page.fetch(context, &places).await) {
            if let Some(hit) = hit {
                findings.ranked.push_row(&page.answers[answer].findings.ranked, row);
                hits.push(hit);
            }
        }
        findings.ranked.renumber();
        let mut mappings = Vec::new();
        if let Some(summaries) = page.summaries {
            (findings.aggregations, findings.suggestions) =
                (summaries.aggregations, summaries.suggestions);
            mappings = summaries.mappings;
        }
        Ok(Share { findings, hits, mappings, shards: page.shards })
    }

    pub fn has_local_timeout(&self) -> bool {
        self.answers.iter().any(|answer| answer.remote_hits.is_none() && answer.findings.timed_out)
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
        let Findings { total, max_score, timed_out, terminated_early, .. } = self.totals();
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
        let hits = self.fetch(context, &self.places(search.request.from)).await;
        let mut hits = Vec::from_iter(hits.into_iter().flatten());
        if let Some(failure) = self.give_up("fetch") {
            return Ok(Err(failure));
        }
        search.request.sort.apply_formats(hits.iter_mut().map(|hit| &mut hit.sort))?;

        let total = search.count_up_to.map(|limit| match total > limit || timed_out {
            true => Total::AtLeast(total.min(limit)),
            false => Total::Exactly(total),
        });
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

    /// The counts and flags of all answers together.
    fn totals(&self) -> Findings {
        let found = || self.answers.iter().map(|answer| &answer.findings);
        Findings {
            total: found().map(|found| found.total).sum(),
            max_score: found().filter_map(|found| found.max_score).reduce(f32::max),
            timed_out: found().any(|found| found.timed_out),
            terminated_early: found().any(|found| found.terminated_early),
            ..Findings::default()
        }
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

    /// The hits of a shard that fails are `None`.
    async fn fetch(&mut self, context: &Context, places: &[(usize, usize)]) -> Vec<Option<Hit>> {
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
            let Answer { index, findings: Findings { ranked, .. }, remote_hits, .. } =
                &self.answers[answer];
            if let Some(hits) = remote_hits {
                return hits.get(ranked.doc(row) as usize).cloned();
            }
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
        places.iter().map(hit).collect()
    }
}

impl Answer {
    pub fn of_shard(
        index: Arc<str>,
        shard: u32,
        findings: Findings,
        lease: Option<Lease>,
    ) -> Answer {
        Answer { index, shard, findings, newer_mapping: None, lease, remote_hits: None }
    }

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
