//! Raft, which orders the changes to the cluster state and makes them durable.
//!
//! The algorithm is openraft's, and none of its types leave this folder. An entry of the log is a
//! [`Diff`], and the state machine is the [`ClusterState`]. The state machine lives in memory: a
//! start loads its last snapshot, and replays the log once an election has shown what is committed.
//!
//! openraft's election timer is off. [`super::membership`] can tell a dead leader from a slow one,
//! and says when to campaign.

mod files;
mod inspection;
mod log;
mod network;
mod runtime;
mod state_machine;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;

use openraft::async_runtime::WatchReceiver;
use openraft::raft::TransferLeaderRequest;
use openraft::{ChangeMembers, Config, EmptyNode, RaftMetrics, ReadPolicy, SnapshotPolicy};
use tokio::sync::watch;

use self::files::Files;
pub(crate) use self::inspection::inspect_storage;
use self::log::Log;
pub(crate) use self::log::create_storage;
use self::network::Network;
pub(super) use self::network::serve;
use self::state_machine::StateMachine;
use super::ClusterState;
use super::diff::Diff;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::{Folder, Pool, fault_point};
use crate::transport::{NodeId, Transport};

/// The log holds up to about twice this many entries.
const ENTRIES_PER_SNAPSHOT: u64 = 64;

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
    pub transport: Arc<Transport>,
    pub folder: Folder,
    pub pool: Pool,
    /// Whether this node is one of those that found the cluster.
    pub is_founder: bool,
    /// Receives the committed states. It never goes back to an older one, even across openings.
    pub committed: watch::Sender<Arc<ClusterState>>,
}

/// The current opening of Raft, or why there is none.
#[derive(Clone)]
pub(super) struct OpenRaft(watch::Sender<Result<Raft>>);

impl OpenRaft {
    pub fn new(raft: Raft) -> OpenRaft {
        OpenRaft(watch::Sender::new(Ok(raft)))
    }

    pub fn get(&self) -> Result<Raft> {
        self.0.borrow().clone()
    }

    pub fn set(&self, raft: Result<Raft>) {
        drop(self.0.send_replace(raft));
    }
}

/// The last election that this node has taken part in, or heard the result of.
#[derive(Clone, PartialEq)]
pub(super) struct Election {
    term: u64,
    pub candidate: NodeId,
    pub is_won: bool,
}

/// The nodes that the log is sent to.
pub(super) struct Members {
    /// One set, or two during a change. Every decision needs a majority of each.
    voter_sets: Vec<BTreeSet<NodeId>>,
    pub learners: BTreeSet<NodeId>,
}

impl Members {
    pub fn voters(&self) -> BTreeSet<NodeId> {
        self.voter_sets.iter().flatten().cloned().collect()
    }

    /// The voters once the change in progress, if any, is complete.
    pub fn coming_voters(&self) -> BTreeSet<NodeId> {
        self.voter_sets.last().cloned().unwrap_or_default()
    }

    pub fn is_changing(&self) -> bool {
        self.voter_sets.len() > 1
    }

    pub fn has_quorum_without(&self, absent: &BTreeSet<NodeId>) -> bool {
        self.voter_sets.iter().all(|voters| 2 * voters.difference(absent).count() > voters.len())
    }
}

/// This node's part in Raft, from its opening until it is closed or its disk fails.
#[derive(Clone)]
pub(super) struct Raft {
    raft: openraft::Raft<Types, StateMachine>,
    files: Files,
    is_founder: bool,
}

impl Raft {
    /// A node always opens as a follower, whatever it was before.
    pub async fn open(setup: &RaftSetup) -> Result<Raft> {
        let files = Files::new(setup.folder.clone(), setup.pool.clone());
        let log = Log::open(files.clone()).await?;
        let machine =
            StateMachine::open(files.clone(), setup.committed.clone(), log.purged()).await?;
        let (node, network) =
            (setup.transport.local_node().clone(), Network(setup.transport.clone()));
        let raft = openraft::Raft::new(node, config(), network, log, machine);
        let raft = raft.await.map_err(|fatal| files.failure_or(fatal))?;
        let raft = Raft { raft, files, is_founder: setup.is_founder };
        // The metrics are blank until openraft's task has run.
        raft.checked(raft.raft.is_initialized().await)?;
        Ok(raft)
    }

