//! Listing nodes. The cluster state says all that is shown of them, so none has to be asked.

use std::sync::Arc;
use std::time::Duration;

use crate::action::{Access, Action, Context, NodeFilter};
use crate::cluster::{ClusterState, NodeInfo};
use crate::error::Result;
use crate::transport::NodeId;

pub(crate) struct ListNodes {
    pub filter: NodeFilter,
    /// For this node to join its cluster.
    pub timeout: Duration,
}

pub(crate) struct NodeList {
    pub cluster_name: String,
    pub state: Arc<ClusterState>,
    /// By name.
    pub nodes: Vec<(NodeId, NodeInfo)>,
}

impl Action for ListNodes {
    const NAME: &'static str = "cluster:monitor/nodes/info";
    const ACCESS: Access = Access::Monitor;
    type Response = NodeList;

    async fn run(self, context: &Context) -> Result<NodeList> {
        let state = context.cluster.ready_state(self.timeout).await?;
        let mut nodes: Vec<_> = state.nodes.clone().into_iter().collect();
        nodes.retain(|(id, _)| self.filter.includes(id, &state, context.cluster.local_node()));
        nodes.sort_by(|(_, one), (_, other)| one.name.cmp(&other.name));
        let cluster_name = context.settings.cluster_name.clone();
        Ok(NodeList { cluster_name, state, nodes })
    }
}
