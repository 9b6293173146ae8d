//! Keeping a primary: opening it, telling it of its replicas, and having the master remove those
//! that hold up its writes.

use std::convert::Infallible;
use std::time::Duration;

use futures::future::join_all;

use super::keeper::Keeper;
use super::peers::AwaitRetirement;
use crate::cluster::tasks::RemoveCopies;
use crate::error::Result;
use crate::platform::{CopyFact, Moment, clock, reach};
use crate::shard::{CopyId, Leadership, Origin, Shard};
use crate::transport::NodeId;

/// A node that takes longer to hear of a change counts as cut off, and its reads may be stale.
const RETIREMENT_PATIENCE: Duration = Duration::from_secs(1);

impl Keeper {
    pub async fn lead(&mut self, term: u64) -> Result<Infallible> {
        let shard = match self.shard.clone() {
            Some(promoted) => {
                tracing::debug!(shard = %self.id, "promoting a replica");
                reach(Moment::Resync);
                promoted
            }
            None if let Some(backup) = self.with_routing(|shard| shard.backup.clone()) => {
                self.restore(&backup).await?;
                self.open(Origin::Disk).await?
            }
            None => {
                // Only a shard that has never started can be sure to hold nothing.
                let origin = if self.with_routing(|shard| shard.in_sync.is_empty()) {
                    Origin::Empty
                } else {
                    Origin::Disk
                };
                self.with_entry(|copy| copy.recovery.start_from_store(origin));
                let shard = self.open(origin).await?;
                self.with_entry(|copy| copy.recovery.count_replay(&shard.replay));
                shard
            }
        };
        tracing::debug!(shard = %self.id, term, "leading a shard");
        self.id.observe(|| CopyFact::Leading { term });
        self.pass_on_leadership(&shard, term).await;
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
            self.pass_on_leadership(shard, term).await;
            index.changed().await.expect("a copy's entry outlives its keeper");
        }
    }

    async fn remove_overdue_copies(&self, shard: &Shard, primary_term: u64) -> Result<Infallible> {
        self.report_started(primary_term).await;
        loop {
            let (copies, reason) = shard.overdue_copies().await?;
            tracing::info!(
                index = &*self.index_name(),
                shard = self.id.number,
                ?copies,
                reason,
                "removing copies from the in-sync set"
            );
            // The master refuses a primary that has been deposed, whose writes so stay unanswered.
            self.report(RemoveCopies {
                shard: self.id.clone(),
                primary_term,
                copies,
                reason: reason.to_owned(),
            })
            .await;
            self.pass_on_leadership(shard, primary_term).await;
        }
    }

    /// Nodes learn of a change at different times. Until the source of a move knows that it is over,
    /// it serves reads, which would miss every write that is acknowledged without it.
    async fn pass_on_leadership(&self, shard: &Shard, term: u64) {
        loop {
            let (leadership, retiring) =
                self.with_entry(|copy| (self.leadership(term), copy.retiring.clone()));
            if retiring.is_empty() {
                return shard.lead(leadership);
            }
            reach(Moment::HandOver);
            let answers = retiring.iter().map(|(copy, node)| {
                let request = AwaitRetirement { shard: self.id.clone(), copy: copy.clone() };
                self.cluster.call(node, request)
            });
            let _ = clock::timeout(RETIREMENT_PATIENCE, join_all(answers)).await;
            self.with_entry(|copy| copy.retiring.retain(|copy, _| !retiring.contains_key(copy)));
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
