//! The changes to a shard that choose no node.

use std::sync::Arc;

use super::deciders::against_filters;
use super::nodes::change_shards;
use super::timers::Retries;
use crate::cluster::{ClusterState, ShardCopy, ShardRouting};
use crate::platform::clock::Instant;

pub(super) fn match_replica_counts(state: &mut ClusterState) {
    let ClusterState { indices, nodes, settings, .. } = state;
    for index in indices.values_mut() {
        if let Some(range) = index.settings.auto_expand_replicas {
            let eligible = nodes.iter().filter(|(id, node)| {
                node.holds_data()
                    && against_filters(settings, &index.settings, id, node).next().is_none()
            });
            // A filter that matches no node is no reason to throw copies away.
            let replicas = (eligible.count() as u32).checked_sub(1);
            let replicas = replicas.map(|count| count.clamp(range.fewest, range.most));
            if let Some(count) =
                replicas.filter(|count| *count != index.settings.number_of_replicas)
            {
                let expanded = index.settings.with_replicas(count);
                Arc::make_mut(index).settings = Arc::new(expanded);
            }
        }
        let replicas = index.settings.number_of_replicas as usize;
        if index.shards.iter().any(|shard| shard.wanted_copies() != replicas + 1) {
            for shard in &mut Arc::make_mut(index).shards {
                shard.set_replica_count(replicas);
            }
        }
    }
}

/// Lets the replicas that have waited long enough for their nodes go elsewhere.
pub(super) fn end_delays(state: &mut ClusterState, timers: &Retries, now: Instant) {
    for index in state.indices.values_mut() {
        let delay = index.settings.node_left_delay;
        let has_waited = |copy: &ShardCopy| {
            let delayed = copy.unassigned().filter(|vacancy| vacancy.delayed);
            delayed.is_some_and(|vacancy| timers.time_waited(vacancy, now) >= delay)
        };
        if !index.shards.iter().flat_map(ShardRouting::copies).any(has_waited) {
            continue;
        }
        for copy in Arc::make_mut(index).shards.iter_mut().flat_map(ShardRouting::copies_mut) {
            if has_waited(copy)
                && let ShardCopy::Unassigned(vacancy) = copy
            {
                vacancy.delayed = false;
            }
        }
    }
}

pub(super) fn prune_in_sync(state: &mut ClusterState) {
    change_shards(state, ShardRouting::has_spare_entries, ShardRouting::prune_spare_entries);
}
