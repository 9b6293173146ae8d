//! Reading the cluster state.

use std::sync::Arc;
use std::time::Duration;

use crate::action::{Access, Action, Context};
use crate::cluster::{ClusterState, IndexExpression, IndexState};
use crate::error::Result;

/// Long enough for a node that is just starting, and short enough for a liveness probe.
const IDENTITY_PATIENCE: Duration = Duration::from_millis(500);

pub(crate) struct GetIdentity;

pub(crate) struct Identity {
    pub node_name: String,
    pub cluster_name: String,
    /// Unknown until the node has joined.
    pub cluster_uuid: Option<Arc<str>>,
    pub authenticates: bool,
}

impl Action for GetIdentity {
    const NAME: &'static str = "cluster:monitor/main";
    const ACCESS: Access = Access::Monitor;
    type Response = Identity;

    async fn run(self, context: &Context) -> Result<Identity> {
        let cluster_uuid = context.cluster.wait_for(IDENTITY_PATIENCE, |state| state.uuid.clone());
        Ok(Identity {
            cluster_uuid: cluster_uuid.await,
            authenticates: context.settings.security.authenticates(),
            node_name: context.cluster.local_name().to_owned(),
            cluster_name: context.settings.cluster_name.clone(),
        })
    }
}

pub(crate) struct GetState {
    pub indices: IndexExpression,
    pub local: bool,
    pub master_timeout: Duration,
}

pub(crate) struct StateView {
    pub cluster_name: String,
    pub state: Arc<ClusterState>,
    /// Those that were asked for.
    pub indices: Vec<Arc<IndexState>>,
}

impl Action for GetState {
    const NAME: &'static str = "cluster:monitor/state";
    const ACCESS: Access = Access::Monitor;
    type Response = StateView;

    async fn run(self, context: &Context) -> Result<StateView> {
        let state = context.cluster.state_to_report(self.local, self.master_timeout).await?;
        let indices = self.indices.resolve_with_closed(&state)?;
        Ok(StateView { cluster_name: context.settings.cluster_name.clone(), state, indices })
    }
}
