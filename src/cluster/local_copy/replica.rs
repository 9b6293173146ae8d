//! Keeping a replica: finding where it stands with its primary, and following it from there.
//!
//! An `Err` here is this copy's own failure. Trouble with the primary is waited out: if it lasts,
//! the master promotes another, and this copy may be the one.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::Status;
use super::keeper::Keeper;
use super::peers::{Fetch, FilePart, Join};
use crate::cluster::backoff;
use crate::engine::{Holdings, Manifest, SeqNo};
use crate::error::{ErrorKind, Result};
use crate::platform::clock::Instant;
use crate::platform::{CopyFact, Moment, clock, reach};
use crate::shard::{Admission, Caller, Origin, Position, Shard, Start};
use crate::transport::{NodeId, Request};

const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A recovery that is cut off for this long gives up, since its primary keeps a translog for it.
const RECOVERY_PATIENCE: Duration = Duration::from_secs(60);

impl Keeper {
    pub async fn follow(&mut self, term: u64, primary: &NodeId) -> Result<Infallible> {
        let caller = Caller { copy: self.copy.clone(), term };
        let holdings = self.holdings().await?;
        let held = holdings.as_ref().map(|holdings| holdings.history.max_seq_no());
        let join = Join { shard: self.id.clone(), caller: caller.clone(), holdings };
        let Admission { start, max_seq_no } = self.ask(primary, join).await?;
        self.with_entry(|copy| copy.recovery.start_from_peer(primary));

        if matches!(start, Start::After(common) if Some(common) < held) {
            tracing::debug!(shard = %self.id, "dropping operations that the primary lacks");
        }

        let shard = match (start, self.shard.clone()) {
            (Start::After(common), Some(shard)) if held == Some(common) => shard,
            (Start::After(common), _) => self.reopen_at(common).await?,
            (Start::Files(manifest), _) => {
                self.copy_files(primary, &caller, manifest).await?;
                self.open(Origin::Disk).await?
            }
            (Start::Never, _) => {
                tracing::debug!(shard = %self.id, "an in-sync replica needs files");
                return Err(ErrorKind::ShardUnavailable
                    .because("the new primary's translog can't bring it up to date"));
            }
        };

        let caught_up = Notify::new();
        let report = async {
            caught_up.notified().await;
            self.report_started(term).await;
            shard.failure().await
        };
        tokio::select! {
            biased;
            error = shard.failure() => Err(error),
            failed = self.fetch(&shard, primary, caller, max_seq_no, &caught_up) => failed,
            error = report => Err(error),
        }
    }

    /// `None` where there is nothing usable, and files have to be copied.
    async fn holdings(&mut self) -> Result<Option<Holdings>> {
        if let Some(shard) = &self.shard {
            return shard.holdings().await.map(Some);
        }
        self.close().await;
        let found = match self.in_folder(Holdings::on_disk).await {
            Err(error) if error.kind() == ErrorKind::Corruption => None,
            holdings => Some(holdings?),
        };
        self.id.observe(|| CopyFact::Found(found.as_ref().map(|it| it.history.outline())));
        Ok(found)
    }

    async fn reopen_at(&mut self, common: SeqNo) -> Result<Arc<Shard>> {
        tracing::debug!(%common, was_open = self.shard.is_some(), "recovering a replica by operations");
        reach(Moment::Recovery);
        self.close().await;
        self.id.observe(|| CopyFact::DroppingAfter(common.0));
        let opened = self.open(Origin::DiskUpTo(common)).await;
        if opened.as_ref().is_err_and(|error| error.kind() == ErrorKind::Corruption)
            && !self.is_in_sync()
        {
            // Else the next attempt would offer the same damaged files.
            self.in_folder(Manifest::clear).await?;
        }
        opened
    }

