//! The progress of a copy's recovery.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::engine::{Manifest, Replay, segment_file_name};
use crate::platform::clock;
use crate::repository::Backup;
use crate::shard::Origin;
use crate::transport::NodeId;

/// Stays as it is once the copy has started: following a new primary is no recovery.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Recovery {
    pub started_millis: i64,
    pub finished_millis: Option<i64>,
    source: Option<Source>,
    /// Those to copy, in their order.
    pub files: Vec<CopiedFile>,
    /// The length of each file that a primary found on its disk.
    pub reused: Vec<u64>,
    /// Those that came from the primary, or from a primary's own translog.
    pub operations_recovered: u64,
    /// How many the copy lacked when it began to take them, and when that was.
    pub backlog: Option<(u64, i64)>,
    pub throttled: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CopiedFile {
    pub name: String,
    pub bytes: u64,
    pub recovered: u64,
}

#[derive(Clone, Serialize, Deserialize)]
enum Source {
    Nothing,
    Store,
    Peer(NodeId),
    Snapshot(SnapshotSource),
}

/// Its JSON is that of the REST API.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SnapshotSource {
    repository: String,
    snapshot: String,
    index: String,
}

impl Recovery {
    pub(super) fn begin() -> Recovery {
        Recovery { started_millis: clock::now_millis(), ..Recovery::default() }
    }

    pub(super) fn start_from_store(&mut self, origin: Origin) {
        self.start_from(if origin == Origin::Empty { Source::Nothing } else { Source::Store });
    }

    pub(super) fn start_from_peer(&mut self, primary: &NodeId) {
        self.start_from(Source::Peer(primary.clone()));
    }

    pub(super) fn start_from_backup(&mut self, backup: &Backup) {
        let Backup { repository, snapshot, index, shard } = backup.clone();
        self.start_from(Source::Snapshot(SnapshotSource {
            repository,
            snapshot,
            index: index.to_string(),
        }));
        let names = shard.segments.iter().map(|(generation, _)| segment_file_name(*generation));
        let files = names.chain(["commit".to_owned()]).zip(shard.files());
        self.files =
            files.map(|(name, it)| CopiedFile { name, bytes: it.length, recovered: 0 }).collect();
    }

    fn start_from(&mut self, source: Source) {
        if self.finished_millis.is_none() {
            *self = Recovery {
                started_millis: self.started_millis,
                source: Some(source),
                ..Recovery::default()
            };
        }
    }

    pub(super) fn expect_files(&mut self, manifest: &Manifest) {
        let files = manifest.segments.iter().map(|&(generation, bytes)| CopiedFile {
            name: segment_file_name(generation),
            bytes,
            recovered: 0,
        });
        self.files = files.collect();
    }

    pub(super) fn count_bytes(&mut self, bytes: u64) {
        if let Some(file) = self.files.iter_mut().find(|file| file.recovered < file.bytes) {
            file.recovered += bytes;
        }
    }

    pub fn files_recovered(&self) -> u64 {
        self.files.iter().filter(|file| file.recovered >= file.bytes).count() as u64
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }

    pub fn bytes_recovered(&self) -> u64 {
        self.files.iter().map(|file| file.recovered).sum()
    }

    pub(super) fn count_replay(&mut self, replay: &Replay) {
        if self.finished_millis.is_none() {
            self.reused = replay.segments.clone();
            self.operations_recovered = replay.operations;
            self.backlog =
                Some((replay.operations, clock::now_millis() - replay.time.as_millis() as i64));
        }
    }

    pub(super) fn expect_operations(&mut self, count: i64) {
        if self.finished_millis.is_none() {
            self.backlog = Some((count.max(0) as u64, clock::now_millis()));
        }
    }

    pub(super) fn count_operations(&mut self, count: i64) {
        if self.finished_millis.is_none() {
            self.operations_recovered += count as u64;
        }
    }

    pub(super) fn finish(&mut self) {
        self.finished_millis.get_or_insert_with(clock::now_millis);
    }

    /// From this time until its end, or until now.
    pub fn time_since(&self, millis: i64) -> Duration {
        let end = self.finished_millis.unwrap_or_else(clock::now_millis);
        Duration::from_millis((end - millis).try_into().unwrap_or(0))
    }

    pub fn source_node(&self) -> Option<&NodeId> {
        match &self.source {
            Some(Source::Peer(node)) => Some(node),
            _ => None,
        }
    }

    pub fn source_snapshot(&self) -> Option<&SnapshotSource> {
        if let Some(Source::Snapshot(source)) = &self.source { Some(source) } else { None }
    }

    /// As the REST API spells it.
    pub fn type_name(&self) -> &'static str {
        match self.source {
            Some(Source::Nothing) => "empty_store",
            Some(Source::Store) => "existing_store",
            Some(Source::Snapshot(_)) => "snapshot",
            Some(Source::Peer(_)) | None => "peer",
        }
    }

    /// As the REST API spells it.
    pub fn stage_name(&self) -> &'static str {
        match self.source {
            _ if self.finished_millis.is_some() => "done",
            None => "init",
            _ if self.bytes_recovered() < self.bytes() => "index",
            _ => "translog",
        }
    }
}
