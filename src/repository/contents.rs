//! What one snapshot consists of.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::store::Shelf;
use super::{Repository, StoredFile};
use crate::error::Result;
use crate::platform::Format;

const CONTENTS: Format = Format { magic: b"KEELCNTS", version: 1 };
const METADATA: Format = Format { magic: b"KEELMETA", version: 1 };
pub(super) const SUFFIXES: [&str; 2] = [".contents", ".metadata"];

/// By index and shard number. A shard that failed is `None`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Contents(pub BTreeMap<Arc<str>, Vec<Option<StoredShard>>>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredShard {
    /// The last in its history.
    pub term: u64,
    /// Each with its generation.
    pub segments: Vec<(u64, StoredFile)>,
    pub commit_point: StoredFile,
    /// What no earlier snapshot had.
    pub added: Tally,
    pub started_millis: i64,
    pub took_millis: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub files: u64,
    pub bytes: u64,
}

/// A shard in a snapshot, as a restore needs to know it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Backup {
    pub repository: String,
    pub snapshot: String,
    /// Its name in the snapshot.
    pub index: Arc<str>,
    pub shard: StoredShard,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Tally) {
        self.files += other.files;
        self.bytes += other.bytes;
    }
}

impl StoredShard {
    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        self.segments.iter().map(|(_, file)| file).chain([&self.commit_point])
    }

    pub fn total(&self) -> Tally {
        Tally { files: self.files().count() as u64, bytes: self.files().map(|it| it.length).sum() }
    }
}

impl Contents {
    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        self.0.values().flatten().flatten().flat_map(StoredShard::files)
    }
}

impl Repository {
    /// Durably. `metadata` is the cluster's concern.
    pub async fn put_snapshot(
        &self,
        uuid: &str,
        contents: &Contents,
        metadata: &(impl Serialize + Sync),
    ) -> Result<()> {
        let files = [CONTENTS.wrap_json(contents)?, METADATA.wrap_json(metadata)?];
        for (suffix, bytes) in SUFFIXES.into_iter().zip(files) {
            self.store.put(Shelf::Snapshots, format!("{uuid}{suffix}"), bytes).await?;
        }
        self.store.sync(Shelf::Snapshots).await
    }

    pub async fn contents(&self, uuid: &str) -> Result<Contents> {
        self.load(format!("{uuid}{}", SUFFIXES[0]), CONTENTS).await
    }

    pub async fn metadata<T: DeserializeOwned + Send + 'static>(&self, uuid: &str) -> Result<T> {
        self.load(format!("{uuid}{}", SUFFIXES[1]), METADATA).await
    }

    async fn load<T>(&self, name: String, format: Format) -> Result<T>
    where
        T: DeserializeOwned + Send + 'static,
    {
        let (bytes, file) = self.get_existing(Shelf::Snapshots, name).await?;
        self.pool.run(move || format.unwrap_json(&bytes, &file)).await
    }
}
