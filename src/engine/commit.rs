//! The commit point: the one file that says what a copy of a shard consists of.

use std::io;
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{DocBits, History, Receipts, SeqNo, Stamp, segment, translog};
use crate::error::{ErrorKind, Result};
use crate::platform::{Folder, Format};

const FILE_NAME: &str = "commit";
const FORMAT: Format = Format { magic: b"KEELCOMT", version: 1 };

/// Blocks.
pub(crate) fn has_commit(folder: &Folder) -> Result<bool> {
    Ok(folder.list()?.iter().any(|name| name == FILE_NAME))
}

/// The effect of every operation of `history`. Stored with postcard.
#[derive(Serialize, Deserialize)]
pub(super) struct CommitPoint {
    pub history: History,
    /// No earlier generation holds a later operation.
    pub translog_generation: u64,
    /// Each segment's generation and deleted documents, oldest first.
    pub segments: Vec<(u64, Option<Arc<DocBits>>)>,
    pub tombstones: Vec<(CompactString, Stamp)>,
    pub receipts: Receipts,
}

impl CommitPoint {
    pub fn load(folder: &Folder) -> Result<CommitPoint> {
        CommitPoint::decode(&folder.map_existing(FILE_NAME)?, &folder.describe(FILE_NAME))
    }

    pub fn decode(bytes: &[u8], name: &str) -> Result<CommitPoint> {
        postcard::from_bytes(FORMAT.unwrap(bytes, name)?)
            .map_err(|error| ErrorKind::Corruption.because(format!("[{name}] is damaged: {error}")))
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        Ok(FORMAT.wrap(&postcard::to_stdvec(self).map_err(io::Error::other)?))
    }

    pub fn has_segment(&self, generation: u64) -> bool {
        self.segments.iter().any(|(committed, _)| *committed == generation)
    }
}

/// A commit point on its way to the disk.
pub(crate) struct Commit {
    pub(super) point: CommitPoint,
    /// The generations of its segments that no earlier commit has synced.
    pub(super) unsynced: Vec<u64>,
}

impl Commit {
    pub fn max_seq_no(&self) -> SeqNo {
        self.point.history.max_seq_no()
    }

    /// Blocks. Also removes the translog's generations before `keep_from`, which must not be later
    /// than the commit's own.
    pub fn write(&self, folder: &Folder, keep_from: u64) -> Result<()> {
        for &generation in &self.unsynced {
            folder.sync_file(&segment::file_name(generation))?;
        }
        // Else the new commit point's name could outlast a power cut that its segments' names don't.
        folder.sync()?;
        folder.replace(FILE_NAME, &self.point.encode()?)?;
        for name in folder.list()? {
            if translog::generation_of(&name).is_some_and(|generation| generation < keep_from) {
                folder.remove_file(&name)?;
            }
        }
        Ok(())
    }
}