    /// Afterwards the folder is free to be opened again.
    pub async fn close(self) {
        if let Err(error) = self.raft.shutdown().await {
            tracing::warn!(%error, "Raft did not stop cleanly");
        }
        self.files.close().await;
    }

    /// Starts no further write to the folder.
    pub fn cancel(&self) {
        self.files.cancel();
    }

    /// Returns once Raft has failed.
    pub async fn failure(&self) -> Error {
        let mut updates = self.raft.metrics();
        loop {
            if let Err(fatal) = &updates.borrow_and_update().running_state {
                return self.files.failure_or(fatal);
            }
            if let Err(closed) = updates.changed().await {
                return self.files.failure_or(closed);
            }
        }
    }

    /// Whether the log is empty: this node has neither founded a cluster nor heard from one.
    pub fn is_blank(&self) -> bool {
        self.read(|metrics| metrics.last_log_index.is_none())
    }

    /// Whether the log holds more than a founder's first entry: there has been a leader.
    pub fn has_history(&self) -> bool {
        self.read(|metrics| metrics.last_log_index > Some(0))
    }

    /// Writes the first entry and campaigns. Does nothing if a cluster has reached this node.
    pub async fn found(&self, voters: BTreeSet<NodeId>) {
        if let Err(error) = self.raft.initialize(voters).await {
            tracing::debug!(%error, "did not found a cluster");
        }
    }

    /// Stands for election if this node is a voter, and a pre-vote shows that it can win.
    pub async fn campaign(&self) {
        let _ = self.raft.trigger().elect(true).await;
    }

    /// Lets this node vote again at once. It would refuse to for as long as the lease of `leader`
    /// lasts, which protects nothing but a leader's peace: no read relies on it.
    pub async fn forsake(&self, leader: &NodeId) {
        if let Ok(vote) = self.raft.with_raft_state(|state| state.vote_ref().clone()).await
            && vote.leader_id.node_id == *leader
        {
            // A transfer to another node ends the lease, and does nothing else.
            let transfer = TransferLeaderRequest::new(vote, leader.clone(), None);
            let _ = self.raft.handle_transfer_leader(transfer).await;
        }
    }

    pub fn election(&self) -> Election {
        self.read(election)
    }

    /// Returns once another node has won an election other than `known`.
    pub async fn next_leader(&self, known: &Election) -> Election {
        self.wait_for(|metrics| {
            Some(election(metrics))
                .filter(|latest| latest.is_won && latest.candidate != metrics.id && latest != known)
        })
        .await
    }

    pub fn leads(&self) -> bool {
        self.read(|metrics| metrics.state.is_leader())
    }

    /// [`Raft::leads`], for other nodes, which may hear of a victory before the metrics show it.
    pub async fn claims_lead(&self) -> Result<bool> {
        if self.leads() {
            return Ok(true);
        }
        self.checked(self.raft.with_raft_state(|state| state.server_state.is_leader()).await)
    }

    pub async fn wait_until_leading(&self) {
        self.wait_for(|metrics| metrics.state.is_leader().then_some(())).await;
    }

    pub async fn wait_until_deposed(&self) {
        self.wait_for(|metrics| (!metrics.state.is_leader()).then_some(())).await;
    }

