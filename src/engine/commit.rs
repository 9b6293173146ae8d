//! The commit point: the one file that says what a copy of a shard consists of.

use std::io;
use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{DocBits, Receipts, SeqNo, Stamp, segment, translog};
use crate::error::{ErrorKind, Result};
use crate::platform::{Folder, Format};

const FILE_NAME: &str = "commit";
const FORMAT: Format = Format { magic: b"KEELCOMT", version: 1 };

/// The effect of every operation up to `max_seq_no`. Stored with postcard.
#[derive(Serialize, Deserialize)]
pub(super) struct CommitPoint {
    pub max_seq_no: SeqNo,
    /// No earlier generation holds a later operation.
    pub translog_generation: u64,
    /// Each segment's generation and deleted documents, oldest first.
    pub segments: Vec<(u64, Option<Arc<DocBits>>)>,
    pub tombstones: Vec<(CompactString, Stamp)>,
    pub receipts: Receipts,
}

impl CommitPoint {
    pub fn load(folder: &Folder) -> Result<CommitPoint> {
        let (bytes, path) = (folder.map_existing(FILE_NAME)?, folder.describe(FILE_NAME));
        postcard::from_bytes(FORMAT.unwrap(&bytes, &path)?)
            .map_err(|error| ErrorKind::Corruption.because(format!("[{path}] is damaged: {error}")))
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
    /// Blocks. Also trims the translog.
    pub fn write(&self, folder: &Folder) -> Result<()> {
        for &generation in &self.unsynced {
            folder.sync_file(&segment::file_name(generation))?;
        }
        // Else the new commit point's name could outlast a power cut that its segments' names don't.
        folder.sync()?;
        let content = postcard::to_stdvec(&self.point).map_err(io::Error::other)?;
        folder.replace(FILE_NAME, &FORMAT.wrap(&content))?;
        for name in folder.list()? {
            if translog::generation_of(&name)
                .is_some_and(|generation| generation < self.point.translog_generation)
            {
                folder.remove_file(&name)?;
            }
        }
        Ok(())
    }
}
