//! The changes to allocation that a user orders by hand.
//!
//! A command obeys filters and awareness, or the allocator would undo it at once. It overrides
//! `cluster.routing.allocation.enable` and the limits on concurrent recoveries.

use serde::{Deserialize, Serialize};

use super::deciders::{Deciders, Need, Objection, Seeker, Verdict};
use super::nodes::change_shards;
use crate::cluster::MasterTask;
use crate::cluster::{ClusterState, ShardCopy, ShardRouting, Vacancy, VacancyReason};
use crate::error::{Error, Result};
use crate::shard::ShardId;
use crate::transport::NodeId;

/// Nodes are given by name or by id.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Command {
    Move {
        index: String,
        shard: u32,
        from_node: String,
        to_node: String,
    },
    Cancel {
        index: String,
        shard: u32,
        node: String,
        #[serde(default)]
        allow_primary: bool,
    },
    AllocateReplica {
        index: String,
        shard: u32,
        node: String,
    },
    AllocateStalePrimary {
        index: String,
        shard: u32,
        node: String,
        #[serde(default)]
        accept_data_loss: bool,
    },
    AllocateEmptyPrimary {
        index: String,
        shard: u32,
        node: String,
        #[serde(default)]
        accept_data_loss: bool,
    },
}

/// Carries out all of its commands, in their order, or none.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reroute {
    pub commands: Vec<Command>,
    /// Ends the pauses that follow failures.
    pub retry_failed: bool,
}

impl MasterTask for Reroute {
    const NAME: &'static str = "cluster/reroute";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        if self.retry_failed {
            forgive_failures(state);
        }
        self.commands.iter().try_for_each(|command| command.apply(state))
    }
}

fn forgive_failures(state: &mut ClusterState) {
    let has_failed = |shard: &ShardRouting| {
        let mut unassigned = shard.copies().filter_map(ShardCopy::unassigned);
        shard.failed_move.is_some() || unassigned.any(|vacancy| vacancy.failures > 0)
    };
    change_shards(state, has_failed, |shard| {
        shard.failed_move = None;
        for copy in shard.copies_mut() {
            if let ShardCopy::Unassigned(vacancy) = copy {
                vacancy.failures = 0;
            }
        }
    });
}

