//! The cluster state: how it changes, and how a node follows it.
//!
//! ```text
//! submit -> transport -> master -> diff -> Raft -> applier -> local shards -> Cluster::state
//!              ^                                                   |
//!              +------------- a copy started or failed ------------+
//! ```
//!
//! Every change is a [`MasterTask`]. The master applies tasks to its copy of the state, allocates
//! shards, and commits the difference through Raft. Each node's applier brings the node's shards
//! in line with a committed state, and only then shows that state to the rest of the node.

mod allocation;
mod applier;
mod backoff;
mod calls;
mod diff;
mod expression;
mod health;
mod index_name;
mod indices;
mod local_copy;
mod master;
mod raft;
mod routing;
mod settings;
mod state;
mod tasks;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

pub(crate) use self::allocation::{
    Command, Explanation, NodeVerdict, Objection, Prospect, Reroute, Verdict,
};
pub(crate) use self::expression::{ExpressionOptions, IndexExpression};
pub(crate) use self::health::{Health, HealthStatus};
pub(crate) use self::indices::{AddIndex, ChangeSettings, MergeMappings, RemoveIndices};
use self::local_copy::LocalCopies;
pub(crate) use self::master::{Backlog, MasterTask};
use self::master::{Master, Submit, TaskQueue};
pub(crate) use self::raft::create_storage;
pub(crate) use self::settings::ChangeClusterSettings;
pub(crate) use self::state::{
    ClusterState, IndexState, NodeInfo, Placement, ShardCopy, ShardRouting, Vacancy, VacancyReason,
};
use crate::error::{ErrorKind, Result};
use crate::platform::{Background, Folder, Pools};
use crate::shard::{Shard, ShardId};
use crate::transport::{NodeId, Transport};

/// What a node brings to its cluster.
pub(crate) struct ClusterSetup {
    pub local: NodeInfo,
    pub transport: Arc<Transport>,
    pub pools: Pools,
    /// Made by [`create_storage`].
    pub state_folder: Folder,
    pub indices_folder: Folder,
}

/// A node's view of its cluster.
pub(crate) struct Cluster {
    local: NodeInfo,
    transport: Arc<Transport>,
    applied: watch::Sender<Arc<ClusterState>>,
    tasks: TaskQueue,
    copies: LocalCopies,
    master: Master,
    background: Background,
}

impl Cluster {
    /// Reads the stored state, and returns while the node joins and its shards recover.
    pub async fn start(setup: ClusterSetup) -> Result<Arc<Cluster>> {
        let (committed, commits) = watch::channel(Arc::default());
        let (master, tasks) = Master::start(&setup, committed).await?;
        let cluster = Arc::new(Cluster {
            local: setup.local,
            transport: setup.transport,
            applied: watch::Sender::default(),
            tasks,
            copies: LocalCopies::new(setup.indices_folder, setup.pools),
            master,
            background: Background::default(),
        });
        cluster.register_index_tasks();
        cluster.register::<tasks::Barrier>();
        cluster.register::<tasks::CopyStarted>();
        cluster.register::<tasks::CopyFailed>();
        cluster.register::<tasks::RemoveCopies>();
        cluster.register::<Reroute>();
        cluster.register::<ChangeClusterSettings>();
        cluster.background.spawn(applier::follow(cluster.clone(), commits));
        cluster.background.spawn(applier::remove_deleted_indices(cluster.clone()));
        Ok(cluster)
    }

    /// Lets this node, as master, take tasks of type `T`.
    fn register<T: MasterTask>(&self) {
        self.transport.register(&self.tasks, |tasks, Submit::<T>(task)| tasks.run(task));
    }

    pub fn local_node(&self) -> &NodeId {
        self.transport.local_node()
    }

    pub fn local_name(&self) -> &str {
        &self.local.name
    }

    /// Empty until the node is ready.
    pub fn state(&self) -> Arc<ClusterState> {
        self.applied.borrow().clone()
    }

    /// Whether this run of the node has joined. Any older state describes shards that are no
    /// longer open.
    pub fn is_ready(&self, state: &ClusterState) -> bool {
        let known = state.nodes.get(self.local_node());
        known.is_some_and(|known| known.incarnation == self.local.incarnation)
    }

    /// The first answer that `check` gives, to the current state or to a later one. States that
    /// follow each other quickly may be skipped.
    pub async fn wait_for<T>(
        &self,
        timeout: Duration,
        mut check: impl FnMut(&Arc<ClusterState>) -> Option<T>,
    ) -> Option<T> {
        let mut states = self.applied.subscribe();
        let current = states.borrow_and_update().clone();
        if let Some(answer) = check(&current) {
            return Some(answer);
        }
        let later = async {
            loop {
                states.changed().await.ok()?;
                let state = states.borrow_and_update().clone();
                if let Some(answer) = check(&state) {
                    return Some(answer);
                }
            }
        };
        tokio::time::timeout(timeout, later).await.ok()?
    }

    /// The current state, once the node is ready.
    pub async fn ready_state(&self, timeout: Duration) -> Result<Arc<ClusterState>> {
        let state = self.wait_for(timeout, |state| self.is_ready(state).then(|| state.clone()));
        state.await.ok_or_else(|| {
            let error = ErrorKind::NoMaster.because("this node has not joined a cluster yet");
            match self.master.storage_failure() {
                Some(failure) => error.caused_by(failure),
                None => error,
            }
        })
    }

    /// Has the master carry out `task`, and returns once [`Cluster::state`] shows the result.
    pub async fn submit(&self, task: impl MasterTask, timeout: Duration) -> Result<()> {
        let started = tokio::time::Instant::now();
        let state = self.ready_state(timeout).await?;
        let no_master = || ErrorKind::NoMaster.because("the cluster has no master");
        let master = state.master.as_ref().ok_or_else(no_master)?;
        let applied = async {
            let version = self.transport.send(master, Submit(task)).await?;
            // The sender is a part of `self`, so this wait cannot fail.
            let _ = self.applied.subscribe().wait_for(|state| state.version >= version).await;
            Ok(())
        };
        let remaining = timeout.saturating_sub(started.elapsed());
        tokio::time::timeout(remaining, applied).await.unwrap_or_else(|_| {
            Err(ErrorKind::MasterTimeout.because(format!(
                "the master did not confirm the change within {timeout:?}; it may still take effect"
            )))
        })
    }

    /// Waits until the master has done the tasks that it has now.
    pub async fn wait_for_tasks(&self, timeout: Duration) -> Result<()> {
        self.submit(tasks::Barrier, timeout).await
    }

    /// The tasks that wait for this node as master.
    pub fn backlog(&self) -> Backlog {
        self.tasks.backlog()
    }

    /// This node's copy of a shard, if it is open.
    pub fn local_shard(&self, id: &ShardId) -> Result<Arc<Shard>> {
        self.copies.shard(id)
    }

    /// Whether this node's disk holds anything of a shard, open or not.
    pub async fn has_files_of(&self, id: &ShardId) -> Result<bool> {
        let folder = self.copies.folder().child(&id.index).child(&id.number.to_string());
        let has_files = move || match folder.list() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(false),
            names => Ok(!names?.is_empty()),
        };
        self.copies.disk_pool().run(has_files).await
    }

    /// Flushes and closes the local shards, and leaves the data folder alone from then on.
    pub async fn stop(&self) {
        self.background.stop().await;
        self.copies.stop().await;
        self.master.stop().await;
    }

    /// Ends all tasks without waiting for them, which frees their hold on this value.
    pub fn cancel(&self) {
        self.background.cancel();
        self.copies.cancel();
        self.master.cancel();
    }
}
