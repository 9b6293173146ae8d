//! Moves started copies: off the nodes where they may not remain, and then for balance.
//!
//! Balancing always ends. Take the sum of the squares of each index's copies on each node, and the
//! sum of the squares of the nodes' totals. Every move lowers the first sum, or keeps it and lowers
//! the second. A move counts from its start, and breaks no rule that would force another. Where no
//! rule is in the way, it ends with every index, and the totals, even to within one copy.

use super::deciders::{Need, Seeker, Verdict};
use super::{IndexPlan, Round};
use crate::cluster::{IndexState, Placement, ShardCopy, ShardRouting};
use crate::shard::CopyId;
use crate::transport::NodeId;

/// How many copies a node holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Weight {
    pub of_index: usize,
    pub total: usize,
}

impl Weight {
    /// Whether moving one of the index's copies from here to `other` improves the balance.
    pub fn outweighs(self, other: Weight) -> bool {
        self.of_index > other.of_index + 1
            || self.of_index > other.of_index && self.total > other.total + 1
    }
}

/// Whether no copy is about to start or to return, which would change the balance anyway. One that
/// has failed may never start.
pub(super) fn is_at_rest(index: &IndexState) -> bool {
    index.shards.iter().flat_map(ShardRouting::listed_copies).all(|copy| match copy {
        ShardCopy::Unassigned(vacancy) => !vacancy.delayed,
        ShardCopy::Initializing(_, vacancy) => vacancy.failures > 0,
        ShardCopy::Started(_) => true,
    })
}

impl<'a> Round<'a> {
    pub(super) fn evict(&mut self, plan: &mut IndexPlan) {
        for number in 0..plan.index.shards.len() {
            let (settings, shard) = (&plan.index.settings, &plan.index.shards[number]);
            // Replicas first: they move without a hand-over.
            let eviction =
                self.movable(shard).rev().find_map(|Placement { node, copy, .. }| {
                    if self.deciders.against_staying(settings, shard, node).is_empty() {
                        return None;
                    }
                    let past = shard.failed_move.as_ref();
                    Some((copy.clone(), self.choose(plan, number, Need::MoveFrom(node), past)?))
                });
            if let Some((copy, target)) = eviction {
                self.change(plan, number, |shard| shard.relocate(&copy, target));
            }
        }
    }

    pub(super) fn balance(&mut self, plan: &mut IndexPlan) {
        while self.deciders.loads.relocations < self.deciders.settings.concurrent_rebalances
            && let Some((number, copy, target)) = self.best_move(plan)
        {
            self.change(plan, number, |shard| shard.relocate(&copy, target));
        }
    }

    /// From the heaviest node that can give a copy, to the lightest that can take it.
    fn best_move(&self, plan: &IndexPlan) -> Option<(usize, CopyId, &'a NodeId)> {
        let weigh = |node| {
            let total = self.deciders.loads.on(node).copies;
            (Weight { of_index: plan.loads.on(node).copies, total }, node)
        };
        let mut nodes: Vec<_> = self.deciders.data_nodes().map(weigh).collect();
        nodes.sort();
        let sources = nodes.iter().rev().take_while(|(weight, _)| weight.of_index > 0);
        let mut pairs = sources.flat_map(|&(heavy, source)| {
            let lighter = nodes.iter().filter(move |(light, _)| heavy.outweighs(*light));
            lighter.map(move |&(_, target)| (source, target))
        });
        pairs.find_map(|(source, target)| {
            let (number, copy) = self.copy_to_move(&plan.index, source, target)?;
            Some((number, copy.clone(), target))
        })
    }

    /// A primary if that spreads the primaries too, and otherwise a replica, if there is a choice.
    fn copy_to_move<'b>(
        &self,
        index: &'b IndexState,
        source: &NodeId,
        target: &NodeId,
    ) -> Option<(usize, &'b CopyId)> {
        let (loads, movable) = (&self.deciders.loads, self.deciders.settings.movable);
        let wants_primary = loads.on(source).primaries > loads.on(target).primaries + 1;
        let candidates = index.shards.iter().enumerate().filter_map(|(number, shard)| {
            let placement = self.movable(shard).find(|placement| placement.node == *source)?;
            let is_primary = shard.primary.is(&placement.copy);
            let seeker = Seeker { settings: &index.settings, shard, need: Need::MoveFrom(source) };
            let may_move =
                movable.allows(is_primary) && self.deciders.verdict(seeker, target) == Verdict::Yes;
            may_move.then_some((is_primary != wants_primary, number, &placement.copy))
        });
        candidates.min().map(|(_, number, copy)| (number, copy))
    }

    /// The copies that could begin to move now. A shard moves one at a time.
    fn movable<'b>(
        &self,
        shard: &'b ShardRouting,
    ) -> impl DoubleEndedIterator<Item = &'b Placement> + use<'b> {
        let is_free = shard.replicas.iter().all(|replica| replica.replaces().is_none())
            && !shard.failed_move.iter().any(|failed| self.timers.is_pausing(failed, self.now));
        shard.copies().filter_map(move |copy| match copy {
            ShardCopy::Started(placement) if is_free => Some(placement),
            _ => None,
        })
    }
}
