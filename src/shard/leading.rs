//! The primary's side of replication.
//!
//! Replicas pull. A replica first *joins*: it shows the outline of its history, and is told to go on
//! from their common prefix, or to start from files. Then it *fetches* again and again. Each fetch
//! says how far it has come, and is answered with what follows in the translog as soon as there is
//! something. Recovery, resync after a promotion and live replication are all this one loop, and
//! concurrent writes share a message as they share a sync.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::group::{Group, Leadership, Position};
use super::{CopyId, Shard};
use crate::engine::{Holdings, Manifest, SeqNo, Shipment};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock::{sleep, timeout};
use crate::platform::{CopyFact, fault_point};
use crate::settings::Durability;
use crate::transport::NodeId;

const SHIPMENT_BYTES: u64 = 2 << 20;
const FILE_PART_BYTES: usize = 1 << 20;
/// A replica's flush may be waiting for the global checkpoint, but more operations, with which it
/// could travel, are likely to follow.
const CHECKPOINT_DELAY: Duration = Duration::from_millis(50);
/// How long a fetch waits for news.
const LONG_POLL: Duration = Duration::from_secs(10);
/// Stalls are counted in ticks, so that a primary that was itself frozen accuses nobody.
const TICK: Duration = Duration::from_millis(250);
const STALLED_TICKS: u32 = 80;
const REWINDING_TICKS: u32 = 4;

