//! Taking a snapshot.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use serde_json::Value;

use super::runs::{Run, Stage};
use super::{MASTER_TIMEOUT, data_streams_of, failure, open};
use crate::action::{Access, Action, Context};
use crate::cluster::{
    GlobalState, IndexExpression, IndexRecord, IndexState, SnapshotMetadata, TASK_RESULTS,
};
use crate::error::{Error, ErrorKind, Result};
use crate::repository::{Catalog, Contents, Entry, FailedShard, State, StoredFile};

const CONCURRENT_SHARDS: usize = 32;
const MAX_METADATA_BYTES: usize = 1024;

pub(crate) struct CreateSnapshot {
    pub repository: String,
    pub name: String,
    pub indices: IndexExpression,
    pub includes_global_state: bool,
    /// Whether that has the users, roles and API keys.
    pub includes_accounts: bool,
    /// Starts even though some shards have no primary.
    pub partial: bool,
    pub metadata: Option<Value>,
    pub waits: bool,
}

impl Action for CreateSnapshot {
    const NAME: &'static str = "cluster:admin/snapshot/create";
    const ACCESS: Access = Access::Write;
    /// `None` if it was not waited for.
    type Response = Option<Entry>;

    fn description(&self) -> String {
        format!("snapshot [{}:{}]", self.repository, self.name)
    }

    async fn run(self, context: &Context) -> Result<Option<Entry>> {
        if self.metadata.as_ref().is_some_and(|it| it.to_string().len() > MAX_METADATA_BYTES) {
            return Err(Error::validation(format!(
                "[metadata] may have {MAX_METADATA_BYTES} bytes"
            )));
        }
        let state = context.cluster.latest_state(MASTER_TIMEOUT).await?;
        let repository = open(context, &state, &self.repository).await?;
        let mut indices = self.indices.resolve_with_closed(&state)?;
        // Its tasks would mean nothing to another cluster, which has one of its own.
        indices.retain(|index| *index.name != *TASK_RESULTS);
        let entry = Entry {
            indices: indices.iter().map(|index| index.name.clone()).collect(),
            data_streams: data_streams_of(&indices),
            includes_global_state: self.includes_global_state,
            metadata: self.metadata.clone(),
            shards: indices.iter().map(|index| index.shards.len()).sum(),
            ..Run::new_entry(context, &self.name)?
        };
        if let Some(index) = indices.iter().find(|index| lacks_primary(index) && !self.partial) {
            let why = format!("cannot start: index [{}] lacks a primary shard", index.name);
            return Err(failure(ErrorKind::Snapshot, &repository, &entry.name, &why));
        }

        let waiting = |index: &Arc<IndexState>| {
            (index.name.clone(), vec![Stage::Waiting; index.shards.len()])
        };
        let stages = indices.iter().map(waiting).collect();
        let (run, catalog) = Run::begin(context, repository, entry, stages).await?;
        if self.waits {
            return self.take(run, catalog, indices).await.map(Some);
        }
        context.background.spawn(async move {
            let _ = self.take(run, catalog, indices).await;
        });
        Ok(None)
    }
}

/// A new one is waited for.
fn lacks_primary(index: &IndexState) -> bool {
    index.shards.iter().any(|shard| shard.primary.unassigned().is_some_and(|it| !it.is_new()))
}

/// What has become of a snapshot's shards.
#[derive(Default)]
struct Outcome {
    contents: Contents,
    failures: Vec<FailedShard>,
    has_littered: bool,
}

impl CreateSnapshot {
    async fn take(
        self,
        run: Run,
        catalog: Catalog,
        indices: Vec<Arc<IndexState>>,
    ) -> Result<Entry> {
        let stored = run.unless_aborted(self.store(&run, &catalog, &indices)).await;
        let (state, outcome) = match stored {
            Some(Ok(outcome)) => (State::Stored, outcome),
            Some(Err(error)) => (State::Failed(error.to_string()), Outcome::default()),
            None => (State::Failed("it was deleted".to_owned()), Outcome::default()),
        };
        let amend = |entry: &mut Entry| {
            entry.failures = outcome.failures.clone();
            outcome.has_littered
        };
        let ended = run.end(state, amend).await.and_then(|entry| match &entry.state {
            State::Failed(why) => Err(ErrorKind::Snapshot
                .because(format!("[{}:{}] has failed: {why}", self.repository, entry.name))),
            _ => Ok(entry),
        });
        let repository = &self.repository;
        match &ended {
            Ok(it) => tracing::info!(
                repository,
                name = it.name,
                state = it.state_name(),
                "took a snapshot"
            ),
            Err(error) => {
                tracing::warn!(repository, error = error.to_string(), "a snapshot has failed")
            }
        }
        ended
    }

