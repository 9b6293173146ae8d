//! Calls between nodes whose cluster states may differ.

use std::sync::Arc;
use std::time::Duration;

use super::{Cluster, ClusterState};
use crate::error::{Error, ErrorKind, Result};
use crate::transport::{NodeId, Request};

/// States reach all nodes at about the same time. One that lags for longer has a problem.
const LAG_PATIENCE: Duration = Duration::from_secs(2);

impl Cluster {
    /// Lets another node tell whether this run of the node is still a member.
    pub fn local_incarnation(&self) -> &str {
        &self.local.incarnation
    }

    /// Sends `request` to a member of the cluster, and gives up when it leaves. While no master
    /// can tell that, the transport gives up on a peer that stays silent.
    pub async fn call<R: Request>(&self, node: &NodeId, request: R) -> Result<R::Response> {
        if node == self.local_node() {
            return self.transport.send(node, request).await;
        }
        tokio::select! {
            biased;
            error = self.departure_of(node) => Err(error),
            answer = self.transport.send(node, request) => answer,
        }
    }

    async fn departure_of(&self, node: &NodeId) -> Error {
        // The sender is a part of `self`, so this wait cannot fail.
        let _ = self.applied.subscribe().wait_for(|now| !now.nodes.contains_key(node)).await;
        ErrorKind::NodeUnreachable.because(format!("node [{node}] is not in the cluster"))
    }

    /// Waits briefly for the state that a caller has acted on, or a later one. Returns the state
    /// that the node has by then, which may still be older.
    pub async fn wait_for_version(&self, version: u64) -> Arc<ClusterState> {
        let caught_up =
            |state: &Arc<ClusterState>| (state.version >= version).then(|| state.clone());
        self.wait_for(LAG_PATIENCE, caught_up).await.unwrap_or_else(|| self.state())
    }
}
