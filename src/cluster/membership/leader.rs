//! A node that leads: besides committing tasks, it admits and removes nodes, chooses the voters,
//! and finds a successor when it should not stay.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};

use super::changes::{self, RemoveNode};
use super::check::{Pulse, SILENCE_LIMIT, within};
use super::{Member, voters};
use crate::cluster::master::{Change, Master};
use crate::cluster::raft::Raft;
use crate::cluster::{ClusterState, MasterTask, NodeInfo};
use crate::error::{ErrorKind, Result};
use crate::platform::clock::{sleep, timeout};
use crate::transport::{Lane, NodeId, Request};

/// How long a new leader waits to hear from the nodes of the state that it inherits.
const ROLL_CALL_TIME: Duration = Duration::from_millis(300);
const RETRY_PAUSE: Duration = Duration::from_millis(50);
const REVIEW_INTERVAL: Duration = Duration::from_millis(250);
/// For a quorum to store a new leader's first entry.
const CONFIRMATION_LIMIT: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub(super) struct Join {
    pub node: NodeId,
    pub info: NodeInfo,
}

impl Request for Join {
    const NAME: &'static str = "cluster/join";
    const LANE: Lane = Lane::Control;
    type Response = ();
}

impl Member {
    /// A node is admitted only once it has stored the log, so that one with a failing disk is
    /// given neither shards nor a vote.
    pub(super) async fn admit(self: Arc<Self>, Join { node, info }: Join) -> Result<()> {
        let raft = self.raft.get()?;
        self.transport.add_peer(&node, info.transport_address);
        tokio::select! {
            biased;
            () = raft.wait_until_deposed() => {
                return Err(ErrorKind::NoMaster.because("this node is not the master"));
            }
            () = raft.wait_until_stored_on(&node) => {}
        }
        let admission = move |state: &mut ClusterState| {
            changes::add_node(state, &node, &info);
            Ok(())
        };
        self.tasks.run("cluster/add_node", Box::new(admission)).await.map(drop)
    }