/// Who asks, and whom it takes the primary to be.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Caller {
    pub copy: CopyId,
    pub term: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Admission {
    pub start: Start,
    /// The end of the primary's history.
    pub max_seq_no: SeqNo,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Start {
    /// Keep the history up to here, and drop the rest.
    After(SeqNo),
    Files(Manifest),
    /// It would need files, but it is in sync: the master has to know before it wipes its folder.
    Never,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Delivery {
    pub shipment: Option<Shipment>,
    pub round: u64,
    pub global_checkpoint: SeqNo,
    /// Whether the replica has to sync before it acknowledges.
    pub sync: bool,
    /// How many fields the replica's mapping needs to have for these operations to be searchable.
    pub mapped_fields: usize,
    /// Whether the replica has every acknowledged write, and will be waited for from now on.
    pub is_caught_up: bool,
}

impl Shard {
    /// Makes this copy the primary, or tells it of a change among its replicas. A replica must have
    /// stopped following before.
    pub fn lead(&self, leadership: Leadership) {
        self.group.send_if_modified(|group| {
            let is_news = group.leadership.as_ref() != Some(&leadership);
            group.lead(leadership);
            is_news
        });
    }

    /// Waits a moment for a promotion that the caller has already seen in the cluster state.
    pub async fn require_term(&self, term: u64) -> Result<()> {
        if self.group.borrow().term() < Some(term) {
            timeout(TICK, self.until(&self.group, |group| group.term() >= Some(term)))
                .await
                .unwrap_or(Ok(()))?;
        }
        if self.group.borrow().term() == Some(term) {
            return Ok(());
        }
        Err(self.refusal(&format!("it is not the primary of term {term}")))
    }

    /// Waits until every required replica has the history up to `seq_no`, which the local log must
    /// have, and returns their nodes. With `confirm`, each must also be heard from anew.
    pub(super) async fn replicate_up_to(
        &self,
        seq_no: SeqNo,
        confirm: bool,
    ) -> Result<Vec<NodeId>> {
        let mut goal = Position { seq_no, round: 0 };
        self.group.send_if_modified(|group| {
            goal.round = if confirm { group.demand.round + 1 } else { 0 };
            group.want(goal);
            group.behind(goal).next().is_some()
        });
        let mut nodes = Vec::new();
        self.until(&self.group, |group| {
            let is_reached = group.behind(goal).next().is_none();
            if is_reached {
                nodes.extend(group.required().map(|(_, node)| node.clone()));
            }
            is_reached
        })
        .await?;
        Ok(nodes)
    }

    /// Waits until the history up to `seq_no` is on every in-sync copy, so that no promotion can
    /// undo it. Only such a history may be committed: a commit can't be rewound.
    pub(super) async fn wait_until_global(&self, seq_no: SeqNo) -> Result<()> {
        self.until(&self.group, |group| {
            group.term().is_some() || group.global_checkpoint >= seq_no
        })
        .await?;
        if self.group.borrow().term().is_some() {
            self.log_up_to(seq_no, false).await?;
            self.replicate_up_to(seq_no, false).await?;
        }
        Ok(())
    }

    /// On a primary, has the global checkpoint reach the end of the history, which the flushes of its
    /// replicas wait for.
    pub(super) async fn settle_history(&self) -> Result<()> {
        if self.group.borrow().term().is_none() {
            return Ok(());
        }
        let end = self.log.progress.borrow().written;
        self.replicate_up_to(end, false).await.map(drop)
    }

    /// Waits until writes are held up by copies that have to leave the in-sync set, and says why.
    pub async fn overdue_copies(&self) -> Result<(Vec<CopyId>, &'static str)> {
        let absent = |group: &Group| -> Vec<CopyId> {
            group.behind(group.demand).filter(|copy| !group.is_assigned(copy)).cloned().collect()
        };
        let mut stalls = BTreeMap::<CopyId, (Position, u32)>::new();
        loop {
            if stalls.is_empty() {
                self.until(&self.group, |group| group.behind(group.demand).next().is_some())
                    .await?;
            }
            if let Ok(found) =
                timeout(TICK, self.until(&self.group, |group| !absent(group).is_empty())).await
            {
                found?;
                return Ok((absent(&self.group.borrow()), "it is not running, and misses a write"));
            }
            let group = self.group.borrow();
            let stall = |copy: &CopyId| match stalls.get(copy) {
                Some(&(position, ticks)) if position == group.position(copy) => {
                    (copy.clone(), (position, ticks + 1))
                }
                _ => (copy.clone(), (group.position(copy), 0)),
            };
            stalls = group.behind(group.demand).map(stall).collect();
            let is_rewinding =
                |copy| group.followers.get(copy).is_some_and(|follower| follower.is_rewinding);
            let patience = |copy| if is_rewinding(copy) { REWINDING_TICKS } else { STALLED_TICKS };
            let overdue = stalls.iter().filter(|(copy, (_, ticks))| *ticks >= patience(*copy));
            let overdue: Vec<CopyId> = overdue.map(|(copy, _)| copy.clone()).collect();
            if !overdue.is_empty() {
                return Ok((overdue, "it has stopped taking writes from its primary"));
            }
        }
    }

    /// `holdings` is `None` if the replica has nothing that it can open.
    pub async fn admit(
        self: &Arc<Shard>,
        caller: Caller,
        holdings: Option<Holdings>,
    ) -> Result<Admission> {
        self.require_term(caller.term).await?;
        timeout(TICK, self.until(&self.group, |group| group.is_assigned(&caller.copy)))
            .await
            .unwrap_or(Ok(()))?;
        // From here on, no flush trims what the replica may need.
        self.group.send_modify(|group| {
            if group.is_assigned(&caller.copy) {
                group.followers.entry(caller.copy.clone()).or_default();
            }
        });
        let is_required = self.change_follower(&caller, |group| {
            group.required().any(|(copy, _)| *copy == caller.copy)
        })?;
        let history = self.inspect(|core| core.engine.history().clone()).await?;
        let max_seq_no = history.max_seq_no();

        if let Some(holdings) = holdings {
            let common = history.common_prefix(&holdings.history);
            self.log_up_to(max_seq_no, false).await?;
            if holdings.committed <= common
                && (common == max_seq_no || self.translog.reaches_back_to(common.next()))
            {
                let is_rewinding = common < holdings.history.max_seq_no();
                self.change_follower(&caller, |group| {
                    group.followers.entry(caller.copy.clone()).or_default().is_rewinding =
                        is_rewinding
                })?;
                return Ok(Admission { start: Start::After(common), max_seq_no });
            }
        }
        if is_required {
            return Ok(Admission { start: Start::Never, max_seq_no });
        }
        let export = Arc::new(self.work(|core| Ok(core.engine.export())).await?);
        self.wait_until_global(export.max_seq_no()).await?;
        self.change_follower(&caller, |group| {
            group.followers.entry(caller.copy.clone()).or_default().export = Some(export.clone())
        })?;
        Ok(Admission {
            start: Start::Files(self.read_own_files(move || export.manifest()).await?),
            max_seq_no,
        })
    }

    pub async fn file_part(&self, caller: Caller, generation: u64, offset: u64) -> Result<Bytes> {
        let export =
            self.change_follower(&caller, |group| group.followers[&caller.copy].export.clone())?;
        let length = if fault_point("small file parts") { 500 } else { FILE_PART_BYTES };
        let part = export.and_then(|export| export.part(generation, offset, length));
        let part = part.ok_or_else(|| self.refusal("it no longer offers that file"))?;
        self.read_own_files(move || Ok(Bytes::copy_from_slice(&part))).await
    }

    /// Takes a replica's acknowledgement of `position`, and waits for something to tell it.
    pub async fn deliver(
        &self,
        caller: Caller,
        position: Position,
        known_checkpoint: SeqNo,
    ) -> Result<Delivery> {
        let is_news = self.change_follower(&caller, |group| {
            let was_caught_up = group.is_caught_up(&caller.copy);
            group.acknowledge(&caller.copy, position);
            !was_caught_up
        })?;
        let checkpoint_moved = async {
            self.until(&self.group, |group| {
                known_checkpoint < position.seq_no && group.behind(position).next().is_none()
            })
            .await?;
            sleep(CHECKPOINT_DELAY).await;
            Ok(())
        };
        let news = async {
            tokio::select! {
                moved = checkpoint_moved => moved,
                written = self.until(&self.log.progress, |progress| progress.written > position.seq_no) => written,
                asked = self.until(&self.group, |group| group.demand.round > position.round) => asked,
            }
        };
        if !is_news {
            timeout(LONG_POLL, news).await.unwrap_or(Ok(()))?;
        }

        let written = self.log.progress.borrow().written;
        let shipment = if written > position.seq_no {
            Some(self.read_after(position.seq_no).await?)
        } else {
            None
        };
        let reaches_end = shipment.as_ref().is_none_or(|shipment| shipment.last >= written);
        let config = self.config();
        let sync = config.settings.durability == Durability::Request;
        self.change_follower(&caller, |group| {
            // Read under the group's lock: a write that was answered without this copy is logged by now.
            let log = *self.log.progress.borrow();
            if reaches_end && let Some(follower) = group.followers.get_mut(&caller.copy) {
                follower.barrier.get_or_insert(log.written);
            }
            group.advance_global_checkpoint(if sync { log.synced } else { log.written });
            self.id.observe(|| CopyFact::GlobalCheckpoint(group.global_checkpoint.0));
            Delivery {
                shipment,
                round: group.demand.round,
                global_checkpoint: group.global_checkpoint,
                sync,
                mapped_fields: config.mapping.fields().len(),
                is_caught_up: group.is_caught_up(&caller.copy),
            }
        })
    }

    async fn read_after(&self, seq_no: SeqNo) -> Result<Shipment> {
        let max_bytes = if fault_point("small shipments") { 1 } else { SHIPMENT_BYTES };
        let translog = self.translog.clone();
        let shipment = self.read_own_files(move || translog.read(seq_no.next(), max_bytes)).await?;
        shipment.ok_or_else(|| self.refusal("its translog no longer reaches back that far"))
    }

    /// A failure here is the primary's own. The replica only learns that it is unavailable.
    pub(super) async fn read_own_files<T: Send + 'static>(
        &self,
        read: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.resources.pools.disk.run(read).await.map_err(|error| {
            self.end(error.clone());
            self.unavailable(&error)
        })
    }

    /// Changes the group, if the caller is one of its followers and this is its primary.
    fn change_follower<T>(
        &self,
        caller: &Caller,
        change: impl FnOnce(&mut Group) -> T,
    ) -> Result<T> {
        self.check_open()?;
        let mut outcome = None;
        self.group.send_if_modified(|group| {
            if group.term() == Some(caller.term) && group.followers.contains_key(&caller.copy) {
                outcome = Some(change(group));
            }
            outcome.is_some()
        });
        outcome.ok_or_else(|| self.refusal("it is not the primary of that copy"))
    }

    fn refusal(&self, why: &str) -> Error {
        self.unavailable(&ErrorKind::ShardUnavailable.because(why))
    }
}