    async fn copy_files(
        &mut self,
        primary: &NodeId,
        caller: &Caller,
        manifest: Manifest,
    ) -> Result<()> {
        tracing::debug!(segments = manifest.segments.len(), "recovering a replica by files");
        reach(Moment::Recovery);
        self.close().await;
        self.id.observe(|| CopyFact::DroppingAfter(SeqNo::NONE.0));
        self.in_folder(Manifest::clear).await?;
        let bytes = manifest.segments.iter().map(|(_, length)| length).sum();
        let _room = self.cluster.reserve_room(bytes).await?;
        self.with_entry(|copy| copy.recovery.expect_files(&manifest));
        for &(generation, length) in &manifest.segments {
            let mut file =
                self.in_folder(move |folder| Manifest::create_segment(folder, generation)).await?;
            while file.length() < length {
                let wanted = FilePart {
                    shard: self.id.clone(),
                    caller: caller.clone(),
                    generation,
                    offset: file.length(),
                };
                let part = self.ask(primary, wanted).await?;
                file = self.append(file, part, None).await?;
            }
        }
        self.in_folder(move |folder| manifest.commit(folder)).await
    }

    /// `backlog_end` is where the primary's history ended when this copy joined.
    async fn fetch(
        &self,
        shard: &Arc<Shard>,
        primary: &NodeId,
        caller: Caller,
        backlog_end: SeqNo,
        caught_up: &Notify,
    ) -> Result<Infallible> {
        let mut position =
            Position { seq_no: shard.holdings().await?.history.max_seq_no(), round: 0 };
        self.with_entry(|copy| copy.recovery.expect_operations(backlog_end.0 - position.seq_no.0));
        let mut is_serving = false;
        loop {
            let known_checkpoint = shard.global_checkpoint();
            let fetch = Fetch {
                shard: self.id.clone(),
                caller: caller.clone(),
                position,
                known_checkpoint,
            };
            let delivery = self.ask(primary, fetch).await?;
            let (is_caught_up, bytes) = (
                delivery.is_caught_up,
                delivery.shipment.as_ref().map_or(0, |shipment| shipment.bytes()),
            );
            let before = position.seq_no;
            position = shard.receive(delivery, position).await?;
            if is_serving {
                continue;
            }
            self.with_entry(|copy| copy.recovery.count_operations(position.seq_no.0 - before.0));
            if is_caught_up {
                // Even with `async` durability: most of these writes are long since safe elsewhere.
                shard.sync().await?;
                // It may have missed a refresh that a client has been told of, or have had it
                // while it was behind, after serving under an earlier primary.
                let is_new = self.with_entry(|copy| matches!(copy.status, Status::CatchingUp(_)));
                if is_new || !self.is_in_sync() {
                    shard.refresh().await?;
                }
                self.start_serving(shard);
                caught_up.notify_one();
                is_serving = true;
            } else if position.seq_no < backlog_end && !self.is_in_sync() {
                // Only the backlog is throttled: a copy that is slower than the writes never catches up.
                self.throttle(bytes, None).await;
            }
        }
    }

    async fn ask<R: Request + Clone>(&self, primary: &NodeId, request: R) -> Result<R::Response> {
        let (mut failures, mut failing_since) = (0, None);
        loop {
            let error = match self.cluster.transport.send(primary, request.clone()).await {
                Ok(response) => return Ok(response),
                Err(error) => error,
            };
            tracing::debug!(%error, request = R::NAME, "the primary did not answer");
            if failing_since.get_or_insert_with(Instant::now).elapsed() > RECOVERY_PATIENCE
                && !self.is_in_sync()
            {
                return Err(ErrorKind::ShardUnavailable
                    .because("its primary does not answer")
                    .caused_by(error));
            }
            failures += 1;
            clock::sleep(backoff::pause_after(failures, LONGEST_PAUSE)).await;
        }
    }

    fn is_in_sync(&self) -> bool {
        self.with_routing(|shard| shard.in_sync.contains_key(&self.copy))
    }
}
