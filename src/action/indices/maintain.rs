//! Refresh, flush, force merge and clearing caches: one order to every active copy of every shard.
//!
//! A replica that is not active has nothing to do, and counts towards the total only. A primary
//! that is not active is a failure, since documents were left out. A refresh also goes to the
//! replicas that are recovering, which may serve searches a moment later.

use std::sync::Arc;
use std::time::Duration;

use futures::future::{join, join_all};
use serde::{Deserialize, Serialize};

use crate::action::copies::{self, CopyAddress, NEWS_PATIENCE};
use crate::action::{Access, Action, Context, Guard};
use crate::cluster::{ClusterState, IndexExpression, IndexState, ShardCopy, ShardRouting};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock::{self, Instant};
use crate::shard::ForceMerge;
use crate::transport::{NodeId, Request};

/// How long to wait for primaries that are being created or recovered.
const OPENING_TIMEOUT: Duration = Duration::from_secs(30);
/// How long to wait for a replica that is reopening, and a refresh for those that do not count yet.
const RECOVERING_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Maintenance {
    Refresh,
    Flush,
    ForceMerge {
        max_segments: Option<usize>,
        only_deletes: bool,
        then_flush: bool,
    },
    /// The cache of requests is the only one.
    ClearCaches {
        requests: bool,
    },
}

pub(crate) struct Maintain {
    pub indices: IndexExpression,
    pub work: Maintenance,
}

#[derive(Default)]
pub(crate) struct ShardCounts {
    /// All copies, active or not.
    pub total: usize,
    pub successful: usize,
    /// Each names its index and shard.
    pub failures: Vec<Error>,
}

impl Action for Maintain {
    const NAME: &'static str = "indices:admin/maintain";
    const ACCESS: Access = Access::Write;
    type Response = ShardCounts;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.indices(&mut self.indices)
    }

    fn name(&self) -> &'static str {
        match self.work {
            Maintenance::Refresh => "indices:admin/refresh",
            Maintenance::Flush => "indices:admin/flush",
            Maintenance::ForceMerge { .. } => "indices:admin/forcemerge",
            Maintenance::ClearCaches { .. } => "indices:admin/cache/clear",
        }
    }

    fn description(&self) -> String {
        format!("indices[{}]", self.indices.patterns.join(","))
    }

    async fn run(self, context: &Context) -> Result<ShardCounts> {
        let indices = self.indices.resolve(&context.cluster.state())?;
        Ok(maintain(context, &indices, self.work).await)
    }
}

pub(super) async fn maintain(
    context: &Context,
    indices: &[Arc<IndexState>],
    work: Maintenance,
) -> ShardCounts {
    let opened = context.cluster.wait_for(OPENING_TIMEOUT, |state| {
        let mut shards = still_present(indices, state).flat_map(|index| &index.shards);
        (!shards.any(ShardRouting::is_opening)).then(|| state.clone())
    });
    let state = opened.await.unwrap_or_else(|| context.cluster.state());

    let mut counts = ShardCounts::default();
    let (mut orders, mut extra_orders) = (Vec::new(), Vec::new());
    for index in still_present(indices, &state) {
        for (number, shard) in (0..).zip(&index.shards) {
            counts.total += shard.wanted_copies();
            if shard.active_primary().is_none() {
                let reason = format!("[{}][{number}] primary shard is not active", index.name);
                let error = ErrorKind::ShardUnavailable.because(reason);
                counts.failures.push(error.in_shard(&index.name, number));
            }
            for copy in shard.copies() {
                let Some(placement) = copy.placement() else { continue };
                let address = CopyAddress::new(&state, index.shard_id(number), placement);
                let order = MaintainCopy { copy: address, work };
                if let ShardCopy::Started(_) = copy {
                    orders.push(order.send(context, index, &placement.node));
                } else if let Maintenance::Refresh = work {
                    extra_orders.push(order.offer(context, &placement.node));
                }
            }
        }
    }
    let extra = clock::timeout(RECOVERING_TIMEOUT, join_all(extra_orders));
    let (outcomes, _) = join(join_all(orders), extra).await;
    for outcome in outcomes.into_iter().flatten() {
        match outcome {
            Ok(()) => counts.successful += 1,
            Err(error) => counts.failures.push(error),
        }
    }
    counts
}

/// The same indices as `state` has them, without those that were deleted.
fn still_present<'a>(
    indices: &'a [Arc<IndexState>],
    state: &'a ClusterState,
) -> impl Iterator<Item = &'a Arc<IndexState>> {
    indices.iter().filter_map(|old| state.indices.get(&old.name).filter(|new| new.uuid == old.uuid))
}

#[derive(Clone, Serialize, Deserialize)]
struct MaintainCopy {
    copy: CopyAddress,
    work: Maintenance,
}

impl MaintainCopy {
    /// For a copy that is recovering. One that refuses has yet to catch up, and refreshes then.
    async fn offer(self, context: &Context, node: &NodeId) {
        let is_lost = |error: Error| {
            error.kind() == ErrorKind::NodeUnreachable
                && context.cluster.state().nodes.contains_key(node)
        };
        while context.ask(node, self.clone()).await.is_err_and(is_lost) {
            clock::sleep(RETRY_PAUSE).await;
        }
    }

    /// `None` for a copy that turns out to have moved or left, with others in its place.
    async fn send(
        self,
        context: &Context,
        index: &IndexState,
        node: &NodeId,
    ) -> Option<Result<()>> {
        let number = self.copy.shard.number;
        let mut first_failure = None;
        loop {
            let Err(error) = context.ask(node, self.clone()).await else {
                return Some(Ok(()));
            };
            let is_replaced = |state: &Arc<ClusterState>| {
                let shard = copies::routing(state, index, number);
                match shard.filter(|_| error.may_pass()) {
                    Some(shard) if self.copy.is_among(shard) => None,
                    shard => Some(shard.is_some_and(|shard| shard.active_primary().is_some())),
                }
            };
            // A replica closes for a moment to drop what its new primary lacks, and stays in place.
            let may_reopen = error.kind() == ErrorKind::ShardUnavailable
                && first_failure.get_or_insert_with(Instant::now).elapsed() < RECOVERING_TIMEOUT;
            let patience = if may_reopen { RETRY_PAUSE } else { NEWS_PATIENCE };
            match context.cluster.wait_for(patience, is_replaced).await {
                Some(true) => return None,
                None if may_reopen => {}
                _ => return Some(Err(error.in_shard(&index.name, number))),
            }
        }
    }
}

impl Request for MaintainCopy {
    const NAME: &'static str = "indices:admin/maintain[s]";
    type Response = ();
}

pub(crate) fn register_handlers(context: &Context) {
    context.serve(maintain_copy);
}

async fn maintain_copy(context: Context, order: MaintainCopy) -> Result<()> {
    let shard = order.copy.find(&context).await?;
    match order.work {
        Maintenance::Refresh => shard.refresh().await,
        Maintenance::Flush => shard.flush().await,
        Maintenance::ForceMerge { max_segments, only_deletes, then_flush } => {
            shard.force_merge(ForceMerge { max_segments, only_deletes }).await?;
            if then_flush { shard.flush().await } else { Ok(()) }
        }
        Maintenance::ClearCaches { requests } => {
            if requests {
                context.request_cache.clear(&order.copy.shard);
            }
            Ok(())
        }
    }
}
