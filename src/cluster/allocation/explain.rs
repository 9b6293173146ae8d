//! Says in plain words why a copy is where it is, or nowhere.
//!
//! It asks the same deciders as the allocator, and needs only the state, so any node can answer.

use super::deciders::{Deciders, Need, Objection, Seeker, Verdict};
use super::loads::Loads;
use super::moves::{self, Weight};
use crate::cluster::{ClusterState, IndexState, ShardCopy, ShardRouting, Vacancy};
use crate::transport::NodeId;

pub(crate) struct Explanation<'a> {
    pub prospect: Prospect<'a>,
    pub summary: String,
    /// The data nodes that the copy might go to.
    pub nodes: Vec<NodeVerdict<'a>>,
}

/// What will happen to a copy.
pub(crate) enum Prospect<'a> {
    /// It is unassigned, and this is the best that any node offers.
    Assignment(Verdict),
    /// It waits for its node to return.
    Delayed,
    /// It is a primary, and no in-sync copy is within reach.
    Lost,
    /// It is initializing or moving.
    UnderWay,
    /// It must leave its node.
    Eviction { objections: Vec<Objection<'a>>, can_move: Verdict },
    /// It may stay, but might move for balance.
    Balance { is_allowed: Verdict, can_move: Verdict },
}

pub(crate) struct NodeVerdict<'a> {
    pub node: &'a NodeId,
    pub verdict: Verdict,
    pub objections: Vec<Objection<'a>>,
    /// Whether it could take the copy, but with no gain in balance.
    pub is_no_better: bool,
}

impl<'a> Explanation<'a> {
    /// `copy` is one of the listed copies of `shard`.
    pub fn of(
        state: &'a ClusterState,
        index: &'a IndexState,
        shard: &'a ShardRouting,
        copy: &'a ShardCopy,
    ) -> Explanation<'a> {
        let is_primary = std::ptr::eq(copy, &shard.primary);
        let case = Case { state, index, shard, is_primary, deciders: Deciders::new(state) };
        let under_way = |summary: &str| Explanation {
            prospect: Prospect::UnderWay,
            summary: summary.to_owned(),
            nodes: Vec::new(),
        };
        match copy {
            ShardCopy::Unassigned(vacancy) => case.unassigned(vacancy),
            ShardCopy::Initializing(..) => {
                under_way("Its node is creating or recovering the copy.")
            }
            ShardCopy::Started(placement) if shard.relocation_of(&placement.copy).is_some() => {
                under_way("The copy is moving to another node, and serves until it has arrived.")
            }
            ShardCopy::Started(placement) => case.started(&placement.node),
        }
    }
}

struct Case<'a> {
    state: &'a ClusterState,
    index: &'a IndexState,
    shard: &'a ShardRouting,
    is_primary: bool,
    deciders: Deciders<'a>,
}

