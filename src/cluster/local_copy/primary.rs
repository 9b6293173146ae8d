//! Keeping a primary: opening it, telling it of its replicas, and having the master remove those
//! that hold up its writes.

use std::convert::Infallible;

use super::keeper::Keeper;
use crate::cluster::tasks::RemoveCopies;
use crate::error::Result;
use crate::shard::{CopyId, Leadership, Origin, Shard};
use crate::transport::NodeId;

impl Keeper {
    pub async fn lead(&mut self, term: u64) -> Result<Infallible> {
        let shard = match self.shard.clone() {
            Some(promoted) => promoted,
            None => {
                // Only a shard that has never started can be sure to hold nothing.
                let origin = if self.with_routing(|shard| shard.in_sync.is_empty()) {
                    Origin::Empty
                } else {
                    Origin::Disk
                };
                self.with_entry(|copy| copy.recovery.start_from_store(origin));
                self.open(origin).await?
            }
        };
        shard.lead(self.leadership(term));
        self.start_serving(&shard);

        let duties = async {
            tokio::try_join!(
                self.pass_on_changes(&shard, term),
                self.remove_overdue_copies(&shard, term)
            )
        };
        tokio::select! {
            biased;
            error = shard.failure() => Err(error),
            Err(error) = duties => Err(error),
        }
    }

    async fn pass_on_changes(&self, shard: &Shard, term: u64) -> Result<Infallible> {
        let mut index = self.index.clone();
        loop {
            index.mark_unchanged();
            shard.lead(self.leadership(term));
            index.changed().await.expect("a copy's entry outlives its keeper");
        }
    }

    async fn remove_overdue_copies(&self, shard: &Shard, primary_term: u64) -> Result<Infallible> {
        self.report_started(primary_term).await;
        loop {
            let (copies, reason) = shard.overdue_copies().await?;
            tracing::info!(index = ?self.index_name(), shard = self.id.number, ?copies, reason, "removing copies from the in-sync set");
            // The master refuses a primary that has been deposed, whose writes so stay unanswered.
            self.report(RemoveCopies {
                shard: self.id.clone(),
                primary_term,
                copies,
                reason: reason.to_owned(),
            })
            .await;
            shard.lead(self.leadership(primary_term));
        }
    }

    fn leadership(&self, term: u64) -> Leadership {
        let is_other = |(copy, _): &(CopyId, NodeId)| *copy != self.copy;
        self.with_routing(|shard| {
            let placements = shard.copies().filter_map(|copy| copy.placement());
            Leadership {
                term,
                in_sync: shard.in_sync.clone().into_iter().filter(is_other).collect(),
                assigned: placements
                    .map(|placement| (placement.copy.clone(), placement.node.clone()))
                    .filter(is_other)
                    .collect(),
            }
        })
    }
}
