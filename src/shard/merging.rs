//! Running merges, in the background and on request.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::{Activity, Shard};
use crate::engine::{ForceMerge, MAX_MERGED_BYTES, Merge};
use crate::error::Result;
use crate::platform::{Moment, reach};

/// A merge up to this size shares the builders' pool. It so holds writers back if it has to, and
/// never waits behind a merge of gigabytes while small segments pile up.
const SMALL_MERGE_BYTES: u64 = 64 << 20;
const MERGES_AT_ONCE: usize = 2;

impl Shard {
    pub(super) async fn run_merges(self: Arc<Shard>) -> Result<()> {
        let (slots, large_slot) =
            (Arc::new(Semaphore::new(MERGES_AT_ONCE)), Arc::new(Semaphore::new(1)));
        let mut indexed = self.indexed.subscribe();
        loop {
            let slot = slots.clone().acquire_owned().await;
            let not_forced = self.merging.clone().read_owned().await;
            let large_slot = large_slot.clone().try_acquire_owned().ok();
            let max_bytes = if large_slot.is_some() { MAX_MERGED_BYTES } else { SMALL_MERGE_BYTES };
            indexed.mark_unchanged();
            let Some(merge) = self.inspect(move |core| core.engine.begin_merge(max_bytes)).await?
            else {
                drop((slot, not_forced, large_slot));
                self.unless_ended(indexed.changed()).await?;
                continue;
            };
            let large_slot = large_slot.filter(|_| merge.bytes() > SMALL_MERGE_BYTES);
            self.spawn(|shard| async move {
                shard.merge(merge).await?;
                drop((slot, not_forced, large_slot));
                // With its slot free, the planner may find a merge that it had to pass over.
                shard.indexed.send_modify(|_| {});
                Ok(())
            });
        }
    }

    /// Merges what has been written so far, and makes the result visible.
    pub async fn force_merge(self: &Arc<Shard>, request: ForceMerge) -> Result<()> {
        self.finish(|shard| async move {
            shard.index_everything().await?;
            let _alone = shard.merging.write().await;
            for merge in shard.inspect(move |core| core.engine.begin_forced_merges(request)).await?
            {
                shard.merge(merge).await?;
            }
            shard.refresh().await
        })
        .await
    }

    async fn merge(self: &Arc<Shard>, merge: Merge) -> Result<()> {
        reach(Moment::Merge);
        let _timer = self.meter.start(Activity::Merge);
        let pools = &self.resources.pools;
        let pool = if merge.bytes() > SMALL_MERGE_BYTES { &pools.merge } else { &pools.build };
        let workspace = self.workspace(merge.generation);
        let (merge, merged) = self
            .background
            .run(pool, move || merge.run(&workspace).map(|merged| (merge, merged)))
            .await?;
        self.meter.count(Activity::MergedByte, merge.bytes());
        self.change_segments(|engine| engine.finish_merge(merge, merged)).await
    }
}