    /// Succeeds if a quorum still follows this node, once it has applied all that was committed.
    pub async fn confirm_lead(&self) -> Result<()> {
        match self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await {
            Ok(_) => Ok(()),
            Err(error) => Err(self.refusal("no quorum confirms the master", error.fatal())),
        }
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
            Err(error) => Err(self.refusal(unconfirmed, error.fatal())),
        }
    }

    /// From now on this node commits nothing, whether or not `successor` takes over.
    pub async fn transfer_lead(&self, successor: NodeId) {
        let _ = self.raft.trigger().transfer_leader(successor).await;
    }

    pub fn members(&self) -> Members {
        self.read(|metrics| {
            let membership = metrics.membership_config.membership();
            Members {
                voter_sets: membership.get_joint_config().clone(),
                learners: membership.learner_ids().collect(),
            }
        })
    }

    pub fn is_only_voter(&self) -> bool {
        self.members().voters().iter().eq([self.raft.node_id()])
    }

    pub async fn add_learners(&self, nodes: BTreeSet<NodeId>) -> Result<()> {
        let nodes = nodes.into_iter().map(|node| (node, EmptyNode {})).collect();
        self.change_members(ChangeMembers::AddNodes(nodes)).await
    }

    pub async fn remove_learners(&self, nodes: BTreeSet<NodeId>) -> Result<()> {
        self.change_members(ChangeMembers::RemoveNodes(nodes)).await
    }

    /// The new voters must be members, and the former ones stay as learners.
    pub async fn set_voters(&self, voters: BTreeSet<NodeId>) -> Result<()> {
        self.change_members(ChangeMembers::ReplaceAllVoters(voters)).await
    }

    async fn change_members(&self, change: ChangeMembers<NodeId, EmptyNode>) -> Result<()> {
        let changed = self.raft.change_membership(change, true).await;
        changed.map(drop).map_err(|error| ErrorKind::NoMaster.because(error.to_string()))
    }

    /// Returns once `node` has stored all that this leader's log holds now.
    pub async fn wait_until_stored_on(&self, node: &NodeId) {
        let _ = self.raft.trigger().reset_backoff([node.clone()]).await;
        let last = self.read(|metrics| metrics.last_log_index);
        self.wait_for(|metrics| {
            let stored = metrics.replication.as_ref()?.get(node)?.as_ref()?;
            (Some(stored.index) >= last).then_some(())
        })
        .await;
    }

    /// A task that this node turns down is tried on its successor, unless there can be none.
    fn refusal(&self, reason: &str, fatal: Option<impl Display>) -> Error {
        match fatal {
            Some(fatal) if self.is_only_voter() => {
                ErrorKind::ClusterBlock.because(reason).caused_by(self.files.failure_or(fatal))
            }
            _ => ErrorKind::NoMaster.because(reason),
        }
    }

    fn checked<T>(&self, outcome: Result<T, impl Display>) -> Result<T> {
        outcome.map_err(|fatal| self.files.failure_or(fatal))
    }

    fn read<T>(&self, look: impl FnOnce(&RaftMetrics<Types>) -> T) -> T {
        look(&self.raft.metrics().borrow_watched())
    }

    /// May never return once Raft has failed, which [`Raft::failure`] tells.
    async fn wait_for<T>(&self, check: impl Fn(&RaftMetrics<Types>) -> Option<T>) -> T {
        let mut updates = self.raft.metrics();
        loop {
            if let Some(answer) = check(&updates.borrow_and_update()) {
                return answer;
            }
            if updates.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    }
}

fn election(metrics: &RaftMetrics<Types>) -> Election {
    let vote = &metrics.vote;
    Election {
        term: vote.leader_id.term,
        candidate: vote.leader_id.node_id.clone(),
        is_won: vote.committed,
    }
}

fn config() -> Arc<Config> {
    let entries = if fault_point("frequent Raft snapshots") { 2 } else { ENTRIES_PER_SNAPSHOT };
    Arc::new(Config {
        enable_elect: false,
        // Also how long a heartbeat's answer is waited for.
        heartbeat_interval: 500,
        // Without the timer, these are how long a vote is waited for, and the leader's lease.
        election_timeout_min: 2500,
        election_timeout_max: 3000,
        // Only the first entry of a new term proves how far the stored log is committed.
        enable_leader_restore: Some(false),
        // A follower whose folder was put back from a backup would otherwise panic the leader.
        allow_log_reversion: Some(true),
        backoff: "20ms 40ms ...500ms".to_owned(),
        max_payload_entries: 16,
        snapshot_policy: SnapshotPolicy::LogsSinceLast(entries),
        max_in_snapshot_log_to_keep: entries / 2,
        ..Config::default()
    })
}

fn damaged(folder: &Folder, name: &str, how: &str) -> Error {
    ErrorKind::Corruption.because(format!("[{}] is {how}", folder.describe(name)))
}
