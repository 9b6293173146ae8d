//! Deleting, updating or copying all the documents that a query matches.
//!
//! Each slice scrolls through its share of them, and sends a bulk for each page. A delete or an
//! update is conditional on the sequence number that the scroll saw, so it never undoes a later
//! write. What has been written stays when the task fails or is cancelled.

mod progress;
mod slice;
mod work;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use futures::{StreamExt, stream};
use serde_json::{Map, Value};

pub(crate) use self::progress::{Counts, Progress, Rate, Status};
use self::slice::Slice;
pub(crate) use self::work::{CopyTo, NewRouting, Overwrite, Work};
use super::documents::{Refresh, WriteOptions};
use super::indices::{Maintain, Maintenance};
use super::search::{Search, SearchFailure, ShardFailure, Targets};
use super::{Access, Action, Claim, Context, Guard};
use crate::cluster::{ClusterState, ExpressionOptions, IndexExpression, NewName};
use crate::error::{Error, Result};
use crate::platform::clock::Instant;
use crate::script::Script;
use crate::security::pseudo_actions::CREATE_DOCUMENT;

const MAX_SLICES: usize = 1024;
const MAX_AUTOMATIC_SLICES: usize = 20;
/// Each holds a page in memory.
const CONCURRENT_SLICES: usize = 20;

pub(crate) struct ByQuery {
    pub targets: Targets,
    /// The body of a search.
    pub search: Map<String, Value>,
    pub work: Work,
    pub script: Option<Script>,
    pub pipeline: Option<Arc<str>>,
    pub page_size: usize,
    pub keep_alive: Duration,
    /// `None` for one for each shard.
    pub slices: Option<usize>,
    pub max_docs: Option<u64>,
    pub stops_at_conflict: bool,
    /// Its refresh happens once, at the end.
    pub options: WriteOptions,
    pub progress: Arc<Progress>,
}

/// A search that fails before anything is written fails the request.
pub(crate) type Outcome = std::result::Result<Report, SearchFailure>;

pub(crate) struct Report {
    pub took: Duration,
    pub status: Status,
    pub failures: Vec<Failure>,
}

pub(crate) enum Failure {
    Search(ShardFailure),
    Write { index: Arc<str>, id: CompactString, error: Error },
}

impl Action for ByQuery {
    const NAME: &'static str = "indices:data/write/reindex";
    const ACCESS: Access = Access::Batch;
    type Response = Outcome;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.about(Search::NAME).indices(&mut self.targets.indices)?;
        match &self.work {
            Work::Copy(to) => guard.about(CREATE_DOCUMENT).name(&to.index),
            Work::Delete | Work::Update => guard.indices(&mut self.targets.indices),
        }
    }

    fn name(&self) -> &'static str {
        match self.work {
            Work::Delete => "indices:data/write/delete/byquery",
            Work::Update => "indices:data/write/update/byquery",
            Work::Copy(_) => Self::NAME,
        }
    }

    fn description(&self) -> String {
        let indices = self.targets.indices.patterns.join(", ");
        match &self.work {
            Work::Delete => format!("delete-by-query [{indices}]"),
            Work::Update => format!("update-by-query [{indices}]"),
            Work::Copy(to) => format!("reindex from [{indices}] to [{}]", to.index),
        }
    }

    fn claim(&self) -> Option<Claim<'_>> {
        self.targets.claim()
    }

    fn progress(&self) -> Option<Arc<Progress>> {
        Some(self.progress.clone())
    }

    async fn run(mut self, context: &Context) -> Result<Outcome> {
        let (started, state) = (Instant::now(), context.cluster.state());
        self.script = self.script.as_ref().map(|script| state.filled_in(script)).transpose()?;
        self.script.as_ref().map_or(Ok(()), Script::check)?;
        let count = self.plan(&state)?;
        self.progress.begin(count, count.min(CONCURRENT_SLICES), self.max_docs);

        let request = Arc::new(self);
        let slices = (0..count).map(|number| Slice::new(context, &request, number, count).run());
        let slices = stream::iter(slices.collect::<Vec<_>>()).buffer_unordered(CONCURRENT_SLICES);
        let (mut written, mut failures, mut refusal, mut error) =
            (BTreeSet::new(), Vec::new(), None, None);
        for ending in slices.collect::<Vec<_>>().await {
            written.extend(ending.written);
            failures.extend(ending.failures);
            refusal = refusal.or(ending.search_failure);
            error = error.or(ending.error);
        }
        if request.options.refresh != Refresh::Eventually && !written.is_empty() {
            refresh(&context.unrestricted(), &written).await?;
        }
        if let Some(error) = error {
            return Err(error);
        }
        let status = request.progress.status();
        match refusal {
            Some(refusal) if status.sum().batches == 0 => return Ok(Err(refusal)),
            Some(refusal) => failures.extend(refusal.failures.into_iter().map(Failure::Search)),
            None => {}
        }
        Ok(Ok(Report { took: started.elapsed(), status, failures }))
    }
}

impl ByQuery {
    /// Refuses what can't work, and returns the number of slices.
    fn plan(&self, state: &ClusterState) -> Result<usize> {
        let sources = self.targets.indices.resolve(state)?;
        if let Work::Copy(to) = &self.work {
            let name = NewName::new(&to.index)?.resolved;
            if !state.has_name(&name) {
                state.allow_auto_create(&name)?;
            } else if let destination = state.write_index(&name)?.index
                && sources.iter().any(|source| source.uuid == destination.uuid)
            {
                return Err(Error::validation(format!(
                    "reindex cannot write into an index its reading from [{}]",
                    destination.name
                )));
            }
        }
        let most = self.max_docs.map_or(usize::MAX, |most| most.max(1) as usize);
        let shards = sources.iter().map(|index| index.shards.len()).min().unwrap_or(1);
        match self.slices.unwrap_or(shards.min(MAX_AUTOMATIC_SLICES).min(most)) {
            count if count > MAX_SLICES => {
                Err(Error::validation(format!("[slices] may be {MAX_SLICES} at most")))
            }
            count if count > most => Err(Error::validation("[max_docs] should be >= [slices]")),
            2.. if self.search.contains_key("slice") => {
                Err(Error::validation("give [slice] or [slices], and not both"))
            }
            count => Ok(count),
        }
    }
}

async fn refresh(context: &Context, names: &BTreeSet<Arc<str>>) -> Result<()> {
    let options = ExpressionOptions { ignore_unavailable: true, ..ExpressionOptions::default() };
    let indices = IndexExpression::new(names.iter().map(ToString::to_string).collect(), options);
    let counts = context.execute(Maintain { indices, work: Maintenance::Refresh }).await?;
    counts.failures.into_iter().next().map_or(Ok(()), Err)
}
