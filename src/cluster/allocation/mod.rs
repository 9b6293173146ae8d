//! Decides which node holds which copy. The master runs this after every batch of tasks.
//!
//! A shard that has never started gets an empty primary. Any other has had writes acknowledged, so
//! its primary can only be an in-sync copy, opened on the node whose disk holds it.

mod nodes;
mod transitions;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

pub(super) use self::nodes::{node_joined, node_left};
use super::backoff;
use super::state::{ClusterState, ShardCopy, ShardRouting};
use crate::shard::ShardId;
use crate::transport::NodeId;

const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(20);
/// A copy that starts, but fails again this soon after its retry, has not recovered.
const PROBATION: Duration = Duration::from_secs(5);

/// Assigns every copy that can be assigned at the time `now`.
pub(super) fn allocate(state: &mut ClusterState, retries: &Retries, now: Instant) {
    match_replica_counts(state);
    let waiting: Vec<ShardId> = state
        .shards()
        .filter(|(id, shard)| shard.primary.placement().is_none() && retries.allows(id, shard, now))
        .map(|(id, _)| id)
        .collect();
    let mut loads = loads(state);
    for id in waiting {
        if let Some(shard) = state.shard_mut(&id)
            && let Some(node) = place_primary(shard, &loads)
        {
            shard.assign_primary(&node);
            *loads.entry(node).or_default() += 1;
        }
    }
}

/// Replicas stay unassigned: the cluster's only node already holds the primary.
fn match_replica_counts(state: &mut ClusterState) {
    for index in state.indices.values_mut() {
        let wanted = index.settings.number_of_replicas as usize;
        if index.shards.iter().all(|shard| shard.replicas.len() == wanted) {
            continue;
        }
        for shard in &mut Arc::make_mut(index).shards {
            shard.set_replica_count(wanted);
        }
    }
}

/// How many copies each node of the cluster holds.
fn loads(state: &ClusterState) -> BTreeMap<NodeId, usize> {
    let mut loads: BTreeMap<_, _> = state.nodes.keys().map(|node| (node.clone(), 0)).collect();
    let copies = state.shards().flat_map(|(_, shard)| shard.copies());
    for placement in copies.filter_map(ShardCopy::placement) {
        loads.entry(placement.node.clone()).and_modify(|load| *load += 1);
    }
    loads
}

fn place_primary(shard: &ShardRouting, loads: &BTreeMap<NodeId, usize>) -> Option<NodeId> {
    if shard.in_sync.is_empty() {
        let (node, _) = loads.iter().min_by_key(|(_, load)| **load)?;
        return Some(node.clone());
    }
    shard.in_sync.values().find(|node| loads.contains_key(*node)).cloned()
}

/// When each failed primary may be tried again.
///
/// The master keeps this to itself, since a pause can only be measured on one node's clock.
#[derive(Clone, Default)]
pub(super) struct Retries(BTreeMap<ShardId, Retry>);

#[derive(Clone, Copy)]
struct Retry {
    failed_term: u64,
    streak: u32,
    due: Instant,
}

impl Retry {
    fn following(last: Option<Retry>, shard: &ShardRouting, now: Instant) -> Option<Retry> {
        let recent = last.filter(|last| now < last.due + PROBATION);
        let Some(failures) = failures(shard) else {
            return recent;
        };
        if last.is_some_and(|last| last.failed_term == shard.primary_term) {
            return last;
        }
        let streak = failures.max(recent.map_or(0, |recent| recent.streak.saturating_add(1)));
        let due = now + backoff::pause_after(streak, LONGEST_RETRY_PAUSE);
        Some(Retry { failed_term: shard.primary_term, streak, due })
    }
}

impl Retries {
    /// Starts the pause of each failure that is new in `state`, and forgets the settled ones.
    pub fn update(&mut self, state: &ClusterState, now: Instant) {
        let retries = state.shards().filter_map(|(id, shard)| {
            let retry = Retry::following(self.0.get(&id).copied(), shard, now)?;
            Some((id, retry))
        });
        self.0 = retries.collect();
    }

    /// When the first pause ends that is still running at the time `now`.
    pub fn next_due(&self, now: Instant) -> Option<Instant> {
        self.0.values().map(|retry| retry.due).filter(|due| *due > now).min()
    }

    fn allows(&self, id: &ShardId, shard: &ShardRouting, now: Instant) -> bool {
        let has_waited =
            |retry: &Retry| retry.failed_term == shard.primary_term && retry.due <= now;
        failures(shard).is_none() || self.0.get(id).is_some_and(has_waited)
    }
}

fn failures(shard: &ShardRouting) -> Option<u32> {
    match &shard.primary {
        ShardCopy::Unassigned(vacancy) if vacancy.failures > 0 => Some(vacancy.failures),
        _ => None,
    }
}
