//! Having one shard stored by its primary, whichever node has that.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::runs::{Run, Stage};
use crate::action::{Context, copies};
use crate::cluster::{IndexState, ShardRouting};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock::{self, Instant};
use crate::platform::{Moment, reach};
use crate::repository::{RepositorySettings, StoredFile, StoredShard, Tally};
use crate::shard::ShardId;
use crate::transport::Request;

/// For a shard to have a primary that works.
const PATIENCE: Duration = Duration::from_secs(60);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// An attempt that takes longer has done work, and the next gets its patience anew.
const LONG_ATTEMPT: Duration = Duration::from_secs(120);
const MAX_LONG_ATTEMPTS: u32 = 5;

#[derive(Serialize, Deserialize)]
pub(super) struct StoreShard {
    shard: ShardId,
    term: u64,
    repository: (String, RepositorySettings),
    snapshot_uuid: String,
    /// What the repository has already, by digest.
    stored: BTreeMap<String, StoredFile>,
}

impl Request for StoreShard {
    const NAME: &'static str = "cluster:admin/snapshot/create[s]";
    type Response = StoredShard;
}

impl Run {
    /// Also returns whether an attempt may have left files behind. Unless it `waits`, a shard
    /// without a primary fails at once.
    pub async fn store_shard(
        &self,
        index: &IndexState,
        number: u32,
        stored: BTreeMap<String, StoredFile>,
        waits: bool,
    ) -> (Result<StoredShard>, bool) {
        let (mut since, mut long_attempts, mut has_littered) = (Instant::now(), 0, false);
        loop {
            let started = Instant::now();
            let error = match self.ask_primary(index, number, &stored).await {
                Ok(shard) => return (Ok(shard), has_littered),
                Err(error) => error,
            };
            let lacks_primary = error.kind() == ErrorKind::NoShardAvailable;
            has_littered |= !lacks_primary;
            if started.elapsed() > LONG_ATTEMPT && long_attempts < MAX_LONG_ATTEMPTS {
                (since, long_attempts) = (Instant::now(), long_attempts + 1);
            }
            // Its restore, or that of those before it in the queue, may take long.
            let state = self.context.cluster.state();
            let shards = state.index_by_uuid(&index.uuid).map_or(&[][..], |it| &it.shards);
            if lacks_primary && shards.iter().any(ShardRouting::is_opening) {
                since = Instant::now();
            }
            if !(error.may_pass() || (lacks_primary && waits)) || since.elapsed() > PATIENCE {
                return (Err(error), has_littered);
            }
            clock::sleep(RETRY_PAUSE).await;
        }
    }

    async fn ask_primary(
        &self,
        index: &IndexState,
        number: u32,
        stored: &BTreeMap<String, StoredFile>,
    ) -> Result<StoredShard> {
        let state = self.context.cluster.state();
        let routing = copies::routing(&state, index, number);
        let routing = routing.ok_or_else(|| Error::index_not_found(&index.name))?;
        let node = routing.active_primary().ok_or_else(|| {
            ErrorKind::NoShardAvailable.because("its primary shard is not allocated")
        })?;
        self.note(&index.name, number, Stage::Started(node.clone()));
        let request = StoreShard {
            shard: index.shard_id(number),
            term: routing.primary_term,
            repository: (self.repository.name.clone(), self.repository.settings.clone()),
            snapshot_uuid: self.uuid.clone(),
            stored: stored.clone(),
        };
        self.context.ask(node, request).await
    }
}

pub(super) async fn store(context: Context, request: StoreShard) -> Result<StoredShard> {
    let StoreShard { shard, term, repository: (name, settings), snapshot_uuid, stored } = request;
    let (_turn, throttle) =
        (context.snapshots.uploads.acquire().await, &context.snapshots.throttle);
    let (started, started_millis) = (Instant::now(), clock::now_millis());
    let repository = context.cluster.repositories.open(&name, &settings).await?;
    repository.require_in_progress(&snapshot_uuid).await?;

    let shard = context.cluster.local_shard(&shard)?;
    let files = shard.files_to_back_up(term, stored.keys().cloned().collect()).await?;
    reach(Moment::Snapshot);
    let (mut segments, mut added) = (Vec::new(), Tally::default());
    for segment in files.segments {
        let file = match stored.get(&segment.digest) {
            Some(file) => file.clone(),
            None => {
                added += Tally { files: 1, bytes: segment.bytes.len() as u64 };
                repository.put_file(&segment.bytes, Some(segment.digest), throttle).await?
            }
        };
        segments.push((segment.generation, file));
    }
    let commit_point = repository.put_file(&files.commit_point, None, throttle).await?;
    added += Tally { files: 1, bytes: commit_point.length };
    repository.sync_files().await?;
    let took_millis = started.elapsed().as_millis() as u64;
    Ok(StoredShard { term: files.term, segments, commit_point, added, started_millis, took_millis })
}
