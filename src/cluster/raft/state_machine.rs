//! The cluster state as Raft's state machine, and its snapshot on disk.

use std::io;
use std::sync::Arc;

use futures::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder, Snapshot, StoredMembership};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, watch};

use super::files::Files;
use super::{Types, damaged};
use crate::cluster::ClusterState;
use crate::error::Result;
use crate::platform::{Folder, Format, observe};

const SNAPSHOT: &str = "snapshot";
const SNAPSHOT_FORMAT: Format = Format { magic: b"KEELSTAT", version: 1 };

pub(super) type StateSnapshot = SnapshotOf<Types, Arc<ClusterState>>;

/// The state as of one entry of the log.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Image {
    pub meta: SnapshotMetaOf<Types>,
    pub state: Arc<ClusterState>,
}

impl Image {
    /// It has to cover the log's entries up to `purged`.
    pub fn load(folder: &Folder, purged: Option<LogIdOf<Types>>) -> Result<Option<Image>> {
        match folder.load::<Image>(SNAPSHOT, SNAPSHOT_FORMAT)? {
            None if purged.is_some() => Err(damaged(folder, SNAPSHOT, "missing")),
            Some(image) if image.meta.last_log_id < purged => {
                Err(damaged(folder, SNAPSHOT, "older than the log beside it"))
            }
            stored => Ok(stored),
        }
    }

    fn into_snapshot(self) -> StateSnapshot {
        Snapshot { meta: self.meta, snapshot: self.state }
    }
}

/// A clone keeps the state of its moment, which makes it a builder of that state's snapshot.
#[derive(Clone)]
pub(super) struct StateMachine {
    current: Image,
    stored: Arc<Mutex<Option<Image>>>,
    files: Files,
    committed: watch::Sender<Arc<ClusterState>>,
}

impl StateMachine {
    pub async fn open(
        files: Files,
        committed: watch::Sender<Arc<ClusterState>>,
        purged: Option<LogIdOf<Types>>,
    ) -> Result<StateMachine> {
        let stored = files.run(move |folder| Image::load(folder, purged)).await?;
        let current = stored.clone().unwrap_or_default();
        let machine =
            StateMachine { current, stored: Arc::new(Mutex::new(stored)), files, committed };
        machine.publish();
        Ok(machine)
    }

    fn publish(&self) {
        observe(|| self.current.state.as_fact());
        self.committed.send_if_modified(|committed| {
            let is_newer = self.current.state.version > committed.version;
            if is_newer {
                *committed = self.current.state.clone();
            }
            is_newer
        });
    }

    async fn store_current(&self) -> io::Result<()> {
        let mut stored = self.stored.lock().await;
        // A snapshot from the leader may have overtaken the one that was being built.
        let newest = stored.as_ref().map(|stored| &stored.meta.last_log_id);
        if newest >= Some(&self.current.meta.last_log_id) {
            return Ok(());
        }
        let image = self.current.clone();
        self.files.write(move |folder| folder.store(SNAPSHOT, SNAPSHOT_FORMAT, &image)).await?;
        *stored = Some(self.current.clone());
        Ok(())
    }
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = Arc<ClusterState>;
    type SnapshotBuilder = StateMachine;

    async fn applied_state(
        &mut self,
    ) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        let meta = self.current.meta.clone();
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let Image { meta, state } = &mut self.current;
            let had_uuid = state.uuid.is_some();
            meta.last_log_id = Some(entry.log_id);
            let fitted = match entry.payload {
                EntryPayload::Blank => true,
                EntryPayload::Normal(diff) => {
                    diff.apply(state).map(|next| *state = Arc::new(next)).is_some()
                }
                EntryPayload::Membership(membership) => {
                    meta.last_membership =
                        StoredMembership::new(meta.last_log_id.clone(), membership);
                    true
                }
            };
            // A restarted node must know its cluster before any leader has it replay the log.
            if !had_uuid && self.current.state.uuid.is_some() {
                self.store_current().await?;
            }
            // Before the answer, so that the master's next change builds on this one.
            self.publish();
            if let Some(responder) = responder {
                responder.send(fitted);
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> StateMachine {
        self.clone()
    }

    async fn install_snapshot(
        &mut self,
        meta: &SnapshotMetaOf<Types>,
        state: Arc<ClusterState>,
    ) -> io::Result<()> {
        self.current = Image { meta: meta.clone(), state };
        self.store_current().await?;
        self.publish();
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<StateSnapshot>> {
        Ok(self.stored.lock().await.clone().map(Image::into_snapshot))
    }
}

impl RaftSnapshotBuilder<Types> for StateMachine {
    type SnapshotData = Arc<ClusterState>;

    async fn build_snapshot(&mut self) -> io::Result<StateSnapshot> {
        self.store_current().await?;
        Ok(self.current.clone().into_snapshot())
    }
}
