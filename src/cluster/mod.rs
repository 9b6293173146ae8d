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
//! in line with a committed state, and only then shows that state to the rest of the node. Which
//! nodes there are, and which is the master, is up to [`membership`].

mod accounts;
mod aliases;
mod allocation;
mod applier;
mod backoff;
mod blueprint;
mod calls;
mod copies;
mod creation;
mod data_streams;
mod dated_name;
mod definitions;
mod diff;
mod disks;
mod expression;
mod health;
mod index_name;
mod indices;
mod local_copy;
mod master;
mod membership;
mod names;
mod raft;
mod restore;
mod rollover;
mod routing;
mod settings;
mod snapshot_metadata;
mod state;
mod submit;
mod tasks;
mod templates;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use tokio::sync::watch;

pub(crate) use self::accounts::{AddApiKey, ChangeUser, InvalidateApiKeys, UserChange};
pub(crate) use self::aliases::{Alias, AliasStep, Aliases, ChangeAliases};
pub(crate) use self::allocation::{
    Command, Explanation, NodeVerdict, Objection, Prospect, Reroute, Verdict,
};
pub(crate) use self::blueprint::Blueprint;
pub(crate) use self::copies::{Placement, ShardCopy, ShardRouting, Vacancy, VacancyReason};
pub(crate) use self::creation::{AddIndex, NewName, TASK_RESULTS};
pub(crate) use self::data_streams::{AddDataStream, RemoveDataStreams};
pub(crate) use self::dated_name::resolve_date_math;
pub(crate) use self::definitions::{Define, Defined, Definition, Definitions, Kind, Undefine};
pub(crate) use self::expression::{ExpressionOptions, IndexExpression, Reached};
pub(crate) use self::health::{Health, HealthStatus};
pub(crate) use self::index_name::name_problem;
pub(crate) use self::indices::{ChangeSettings, MergeMappings, RemoveIndices, SetClosed};
use self::local_copy::LocalCopies;
pub(crate) use self::local_copy::Recovery;
pub(crate) use self::master::{MasterTask, PendingTask};
use self::membership::Member;
pub(crate) use self::membership::{ClearExclusions, ExcludeVoters};
pub(crate) use self::names::{Destination, Way};
pub(crate) use self::raft::{create_storage, inspect_storage};
pub(crate) use self::restore::{AnnounceSweep, Restore};
pub(crate) use self::rollover::RollOver;
pub(crate) use self::settings::ChangeClusterSettings;
pub(crate) use self::snapshot_metadata::{GlobalState, IndexRecord, SnapshotMetadata};
pub(crate) use self::state::{ClusterState, IndexState, NodeInfo};
pub(crate) use self::templates::{ComponentTemplate, IndexTemplate, LegacyTemplate};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::{Background, DiskSpace, Folder, Pools, clock};
use crate::repository::Repositories;
use crate::settings::DiscoverySettings;
use crate::shard::{Shard, ShardId};
use crate::transport::{NodeId, Transport};

/// What a node brings to its cluster.
pub(crate) struct ClusterSetup {
    pub local: NodeInfo,
    pub discovery: DiscoverySettings,
    pub transport: Arc<Transport>,
    pub pools: Pools,
    pub repositories: Repositories,
    /// Made by [`create_storage`].
    pub state_folder: Folder,
    pub indices_folder: Folder,
}

/// A node's view of its cluster.
pub(crate) struct Cluster {
    local: NodeInfo,
    transport: Arc<Transport>,
    applied: watch::Sender<Arc<ClusterState>>,
    copies: LocalCopies,
    pub repositories: Repositories,
    /// Of the disk, for the copies that are being fetched.
    reserved_bytes: AtomicU64,
    member: Arc<Member>,
    background: Background,
}

