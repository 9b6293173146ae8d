//! One scroll, and the bulks that its pages become.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::{ByQuery, Failure, Work};
use crate::action::Context;
use crate::action::documents::{Bulk, BulkItem, ItemResult, Refresh, WriteOptions};
use crate::action::search::{
    Clear, HeldId, HeldKind, Scroll, Search, SearchFailure, SearchOutcome, Tuning,
};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock::{self, Instant};
use crate::search::{Hit, Request, ShardSearch};
use crate::shard::Outcome;

/// For writes that a full queue has turned away. The wait doubles each time.
const MAX_RETRIES: u32 = 8;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);

pub(super) struct Slice<'a> {
    context: &'a Context,
    request: &'a Arc<ByQuery>,
    number: usize,
    count: usize,
    scroll: Option<HeldId>,
    ending: Ending,
}

#[derive(Default)]
pub(super) struct Ending {
    /// The indices that may have changed.
    pub written: BTreeSet<Arc<str>>,
    pub failures: Vec<Failure>,
    pub search_failure: Option<SearchFailure>,
    pub error: Option<Error>,
}

impl<'a> Slice<'a> {
    pub fn new(
        context: &'a Context,
        request: &'a Arc<ByQuery>,
        number: usize,
        count: usize,
    ) -> Self {
        Slice { context, request, number, count, scroll: None, ending: Ending::default() }
    }

    /// Whatever goes wrong here stops the other slices too.
    pub async fn run(mut self) -> Ending {
        self.ending.error = self.work().await.err();
        if self.ending.error.is_some() || self.ending.search_failure.is_some() {
            self.request.progress.stop();
        }
        if let Some(id) = self.scroll {
            // What can't be reached expires.
            let _ = self.context.execute(Clear::new(HeldKind::Scroll, Some(vec![id]))).await;
        }
        self.ending
    }

    async fn work(&mut self) -> Result<()> {
        let (context, request) = (self.context, self.request);
        let progress = &request.progress;
        if progress.is_stopped() {
            return Ok(());
        }
        let (mut hits, total) = self.take_page(context.execute(self.first_search()?).await?);
        progress.count(self.number, |counts| counts.total = total);
        while !hits.is_empty() {
            let page = (Instant::now(), hits.len());
            // A conflict leaves room under `max_docs` for another of the page's hits.
            while let Some(granted @ 1..) =
                (!progress.is_stopped()).then(|| progress.claim(hits.len()))
            {
                self.write(hits.drain(..granted).collect()).await?;
            }
            let goes_on = !progress.is_stopped() && !progress.is_full();
            let Some(id) = self.scroll.clone().filter(|_| goes_on) else { break };
            let pause = progress.time_for(page.1);
            let next = Scroll { id, keep_alive: Some(request.keep_alive + pause) };
            hits.append(&mut self.take_page(context.execute(next).await?).0);
            if !hits.is_empty() {
                progress.pause(self.number, page, pause).await;
            }
        }
        Ok(())
    }

    fn first_search(&self) -> Result<Search> {
        let ByQuery { targets, search, work, page_size, max_docs, keep_alive, .. } =
            &**self.request;
        let mut body = search.clone();
        let size = max_docs.map_or(*page_size, |most| (*page_size).min(most.max(1) as usize));
        body.insert("size".to_owned(), size.into());
        body.insert("version".to_owned(), true.into());
        body.insert("seq_no_primary_term".to_owned(), true.into());
        body.entry("sort").or_insert("_doc".into());
        if matches!(work, Work::Delete) {
            body.insert("_source".to_owned(), false.into());
        }
        if self.count > 1 {
            body.insert("slice".to_owned(), json!({"id": self.number, "max": self.count}));
        }
        let search = ShardSearch {
            is_scroll: true,
            shows_types: true,
            allows_partial_results: false,
            ..ShardSearch::new(Request::parse(body)?, clock::now_millis())
        };
        if let Some(option) = search.request.scroll_conflict() {
            return Err(Error::validation(option));
        }
        let (targets, keep_alive) = (targets.clone(), Some(*keep_alive));
        Ok(Search { targets, search, keep_alive, tuning: Tuning::default() })
    }

    /// Its hits and their total. A page that failed has none.
    fn take_page(&mut self, outcome: SearchOutcome) -> (Vec<Hit>, u64) {
        match outcome {
            Ok(response) => {
                self.scroll = response.held;
                (response.hits.hits, response.hits.total.map_or(0, |total| total.value()))
            }
            Err(failure) => {
                self.ending.search_failure = Some(failure);
                (Vec::new(), 0)
            }
        }
    }

    async fn write(&mut self, hits: Vec<Hit>) -> Result<()> {
        let (request, count) = (self.request.clone(), hits.len());
        let convert = move || -> Result<Vec<BulkItem>> {
            let hits = hits.into_iter().take_while(|_| !request.progress.is_stopped());
            hits.filter_map(|hit| request.write_for(hit).transpose()).collect()
        };
        let (mut items, progress) =
            (self.context.pools.write.run(convert).await?, &self.request.progress);
        if progress.is_stopped() {
            return Ok(());
        }
        progress.count(self.number, |counts| {
            counts.batches += 1;
            counts.noops += (count - items.len()) as u64;
        });
        for retries in 0..=MAX_RETRIES {
            items = self.send(items, retries < MAX_RETRIES).await?;
            let backoff = || clock::sleep(FIRST_BACKOFF * (1 << retries));
            if items.is_empty() || progress.unless_stopped(backoff()).await.is_none() {
                break;
            }
            progress.count(self.number, |counts| counts.retries += 1);
        }
        Ok(())
    }

    /// Returns the items to send again.
    async fn send(&mut self, items: Vec<BulkItem>, may_retry: bool) -> Result<Vec<BulkItem>> {
        let is_worth_retrying = |error: &Error| may_retry && error.kind() == ErrorKind::Overloaded;
        let options = WriteOptions { refresh: Refresh::Eventually, ..self.request.options };
        let results = match self.context.execute(Bulk { items: items.clone(), options }).await {
            Err(error) if is_worth_retrying(&error) => return Ok(items),
            results => results?,
        };
        let mut turned_away = Vec::new();
        for (item, result) in items.into_iter().zip(results) {
            match &result.result {
                Err(error) if is_worth_retrying(error) => turned_away.push(item),
                _ => self.note(result),
            }
        }
        Ok(turned_away)
    }

    fn note(&mut self, ItemResult { index, id, result, .. }: ItemResult) {
        let progress = &self.request.progress;
        let error = match result {
            Ok((written, _)) => {
                self.ending.written.insert(index);
                return progress.count(self.number, |counts| match written.outcome {
                    Outcome::Created => counts.created += 1,
                    Outcome::Updated => counts.updated += 1,
                    Outcome::Deleted | Outcome::NotFound => counts.deleted += 1,
                    Outcome::Noop => counts.noops += 1,
                });
            }
            Err(error) => error,
        };
        let is_conflict = error.kind() == ErrorKind::VersionConflict;
        if is_conflict {
            progress.count(self.number, |counts| counts.version_conflicts += 1);
            progress.release(1);
        }
        if !is_conflict || self.request.stops_at_conflict {
            self.ending.failures.push(Failure::Write { index, id, error });
            progress.stop();
        }
    }
}
