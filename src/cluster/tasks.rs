//! The changes that nodes ask for by themselves: joining, and reports about their copies.
//!
//! A report may arrive late or twice, so it names its [`Assignment`], and changes nothing once the
//! master has moved on from that.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::MasterTask;
use super::state::{
    ClusterState, NodeInfo, Placement, ShardCopy, ShardRouting, Vacancy, VacancyReason,
};
use crate::error::Result;
use crate::platform::random;
use crate::shard::ShardId;
use crate::transport::NodeId;

/// The first change that a newly elected master makes.
pub(super) fn take_office(state: &mut ClusterState, id: &NodeId, node: &NodeInfo) {
    state.uuid.get_or_insert_with(|| random::uuid().into());
    state.master = Some(id.clone());
    join(state, id, node);
}

/// The copies of a node's earlier run ended with that run. They are unassigned in the very change
/// that admits the node, so no state in which it is ready calls them started.
fn join(state: &mut ClusterState, id: &NodeId, node: &NodeInfo) {
    let earlier = state.nodes.insert(id.clone(), node.clone());
    if earlier.is_some_and(|earlier| earlier.incarnation == node.incarnation) {
        return;
    }
    let vacated = ShardCopy::Unassigned(Vacancy::new(VacancyReason::NodeRestarted));
    for index in state.indices.values_mut() {
        for shard in &mut Arc::make_mut(index).shards {
            let was_here = match shard.primary.placement() {
                Some(placement) => placement.node == *id,
                // A failed copy is tried at once: the restart may have been the repair.
                None => shard.in_sync.values().any(|holder| holder == id),
            };
            if was_here {
                shard.primary = vacated.clone();
            }
        }
    }
}

/// Changes nothing, so its answer only shows that the tasks before it are done.
#[derive(Serialize, Deserialize)]
pub(super) struct Barrier;

impl MasterTask for Barrier {
    const NAME: &'static str = "cluster/barrier";

    fn apply(self, _: &mut ClusterState) -> Result<()> {
        Ok(())
    }
}

/// One occasion on which the master gave a copy to a node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Assignment {
    pub shard: ShardId,
    pub placement: Placement,
    pub primary_term: u64,
}

impl Assignment {
    pub fn of_primary(id: ShardId, shard: &ShardRouting) -> Option<Assignment> {
        let placement = shard.primary.placement()?.clone();
        Some(Assignment { shard: id, placement, primary_term: shard.primary_term })
    }

    /// The shard, if this is still its primary's assignment.
    fn find_in<'a>(&self, state: &'a mut ClusterState) -> Option<&'a mut ShardRouting> {
        state.shard_mut(&self.shard).filter(|shard| {
            shard.primary_term == self.primary_term
                && shard.primary.placement() == Some(&self.placement)
        })
    }
}

/// The copy is on its node's disk, and ready to serve.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CopyStarted(pub Assignment);

impl MasterTask for CopyStarted {
    const NAME: &'static str = "cluster/copy_started";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        if let Some(shard) = self.0.find_in(state) {
            let placement = self.0.placement;
            shard.in_sync.insert(placement.copy.clone(), placement.node.clone());
            shard.primary = ShardCopy::Started(placement);
        }
        Ok(())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CopyFailed {
    pub assignment: Assignment,
    pub reason: String,
}

impl MasterTask for CopyFailed {
    const NAME: &'static str = "cluster/copy_failed";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        // The copy stays in sync: its files are all there is of the acknowledged writes.
        if let Some(shard) = self.assignment.find_in(state) {
            let earlier = shard.primary.vacancy().map_or(0, |vacancy| vacancy.failures);
            shard.primary = ShardCopy::Unassigned(Vacancy {
                failures: earlier.saturating_add(1),
                details: Some(self.reason),
                ..Vacancy::new(VacancyReason::Failed)
            });
        }
        Ok(())
    }
}
