//! The list of a repository's snapshots, and how it changes without a lock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Repository;
use super::store::Shelf;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::{Format, clock, random};
use crate::transport::NodeId;

const FORMAT: Format = Format { magic: b"KEELCTLG", version: 1 };
/// The whole catalog is written with each change.
const MAX_SNAPSHOTS: usize = 2000;
const MIN_RESERVE_BYTES: usize = 16 << 10;
const MAX_ATTEMPTS: u64 = 50;
const REMEMBERED_CHANGES: usize = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Catalog {
    /// Oldest first.
    pub snapshots: Vec<Entry>,
    /// How often files may have been left behind, and how many of those times have been swept.
    pub(super) litterings: u64,
    pub(super) swept: u64,
    /// A random mark of each of the last changes, by which its maker sees that it counts.
    changes: VecDeque<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub name: String,
    pub uuid: String,
    /// The release of Keelson that made it.
    pub version: String,
    pub state: State,
    pub indices: Vec<Arc<str>>,
    pub data_streams: Vec<Arc<str>>,
    pub includes_global_state: bool,
    pub metadata: Option<Value>,
    pub started_millis: i64,
    pub ended_millis: Option<i64>,
    pub shards: usize,
    pub failures: Vec<FailedShard>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum State {
    InProgress(Runner),
    /// It can be restored, but for its failed shards.
    Stored,
    /// With the reason.
    Failed(String),
}

/// The node that coordinates a snapshot.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Runner {
    pub cluster: Option<Arc<str>>,
    pub node: NodeId,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FailedShard {
    pub index: Arc<str>,
    pub shard: u32,
    pub reason: String,
}

impl Entry {
    pub fn runner(&self) -> Option<&Runner> {
        if let State::InProgress(runner) = &self.state { Some(runner) } else { None }
    }

    /// As the REST API spells it.
    pub fn state_name(&self) -> &'static str {
        match self.state {
            State::InProgress(_) => "IN_PROGRESS",
            State::Stored if self.failures.is_empty() => "SUCCESS",
            State::Stored => "PARTIAL",
            State::Failed(_) => "FAILED",
        }
    }

    pub fn successful_shards(&self) -> usize {
        if self.state == State::Stored { self.shards - self.failures.len() } else { 0 }
    }

    pub fn took_millis(&self) -> u64 {
        (self.ended_millis.unwrap_or_else(clock::now_millis) - self.started_millis).max(0) as u64
    }
}

impl Catalog {
    pub fn add(&mut self, entry: Entry) -> Result<()> {
        if self.snapshots.iter().any(|other| other.name == entry.name) {
            return Err(ErrorKind::InvalidSnapshotName.because(format!(
                "Invalid snapshot name [{}], snapshot with the same name already exists",
                entry.name
            )));
        }
        if self.snapshots.len() >= MAX_SNAPSHOTS {
            let reason = format!("a repository holds {MAX_SNAPSHOTS} snapshots: delete some");
            return Err(Error::illegal_argument(reason));
        }
        self.snapshots.push(entry);
        Ok(())
    }

    /// Ends a snapshot, unless it has ended or been deleted meanwhile.
    pub fn end(&mut self, uuid: &str, state: State) -> Option<&mut Entry> {
        let is_open = |entry: &Entry| entry.uuid == uuid && entry.runner().is_some();
        let place = self.snapshots.iter().position(is_open);
        if place.is_none() || state != State::Stored {
            self.note_litter();
        }
        let entry = &mut self.snapshots[place?];
        (entry.state, entry.ended_millis) = (state, Some(clock::now_millis()));
        Some(entry)
    }

    pub fn note_litter(&mut self) {
        self.litterings += 1;
    }

    pub fn has_litter(&self) -> bool {
        self.swept < self.litterings
    }
}

impl Repository {
    /// What it shows is durable.
    pub async fn catalog(&self) -> Result<Catalog> {
        Ok(self.latest_catalog().await?.1)
    }

    /// Before a snapshot, which may fill the disk: it must still be possible to delete one then.
    pub async fn reserve_room_for_changes(&self) -> Result<()> {
        let sizes = self.store.list(Shelf::Catalogs).await?;
        let latest = sizes.iter().filter(|(name, _)| name.parse::<u64>().is_ok()).map(|it| *it.1);
        self.store.reserve(MIN_RESERVE_BYTES + 3 * latest.max().unwrap_or(0) as usize).await
    }

    /// Applies `edit` to the latest catalog, again if another writer has come between.
    pub async fn change<T>(&self, edit: impl Fn(&mut Catalog) -> Result<T>) -> Result<T> {
        self.require_writable()?;
        let (mut generation, mut catalog) = self.latest_catalog().await?;
        for attempt in 0..MAX_ATTEMPTS {
            let (outcome, mark) = (edit(&mut catalog)?, random::uuid());
            catalog.changes.push_back(mark.clone());
            catalog.changes.drain(..catalog.changes.len().saturating_sub(REMEMBERED_CHANGES));
            let (name, bytes) = ((generation + 1).to_string(), FORMAT.wrap_json(&catalog)?);
            // Its answer proves nothing: a name is free again once its catalog is outdated and
            // removed, and a request that is sent twice finds it taken by itself.
            let published = self.store.publish(Shelf::Catalogs, name, bytes).await;
            if published.as_ref().is_ok_and(|was_free| !was_free) {
                clock::sleep(Duration::from_millis(random::below(10 * (attempt + 1)))).await;
            }
            let before = generation;
            (generation, catalog) = self.latest_catalog().await?;
            if catalog.changes.contains(&mark) {
                // After an error it may be visible, and yet not on the disk.
                published?;
                self.remove_catalogs_before(generation - 1).await;
                return Ok(outcome);
            }
            if generation == before {
                published?;
            }
        }
        Err(self.error("is being changed by too many at once"))
    }

    /// With its generation, which is 0 in a new repository.
    async fn latest_catalog(&self) -> Result<(u64, Catalog)> {
        for _ in 0..MAX_ATTEMPTS {
            let Some(generation) = self.latest_generation().await? else {
                let is_new = self.store.list(Shelf::Snapshots).await?.is_empty();
                match (is_new, self.latest_generation().await?) {
                    (true, None) => return Ok((0, Catalog::default())),
                    (false, None) => {
                        return Err(self.error("has snapshots, but has lost its catalog"));
                    }
                    (_, Some(_)) => continue,
                }
            };
            // A newer one may have had it removed.
            if let Some(bytes) = self.store.get(Shelf::Catalogs, generation.to_string()).await? {
                if !self.settings.is_read_only {
                    // Its writer may have died before doing so.
                    self.store.sync(Shelf::Catalogs).await?;
                }
                let file = self.describe(Shelf::Catalogs, &generation.to_string());
                let catalog = self.pool.run(move || FORMAT.unwrap_json(&bytes, &file)).await?;
                return Ok((generation, catalog));
            }
        }
        Err(self.error("changes faster than it can be read"))
    }

    async fn latest_generation(&self) -> Result<Option<u64>> {
        let names = self.store.list(Shelf::Catalogs).await?.into_keys();
        Ok(names.filter_map(|name| name.parse().ok()).max())
    }

    /// With their drafts. What is left this time goes the next.
    async fn remove_catalogs_before(&self, kept: u64) {
        for name in self.store.list(Shelf::Catalogs).await.unwrap_or_default().into_keys() {
            let generation = name.split('.').next().and_then(|it| it.parse::<u64>().ok());
            if generation.is_some_and(|generation| generation < kept) {
                let _ = self.store.remove(Shelf::Catalogs, name).await;
            }
        }
    }
}
