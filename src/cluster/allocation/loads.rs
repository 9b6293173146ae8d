//! How much each node holds and does. A copy that is moving counts where it is going.

use std::collections::BTreeMap;

use crate::cluster::{ShardCopy, ShardRouting};
use crate::transport::NodeId;

#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub copies: usize,
    pub primaries: usize,
    /// Recoveries to this node.
    pub incoming: usize,
    /// Recoveries from its primaries.
    pub outgoing: usize,
    /// Unassigned replicas that it can't take, as it has a copy of their shard.
    pub barred: usize,
}

#[derive(Default)]
pub(super) struct Loads {
    by_node: BTreeMap<NodeId, Load>,
    pub relocations: usize,
}

impl Loads {
    pub fn of<'a>(shards: impl IntoIterator<Item = &'a ShardRouting>) -> Loads {
        let mut loads = Loads::default();
        shards.into_iter().for_each(|shard| loads.add(shard));
        loads
    }

    pub fn on(&self, node: &NodeId) -> Load {
        self.by_node.get(node).copied().unwrap_or_default()
    }

    pub fn add(&mut self, shard: &ShardRouting) {
        self.count(shard, |count, amount| *count += amount);
    }

    pub fn remove(&mut self, shard: &ShardRouting) {
        self.count(shard, |count, amount| *count -= amount);
    }

    fn count(&mut self, shard: &ShardRouting, adjust: fn(&mut usize, usize)) {
        let unassigned = shard.replicas.iter().filter_map(ShardCopy::unassigned).count();
        for (position, node) in shard.destinations() {
            let load = self.by_node.entry(node.clone()).or_default();
            adjust(&mut load.copies, 1);
            adjust(&mut load.primaries, (position == 0).into());
            adjust(&mut load.barred, unassigned);
        }
        for replica in &shard.replicas {
            if let ShardCopy::Initializing(target, _) = replica
                && let Some(source) = shard.primary.node()
            {
                adjust(&mut self.by_node.entry(target.node.clone()).or_default().incoming, 1);
                adjust(&mut self.by_node.entry(source.clone()).or_default().outgoing, 1);
                adjust(&mut self.relocations, target.replaces.is_some().into());
            }
        }
    }
}

impl ShardRouting {
    /// The node of each assigned copy once relocations are over, with its position among the
    /// listed copies.
    pub(super) fn destinations(&self) -> impl Iterator<Item = (usize, &NodeId)> {
        self.listed_copies().enumerate().filter_map(|(position, copy)| {
            let placement = copy.placement()?;
            Some((position, &self.relocation_of(&placement.copy).unwrap_or(placement).node))
        })
    }
}
