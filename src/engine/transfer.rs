//! Copying a shard's files to another node, or to a repository.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::commit::{Commit, CommitPoint};
use super::{Engine, Segment, SeqNo, Translog, segment};
use crate::error::Result;
use crate::platform::{FileWriter, Folder};

/// The indexed documents at one moment. It reads the mapped segments, so it needs no flush, and
/// holds up no merge.
pub(crate) struct Export {
    point: CommitPoint,
    segments: Vec<Arc<Segment>>,
}

/// What the receiver of an [`Export`] has to fetch, and the commit point that it then writes.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// Each segment's generation and length.
    pub segments: Vec<(u64, u64)>,
    pub commit_point: Bytes,
}

/// All of an [`Export`] at once.
pub(crate) struct Files {
    pub segments: Vec<SegmentBytes>,
    pub commit_point: Bytes,
    /// The last in its history.
    pub term: u64,
}

pub(crate) struct SegmentBytes {
    pub generation: u64,
    pub digest: String,
    /// Reading them may block.
    pub bytes: Bytes,
}

impl Engine {
    pub fn export(&self) -> Export {
        let segments = self.indexed.segments.iter().map(|live| live.segment.clone()).collect();
        Export { point: self.commit_point(0), segments }
    }
}

impl Export {
    pub fn max_seq_no(&self) -> SeqNo {
        self.point.history.max_seq_no()
    }

    /// Blocks. Checks every segment, so that damage fails the copy that has it.
    pub fn manifest(&self) -> Result<Manifest> {
        self.segments.iter().try_for_each(|segment| segment.verify())?;
        let segments =
            self.segments.iter().map(|segment| (segment.generation(), segment.bytes())).collect();
        Ok(Manifest { segments, commit_point: self.point.encode()?.into() })
    }

    /// Blocks. Checks the segments, but for those whose digests are `trusted`.
    pub fn files(&self, trusted: &BTreeSet<String>) -> Result<Files> {
        let mut segments = Vec::new();
        for segment in &self.segments {
            let digest = segment.digest().to_owned();
            if !trusted.contains(&digest) {
                segment.verify()?;
            }
            let (generation, bytes) = (segment.generation(), segment.file_bytes().clone());
            segments.push(SegmentBytes { generation, digest, bytes });
        }
        let term = self.point.history.outline().last().map_or(0, |(term, _)| *term);
        Ok(Files { segments, commit_point: self.point.encode()?.into(), term })
    }

    /// Up to `length` bytes of a segment's file. Reading them may block.
    pub fn part(&self, generation: u64, offset: u64, length: usize) -> Option<Bytes> {
        let file =
            self.segments.iter().find(|segment| segment.generation() == generation)?.file_bytes();
        let rest = file.get(usize::try_from(offset).ok()?..)?;
        Some(file.slice_ref(&rest[..rest.len().min(length)]))
    }
}

/// Calls block. The folder holds no copy until the last of them, wherever a crash comes.
impl Manifest {
    pub fn clear(folder: &Folder) -> Result<()> {
        folder.remove()?;
        Ok(folder.ensure_exists()?)
    }

    pub fn create_segment(folder: &Folder, generation: u64) -> Result<FileWriter> {
        Ok(folder.create_file(&segment::file_name(generation))?)
    }

    pub fn commit(&self, folder: &Folder) -> Result<()> {
        let point = CommitPoint::decode(&self.commit_point, "the commit point that was fetched")?;
        let generation = point.translog_generation;
        Translog::create(folder, generation)?;
        let unsynced = self.segments.iter().map(|&(generation, _)| generation).collect();
        Commit { point, unsynced }.write(folder, generation)
    }
}
