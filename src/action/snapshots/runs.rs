//! The snapshots that this node coordinates, and how other nodes learn of them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::action::Context;
use crate::cluster::{name_problem, resolve_date_math};
use crate::error::{ErrorKind, Result};
use crate::platform::{Throttle, clock, random};
use crate::repository::{Catalog, Entry, Repository, Runner, State, StoredShard};
use crate::transport::{NodeId, Request};

const MAX_RUNS: usize = 100;
/// Each holds a part of a file in memory.
const CONCURRENT_UPLOADS: usize = 4;
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Snapshots {
    /// By UUID.
    runs: Mutex<BTreeMap<String, Listed>>,
    pub(super) uploads: Semaphore,
    pub(super) throttle: Throttle,
}

struct Listed {
    progress: Progress,
    aborted: CancellationToken,
    ended: CancellationToken,
}

/// A snapshot, with each of its shards by index and number.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub repository: String,
    pub entry: Entry,
    pub shards: BTreeMap<Arc<str>, Vec<Stage>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Stage {
    Waiting,
    Started(NodeId),
    Done(StoredShard),
    Failed(String),
}

impl Default for Snapshots {
    fn default() -> Snapshots {
        let uploads = Semaphore::new(CONCURRENT_UPLOADS);
        Snapshots { runs: Mutex::default(), uploads, throttle: Throttle::default() }
    }
}

impl Snapshots {
    fn runs(&self) -> MutexGuard<'_, BTreeMap<String, Listed>> {
        self.runs.lock().expect("no holder panics")
    }
}

/// A snapshot that is in progress for as long as this exists.
pub(super) struct Run {
    pub context: Context,
    pub repository: Repository,
    pub uuid: String,
    name: String,
    aborted: CancellationToken,
}

impl Run {
    /// A snapshot of nothing, which starts now and here.
    pub fn new_entry(context: &Context, name: &str) -> Result<Entry> {
        let name = resolve_date_math(name)?.into_owned();
        if let Some(problem) = name_problem(&name) {
            let reason = format!("Invalid snapshot name [{name}], {problem}");
            return Err(ErrorKind::InvalidSnapshotName.because(reason));
        }
        let (cluster, node) = (context.cluster.state().uuid.clone(), context.cluster.local_node());
        Ok(Entry {
            name,
            uuid: random::uuid(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            state: State::InProgress(Runner { cluster, node: node.clone() }),
            indices: Vec::new(),
            data_streams: Vec::new(),
            includes_global_state: false,
            metadata: None,
            started_millis: clock::now_millis(),
            ended_millis: None,
            shards: 0,
            failures: Vec::new(),
        })
    }

    /// Enters the catalog, and returns that too.
    pub async fn begin(
        context: &Context,
        repository: Repository,
        entry: Entry,
        shards: BTreeMap<Arc<str>, Vec<Stage>>,
    ) -> Result<(Run, Catalog)> {
        let (uuid, name, aborted) =
            (entry.uuid.clone(), entry.name.clone(), CancellationToken::new());
        {
            // Listed first, so that nobody finds it in the catalog and takes it for abandoned.
            let mut runs = context.snapshots.runs();
            if runs.len() >= MAX_RUNS {
                let reason = format!("this node is already taking {MAX_RUNS} snapshots");
                return Err(ErrorKind::Overloaded.because(reason));
            }
            let progress =
                Progress { repository: repository.name.clone(), entry: entry.clone(), shards };
            let listed =
                Listed { progress, aborted: aborted.clone(), ended: CancellationToken::new() };
            runs.insert(uuid.clone(), listed);
        }
        let run = Run { context: context.clone(), repository, uuid, name, aborted };
        let enter = |catalog: &mut Catalog| catalog.add(entry.clone()).map(|()| catalog.clone());
        let catalog = run.repository.change(enter).await?;
        // Only now, since entering may have used the reserve up.
        if let Err(error) = run.repository.reserve_room_for_changes().await {
            return run.end(State::Failed(error.to_string()), |_| false).await.and(Err(error));
        }
        Ok((run, catalog))
    }

    pub fn note(&self, index: &str, shard: u32, stage: Stage) {
        let mut runs = self.context.snapshots.runs();
        if let Some(stages) =
            runs.get_mut(&self.uuid).and_then(|it| it.progress.shards.get_mut(index))
        {
            stages[shard as usize] = stage;
        }
    }

    /// `None` if the snapshot is deleted first.
    pub async fn unless_aborted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.aborted.run_until_cancelled(work).await
    }

