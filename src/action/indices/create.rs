//! Creating an index, and waiting until its shards can take writes.

use std::time::Duration;

use crate::action::{Access, Action, Context};
use crate::cluster::AddIndex;
use crate::error::Result;
use crate::platform::clock::Instant;
use crate::settings::ActiveShardCount;

/// For when the wait for the shards has used up the whole time-out.
const LEAST_ACKNOWLEDGEMENT_TIME: Duration = Duration::from_millis(500);

pub(crate) struct CreateIndex {
    pub index: AddIndex,
    /// Overrides the index's setting.
    pub wait_for: Option<ActiveShardCount>,
    /// For the shards to become active.
    pub timeout: Duration,
    pub master_timeout: Duration,
}

pub(crate) struct Created {
    /// Whether every node has come to show the index in time.
    pub acknowledged: bool,
    /// False if the wait timed out. The index was created all the same.
    pub shards_active: bool,
}

impl Action for CreateIndex {
    const NAME: &'static str = "indices:admin/create";
    const ACCESS: Access = Access::Write;
    type Response = Created;

    async fn run(self, context: &Context) -> Result<Created> {
        let settings = &self.index.settings;
        let wait_for = self.wait_for.unwrap_or(settings.wait_for_active_shards);
        let most_replicas =
            settings.auto_expand_replicas.map_or(settings.number_of_replicas, |range| range.most);
        wait_for.out_of(most_replicas as usize + 1)?;
        let name = self.index.name.clone();
        context.cluster.submit(self.index, self.master_timeout).await?;

        let started = Instant::now();
        let settled = context.cluster.wait_for(self.timeout, |state| {
            let Some(index) = state.indices.get(name.as_str()) else {
                return Some(false);
            };
            let needed = wait_for.out_of(index.settings.number_of_replicas as usize + 1).ok()?;
            index.shards.iter().all(|shard| shard.active_copies().count() >= needed).then_some(true)
        });
        let shards_active = settled.await.unwrap_or(false);
        // After the shards, so that a request to any node finds them started.
        let remaining =
            self.timeout.saturating_sub(started.elapsed()).max(LEAST_ACKNOWLEDGEMENT_TIME);
        let acknowledged = context.cluster.wait_until_acknowledged(remaining).await;
        Ok(Created { acknowledged, shards_active })
    }
}
