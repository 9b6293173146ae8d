//! What becomes of a node's copies when it leaves, and when it is back.

use std::sync::Arc;

use crate::cluster::{ClusterState, ShardCopy, ShardRouting, Vacancy, VacancyReason};
use crate::transport::NodeId;

/// Ends every assignment to `node`, which has left, or is about to join as a new incarnation.
pub(in crate::cluster) fn node_left(state: &mut ClusterState, node: &NodeId) {
    let vacancy = Vacancy {
        delayed: true,
        details: Some(format!("node_left [{node}]")),
        ..Vacancy::new(VacancyReason::NodeLeft)
    };
    let is_affected =
        |shard: &ShardRouting| shard.copy_on(node).is_some() || has_failed_on(shard, node);
    change_shards(state, is_affected, |shard| {
        // The primary often notices a dead node first, and reports its replica as failed.
        for copy in shard.copies_mut() {
            if let ShardCopy::Unassigned(failed) = copy
                && failed.has_failed_on(node)
            {
                *failed = Vacancy { last: failed.last.take(), ..vacancy.clone() };
            }
        }
        if let Some(placement) = shard.copy_on(node).and_then(ShardCopy::placement).cloned() {
            shard.vacate(&placement.copy, vacancy.clone());
        }
    });
}

/// Tries at once the failed primaries that `node` could open: its return may be the repair.
pub(in crate::cluster) fn node_joined(state: &mut ClusterState, node: &NodeId) {
    let could_open =
        |shard: &ShardRouting| shard.primary.placement().is_none() && shard.is_in_sync_on(node);
    change_shards(state, could_open, |shard| {
        if let ShardCopy::Unassigned(vacancy) = &mut shard.primary {
            vacancy.failures = 0;
        }
    });
}

fn has_failed_on(shard: &ShardRouting, node: &NodeId) -> bool {
    shard.copies().filter_map(ShardCopy::unassigned).any(|vacancy| vacancy.has_failed_on(node))
}

/// Leaves the indices without an affected shard shared with the previous state.
pub(super) fn change_shards(
    state: &mut ClusterState,
    is_affected: impl Fn(&ShardRouting) -> bool,
    mut change: impl FnMut(&mut ShardRouting),
) {
    for index in state.indices.values_mut().filter(|index| index.shards.iter().any(&is_affected)) {
        let shards = Arc::make_mut(index).shards.iter_mut();
        shards.filter(|shard| is_affected(shard)).for_each(&mut change);
    }
}