impl Cluster {
    /// Reads the stored state, and returns while the node joins and its shards recover.
    pub async fn start(setup: ClusterSetup) -> Result<Arc<Cluster>> {
        let member = Member::start(&setup).await?;
        let cluster = Arc::new(Cluster {
            local: setup.local,
            transport: setup.transport,
            applied: watch::Sender::default(),
            copies: LocalCopies::new(setup.indices_folder, setup.pools),
            repositories: setup.repositories,
            reserved_bytes: AtomicU64::default(),
            member,
            background: Background::default(),
        });
        local_copy::register_handlers(&cluster);
        cluster.register_index_tasks();
        cluster.register_account_tasks();
        cluster.register_version_requests();
        cluster.register::<membership::RemoveNode>();
        cluster.register::<ExcludeVoters>();
        cluster.register::<ClearExclusions>();
        cluster.register::<tasks::Barrier>();
        cluster.register::<tasks::CopyStarted>();
        cluster.register::<tasks::CopyFailed>();
        cluster.register::<tasks::RemoveCopies>();
        cluster.register::<disks::ReportFullness>();
        cluster.register::<Reroute>();
        cluster.register::<Restore>();
        cluster.register::<AnnounceSweep>();
        cluster.register::<ChangeClusterSettings>();
        cluster.background.spawn(applier::follow(cluster.clone()));
        cluster.background.spawn(applier::remove_deleted_indices(cluster.clone()));
        if cluster.local.holds_data() {
            cluster.background.spawn(disks::watch(cluster.clone()));
        }
        Ok(cluster)
    }

    pub fn local_node(&self) -> &NodeId {
        self.transport.local_node()
    }

    pub fn local_name(&self) -> &str {
        &self.local.name
    }

    /// Empty until the node is ready. It has no master while this node is out of touch with that,
    /// and may then be out of date.
    pub fn state(&self) -> Arc<ClusterState> {
        self.applied.borrow().clone()
    }

    /// Whether this run of the node has joined. It stays ready when it is removed later.
    pub fn is_ready(&self, state: &ClusterState) -> bool {
        state.uuid.is_some()
    }

    /// Whether this node is stopping, and has asked to be removed.
    pub fn is_leaving(&self) -> bool {
        self.member.is_leaving()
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
        clock::timeout(timeout, later).await.ok()?
    }

    /// The current state, once the node is ready.
    pub async fn ready_state(&self, timeout: Duration) -> Result<Arc<ClusterState>> {
        let state = self.wait_for(timeout, |state| self.is_ready(state).then(|| state.clone()));
        state.await.ok_or_else(|| self.no_master())
    }

    async fn until(&self, condition: impl Fn(&ClusterState) -> bool) -> Arc<ClusterState> {
        let mut states = self.applied.subscribe();
        let state = states.wait_for(|state| condition(state)).await;
        state.expect("the sender is a part of the cluster").clone()
    }

    pub fn no_master(&self) -> Error {
        let error = ErrorKind::NoMaster.because(match self.is_ready(&self.state()) {
            true => "this node cannot reach a master",
            false => "this node has not joined a cluster yet",
        });
        match self.member.storage_failure() {
            Some(failure) => error.caused_by(failure),
            None => error,
        }
    }

    /// Waits until the master has done the tasks that it has now.
    pub async fn wait_for_tasks(&self, timeout: Duration) -> Result<()> {
        self.submit(tasks::Barrier, timeout).await
    }

    /// The tasks that wait for this node as master.
    pub fn backlog(&self) -> Vec<PendingTask> {
        self.member.tasks().backlog()
    }

    /// This node's copy of a shard, if it is open.
    pub fn local_shard(&self, id: &ShardId) -> Result<Arc<Shard>> {
        self.copies.shard(id)
    }

    /// Whether this node's disk holds anything of a shard, open or not.
    pub async fn has_files_of(&self, id: &ShardId) -> Result<bool> {
        let folder = self.copies.shard_folder(id);
        let has_files = move || match folder.list() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(false),
            names => Ok(!names?.is_empty()),
        };
        self.copies.disk_pool().run(has_files).await
    }

    pub async fn disk_space(&self) -> Result<DiskSpace> {
        let folder = self.copies.folder().clone();
        self.copies.disk_pool().run(move || Ok(folder.space()?)).await
    }

    /// How each of this node's copies came to it.
    pub fn recoveries(&self) -> Vec<(ShardId, Recovery)> {
        self.copies.recoveries()
    }

    /// Flushes and closes the local shards, and leaves the data folder alone from then on.
    pub async fn stop(&self) {
        self.background.stop().await;
        self.copies.stop().await;
        self.member.stop().await;
    }

    /// Ends all tasks without waiting for them, which frees their hold on this value.
    pub fn cancel(&self) {
        self.background.cancel();
        self.copies.cancel();
        self.member.cancel();
    }
}
