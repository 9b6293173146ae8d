//! How each assigned copy came to its node, gathered with one request to each node.

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::{GetState, StateView};
use crate::action::{Access, Action, Context, Guard};
use crate::cluster::Recovery;
use crate::error::Result;
use crate::shard::ShardId;
use crate::transport::{NodeId, Request};

pub(crate) struct GetRecoveries(pub GetState);

pub(crate) struct RecoveryReport {
    pub view: StateView,
    /// Of all indices, from the nodes that answered.
    pub recoveries: Vec<(ShardId, NodeId, Recovery)>,
}

impl Action for GetRecoveries {
    const NAME: &'static str = "indices:monitor/recovery";
    const ACCESS: Access = Access::Monitor;
    type Response = RecoveryReport;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.indices(&mut self.0.indices)
    }

    async fn run(self, context: &Context) -> Result<RecoveryReport> {
        let view = self.0.run(context).await?;
        let asked = view.state.nodes.keys().map(|node| async move {
            let answer = context.ask(node, ListRecoveries).await.unwrap_or_default();
            answer.into_iter().map(|(shard, recovery)| (shard, node.clone(), recovery))
        });
        let recoveries = join_all(asked).await.into_iter().flatten().collect();
        Ok(RecoveryReport { view, recoveries })
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct ListRecoveries;

impl Request for ListRecoveries {
    const NAME: &'static str = "indices:monitor/recovery[n]";
    type Response = Vec<(ShardId, Recovery)>;
}

pub(super) async fn list(context: Context, _: ListRecoveries) -> Result<Vec<(ShardId, Recovery)>> {
    Ok(context.cluster.recoveries())
}
