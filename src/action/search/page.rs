//! From the shards' answers to a response: the merge and the fetch, which searches and scrolls share.

use std::sync::Arc;

use super::leases::Lease;
use super::scroll::{ScrollId, ScrolledShard};
use super::shard_requests::FetchShard;
use super::{Hit, SearchFailure, SearchOutcome, SearchResponse, ShardFailure, Total, concurrently};
use crate::action::Context;
use crate::error::Result;
use crate::platform::clock::Instant;
use crate::search::{FetchedDocument, Ranked, ShardHits, ShardSearch};

/// What one shard found in the query phase.
pub(super) struct Answer {
    pub index: Arc<str>,
    pub shard: u32,
    pub hits: ShardHits,
    /// Every shard with hits has one, and every shard of a scroll.
    pub lease: Option<Lease>,
}

pub(super) struct Page {
    started: Instant,
    shard_count: usize,
    answers: Vec<Answer>,
    failures: Vec<ShardFailure>,
}

impl Page {
    pub fn new(started: Instant, results: Vec<Result<Answer, ShardFailure>>) -> Page {
        let mut page =
            Page { started, shard_count: results.len(), answers: Vec::new(), failures: Vec::new() };
        for result in results {
            match result {
                Ok(answer) => page.answers.push(answer),
                Err(failure) => page.failures.push(failure),
            }
        }
        page
    }

    pub async fn complete(
        &mut self,
        context: &Context,
        search: &ShardSearch,
    ) -> Result<SearchOutcome> {
        if let Some(failure) = self.give_up("query", search.allows_partial_results) {
            return Ok(Err(failure));
        }
        let lists: Vec<&Ranked> = self.answers.iter().map(|answer| &answer.hits.ranked).collect();
        let places = Ranked::page(&lists, &search.sort, search.from..search.depth());
        let mut hits = self.fetch(context, search, &places).await;
        if let Some(failure) = self.give_up("fetch", search.allows_partial_results) {
            return Ok(Err(failure));
        }
        search.sort.apply_formats(hits.iter_mut().map(|hit| &mut hit.sort))?;

        let found = || self.answers.iter().map(|answer| &answer.hits);
        let total: u64 = found().map(|found| found.total).sum();
        Ok(Ok(SearchResponse {
            took: self.started.elapsed(),
            shard_count: self.shard_count,
            failures: std::mem::take(&mut self.failures),
            total: search.count_up_to.map(|limit| {
                if total > limit { Total::AtLeast(limit) } else { Total::Exactly(total) }
            }),
            max_score: found().filter_map(|found| found.max_score).reduce(f32::max),
            hits,
            scroll_id: None,
        }))
    }

    pub fn give_up(
        &mut self,
        phase: &'static str,
        allows_partial_results: bool,
    ) -> Option<SearchFailure> {
        let is_partial = self.failures.len() < self.shard_count;
        if self.failures.is_empty() || (is_partial && allows_partial_results) {
            return None;
        }
        Some(SearchFailure { phase, is_partial, failures: std::mem::take(&mut self.failures) })
    }

    /// `places` names an answer and a row of it for each hit. A shard that fails leaves its hits out.
    async fn fetch(
        &mut self,
        context: &Context,
        search: &ShardSearch,
        places: &[(usize, usize)],
    ) -> Vec<Hit> {
        let mut rows = vec![Vec::new(); self.answers.len()];
        places.iter().for_each(|&(answer, row)| rows[answer].push(row));
        let fetches = self
            .answers
            .iter_mut()
            .zip(&rows)
            .map(|(answer, rows)| answer.fetch(context, search, rows));

        let mut fetched = Vec::with_capacity(rows.len());
        for result in concurrently(fetches.collect()).await {
            let documents = result.map_err(|failure| self.failures.push(failure));
            fetched.push(documents.unwrap_or_default().into_iter());
        }
        let hit = |&(answer, row): &(usize, usize)| {
            let Answer { index, hits: ShardHits { ranked, .. }, .. } = &self.answers[answer];
            Some(Hit {
                document: fetched[answer].next()?,
                index: index.clone(),
                score: search.is_scored().then(|| ranked.score(row)),
                sort: if search.sort.is_by_relevance() {
                    Vec::new()
                } else {
                    ranked.position(row).values
                },
            })
        };
        places.iter().filter_map(hit).collect()
    }

    /// Leaves the contexts open, for the client to come back to.
    pub fn into_scroll_id(self) -> ScrollId {
        let scrolled = |Answer { index, shard, lease, .. }| {
            let mut lease: Lease = lease?;
            lease.disown();
            Some(ScrolledShard { index, shard, node: lease.node.clone(), context: lease.id })
        };
        ScrollId(self.answers.into_iter().filter_map(scrolled).collect())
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
        let ranked = &self.hits.ranked;
        let request = FetchShard {
            context: lease.id,
            docs: rows.iter().map(|&row| ranked.doc(row)).collect(),
            resume: search.is_scroll.then(|| ranked.position(last)),
        };
        let documents =
            context.cluster.call(&lease.node, request).await.map_err(|error| ShardFailure {
                index: self.index.clone(),
                shard: self.shard,
                node: Some(lease.node.clone()),
                error,
            })?;
        if !search.is_scroll {
            // The fetch has closed the context.
            lease.disown();
        }
        Ok(documents)
    }
}
