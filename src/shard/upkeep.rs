//! Refreshes, syncs and flushes: on request, and when they are due.

use std::sync::Arc;
use std::time::Duration;

use super::{Activity, Position, Shard};
use crate::engine::SeqNo;
use crate::error::Result;
use crate::platform::clock::{Instant, sleep, sleep_until, timeout};
use crate::platform::{Moment, reach};
use crate::settings::IndexSettings;

const FLUSH_INTERVAL: Duration = Duration::from_secs(30 * 60);
/// A flush also comes once it would free this much of merged segments.
const FLUSH_FREES_BYTES: u64 = 256 << 20;
const LAST_FLUSH_PATIENCE: Duration = Duration::from_secs(20);
/// Longer intervals would overflow the clock.
const LONGEST_INTERVAL: Duration = Duration::from_secs(365 * 24 * 60 * 60);

impl Shard {
    /// Makes every operation that has been applied visible to searches. Syncs nothing.
    pub async fn refresh(&self) -> Result<()> {
        let wanted = self.inspect(|core| core.engine.max_seq_no()).await?;
        // Callers that queue up here share the next refresh, and its one segment.
        let _alone = self.refreshing.lock().await;
        if self.published.borrow().max_seq_no < wanted {
            let _timer = self.meter.start(Activity::Refresh);
            self.index_everything().await?;
            self.published.send_modify(|published| *published = self.indexed.borrow().clone());
        }
        Ok(())
    }

    /// Waits for a refresh that shows the history up to `seq_no`.
    pub async fn wait_until_visible(&self, seq_no: SeqNo) -> Result<()> {
        let Ok(_waiting) = self.refresh_waiters.try_acquire() else {
            return self.refresh().await;
        };
        self.until(&self.published, |published| published.max_seq_no >= seq_no).await
    }

    /// Commits every operation that has been applied, and trims the translog.
    pub async fn flush(self: &Arc<Shard>) -> Result<()> {
        self.settle_history().await?;
        self.finish(|shard| async move { shard.commit().await }).await
    }

    /// Makes all that has been applied durable, before a close. With `flush` it is also committed, if
    /// that needs no wait for another node.
    pub async fn wind_down(self: &Arc<Shard>, flush: bool) -> Result<()> {
        self.sync().await?;
        let end = Position { seq_no: self.log.progress.borrow().written, round: 0 };
        let is_global = {
            let group = self.group.borrow();
            if group.term().is_some() {
                group.behind(end).next().is_none()
            } else {
                group.global_checkpoint >= end.seq_no
            }
        };
        if flush && is_global {
            // Another node's write may yet slip in, and never be replicated.
            return timeout(LAST_FLUSH_PATIENCE, self.flush()).await.unwrap_or(Ok(()));
        }
        Ok(())
    }

    async fn commit(self: &Arc<Shard>) -> Result<()> {
        let mut committed = self.flushing.lock().await;
        let _timer = self.meter.start(Activity::Flush);
        let (max_seq_no, merged) = self
            .inspect(|core| (core.engine.max_seq_no(), core.engine.has_uncommitted_segments()))
            .await?;
        // The translog may hold operations that the last commit overtook.
        if Some(max_seq_no) == *committed && !merged && self.log.progress.borrow().bytes == 0 {
            return Ok(());
        }
        reach(Moment::Flush);
        let generation = self.roll_log().await?;
        self.index_everything().await?;
        let commit = self.work(move |core| Ok(core.engine.begin_commit(generation))).await?;
        let seq_no = commit.max_seq_no();
        self.wait_until_global(seq_no).await?;
        self.inspect(move |core| core.engine.confirm_commit(seq_no)).await?;
        let keep_from = self.translog.trim(generation, || self.group.borrow().slowest_follower());
        let folder = self.folder.clone();
        self.background
            .run(&self.resources.pools.disk, move || commit.write(&folder, keep_from))
            .await?;
        *committed = (keep_from == generation).then_some(seq_no);
        self.change_segments(|engine| engine.finish_commit()).await
    }

    /// An idle shard sets no timer.
    pub(super) async fn refresh_periodically(self: Arc<Shard>) -> Result<()> {
        let origin = Instant::now();
        loop {
            let shown = self.published.borrow().max_seq_no;
            self.until(&self.log.progress, |progress| progress.written > shown).await?;
            self.next_beat(origin, |settings| settings.refresh_interval).await;
            self.refresh().await?;
        }
    }

    /// Only has work to do where `index.translog.durability` is, or was, `async`.
    pub(super) async fn sync_periodically(self: Arc<Shard>) -> Result<()> {
        let origin = Instant::now();
        loop {
            self.until(&self.log.progress, |progress| progress.written > progress.synced).await?;
            self.next_beat(origin, |settings| Some(settings.sync_interval)).await;
            self.sync().await?;
        }
    }

    pub(super) async fn flush_when_due(self: Arc<Shard>) -> Result<()> {
        loop {
            tokio::select! {
                () = sleep(FLUSH_INTERVAL) => {}
                due = self.translog_is_large() => due?,
                due = self.commit_holds_much() => due?,
            }
            self.commit().await?;
            self.meter.count(Activity::PeriodicFlush, 1);
        }
    }

    async fn translog_is_large(&self) -> Result<()> {
        let mut config = self.config.subscribe();
        loop {
            let threshold = config.borrow_and_update().settings.flush_threshold_bytes;
            tokio::select! {
                large = self.until(&self.log.progress, |progress| progress.bytes > threshold) => return large,
                _ = config.changed() => {}
            }
        }
    }

    async fn commit_holds_much(&self) -> Result<()> {
        let mut indexed = self.indexed.subscribe();
        while self.inspect(|core| core.engine.bytes_held_by_commit()).await? < FLUSH_FREES_BYTES {
            self.unless_ended(indexed.changed()).await?;
        }
        Ok(())
    }

    /// Waits until a whole number of intervals has passed since `origin`, following changes of the
    /// setting.
    async fn next_beat(&self, origin: Instant, interval: fn(&IndexSettings) -> Option<Duration>) {
        let (start, mut config) = (Instant::now(), self.config.subscribe());
        loop {
            let interval = interval(&config.borrow_and_update().settings)
                .filter(|interval| !interval.is_zero());
            let length = interval.unwrap_or(LONGEST_INTERVAL).min(LONGEST_INTERVAL);
            let passed =
                Duration::from_nanos(((start - origin).as_nanos() % length.as_nanos()) as u64);
            tokio::select! {
                () = sleep_until(start + (length - passed)), if interval.is_some() => break,
                _ = config.changed() => {}
            }
        }
    }
}
