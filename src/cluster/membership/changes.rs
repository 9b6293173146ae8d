//! The changes to the cluster state that concern its nodes.

use serde::{Deserialize, Serialize};

use super::Exclusion;
use crate::cluster::{ClusterState, MasterTask, NodeInfo, allocation};
use crate::error::{Error, Result};
use crate::platform::random;
use crate::transport::NodeId;

const MAX_EXCLUSIONS: usize = 10;

/// The first change that a new leader makes. One that may only vote keeps the cluster in order
/// until it can hand over, but is not its master.
pub(in crate::cluster) fn take_office(state: &mut ClusterState, id: &NodeId, node: &NodeInfo) {
    state.uuid.get_or_insert_with(|| random::uuid().into());
    state.master = node.roles.may_stay_master().then(|| id.clone());
    add_node(state, id, node);
}

/// The copies of a node's earlier run ended with that run. They are unassigned in the very change
/// that admits the node, so no state in which it is ready calls them started.
pub(super) fn add_node(state: &mut ClusterState, id: &NodeId, node: &NodeInfo) {
    if state.has_run(id, &node.incarnation) {
        return;
    }
    remove_node(state, id);
    state.nodes.insert(id.clone(), node.clone());
    allocation::node_joined(state, id);
}

fn remove_node(state: &mut ClusterState, id: &NodeId) {
    if state.nodes.remove(id).is_some() {
        allocation::node_left(state, id);
    }
}

/// Removes one run of a node, which has failed or is stopping. A later run is left alone.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::cluster) struct RemoveNode {
    pub node: NodeId,
    pub incarnation: String,
}

impl MasterTask for RemoveNode {
    const NAME: &'static str = "cluster/remove_node";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        // A master hands over before it leaves.
        let is_master = state.master.as_ref() == Some(&self.node);
        if state.has_run(&self.node, &self.incarnation) && !is_master {
            remove_node(state, &self.node);
        }
        Ok(())
    }
}

/// Takes the vote from nodes, which need not be present.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum ExcludeVoters {
    Ids(Vec<String>),
    Names(Vec<String>),
}

impl ExcludeVoters {
    pub fn resolve(&self, state: &ClusterState) -> Vec<Exclusion> {
        let asked: Vec<_> = match self {
            ExcludeVoters::Ids(ids) => {
                ids.iter().map(|id| Exclusion { id: Some(id.clone()), name: None }).collect()
            }
            ExcludeVoters::Names(names) => {
                names.iter().map(|name| Exclusion { id: None, name: Some(name.clone()) }).collect()
            }
        };
        let mut exclusions = Vec::new();
        for exclusion in asked {
            let covered = state.nodes.iter().filter(|(id, _)| exclusion.covers(id, state));
            let present: Vec<_> = covered
                .map(|(id, node)| Exclusion {
                    id: Some(id.to_string()),
                    name: Some(node.name.clone()),
                })
                .collect();
            exclusions.extend(if present.is_empty() { vec![exclusion] } else { present });
        }
        exclusions
    }
}

impl MasterTask for ExcludeVoters {
    const NAME: &'static str = "cluster/exclude_voters";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        let added = self.resolve(state);
        state.voting.exclusions.extend(added);
        match state.voting.exclusions.len() {
            ..=MAX_EXCLUSIONS => Ok(()),
            count => Err(Error::illegal_argument(format!(
                "that would make [{count}] voting config exclusions, of at most [{MAX_EXCLUSIONS}]"
            ))),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ClearExclusions;

impl MasterTask for ClearExclusions {
    const NAME: &'static str = "cluster/clear_exclusions";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        state.voting.exclusions.clear();
        Ok(())
    }
}
