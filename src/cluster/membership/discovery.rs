//! The search for a leader.
//!
//! In rounds, a node greets its seed hosts, the nodes of the last state that it has, those that
//! have greeted it, and those that any of these know of. So a node is found at a new address as
//! long as some chain of seed hosts leads to it or from it.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};

use super::Member;
use super::founding::{self, Founding};
use crate::cluster::raft::Raft;
use crate::cluster::{NodeInfo, backoff};
use crate::error::{Error, Result};
use crate::platform::clock::{Instant, timeout};
use crate::settings::SeedHost;
use crate::transport::{Lane, NodeId, Request};

const GREETING_TIMEOUT: Duration = Duration::from_secs(3);
const LONGEST_ROUND_PAUSE: Duration = Duration::from_millis(500);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub(super) struct Greeting {
    address: SocketAddr,
    cluster_uuid: Option<Arc<str>>,
}

/// What a node says of itself.
#[derive(Serialize, Deserialize)]
pub(super) struct Introduction {
    pub node: NodeId,
    pub info: NodeInfo,
    /// Whether it has ever heard from a leader.
    pub has_history: bool,
    leads: bool,
    neighbours: Vec<SocketAddr>,
}

impl Request for Greeting {
    const NAME: &'static str = "cluster/greeting";
    const LANE: Lane = Lane::Control;
    type Response = Introduction;
}

/// What one round has come across, short of a leader.
#[derive(Default)]
struct Round {
    met: Vec<Introduction>,
    problems: Vec<String>,
}

impl Member {
    pub(super) async fn answer_greeting(
        self: Arc<Self>,
        greeting: Greeting,
    ) -> Result<Introduction> {
        if self.discovery.single_node {
            return Err(Error::illegal_argument("it runs with [discovery.type: single-node]"));
        }
        // The handshake checks this too, but the connection may be older than either cluster.
        if let (Some(ours), Some(theirs)) = (&self.committed().uuid, &greeting.cluster_uuid)
            && ours != theirs
        {
            return Err(Error::illegal_argument(format!(
                "it belongs to the cluster with UUID [{ours}], not [{theirs}]"
            )));
        }
        self.neighbours.note(greeting.address);
        let (has_history, leads) = match self.raft.get() {
            Ok(raft) => (raft.has_history(), raft.leads()),
            // A log that can't be read may well hold a cluster.
            Err(_) => (true, false),
        };
        let neighbours = self.known_addresses().into_iter().collect();
        Ok(Introduction {
            node: self.id.clone(),
            info: self.info.clone(),
            has_history,
            leads,
            neighbours,
        })
    }

    /// Returns another node that claims to lead.
    pub(super) async fn discover(&self, raft: &Raft) -> NodeId {
        if self.discovery.starts_alone() && raft.is_blank() {
            raft.found(BTreeSet::from([self.id.clone()])).await;
        }
        let mut founding = Founding::default();
        let mut hearsay = BTreeSet::new();
        let mut warned_at = Instant::now();
        let mut rounds = 0u32;
        loop {
            let mut round = Round::default();
            if let Some(leader) = self.greet_all(hearsay, &mut round).await {
                return leader;
            }
            if self.raft_setup.is_founder && raft.is_blank() {
                let names = self.discovery.founders.iter().flatten();
                let census = founding::census(names, (&self.id, &self.info), &round.met);
                match founding.decide(census, Instant::now()) {
                    Ok(voters) => {
                        tracing::info!(?voters, "founding the cluster");
                        raft.found(voters).await;
                    }
                    Err(obstacle) => round.problems.push(obstacle),
                }
            }
            if warned_at.elapsed() >= WARNING_INTERVAL {
                warned_at = Instant::now();
                warn_of_no_master(raft, &round);
            }
            hearsay = round.met.into_iter().flat_map(|peer| peer.neighbours).collect();
            rounds = rounds.saturating_add(1);
            let pause = backoff::pause_after(rounds, LONGEST_ROUND_PAUSE);
            let _ = timeout(pause, self.neighbours.newcomer.notified()).await;
        }
    }

    /// Stops at the first node that claims to lead.
    async fn greet_all(&self, hearsay: BTreeSet<SocketAddr>, round: &mut Round) -> Option<NodeId> {
        let seeds = self.discovery.seed_hosts.iter().flatten();
        let mut lookups: FuturesUnordered<_> = seeds.map(|seed| self.resolve(seed)).collect();
        let mut greetings = FuturesUnordered::new();
        let mut greeted = BTreeSet::from([self.info.transport_address]);
        let mut found: Vec<_> = self.known_addresses().into_iter().chain(hearsay).collect();
        loop {
            let new = found.drain(..).filter(|address| greeted.insert(*address));
            greetings.extend(new.map(|address| self.greet(address)));
            tokio::select! {
                biased;
                Some(lookup) = lookups.next() => match lookup {
                    Ok(addresses) => found = addresses,
                    Err(problem) => round.problems.push(problem),
                },
                Some(answer) = greetings.next() => match answer {
                    Ok(Some(peer)) if peer.leads => return Some(peer.node),
                    Ok(peer) => round.met.extend(peer),
                    Err(problem) => round.problems.push(problem),
                },
                else => return None,
            }
        }
    }

    fn known_addresses(&self) -> BTreeSet<SocketAddr> {
        let state = self.committed();
        let members = state.nodes.values().map(|node| node.transport_address);
        members.chain(self.neighbours.recent()).collect()
    }

    async fn resolve(&self, seed: &SeedHost) -> Result<Vec<SocketAddr>, String> {
        let addresses = seed.resolve(self.info.transport_address.port(), GREETING_TIMEOUT).await;
        addresses.map_err(|error| error.to_string())
    }

    /// Returns `None` if `address` is another way to reach this node.
    async fn greet(&self, address: SocketAddr) -> Result<Option<Introduction>, String> {
        let greeting = async {
            let peer = self.transport.probe(address).await?;
            if peer.node == self.id {
                return Ok(None);
            }
            let cluster_uuid = self.committed().uuid.clone();
            let greeting = Greeting { address: self.info.transport_address, cluster_uuid };
            let introduction = self.transport.send(&peer.node, greeting).await?;
            self.neighbours.note(peer.address);
            Ok(Some(introduction))
        };
        match timeout(GREETING_TIMEOUT, greeting).await {
            Ok(answer) => answer.map_err(|error: Error| format!("{address}: {error}")),
            Err(_) => Err(format!("{address} does not answer")),
        }
    }
}

fn warn_of_no_master(raft: &Raft, round: &Round) {
    let met = round.met.iter().map(|peer| format!("{} ({})", peer.info.name, peer.node));
    let needs = match raft.is_blank() {
        true => "a master to join, or the nodes of [cluster.initial_master_nodes]".to_owned(),
        false => {
            let voters: Vec<_> = raft.members().voters().iter().map(NodeId::to_string).collect();
            format!("a majority of the voters [{}]", voters.join(", "))
        }
    };
    tracing::warn!(needs, found = ?met.collect::<Vec<_>>(), problems = ?round.problems, "no master yet");
}
