//! The copies that this node holds.
//!
//! Each assignment gets a task that opens the copy, reports to the master, and closes the copy when
//! it fails or is no longer wanted. A slow recovery therefore holds up nothing else. A shard's next
//! assignment waits until that task has ended, so no two copies ever share a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use super::state::{Placement, ShardRouting};
use super::tasks::{CopyFailed, CopyStarted};
use super::{Cluster, ClusterState, IndexState, MasterTask, backoff};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::{Background, Folder, Pool, Pools};
use crate::shard::{Origin, Resources, Shard, ShardConfig, ShardId, ShardSetup};

/// Each replays a translog, which takes memory and a core.
const MAX_RECOVERIES: usize = 4;
const REPORT_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_REPORT_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct LocalCopies {
    /// Holds `<index uuid>/<shard number>`.
    folder: Folder,
    disk_pool: Pool,
    resources: Resources,
    recoveries: Semaphore,
    by_shard: RwLock<BTreeMap<ShardId, LocalCopy>>,
    /// Signals that a copy has failed, or that its task has ended.
    events: watch::Sender<()>,
    stopping: CancellationToken,
    background: Background,
}

/// One occasion on which the master gave a copy to a node.
#[derive(Clone, PartialEq)]
struct Assignment {
    shard: ShardId,
    placement: Placement,
    primary_term: u64,
}

impl Assignment {
    fn of_primary(id: ShardId, shard: &ShardRouting) -> Option<Assignment> {
        let placement = shard.primary.placement()?.clone();
        Some(Assignment { shard: id, placement, primary_term: shard.primary_term })
    }

    fn started(&self) -> CopyStarted {
        let (shard, copy) = (self.shard.clone(), self.placement.copy.clone());
        CopyStarted { shard, copy, primary_term: self.primary_term }
    }

    fn failed(&self, error: &Error) -> CopyFailed {
        let (shard, copy) = (self.shard.clone(), self.placement.copy.clone());
        CopyFailed { shard, copy, reason: error.to_string() }
    }
}

struct LocalCopy {
    assignment: Assignment,
    /// The newest that the node has applied.
    index: Arc<IndexState>,
    status: Status,
    unwanted: CancellationToken,
}

enum Status {
    Opening,
    Open(Arc<Shard>),
    Failed(Error),
}

impl LocalCopies {
    pub fn new(folder: Folder, pools: Pools) -> LocalCopies {
        LocalCopies {
            folder,
            disk_pool: pools.disk.clone(),
            resources: Resources::new(pools),
            recoveries: Semaphore::new(MAX_RECOVERIES),
            by_shard: RwLock::default(),
            events: watch::Sender::default(),
            stopping: CancellationToken::new(),
            background: Background::default(),
        }
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    pub fn disk_pool(&self) -> &Pool {
        &self.disk_pool
    }

    pub fn events(&self) -> watch::Receiver<()> {
        self.events.subscribe()
    }

    pub fn shard(&self, id: &ShardId) -> Result<Arc<Shard>> {
        let unavailable = || {
            let reason = format!("shard [{}][{}] is not open on this node", id.index, id.number);
            ErrorKind::ShardUnavailable.because(reason)
        };
        let copies = self.read();
        let copy = copies.get(id).filter(|copy| !copy.unwanted.is_cancelled());
        match copy.map(|copy| &copy.status) {
            Some(Status::Open(shard)) => Ok(shard.clone()),
            Some(Status::Failed(error)) => Err(unavailable().caused_by(error.clone())),
            Some(Status::Opening) | None => Err(unavailable()),
        }
    }

    /// Configures the copies that `state` wants here, and has the others opened or closed. Returns
    /// the failures that `state` does not show yet.
    pub fn reconcile(&self, cluster: &Arc<Cluster>, state: &ClusterState) -> Vec<CopyFailed> {
        let mut wanted = BTreeMap::new();
        for index in state.indices.values() {
            for (number, shard) in (0..).zip(&index.shards) {
                if let Some(assignment) = Assignment::of_primary(index.shard_id(number), shard)
                    && assignment.placement.node == *cluster.local_node()
                {
                    // Only a shard that has never started can be sure to hold nothing.
                    let origin =
                        if shard.in_sync.is_empty() { Origin::Empty } else { Origin::Disk };
                    wanted.insert(assignment.shard.clone(), (assignment, index, origin));
                }
            }
        }

        let mut copies = self.write();
        let mut failures = Vec::new();
        for (id, copy) in copies.iter_mut() {
            match wanted.remove(id) {
                Some((assignment, index, _)) if assignment == copy.assignment => {
                    copy.configure(index);
                    if let Status::Failed(error) = &copy.status {
                        failures.push(assignment.failed(error));
                    }
                }
                _ => copy.unwanted.cancel(),
            }
        }
        for (id, (assignment, index, origin)) in wanted {
            let keeper = Keeper {
                cluster: cluster.clone(),
                assignment: assignment.clone(),
                index_name: index.name.clone(),
                unwanted: self.stopping.child_token(),
            };
            let (index, unwanted) = (index.clone(), keeper.unwanted.clone());
            copies.insert(id, LocalCopy { assignment, index, status: Status::Opening, unwanted });
            self.background.spawn(keeper.run(origin));
        }
        failures
    }

    /// Waits until no copy of these indices uses its folder.
    pub async fn wait_until_closed(&self, indices: &BTreeSet<Arc<str>>) {
        let are_closed = |_: &()| self.read().keys().all(|id| !indices.contains(&id.index));
        // The sender is a part of `self`, so this wait cannot fail.
        let _ = self.events().wait_for(are_closed).await;
    }

    /// Flushes and closes every copy. Nothing may call [`LocalCopies::reconcile`] any more.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.background.join().await;
    }

