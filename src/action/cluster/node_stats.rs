//! What each node measures of itself, and the tasks that wait for the master.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::{CopyStats, ListNodes, NodeList, stats};
use crate::action::{Access, Action, Context};
use crate::cluster::{ClusterState, PendingTask};
use crate::error::{ErrorKind, Result};
use crate::platform::{self, DiskSpace, PoolStats, Usage, clock};
use crate::shard::ShardId;
use crate::transport::{NodeId, Request, Traffic};

pub(crate) struct GetNodeStats {
    pub nodes: ListNodes,
    pub with_copies: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct NodeStats {
    pub taken_millis: i64,
    /// Those that are started, if they were asked for.
    pub copies: Vec<(ShardId, CopyStats)>,
    pub space: Option<DiskSpace>,
    pub usage: Option<Usage>,
    pub pools: Vec<(String, PoolStats)>,
    pub traffic: Traffic,
}

impl Action for GetNodeStats {
    const NAME: &'static str = "cluster:monitor/nodes/stats";
    const ACCESS: Access = Access::Monitor;
    /// With the answer of each node in the list.
    type Response = (NodeList, Vec<Result<NodeStats>>);

    async fn run(self, context: &Context) -> Result<Self::Response> {
        let (timeout, with_copies) = (self.nodes.timeout, self.with_copies);
        let list = self.nodes.run(context).await?;
        let asked = list.nodes.iter().map(|(node, _)| async move {
            let answer = clock::timeout(timeout, context.ask(node, MeasureNode { with_copies }));
            answer
                .await
                .map_err(|_| ErrorKind::NodeUnreachable.because("it did not answer in time"))?
        });
        let answers = join_all(asked).await;
        Ok((list, answers))
    }
}

/// Of this node, which answers at once even if it has no cluster.
pub(crate) struct GetLocalStats;

impl Action for GetLocalStats {
    const NAME: &'static str = "cluster:monitor/prometheus/metrics";
    const ACCESS: Access = Access::Monitor;
    type Response = (NodeId, Arc<ClusterState>, NodeStats);

    async fn run(self, context: &Context) -> Result<Self::Response> {
        let stats = measure(context.clone(), MeasureNode { with_copies: true }).await?;
        Ok((context.cluster.local_node().clone(), context.cluster.state(), stats))
    }
}

#[derive(Serialize, Deserialize)]
struct MeasureNode {
    with_copies: bool,
}

impl Request for MeasureNode {
    const NAME: &'static str = "cluster:monitor/nodes/stats[n]";
    type Response = NodeStats;
}

pub(crate) struct GetPendingTasks {
    /// Asks this node, whether or not it is the master.
    pub local: bool,
    pub master_timeout: Duration,
}

impl Action for GetPendingTasks {
    const NAME: &'static str = "cluster:monitor/task";
    const ACCESS: Access = Access::Monitor;
    type Response = Vec<PendingTask>;

    async fn run(self, context: &Context) -> Result<Vec<PendingTask>> {
        let cluster = &context.cluster;
        if self.local {
            return Ok(cluster.backlog());
        }
        let master = cluster.wait_for(self.master_timeout, |state| state.master.clone()).await;
        context.ask(&master.ok_or_else(|| cluster.no_master())?, ListBacklog).await
    }
}

#[derive(Serialize, Deserialize)]
struct ListBacklog;

impl Request for ListBacklog {
    const NAME: &'static str = "cluster:monitor/task[n]";
    type Response = Vec<PendingTask>;
}

pub(super) fn register_handlers(context: &Context) {
    context.serve(measure);
    context.serve(|context, ListBacklog| async move { Ok(context.cluster.backlog()) });
}

async fn measure(context: Context, request: MeasureNode) -> Result<NodeStats> {
    let (state, mut started) = (context.cluster.state(), Vec::new());
    for index in state.indices.values().filter(|_| request.with_copies) {
        for (number, shard) in (0..).zip(&index.shards) {
            if shard.active_copies().any(|node| node == context.cluster.local_node()) {
                started.push(index.shard_id(number));
            }
        }
    }
    Ok(NodeStats {
        taken_millis: clock::now_millis(),
        pools: context.pools.stats(),
        traffic: context.transport.traffic(),
        copies: stats::measure(&context, started).await,
        space: context.cluster.disk_space().await.ok(),
        usage: context.pools.disk.run(|| Ok(platform::usage())).await?,
    })
}