impl<'a> Case<'a> {
    fn unassigned(&self, vacancy: &Vacancy) -> Explanation<'a> {
        let nodes = self.ask_nodes(if self.is_primary { Need::Primary } else { Need::Replica });
        let best = best(&nodes);
        let absent = vacancy.last_node().filter(|node| !self.state.nodes.contains_key(*node));
        let (prospect, summary) = match (best, absent) {
            (Verdict::No, _) if self.is_primary && !self.shard.in_sync.is_empty() => {
                let holders: Vec<_> = self.shard.in_sync.values().map(NodeId::as_str).collect();
                let summary = format!(
                    "Only the nodes [{}] have every acknowledged write, and none of them is a data \
                     node of the cluster now. The shard recovers by itself when one returns. If \
                     they are gone for good, [allocate_stale_primary] or [allocate_empty_primary] \
                     of [_cluster/reroute] go on without the writes that only they had.",
                    holders.join(", ")
                );
                (Prospect::Lost, summary)
            }
            (Verdict::Yes | Verdict::Throttled, Some(node))
                if vacancy.delayed && !self.is_primary =>
            {
                let summary = format!(
                    "Its node [{node}] has left. The replica waits for it to return until \
                     [index.unassigned.node_left.delayed_timeout] is over, and is then rebuilt on \
                     another node."
                );
                (Prospect::Delayed, summary)
            }
            (Verdict::No, _) => (
                Prospect::Assignment(best),
                format!("No node may take the copy. {}", self.reasons(&nodes)),
            ),
            _ if vacancy.failures > 0 => {
                (Prospect::Assignment(Verdict::Throttled), failure(vacancy))
            }
            _ => {
                let summary = "The copy will be assigned when its turn comes, with no help needed.";
                (Prospect::Assignment(Verdict::Throttled), summary.to_owned())
            }
        };
        Explanation { prospect, summary, nodes }
    }

    fn started(&self, node: &'a NodeId) -> Explanation<'a> {
        let nodes = self.ask_nodes(Need::MoveFrom(node));
        let objections = self.deciders.against_staying(&self.index.settings, self.shard, node);
        let Some(objection) = objections.first() else {
            return self.balanced(node, nodes);
        };
        let can_move = best(&nodes);
        let outlook = match can_move {
            Verdict::No => {
                format!("It stays, as no other node may take it. {}", self.reasons(&nodes))
            }
            _ => self.next_move(),
        };
        let summary = format!("The copy should leave its node: {objection}. {outlook}");
        Explanation { prospect: Prospect::Eviction { objections, can_move }, summary, nodes }
    }

    fn balanced(&self, node: &NodeId, mut nodes: Vec<NodeVerdict<'a>>) -> Explanation<'a> {
        let (settings, loads) = (self.deciders.settings, &self.deciders.loads);
        let own = Loads::of(&self.index.shards);
        let weigh = |node| Weight { of_index: own.on(node).copies, total: loads.on(node).copies };
        for other in nodes.iter_mut().filter(|other| other.verdict != Verdict::No) {
            other.is_no_better = !weigh(node).outweighs(weigh(other.node));
        }
        let can_move = best(&nodes);
        let (is_allowed, outlook) = if !settings.movable.allows(self.is_primary) {
            (Verdict::No, "[cluster.routing.rebalance.enable] keeps it from moving.".to_owned())
        } else if !self.state.indices.values().all(|index| moves::is_at_rest(index)) {
            let outlook = "Balancing waits until no copy is starting, or waiting for its node.";
            (Verdict::Throttled, outlook.to_owned())
        } else if can_move == Verdict::No {
            let outlook = "No move to a node that may take it would improve the balance.";
            (Verdict::Yes, outlook.to_owned())
        } else {
            (
                Verdict::Yes,
                format!("Another node would be better for balance. {}", self.next_move()),
            )
        };
        let prospect = Prospect::Balance { is_allowed, can_move: can_move.max(is_allowed) };
        Explanation {
            prospect,
            summary: format!("The copy may stay on its node. {outlook}"),
            nodes,
        }
    }

    fn next_move(&self) -> String {
        let waiting = || "It waits for its turn among the recoveries and moves.".to_owned();
        self.shard.failed_move.as_ref().map_or_else(waiting, failure)
    }

    fn ask_nodes(&self, need: Need<'a>) -> Vec<NodeVerdict<'a>> {
        let seeker = Seeker { settings: &self.index.settings, shard: self.shard, need };
        let others = self.deciders.data_nodes().filter(|node| need != Need::MoveFrom(node));
        let verdicts = others.map(|node| {
            let objections = self.deciders.against_going(seeker, node);
            NodeVerdict { node, verdict: Verdict::of(&objections), objections, is_no_better: false }
        });
        verdicts.collect()
    }

    /// The first reason of each node.
    fn reasons(&self, nodes: &[NodeVerdict<'_>]) -> String {
        if nodes.is_empty() {
            return "The cluster needs another data node.".to_owned();
        }
        let reasons = nodes.iter().filter_map(|NodeVerdict { node, objections, .. }| {
            Some(format!("[{}]: {}.", self.state.nodes[*node].name, objections.first()?))
        });
        reasons.collect::<Vec<_>>().join(" ")
    }
}

fn best(nodes: &[NodeVerdict<'_>]) -> Verdict {
    let better = nodes.iter().filter(|node| !node.is_no_better);
    better.map(|node| node.verdict).min().unwrap_or(Verdict::No)
}

fn failure(vacancy: &Vacancy) -> String {
    format!(
        "Attempt [{}] failed: {}. It is tried again after a pause, for as long as it takes.",
        vacancy.failures,
        vacancy.details.as_deref().unwrap_or_default()
    )
}