    /// Records how it has ended. `amend` completes the entry, and says whether files were left behind.
    pub async fn end(self, state: State, amend: impl Fn(&mut Entry) -> bool) -> Result<Entry> {
        let (context, repository) = (self.context.clone(), self.repository.clone());
        let record = |catalog: &mut Catalog| {
            let ended = catalog.end(&self.uuid, state.clone()).map(|it| (amend(it), it.clone()));
            if ended.as_ref().is_some_and(|(has_littered, _)| *has_littered) {
                catalog.note_litter();
            }
            Ok((ended.map(|(_, entry)| entry), catalog.has_litter()))
        };
        let (entry, has_litter) = repository.change(record).await?;
        let name = self.name.clone();
        drop(self);
        if has_litter && let Err(error) = super::delete::sweep(&context, &repository).await {
            tracing::warn!(repository = repository.name, %error, "cannot free a repository's space yet");
        }
        let why = "was deleted, or given up on, before it was complete";
        entry.ok_or_else(|| super::failure(ErrorKind::Snapshot, &repository, &name, why))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.context.snapshots.runs().remove(&self.uuid).inspect(|listed| listed.ended.cancel());
    }
}

#[derive(Serialize, Deserialize)]
struct ListRuns;

impl Request for ListRuns {
    const NAME: &'static str = "cluster:admin/snapshot/status[n]";
    type Response = Vec<Progress>;
}

/// Answered once the snapshot with this UUID has stopped.
#[derive(Serialize, Deserialize)]
struct Abort(String);

impl Request for Abort {
    const NAME: &'static str = "cluster:admin/snapshot/delete[n]";
    type Response = ();
}

pub(super) fn register_handlers(context: &Context) {
    context.serve(|context, ListRuns| async move {
        Ok(context.snapshots.runs().values().map(|listed| listed.progress.clone()).collect())
    });
    context.serve(|context, Abort(uuid)| async move {
        let ended = context.snapshots.runs().get(&uuid).map(|listed| {
            listed.aborted.cancel();
            listed.ended.clone()
        });
        if let Some(ended) = ended {
            ended.cancelled().await;
        }
        Ok(())
    });
}

pub(super) async fn on_node(context: &Context, node: &NodeId) -> Result<Vec<Progress>> {
    let silence = |_| ErrorKind::NodeUnreachable.because(format!("node [{node}] does not answer"));
    clock::timeout(PATIENCE, context.ask(node, ListRuns)).await.map_err(silence)?
}

/// Only saves work: a snapshot that has left the catalog cannot succeed.
pub(super) async fn abort(context: &Context, entry: &Entry) {
    if let Some(runner) = entry.runner() {
        let _ =
            clock::timeout(PATIENCE, context.ask(&runner.node, Abort(entry.uuid.clone()))).await;
    }
}

/// The UUIDs of this cluster's snapshots in progress whose node has left, or is not at work on them.
pub(super) async fn abandoned(context: &Context, catalog: &Catalog) -> Vec<String> {
    let (cluster, mut abandoned) = (&context.cluster, Vec::new());
    for entry in &catalog.snapshots {
        let Some(Runner { node, .. }) =
            entry.runner().filter(|it| it.cluster == cluster.state().uuid)
        else {
            continue;
        };
        let is_abandoned = match on_node(context, node).await {
            Ok(runs) => runs.iter().all(|run| run.entry.uuid != entry.uuid),
            Err(_) => {
                cluster.latest_state(PATIENCE).await.is_ok_and(|it| !it.nodes.contains_key(node))
            }
        };
        abandoned.extend(is_abandoned.then(|| entry.uuid.clone()));
    }
    abandoned
}
