//! What each started copy holds and has done, gathered with one request to each node.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::{GetState, StateView};
use crate::action::search::CacheStats;
use crate::action::{Access, Action, Context, Guard};
use crate::error::Result;
use crate::shard::{Readings, SegmentStats, ShardId, ShardStats};
use crate::transport::{NodeId, Request};

/// [`GetState`], and the statistics of its indices.
pub(crate) struct GetStats(pub GetState);

/// [`GetState`], and the segments of its indices.
pub(crate) struct GetSegments(pub GetState);

pub(crate) struct StatsReport<T = CopyStats> {
    pub view: StateView,
    copies: BTreeMap<(ShardId, NodeId), T>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CopyStats {
    pub shard: ShardStats,
    pub readings: Readings,
    pub request_cache: CacheStats,
    pub open_contexts: u64,
    pub open_scrolls: u64,
    pub throttled: Duration,
}

impl<T> StatsReport<T> {
    /// `None` for a copy that did not answer.
    pub fn of_copy(&self, shard: ShardId, node: &NodeId) -> Option<&T> {
        self.copies.get(&(shard, node.clone()))
    }

    async fn gather<R>(context: &Context, view: StateView, request: fn(Vec<ShardId>) -> R) -> Self
    where
        R: Request<Response = Vec<(ShardId, T)>>,
    {
        let mut by_node: BTreeMap<&NodeId, Vec<ShardId>> = BTreeMap::new();
        for index in &view.indices {
            for (number, shard) in (0..).zip(&index.shards) {
                for node in shard.active_copies() {
                    by_node.entry(node).or_default().push(index.shard_id(number));
                }
            }
        }
        let asked = by_node.into_iter().map(|(node, shards)| async move {
            let answers = context.ask(node, request(shards)).await;
            let answers = answers.unwrap_or_default().into_iter();
            answers.map(|(shard, stats)| ((shard, node.clone()), stats)).collect::<Vec<_>>()
        });
        let copies = join_all(asked).await.into_iter().flatten().collect();
        StatsReport { view, copies }
    }
}

impl Action for GetStats {
    const NAME: &'static str = "indices:monitor/stats";
    const ACCESS: Access = Access::Monitor;
    type Response = StatsReport;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.indices(&mut self.0.indices)
    }

    async fn run(self, context: &Context) -> Result<StatsReport> {
        Ok(StatsReport::gather(context, self.0.run(context).await?, MeasureCopies).await)
    }
}

impl Action for GetSegments {
    const NAME: &'static str = "indices:monitor/segments";
    const ACCESS: Access = Access::Monitor;
    type Response = StatsReport<Vec<SegmentStats>>;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.indices(&mut self.0.indices)
    }

    async fn run(self, context: &Context) -> Result<Self::Response> {
        let expression = self.0.indices.clone();
        let mut view = self.0.run(context).await?;
        view.indices = expression.resolve(&view.state)?;
        Ok(StatsReport::gather(context, view, ListSegments).await)
    }
}

#[derive(Serialize, Deserialize)]
struct MeasureCopies(Vec<ShardId>);

impl Request for MeasureCopies {
    const NAME: &'static str = "indices:monitor/stats[n]";
    /// Leaves out the copies that have closed or failed meanwhile.
    type Response = Vec<(ShardId, CopyStats)>;
}

#[derive(Serialize, Deserialize)]
struct ListSegments(Vec<ShardId>);

impl Request for ListSegments {
    const NAME: &'static str = "indices:monitor/segments[n]";
    type Response = Vec<(ShardId, Vec<SegmentStats>)>;
}

pub(crate) fn register_handlers(context: &Context) {
    context.serve(|context, MeasureCopies(ids)| async move { Ok(measure(&context, ids).await) });
    context.serve(list_segments);
}

pub(super) async fn measure(context: &Context, ids: Vec<ShardId>) -> Vec<(ShardId, CopyStats)> {
    let contexts = &context.open_searches.by_shard();
    let recoveries = &BTreeMap::from_iter(context.cluster.recoveries());
    let measured = ids.into_iter().map(|id| async move {
        let shard = context.cluster.local_shard(&id).ok()?;
        let (open_contexts, open_scrolls) = contexts.get(&id).copied().unwrap_or_default();
        let stats = CopyStats {
            shard: shard.stats().await.ok()?,
            readings: shard.meter().read(),
            request_cache: context.request_cache.stats(&id),
            open_contexts,
            open_scrolls,
            throttled: recoveries.get(&id).map(|it| it.throttled).unwrap_or_default(),
        };
        Some((id, stats))
    });
    join_all(measured).await.into_iter().flatten().collect()
}

async fn list_segments(
    context: Context,
    ListSegments(ids): ListSegments,
) -> Result<Vec<(ShardId, Vec<SegmentStats>)>> {
    let cluster = &context.cluster;
    let listed = ids.into_iter().map(|id| async move {
        let segments = cluster.local_shard(&id).ok()?.segments().await.ok()?;
        Some((id, segments))
    });
    Ok(join_all(listed).await.into_iter().flatten().collect())
}
