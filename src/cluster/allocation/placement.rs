//! Finds a node for each unassigned copy.
//!
//! A copy goes to the best node that could take it, and waits if that node is only busy: settling
//! for a worse one would cost a second recovery later, to restore the balance.

use std::cmp::Reverse;

use super::deciders::{Need, Seeker, Verdict};
use super::{IndexPlan, Round};
use crate::cluster::{ShardCopy, Vacancy};
use crate::transport::NodeId;

/// One failure may be chance, and the node still has most of the copy.
const FAILURES_BEFORE_MOVING_ON: u32 = 2;

impl<'a> Round<'a> {
    pub(super) fn place_primaries(&mut self, plan: &mut IndexPlan) {
        for number in 0..plan.index.shards.len() {
            if let Some(vacancy) = plan.index.shards[number].primary.unassigned()
                && let Some(node) = self.choose(plan, number, Need::Primary, Some(vacancy))
            {
                self.change(plan, number, |shard| shard.assign_primary(node));
            }
        }
    }

    pub(super) fn place_replicas(&mut self, plan: &mut IndexPlan) {
        for number in 0..plan.index.shards.len() {
            for position in 0..plan.index.shards[number].replicas.len() {
                let shard = &plan.index.shards[number];
                // With far more replicas than nodes, asking for each would take quadratic time.
                let is_full =
                    || self.deciders.data_nodes().all(|node| shard.copy_on(node).is_some());
                let Some(vacancy) = shard.replicas[position].unassigned() else { continue };
                if shard.active_primary().is_none() || is_full() {
                    break;
                }
                if vacancy.delayed
                    && !self.deciders.data_nodes().any(|node| vacancy.is_left_by(node))
                {
                    continue;
                }
                match self.choose(plan, number, Need::Replica, Some(vacancy)) {
                    Some(node) => {
                        self.change(plan, number, |shard| shard.assign_replica(position, node))
                    }
                    // Those that follow would fare no better, unless a node has their files.
                    None if shard.replicas[position..].iter().all(has_no_past) => break,
                    None => {}
                }
            }
        }
    }

    /// The node that a copy goes to now, if any. `past` tells how its last assignment ended.
    pub(super) fn choose(
        &self,
        plan: &IndexPlan,
        number: usize,
        need: Need<'_>,
        past: Option<&Vacancy>,
    ) -> Option<&'a NodeId> {
        if past.is_some_and(|past| self.timers.is_pausing(past, self.now)) {
            return None;
        }
        let shard = &plan.index.shards[number];
        let seeker = Seeker { settings: &plan.index.settings, shard, need };
        let candidates = (self.deciders.data_nodes())
            .map(|node| (node, self.deciders.verdict(seeker, node)))
            .filter(|(_, verdict)| *verdict != Verdict::No);
        let last = past.and_then(Vacancy::last_node);
        let streak = past.map_or(0, |past| self.timers.streak(past));

        let (node, verdict) = if streak >= FAILURES_BEFORE_MOVING_ON {
            // Each node gets its turn, so that two bad ones can't keep the copy between them.
            candidates.min_by_key(|(node, _)| (Some(*node) <= last, *node))?
        } else {
            candidates.min_by_key(|&(node, verdict)| {
                let (own, total) = (plan.loads.on(node), self.deciders.loads.on(node));
                let has_files = (Some(node) == last, shard.is_in_sync_on(node));
                // New primaries go where there are few. A replica goes where the index's other
                // replicas can't, and else where there are many primaries.
                let (primaries, barred) = match need {
                    Need::Primary => (total.primaries, 0),
                    _ => (0, own.barred),
                };
                let balance = (own.copies, Reverse(barred), total.copies, primaries);
                (Reverse(has_files), balance, Reverse(total.primaries), verdict)
            })?
        };
        (verdict == Verdict::Yes).then_some(node)
    }
}

fn has_no_past(copy: &ShardCopy) -> bool {
    copy.unassigned().is_some_and(|vacancy| vacancy.last.is_none())
}