    /// Returns the reason why this node must give up the lead.
    pub(super) async fn lead(&self, raft: &Raft, master: &mut Master) -> &'static str {
        let confirmed = async {
            while raft.confirm_lead().await.is_err() {
                sleep(RETRY_PAUSE).await;
            }
        };
        if within(CONFIRMATION_LIMIT, confirmed).await.is_none() {
            return "no quorum follows it";
        }
        tracing::info!("elected master");
        self.set_contact(Some(&self.id));
        tokio::select! {
            biased;
            () = self.govern(raft, master) => unreachable!("it governs until it is dropped"),
            () = self.watch_nodes(raft) => "it cannot reach a majority of the voters",
            () = self.tend_members(raft) => unreachable!("it tends until it is dropped"),
            () = self.hand_over(raft) => "its successor has not taken over",
        }
    }

    async fn govern(&self, raft: &Raft, master: &mut Master) {
        loop {
            let absent = self.roll_call(self.failed_leader.send_replace(None)).await;
            let (id, info, voters) = (self.id.clone(), self.info.clone(), raft.members().voters());
            let take_office: Change = Box::new(move |state| {
                changes::take_office(state, &id, &info);
                state.voting.voters = voters;
                absent.into_iter().try_for_each(|removal| removal.apply(state))
            });
            let Err(error) = master.serve(raft, take_office).await;
            tracing::debug!(%error, "cannot commit as the master");
            sleep(RETRY_PAUSE).await;
        }
    }

    /// The nodes that are gone already. Removing them in the first change saves a failover one
    /// commit, and keeps the first state after a restart from showing copies that have ended.
    async fn roll_call(&self, failed_leader: Option<NodeId>) -> Vec<RemoveNode> {
        let state = self.committed();
        let failed_leader = failed_leader.as_ref();
        let others = state.nodes.iter().filter(|(node, _)| **node != self.id);
        let calls = others.map(|(node, info)| async move {
            self.transport.add_peer(node, info.transport_address);
            let outcome = match within(ROLL_CALL_TIME, self.ask(node)).await {
                Some(outcome) => outcome,
                // It has had its time: this node gave up on it before standing for election.
                None if failed_leader == Some(node) => {
                    Err(ErrorKind::NodeUnreachable.because("it fell silent as the master"))
                }
                None => return None,
            };
            verdict(node, info, &outcome)
        });
        join_all(calls.collect::<Vec<_>>()).await.into_iter().flatten().collect()
    }

    /// Has the nodes that fail removed. Returns when too many voters have failed for that.
    async fn watch_nodes(&self, raft: &Raft) {
        let mut commits = self.commits();
        let mut checks = FuturesUnordered::new();
        let (mut checking, mut failed) = (BTreeSet::new(), BTreeSet::new());
        loop {
            let (state, members) = (commits.borrow_and_update().clone(), raft.members());
            let mut watched = members.voters();
            watched.extend(state.nodes.keys().cloned());
            watched.remove(&self.id);
            failed.retain(|node| watched.contains(node));
            if !members.has_quorum_without(&failed) {
                return;
            }
            for node in watched.into_iter().filter(|node| checking.insert(node.clone())) {
                let (info, was_alive) = (state.nodes.get(&node).cloned(), !failed.contains(&node));
                checks.push(async move {
                    self.rest(&node, was_alive).await;
                    let outcome = self.check(&node).await;
                    (node, info, outcome)
                });
            }
            tokio::select! {
                biased;
                Some((node, info, outcome)) = checks.next() => {
                    if let Some(info) = info
                        && self.committed().has_run(&node, &info.incarnation)
                        && let Some(removal) = verdict(&node, &info, &outcome)
                    {
                        self.tasks.post(RemoveNode::NAME, Box::new(|state| removal.apply(state)));
                    }
                    checking.remove(&node);
                    if outcome.is_ok() { failed.remove(&node) } else { failed.insert(node) };
                }
                _ = commits.changed() => {}
            }
        }
    }

    /// Keeps Raft's members in step with the cluster's nodes.
    async fn tend_members(&self, raft: &Raft) {
        let mut commits = self.commits();
        loop {
            let state = commits.borrow_and_update().clone();
            // Until this run has taken office, the state may list nodes that are long gone.
            if state.has_run(&self.id, &self.info.incarnation)
                && let Err(error) = self.adjust_members(raft, &state).await
            {
                tracing::debug!(%error, "cannot change Raft's members yet");
            }
            tokio::select! {
                biased;
                _ = commits.changed() => {}
                () = self.followers.newcomer.notified() => {}
                () = sleep(REVIEW_INTERVAL) => {}
            }
        }
    }

    async fn adjust_members(&self, raft: &Raft, state: &ClusterState) -> Result<()> {
        // A node needs the log before it is admitted, and until it has finished stopping.
        let mut wanted: BTreeSet<NodeId> = self.followers.recent().into_iter().collect();
        wanted.extend(state.nodes.keys().cloned());
        let members = raft.members();
        let newcomers = &(&wanted - &members.learners) - &members.voters();
        if !newcomers.is_empty() {
            raft.add_learners(newcomers).await?;
        }
        let current = members.coming_voters();
        let voters = voters::choose(state, &current, &self.id);
        if voters != current || members.is_changing() {
            raft.set_voters(voters.clone()).await?;
            tracing::info!(?voters, "changed the voters");
        }
        if voters != state.voting.voters {
            let record = move |state: &mut ClusterState| {
                state.voting.voters = voters;
                Ok(())
            };
            self.tasks.run("cluster/record_voters", Box::new(record)).await?;
        }
        let departed = &members.learners - &wanted;
        if !departed.is_empty() {
            raft.remove_learners(departed).await?;
        }
        Ok(())
    }

    /// Passes the lead on if this node is stopping, may only vote, or has lost its vote. Returns
    /// if that was tried and has not deposed it.
    async fn hand_over(&self, raft: &Raft) {
        loop {
            let is_leaving = self.is_leaving();
            let is_voter = raft.members().voters().contains(&self.id);
            if !is_leaving && is_voter && self.info.roles.may_stay_master() {
                let _ = timeout(REVIEW_INTERVAL, self.leaving.cancelled()).await;
                continue;
            }
            if let Some(successor) =
                within(ROLL_CALL_TIME * 3, self.successor(raft)).await.flatten()
            {
                tracing::info!(%successor, "handing over the master's role");
                raft.transfer_lead(successor).await;
                within(SILENCE_LIMIT, std::future::pending::<()>()).await;
                return;
            }
            if is_leaving {
                self.stranded.cancel();
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    /// The first voter to answer that could stay master.
    async fn successor(&self, raft: &Raft) -> Option<NodeId> {
        let state = self.committed();
        let is_fit = |node: &NodeId| {
            *node != self.id
                && state.nodes.get(node).is_some_and(|info| info.roles.may_stay_master())
        };
        let mut answers = FuturesUnordered::new();
        for node in raft.members().coming_voters().into_iter().filter(is_fit) {
            answers.push(async move { (self.ask(&node).await, node) });
        }
        while let Some((outcome, node)) = answers.next().await {
            if outcome.is_ok_and(|pulse| !pulse.is_leaving) {
                return Some(node);
            }
        }
        None
    }
}

/// The removal that the outcome of a check calls for, if any.
fn verdict(node: &NodeId, info: &NodeInfo, outcome: &Result<Pulse>) -> Option<RemoveNode> {
    let reason = match outcome {
        Ok(pulse) if pulse.incarnation == info.incarnation => return None,
        Ok(_) => "it has restarted".to_owned(),
        Err(error) => error.to_string(),
    };
    tracing::warn!(name = info.name, id = %node, reason, "a node has failed");
    Some(RemoveNode { node: node.clone(), incarnation: info.incarnation.clone() })
}
