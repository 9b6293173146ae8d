//! Raft, which orders the changes to the cluster state and makes them durable.
//!
//! The algorithm is openraft's, and none of its types leave this folder. An entry of the log is a
//! [`Diff`], and the state machine is the [`ClusterState`]. The state machine lives in memory: a
//! start loads its last snapshot, and replays the log once an election has shown what is committed.

mod files;
mod log;
mod network;
mod runtime;
mod state_machine;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use openraft::async_runtime::WatchReceiver;
use openraft::{Config, EmptyNode, RaftMetrics, ReadPolicy, SnapshotPolicy};
use tokio::sync::watch;

use self::files::Files;
use self::log::Log;
pub(crate) use self::log::create_storage;
use self::state_machine::StateMachine;
use super::ClusterState;
use super::diff::Diff;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::{Folder, Pool, fault_point};
use crate::transport::NodeId;

/// The log holds up to about twice this many entries.
const ENTRIES_PER_SNAPSHOT: u64 = 64;
const HEARTBEAT_MILLIS: u64 = 100;

openraft::declare_raft_types!(
    Types:
        D = Diff,
        // Whether the diff fitted the state.
        R = bool,
        NodeId = NodeId,
        Node = EmptyNode,
        AsyncRuntime = runtime::Runtime,
);

pub(super) struct RaftSetup {
    pub node: NodeId,
    pub folder: Folder,
    pub pool: Pool,
    /// Receives the committed states. It never goes back to an older one, even across openings.
    pub committed: watch::Sender<Arc<ClusterState>>,
}

/// This node's part in Raft, from its opening until it is closed or its disk fails.
pub(super) struct Raft {
    raft: openraft::Raft<Types, StateMachine>,
    files: Files,
}

impl Raft {
    pub async fn open(setup: &RaftSetup) -> Result<Raft> {
        let files = Files::new(setup.folder.clone(), setup.pool.clone());
        let log = Log::open(files.clone()).await?;
        let machine =
            StateMachine::open(files.clone(), setup.committed.clone(), log.purged()).await?;
        let raft =
            openraft::Raft::new(setup.node.clone(), config(), network::NoPeers, log, machine);
        let raft = raft.await.map_err(|fatal| files.failure_or(fatal))?;
        Ok(Raft { raft, files })
    }

    /// Returns once this node leads and has applied all that was ever committed. An error means
    /// that Raft has failed.
    pub async fn wait_until_leading(&self) -> Result<()> {
        self.campaign_if_alone().await?;
        loop {
            self.wait_for(|metrics| metrics.state.is_leader()).await?;
            match self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await {
                Ok(_) => return Ok(()),
                Err(error) if error.fatal().is_some() => return Err(self.files.failure_or(error)),
                Err(error) => tracing::debug!(%error, "no quorum confirms this leader"),
            }
            tokio::time::sleep(Duration::from_millis(HEARTBEAT_MILLIS)).await;
        }
    }

    /// Returns once this node does not lead, or Raft has failed.
    pub async fn wait_until_deposed(&self) {
        let _ = self.wait_for(|metrics| !metrics.state.is_leader()).await;
    }

    /// Returns once `diff` is committed and applied. After an error it may still be committed.
    pub async fn commit(&self, diff: Diff) -> Result<()> {
        let unconfirmed =
            "the change to the cluster state was not confirmed; it may still take effect";
        match self.raft.client_write(diff).await {
            Ok(response) if response.data => Ok(()),
            Ok(_) => {
                Err(ErrorKind::NoMaster.because("another master has changed the cluster state"))
            }
            Err(error) if error.fatal().is_some() => Err(ErrorKind::ClusterBlock
                .because(unconfirmed)
                .caused_by(self.files.failure_or(error))),
            Err(_) => Err(ErrorKind::NoMaster.because(unconfirmed)),
        }
    }

    /// Afterwards the folder is free to be opened again.
    pub async fn close(self) {
        if let Err(error) = self.raft.shutdown().await {
            tracing::warn!(%error, "Raft did not stop cleanly");
        }
        self.files.close().await;
    }

    /// Forms a cluster of one, or takes its lead again. With no rival there is no reason to sit
    /// out an election time-out.
    async fn campaign_if_alone(&self) -> Result<()> {
        let node = self.raft.node_id();
        if !self.raft.is_initialized().await.map_err(|fatal| self.files.failure_or(fatal))? {
            let formed = self.raft.initialize(BTreeSet::from([node.clone()])).await;
            return formed.map_err(|error| self.files.failure_or(error));
        }
        let is_alone = self.raft.voter_ids().eq([node.clone()]);
        if is_alone && !self.raft.is_leader() {
            self.raft.trigger().elect(false).await.map_err(|fatal| self.files.failure_or(fatal))?;
        }
        Ok(())
    }

    async fn wait_for(&self, condition: impl Fn(&RaftMetrics<Types>) -> bool) -> Result<()> {
        let mut updates = self.raft.metrics();
        loop {
            {
                let metrics = updates.borrow_and_update();
                if let Err(fatal) = &metrics.running_state {
                    return Err(self.files.failure_or(fatal));
                }
                if condition(&metrics) {
                    return Ok(());
                }
            }
            updates.changed().await.map_err(|closed| self.files.failure_or(closed))?;
        }
    }
}

fn config() -> Arc<Config> {
    let entries = if fault_point("frequent Raft snapshots") { 2 } else { ENTRIES_PER_SNAPSHOT };
    Arc::new(Config {
        heartbeat_interval: HEARTBEAT_MILLIS,
        election_timeout_min: 500,
        election_timeout_max: 1000,
        enable_pre_vote: Some(true),
        // Only the first entry of a new term proves how far the stored log is committed.
        enable_leader_restore: Some(false),
        snapshot_policy: SnapshotPolicy::LogsSinceLast(entries),
        max_in_snapshot_log_to_keep: entries / 2,
        ..Config::default()
    })
}

fn damaged(folder: &Folder, name: &str, how: &str) -> Error {
    ErrorKind::Corruption.because(format!("[{}] is {how}", folder.describe(name)))
}
