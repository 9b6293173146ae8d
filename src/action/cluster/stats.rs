//! How much each started copy holds, gathered with one request to each node.

use std::collections::BTreeMap;

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::{GetState, StateView};
use crate::action::{Access, Action, Context};
use crate::error::Result;
use crate::shard::{ShardId, ShardStats};
use crate::transport::{NodeId, Request};

/// [`GetState`], and the statistics of its indices.
pub(crate) struct GetStats(pub GetState);

pub(crate) struct StatsReport {
    pub view: StateView,
    copies: BTreeMap<(ShardId, NodeId), ShardStats>,
}

impl StatsReport {
    /// `None` for a copy that did not answer.
    pub fn of_copy(&self, shard: ShardId, node: &NodeId) -> Option<&ShardStats> {
        self.copies.get(&(shard, node.clone()))
    }
}

impl Action for GetStats {
    const NAME: &'static str = "cluster/stats";
    const ACCESS: Access = Access::Monitor;
    type Response = StatsReport;

    async fn run(self, context: &Context) -> Result<StatsReport> {
        let view = self.0.run(context).await?;
        let mut by_node: BTreeMap<&NodeId, Vec<ShardId>> = BTreeMap::new();
        for index in &view.indices {
            for (number, shard) in (0..).zip(&index.shards) {
                for node in shard.active_copies() {
                    by_node.entry(node).or_default().push(index.shard_id(number));
                }
            }
        }
        let asked = by_node.into_iter().map(|(node, shards)| async move {
            let answers = context.cluster.call(node, MeasureCopies(shards)).await;
            let answers = answers.unwrap_or_default().into_iter();
            answers.map(|(shard, stats)| ((shard, node.clone()), stats)).collect::<Vec<_>>()
        });
        let copies = join_all(asked).await.into_iter().flatten().collect();
        Ok(StatsReport { view, copies })
    }
}

#[derive(Serialize, Deserialize)]
struct MeasureCopies(Vec<ShardId>);

impl Request for MeasureCopies {
    const NAME: &'static str = "cluster/measure_copies";
    /// Leaves out the copies that have closed or failed meanwhile.
    type Response = Vec<(ShardId, ShardStats)>;
}

pub(crate) fn register_handlers(context: &Context) {
    context.transport.register(context, measure_copies);
}

async fn measure_copies(
    context: Context,
    request: MeasureCopies,
) -> Result<Vec<(ShardId, ShardStats)>> {
    let cluster = &context.cluster;
    let measured = request.0.into_iter().map(|id| async move {
        let stats = cluster.local_shard(&id).ok()?.stats().await.ok()?;
        Some((id, stats))
    });
    Ok(join_all(measured).await.into_iter().flatten().collect())
}
