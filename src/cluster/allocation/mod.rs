//! Decides which node holds which copy. The master runs [`allocate`] after every batch of tasks.
//!
//! It is a plain function of the state and the master's timers, and goes through four steps:
//!
//! 1. `upkeep` gives each shard the number of replicas that its index wants.
//! 2. `placement` assigns the unassigned copies, primaries first.
//! 3. `moves` takes copies off the nodes where they may not remain,
//! 4. and then evens out the nodes' loads.
//!
//! The `deciders` say what is allowed, to these steps as to a user's `commands`, and `explain` puts
//! their objections into words. None of them can lose data, as a shard only ever changes by its
//! `transitions`.

mod commands;
mod deciders;
mod explain;
mod loads;
mod moves;
mod nodes;
mod placement;
#[cfg(test)]
mod tests;
mod timers;
mod transitions;
mod upkeep;

use std::sync::Arc;

pub(crate) use self::commands::{Command, Reroute};
use self::deciders::Deciders;
pub(crate) use self::deciders::{Objection, Verdict};
pub(crate) use self::explain::{Explanation, NodeVerdict, Prospect};
use self::loads::Loads;
pub(super) use self::nodes::{node_joined, node_left};
pub(super) use self::timers::Retries;
use super::{ClusterState, IndexState, ShardRouting};
use crate::platform::clock::Instant;

/// Makes every change that is due at the time `now`.
pub(super) fn allocate(state: &mut ClusterState, timers: &Retries, now: Instant) {
    upkeep::match_replica_counts(state);
    upkeep::end_delays(state, timers, now);
    upkeep::prune_in_sync(state);

    let mut deciders = Deciders::new(state);
    deciders.unproven = timers.unproven_nodes(state, now);
    let mut round = Round { deciders, timers, now };
    let mut indices: Vec<_> = state.indices.values().cloned().map(IndexPlan::new).collect();
    indices.iter_mut().for_each(|plan| round.place_primaries(plan));
    indices.iter_mut().for_each(|plan| round.place_replicas(plan));
    indices.iter_mut().for_each(|plan| round.evict(plan));
    if indices.iter().all(|plan| moves::is_at_rest(&plan.index)) {
        indices.iter_mut().for_each(|plan| round.balance(plan));
    }
    for (index, plan) in state.indices.values_mut().zip(indices) {
        *index = plan.index;
    }
}

/// One run of the allocator.
struct Round<'a> {
    deciders: Deciders<'a>,
    timers: &'a Retries,
    now: Instant,
}

/// An index as this round has changed it so far.
struct IndexPlan {
    index: Arc<IndexState>,
    /// Of this index alone.
    loads: Loads,
}

impl IndexPlan {
    fn new(index: Arc<IndexState>) -> IndexPlan {
        IndexPlan { loads: Loads::of(&index.shards), index }
    }
}

impl Round<'_> {
    /// Changes a shard, and keeps the loads true.
    fn change(
        &mut self,
        plan: &mut IndexPlan,
        number: usize,
        change: impl FnOnce(&mut ShardRouting),
    ) {
        let shard = &mut Arc::make_mut(&mut plan.index).shards[number];
        plan.loads.remove(shard);
        self.deciders.loads.remove(shard);
        change(shard);
        plan.loads.add(shard);
        self.deciders.loads.add(shard);
    }
}
