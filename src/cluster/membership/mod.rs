//! Who is in the cluster, and who its master is.
//!
//! A node is always doing one of three things:
//!
//! ```text
//!             a node claims the lead                  this node wins an election
//! following <------------------------  searching  -----------------------------> leading
//!           ------------------------>             <-----------------------------
//!             it fails, or gives up                 deposed, or without a quorum
//! ```
//!
//! - Searching ([`discovery`], [`founding`]), it greets every address that it knows, founds the
//!   cluster if there has never been one, and stands for election if it is a voter.
//! - Following ([`follower`]), it checks on the leader, and joins whenever that doesn't count it.
//! - Leading ([`leader`]), it is the master: it commits tasks, checks on every node, removes those
//!   that fail, and keeps the [`voters`] in step with the master-eligible nodes.
//!
//! Nothing here is needed for safety, which is Raft's. A wrong verdict of a [`check`] costs an
//! election or a recovery, and never a committed change.
//!
//! A disk error ends Raft for good, as what it holds in memory may not be what is stored. The node
//! then fails its checks, so that others take over, and opens Raft anew until that works.

mod changes;
mod check;
mod discovery;
mod follower;
mod founding;
mod leader;
mod voters;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

pub(super) use self::changes::RemoveNode;
#[cfg(test)]
pub(super) use self::changes::take_office;
pub(crate) use self::changes::{ClearExclusions, ExcludeVoters};
use self::voters::Exclusion;
pub(super) use self::voters::Voting;
use super::master::{Master, TaskQueue};
use super::raft::{self, OpenRaft, Raft, RaftSetup};
use super::{ClusterSetup, ClusterState, NodeInfo, backoff};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock::Instant;
use crate::platform::{Background, clock};
use crate::settings::DiscoverySettings;
use crate::transport::{NodeId, Transport};

const LONGEST_REOPEN_PAUSE: Duration = Duration::from_secs(5);

/// This node as a member of its cluster.
pub(super) struct Member {
    id: NodeId,
    info: NodeInfo,
    discovery: DiscoverySettings,
    transport: Arc<Transport>,
    raft_setup: RaftSetup,
    raft: OpenRaft,
    tasks: TaskQueue,
    /// The leader that this node is in touch with, and that counts it as a member.
    contact: watch::Sender<Option<NodeId>>,
    /// The last leader that this node followed, if that failed its check.
    failed_leader: watch::Sender<Option<NodeId>>,
    storage_failure: watch::Sender<Option<Error>>,
    /// The nodes that have greeted this one or answered it lately.
    neighbours: Sightings<SocketAddr>,
    /// The nodes that have lately checked on this one as their leader.
    followers: Sightings<NodeId>,
    leaving: CancellationToken,
    /// This node is leaving as the leader, and no other can take over.
    stranded: CancellationToken,
    stopping: CancellationToken,
    background: Background,
}

impl Member {
    /// Reads the stored state, and returns while the node looks for its cluster.
    pub async fn start(setup: &ClusterSetup) -> Result<Arc<Member>> {
        let raft_setup = RaftSetup {
            transport: setup.transport.clone(),
            folder: setup.state_folder.clone(),
            pool: setup.pools.disk.clone(),
            is_founder: founding::is_founder(&setup.discovery, &setup.local),
            committed: watch::Sender::default(),
        };
        let raft = Raft::open(&raft_setup).await?;
        let (master, tasks) = Master::new(&raft_setup);
        let member = Arc::new(Member {
            id: setup.transport.local_node().clone(),
            info: setup.local.clone(),
            discovery: setup.discovery.clone(),
            transport: setup.transport.clone(),
            raft_setup,
            raft: OpenRaft::new(raft.clone()),
            tasks,
            contact: watch::Sender::default(),
            failed_leader: watch::Sender::default(),
            storage_failure: watch::Sender::default(),
            neighbours: Sightings::default(),
            followers: Sightings::default(),
            leaving: CancellationToken::new(),
            stranded: CancellationToken::new(),
            stopping: CancellationToken::new(),
            background: Background::default(),
        });
        if let Some(uuid) = &member.committed().uuid {
            member.transport.set_cluster_uuid(uuid);
        }
        raft::serve(&member.transport, &member.raft);
        member.transport.register(&member, Member::answer_check);
        member.transport.register(&member, Member::answer_greeting);
        member.transport.register(&member, Member::admit);
        member.background.spawn(member.clone().run(raft, master));
        Ok(member)
    }

    pub fn tasks(&self) -> &TaskQueue {
        &self.tasks
    }

    /// After a restart these begin in the past.
    pub fn commits(&self) -> watch::Receiver<Arc<ClusterState>> {
        self.raft_setup.committed.subscribe()
    }

    pub fn contact(&self) -> watch::Receiver<Option<NodeId>> {
        self.contact.subscribe()
    }

    /// Why this node cannot store the cluster state at present.
    pub fn storage_failure(&self) -> Option<Error> {
        self.storage_failure.borrow().clone()
    }

    /// The newest version of the state that any node can have, if this one is the master.
    pub async fn latest_version(&self) -> Result<u64> {
        let raft = self.raft.get();
        let raft =
            raft.map_err(|cause| ErrorKind::NoMaster.because("Raft is closed").caused_by(cause))?;
        raft.confirm_lead().await?;
        Ok(self.committed().version)
    }

