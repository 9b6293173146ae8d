//! What each started copy holds and has cached, gathered with one request to each node.

use std::collections::BTreeMap;

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::{GetState, StateView};
use crate::action::search::CacheStats;
use crate::action::{Access, Action, Context};
use crate::error::Result;
use crate::shard::{ShardId, ShardStats};
use crate::transport::{NodeId, Request};

/// [`GetState`], and the statistics of its indices.
pub(crate) struct GetStats(pub GetState);

pub(crate) struct StatsReport {
    pub view: StateView,
    copies: BTreeMap<(ShardId, NodeId), CopyStats>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CopyStats {
    pub shard: ShardStats,
    pub request_cache: CacheStats,
}

impl StatsReport {
    /// `None` for a copy that did not answer.
    pub fn of_copy(&self, shard: ShardId, node: &NodeId) -> Option<&CopyStats> {
        self.copies.get(&(shard, node.clone()))
    }
}

impl Action for GetStats {
    const NAME: &'static str = "indices:monitor/stats";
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
            let answers = context.ask(node, MeasureCopies(shards)).await;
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
    const NAME: &'static str = "indices:monitor/stats[n]";
    /// Leaves out the copies that have closed or failed meanwhile.
    type Response = Vec<(ShardId, CopyStats)>;
}

pub(crate) fn register_handlers(context: &Context) {
    context.serve(measure_copies);
}

async fn measure_copies(
    context: Context,
    request: MeasureCopies,
) -> Result<Vec<(ShardId, CopyStats)>> {
    let context = &context;
    let measured = request.0.into_iter().map(|id| async move {
        let shard = context.cluster.local_shard(&id).ok()?.stats().await.ok()?;
        let request_cache = context.request_cache.stats(&id);
        Some((id, CopyStats { shard, request_cache }))
    });
    Ok(join_all(measured).await.into_iter().flatten().collect())
}