    async fn store(
        &self,
        run: &Run,
        catalog: &Catalog,
        indices: &[Arc<IndexState>],
    ) -> Result<Outcome> {
        let mut shared = shareable_files(run, catalog, indices).await?;
        let mut shards = Vec::new();
        for index in indices {
            for number in 0..index.shards.len() as u32 {
                let stored = shared.remove(&(index.name.clone(), number)).unwrap_or_default();
                let waits = !self.partial || !lacks_primary(index);
                shards.push(async move {
                    let (result, has_littered) =
                        run.store_shard(index, number, stored, waits).await;
                    let stage = result
                        .clone()
                        .map_or_else(|why| Stage::Failed(why.to_string()), Stage::Done);
                    run.note(&index.name, number, stage);
                    (index, number, result, has_littered)
                });
            }
        }
        let mut results: Vec<_> =
            stream::iter(shards).buffer_unordered(CONCURRENT_SHARDS).collect().await;
        results.sort_by_key(|(index, number, ..)| (&index.name, *number));

        // Only now, so that each mapping has all the fields of its index's files.
        let state = run.context.cluster.latest_state(MASTER_TIMEOUT).await?;
        let latest =
            |old: &IndexState| state.indices.get(&old.name).filter(|it| it.uuid == old.uuid);
        let mut outcome = Outcome::default();
        for (index, shard, result, has_littered) in results {
            let result = result.and_then(|stored| match latest(index) {
                Some(_) => Ok(stored),
                None => Err(Error::index_not_found(&index.name)),
            });
            outcome.has_littered |= has_littered || result.is_err();
            let failed = |why: &Error| FailedShard {
                index: index.name.clone(),
                shard,
                reason: why.to_string(),
            };
            outcome.failures.extend(result.as_ref().err().map(failed));
            outcome.contents.0.entry(index.name.clone()).or_default().push(result.ok());
        }
        let metadata = SnapshotMetadata {
            indices: indices.iter().map(|it| IndexRecord::of(latest(it).unwrap_or(it))).collect(),
            global: self
                .includes_global_state
                .then(|| GlobalState::of(&state, self.includes_accounts)),
        };
        run.repository.put_snapshot(&run.uuid, &outcome.contents, &metadata).await?;
        Ok(outcome)
    }
}

/// By index and shard, and then by digest.
type Shareable = BTreeMap<(Arc<str>, u32), BTreeMap<String, StoredFile>>;

/// The segments of each index's last snapshot, as far as the repository still has them.
async fn shareable_files(
    run: &Run,
    catalog: &Catalog,
    indices: &[Arc<IndexState>],
) -> Result<Shareable> {
    let (inventory, mut shareable) = (run.repository.inventory().await?, Shareable::new());
    let mut wanted = BTreeSet::from_iter(indices.iter().map(|index| &index.name));
    for earlier in catalog.snapshots.iter().rev().filter(|entry| entry.state == State::Stored) {
        if !earlier.indices.iter().any(|name| wanted.contains(name)) {
            continue;
        }
        // Damage to an old snapshot must not keep a new one from being taken.
        let mut contents = run.repository.contents(&earlier.uuid).await.unwrap_or_default();
        contents.0.retain(|name, _| wanted.contains(name));
        for (name, shards) in contents.0 {
            if shards.iter().all(Option::is_some) {
                wanted.remove(&name);
            }
            for (number, shard) in (0..).zip(shards) {
                let files =
                    shard.into_iter().flat_map(|shard| shard.segments).map(|(_, file)| file);
                let whole = files.filter(|file| inventory.lack_of(file).is_none());
                let by_digest = whole.filter_map(|file| Some((file.digest.clone()?, file)));
                shareable.entry((name.clone(), number)).or_default().extend(by_digest);
            }
        }
    }
    Ok(shareable)
}