impl Command {
    /// As the REST API spells it.
    pub fn name(&self) -> &'static str {
        match self {
            Command::Move { .. } => "move",
            Command::Cancel { .. } => "cancel",
            Command::AllocateReplica { .. } => "allocate_replica",
            Command::AllocateStalePrimary { .. } => "allocate_stale_primary",
            Command::AllocateEmptyPrimary { .. } => "allocate_empty_primary",
        }
    }

    /// The shard, and the node that gets or loses a copy of it.
    pub fn resolve(&self, state: &ClusterState) -> Result<(ShardId, NodeId)> {
        let (index, number, node) = self.parts();
        let index = state.indices.get(index).ok_or_else(|| Error::index_not_found(index))?;
        if number >= index.settings.number_of_shards {
            return Err(self.refusal("the index has no such shard"));
        }
        Ok((index.shard_id(number), state.find_node(node)?.clone()))
    }

    /// Leaves `state` as it was after an error.
    pub fn apply(&self, state: &mut ClusterState) -> Result<()> {
        let (id, node) = self.resolve(state)?;
        let mut shard = state.shard(&id).expect("it was just resolved").clone();
        let done = match self {
            Command::Move { from_node, .. } => {
                let source = state.find_node(from_node)?;
                self.check(state, &shard, Need::MoveFrom(source), &node)?;
                move_copy(&mut shard, source, &node)
            }
            Command::Cancel { allow_primary, .. } => cancel(&mut shard, &node, *allow_primary),
            Command::AllocateReplica { .. } => {
                self.check(state, &shard, Need::Replica, &node)?;
                let position = shard.replicas.iter().position(|copy| copy.placement().is_none());
                let position = position.ok_or("all of its replicas are assigned");
                position.map(|position| shard.assign_replica(position, &node))
            }
            _ if !state.nodes[&node].holds_data() => Err("the node lacks the data role"),
            Command::AllocateStalePrimary { accept_data_loss, .. }
            | Command::AllocateEmptyPrimary { accept_data_loss, .. } => {
                let from_disk = matches!(self, Command::AllocateStalePrimary { .. });
                let may_force = check_forcing(&shard, *accept_data_loss);
                may_force.map(|()| shard.force_primary(&node, from_disk))
            }
        };
        done.map_err(|problem| self.refusal(problem))?;
        *state.shard_mut(&id).expect("it was just resolved") = shard;
        Ok(())
    }

    pub fn refusal(&self, problem: &str) -> Error {
        let (name, (index, number, node)) = (self.name(), self.parts());
        Error::illegal_argument(format!(
            "[{name}] of shard [{index}][{number}] on node [{node}] is refused: {problem}"
        ))
    }

    fn check(
        &self,
        state: &ClusterState,
        shard: &ShardRouting,
        need: Need<'_>,
        node: &NodeId,
    ) -> Result<()> {
        let seeker = Seeker { settings: &state.indices[self.parts().0].settings, shard, need };
        let objections = Deciders::new(state).against_going(seeker, node);
        let binding = objections.iter().find(|objection| {
            objection.verdict() == Verdict::No && !matches!(objection, Objection::Disabled)
        });
        binding.map_or(Ok(()), |objection| Err(self.refusal(&objection.to_string())))
    }

    fn parts(&self) -> (&str, u32, &str) {
        match self {
            Command::Move { index, shard, to_node: node, .. }
            | Command::Cancel { index, shard, node, .. }
            | Command::AllocateReplica { index, shard, node }
            | Command::AllocateStalePrimary { index, shard, node, .. }
            | Command::AllocateEmptyPrimary { index, shard, node, .. } => (index, *shard, node),
        }
    }
}

fn move_copy(
    shard: &mut ShardRouting,
    source: &NodeId,
    target: &NodeId,
) -> Result<(), &'static str> {
    let Some(ShardCopy::Started(placement)) = shard.copy_on(source).cloned() else {
        return Err("[from_node] has no started copy of the shard");
    };
    if shard.relocation_of(&placement.copy).is_some() {
        return Err("the copy is moving already");
    }
    shard.relocate(&placement.copy, target);
    Ok(())
}

fn cancel(
    shard: &mut ShardRouting,
    node: &NodeId,
    allow_primary: bool,
) -> Result<(), &'static str> {
    let placement = shard.copy_on(node).and_then(ShardCopy::placement).cloned();
    let copy = placement.ok_or("the node has no copy of the shard")?.copy;
    if shard.primary.is(&copy) && !allow_primary {
        return Err("that copy is the primary, and [allow_primary] is not true");
    }
    shard.vacate(&copy, Vacancy::new(VacancyReason::Cancelled));
    Ok(())
}

fn check_forcing(shard: &ShardRouting, accept_data_loss: bool) -> Result<(), &'static str> {
    // One that keeps failing is assigned again and again, and that must not get in the user's way.
    if shard.active_primary().is_some() || shard.is_opening() {
        return Err("the primary is assigned already");
    }
    if !accept_data_loss {
        return Err("acknowledged writes may be lost for good, so [accept_data_loss] must be true");
    }
    Ok(())
}

impl ClusterState {
    pub fn find_node(&self, name_or_id: &str) -> Result<&NodeId> {
        let mut found = (self.nodes.iter())
            .filter(|(id, node)| id.as_str() == name_or_id || node.name == name_or_id);
        let problem = match (found.next(), found.next()) {
            (Some((id, _)), None) => return Ok(id),
            (None, _) => "no node of the cluster has that name or id",
            _ => "several nodes have that name, so give its id",
        };
        Err(Error::illegal_argument(format!("failed to resolve [{name_or_id}]: {problem}")))
    }
}