    pub fn cancel(&self) {
        self.background.cancel();
    }

    fn read(&self) -> RwLockReadGuard<'_, BTreeMap<ShardId, LocalCopy>> {
        self.by_shard.read().expect("no holder panics")
    }

    fn write(&self) -> RwLockWriteGuard<'_, BTreeMap<ShardId, LocalCopy>> {
        self.by_shard.write().expect("no holder panics")
    }
}

impl LocalCopy {
    fn configure(&mut self, index: &Arc<IndexState>) {
        let is_current = Arc::ptr_eq(&self.index.settings, &index.settings)
            && Arc::ptr_eq(&self.index.mapping, &index.mapping);
        self.index = index.clone();
        if !is_current && let Status::Open(shard) = &self.status {
            shard.configure(self.config());
        }
    }

    fn config(&self) -> ShardConfig {
        ShardConfig {
            index_name: self.index.name.clone(),
            settings: self.index.settings.clone(),
            mapping: self.index.mapping.clone(),
        }
    }
}

/// A shard's own tasks keep it alive, so they have to be ended even when its keeper is cancelled.
struct OpenShard(Arc<Shard>);

impl Drop for OpenShard {
    fn drop(&mut self) {
        // Closing ends them at once. Only the wait for them is left out.
        self.0.close().now_or_never();
    }
}

/// Looks after the copy of one assignment, from its opening to its closing.
struct Keeper {
    cluster: Arc<Cluster>,
    assignment: Assignment,
    index_name: Arc<str>,
    unwanted: CancellationToken,
}

impl Keeper {
    async fn run(self, origin: Origin) {
        match self.open(origin).await {
            Ok(Some(shard)) => self.keep_open(&shard.0).await,
            Ok(None) => {}
            Err(error) => self.fail(error).await,
        }
        let copies = &self.cluster.copies;
        copies.write().remove(&self.assignment.shard);
        copies.events.send_replace(());
    }

    /// Returns `None` if the copy became unwanted before its turn came.
    async fn open(&self, origin: Origin) -> Result<Option<OpenShard>> {
        let copies = &self.cluster.copies;
        let turn = async {
            match origin {
                Origin::Empty => None,
                Origin::Disk => copies.recoveries.acquire().await.ok(),
            }
        };
        let Some(_turn) = self.unwanted.run_until_cancelled(turn).await else {
            return Ok(None);
        };
        let id = self.assignment.shard.clone();
        let setup = ShardSetup {
            folder: copies.folder.child(&id.index).child(&id.number.to_string()),
            id,
            primary_term: self.assignment.primary_term,
            config: self.with_entry(|copy| copy.config()),
            origin,
        };
        let shard = Shard::open(setup, &copies.resources).await?;
        self.with_entry(|copy| {
            // The index may have changed during the recovery.
            shard.configure(copy.config());
            copy.status = Status::Open(shard.clone());
        });
        Ok(Some(OpenShard(shard)))
    }

    async fn keep_open(&self, shard: &Arc<Shard>) {
        let failure = async {
            tokio::select! {
                biased;
                error = shard.failure() => error,
                () = self.report(self.assignment.started()) => shard.failure().await,
            }
        };
        if let Some(error) = self.unwanted.run_until_cancelled(failure).await {
            futures::join!(self.fail(error), shard.close());
            return;
        }
        // Everything is in the translog already. The flush only spares the next start a replay.
        if self.cluster.is_leaving()
            && let Err(error) = shard.flush().await
        {
            self.log_failure(&error, "cannot flush a shard");
        }
        shard.close().await;
    }

    /// Returns once the master has withdrawn the assignment, which must not be tried again.
    async fn fail(&self, error: Error) {
        self.log_failure(&error, "a shard has failed, and will be opened again");
        let report = self.assignment.failed(&error);
        self.with_entry(|copy| copy.status = Status::Failed(error));
        self.cluster.copies.events.send_replace(());
        self.unwanted.run_until_cancelled(self.report(report)).await;
        self.unwanted.cancelled().await;
    }

    async fn report(&self, report: impl MasterTask + Clone) {
        let mut failures = 0u32;
        while let Err(error) = self.cluster.submit(report.clone(), REPORT_TIMEOUT).await {
            tracing::debug!(%error, "cannot report to the master");
            failures = failures.saturating_add(1);
            tokio::time::sleep(backoff::pause_after(failures, LONGEST_REPORT_PAUSE)).await;
        }
    }

    fn with_entry<T>(&self, visit: impl FnOnce(&mut LocalCopy) -> T) -> T {
        let mut copies = self.cluster.copies.write();
        visit(copies.get_mut(&self.assignment.shard).expect("only its keeper removes a copy"))
    }

    fn log_failure(&self, error: &Error, message: &str) {
        let shard = self.assignment.shard.number;
        tracing::error!(index = ?self.index_name, shard, error = ?error.to_string(), "{message}");
    }
}
