//! Turning batches into segments: built side by side, installed in order.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::mpsc;

use super::Shard;
use super::buffer::Charge;
use crate::engine::{Batch, Engine, Segment};
use crate::error::Result;
use crate::platform::clock;

/// How often a shard looks again while the node's indexing buffer stays full.
const RELIEF_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct CutBatch {
    pub batch: Arc<Batch>,
    pub generation: u64,
    /// Given back when the batch is dropped.
    pub _charges: Vec<Arc<Charge>>,
}

impl Shard {
    pub(super) async fn run_indexing(
        self: Arc<Shard>,
        mut batches: mpsc::UnboundedReceiver<CutBatch>,
    ) -> Result<()> {
        let mut built = futures::stream::poll_fn(|context| batches.poll_recv(context))
            .map(|batch| self.build(batch))
            .buffered(self.resources.pools.build.size() + 1);
        while let Some(built) = built.next().await {
            let (cut, segment) = built?;
            self.change_segments(|engine| engine.install(segment)).await?;
            // Freeing a large batch takes a while, which the owner should not spend.
            let free = move || {
                drop(cut);
                Ok(())
            };
            self.resources.pools.write.run(free).await?;
        }
        Ok(())
    }

    /// A task of its own, so that it goes on while an earlier batch is being installed.
    fn build(
        self: &Arc<Shard>,
        cut: CutBatch,
    ) -> impl Future<Output = Result<(CutBatch, Option<Segment>)>> + use<> {
        let (shard, workspace) = (self.clone(), self.workspace(cut.generation));
        let job = move || cut.batch.build(&workspace).map(|segment| (cut, segment));
        let background = self.background.clone();
        async move {
            background
                .finish(
                    async move { shard.background.run(&shard.resources.pools.build, job).await },
                )
                .await?
        }
    }

    /// Has the owner change the indexed segments, and removes the files that this frees.
    pub(super) async fn change_segments(
        self: &Arc<Shard>,
        change: impl FnOnce(&mut Engine) + Send + 'static,
    ) -> Result<()> {
        let shard = self.clone();
        let step = self.work(move |core| {
            change(&mut core.engine);
            core.engine.expire_tombstones(shard.config().settings.gc_deletes);
            let indexed = core.engine.indexed();
            shard.indexed.send_replace(indexed.clone());
            // If the documents are the same, searches can let go of merged segments right away.
            shard.published.send_if_modified(|published| {
                let is_same = published.max_seq_no == indexed.max_seq_no;
                if is_same {
                    *published = indexed.clone();
                }
                is_same
            });
            Ok(core.engine.take_garbage())
        });
        let garbage = step.await?;
        if garbage.is_empty() {
            return Ok(());
        }
        let folder = self.folder.clone();
        self.background.run(&self.resources.pools.disk, move || garbage.remove(&folder)).await
    }

    /// Waits until every operation that has been applied is in a segment.
    pub(super) async fn index_everything(&self) -> Result<()> {
        let seq_no = self.inspect(|core| core.cut()).await?;
        self.until(&self.indexed, |indexed| indexed.max_seq_no >= seq_no).await
    }

    /// Cuts the open batch early while the node's buffer is full. A shard that is building is about
    /// to free memory anyway, and more cuts would only make its segments small.
    pub(super) async fn relieve_buffer(self: Arc<Shard>) -> Result<()> {
        loop {
            self.resources.buffer.is_full().await;
            self.inspect(|core| (!core.engine.is_building()).then(|| core.cut())).await?;
            clock::sleep(RELIEF_PAUSE).await;
        }
    }
}