    /// From now on this node does not join, and hands the lead on whenever it has it. Returns
    /// if it finds that no other node can take the lead from it.
    pub async fn retire(&self) {
        self.leaving.cancel();
        self.stranded.cancelled().await;
    }

    pub fn is_leaving(&self) -> bool {
        self.leaving.is_cancelled()
    }

    pub async fn stop(&self) {
        self.stopping.cancel();
        self.background.join().await;
    }

    pub fn cancel(&self) {
        self.background.cancel();
        if let Ok(raft) = self.raft.get() {
            raft.cancel();
        }
        self.raft.set(Err(ErrorKind::NodeClosed.because("the node is stopping")));
    }

    fn committed(&self) -> Arc<ClusterState> {
        self.raft_setup.committed.borrow().clone()
    }

    fn set_contact(&self, leader: Option<&NodeId>) {
        self.contact.send_if_modified(|contact| {
            std::mem::replace(contact, leader.cloned()).as_ref() != leader
        });
        if leader.is_some() && self.storage_failure.send_replace(None).is_some() {
            tracing::info!("trying again to store the cluster state");
        }
    }

    /// Takes part in the cluster through one opening of Raft after another.
    async fn run(self: Arc<Self>, raft: Raft, mut master: Master) {
        let mut was_alone = raft.is_only_voter();
        let mut opened = Ok(raft);
        let mut failures = 0;
        loop {
            let failure = match opened {
                Ok(raft) => {
                    let since = Instant::now();
                    let taking_part = self.take_part(&raft, &mut master);
                    let outcome = self.stopping.run_until_cancelled(taking_part).await;
                    was_alone = raft.is_only_voter();
                    // No other master can replace the only voter, so its state stays the latest.
                    if !was_alone {
                        self.set_contact(None);
                    }
                    raft.close().await;
                    if since.elapsed() > LONGEST_REOPEN_PAUSE {
                        failures = 0;
                    }
                    let Some(outcome) = outcome else { return };
                    outcome.err()
                }
                Err(error) => Some(error),
            };
            if let Some(error) = failure {
                failures += 1;
                let pause = backoff::pause_after(failures, LONGEST_REOPEN_PAUSE);
                tracing::error!(error = error.to_string(), retry_in = ?pause, "cannot store the cluster state");
                self.raft.set(Err(error.clone()));
                self.storage_failure.send_replace(Some(error.clone()));
                let kind = if was_alone { ErrorKind::ClusterBlock } else { ErrorKind::NoMaster };
                let reason = "the master cannot store the cluster state; a change that it had begun may still take effect";
                let refusing = master.refuse_tasks(kind.because(reason).caused_by(error));
                let pausing = clock::timeout(pause, refusing);
                if self.stopping.run_until_cancelled(pausing).await.is_none() {
                    return;
                }
            }
            opened = Raft::open(&self.raft_setup).await;
            self.raft.set(opened.clone());
        }
    }

    /// Returns when Raft has failed, or this node must give up the lead. openraft has no call for
    /// that, but is a follower when opened again.
    async fn take_part(&self, raft: &Raft, master: &mut Master) -> Result<()> {
        let roles = async {
            loop {
                let not_master = ErrorKind::NoMaster.because("this node is not the master");
                tokio::select! {
                    biased;
                    () = raft.wait_until_leading() => {}
                    () = self.follow_leaders(raft) => {}
                    () = master.refuse_tasks(not_master) => {}
                }
                tokio::select! {
                    biased;
                    () = raft.wait_until_deposed() => {}
                    reason = self.lead(raft, master) => return reason,
                }
                if !raft.is_only_voter() {
                    tracing::info!("no longer the master");
                    self.set_contact(None);
                }
            }
        };
        tokio::select! {
            biased;
            failure = raft.failure() => Err(failure),
            reason = roles => {
                tracing::warn!(reason, "stepping down as the master");
                Ok(())
            }
        }
    }
}

/// Who has been heard from lately.
struct Sightings<T> {
    last_seen: watch::Sender<BTreeMap<T, Instant>>,
    newcomer: Notify,
}

impl<T> Default for Sightings<T> {
    fn default() -> Sightings<T> {
        Sightings { last_seen: watch::Sender::default(), newcomer: Notify::new() }
    }
}

impl<T: Ord + Clone> Sightings<T> {
    const MEMORY: Duration = Duration::from_secs(10);
    const MAX: usize = 1024;

    fn note(&self, seen: T) {
        self.last_seen.send_modify(|last_seen| {
            last_seen.retain(|_, time| time.elapsed() < Self::MEMORY);
            if last_seen.len() < Self::MAX && last_seen.insert(seen, Instant::now()).is_none() {
                self.newcomer.notify_one();
            }
        });
    }

    fn recent(&self) -> Vec<T> {
        let last_seen = self.last_seen.borrow();
        let recent = last_seen.iter().filter(|(_, time)| time.elapsed() < Self::MEMORY);
        recent.map(|(seen, _)| seen.clone()).collect()
    }
}
