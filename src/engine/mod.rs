//! The storage of one copy of a shard.
//!
//! Operations are applied in the order of their sequence numbers, and pass through three stages:
//!
//! ```text
//! open batch --cut--> being built --install--> indexed --commit--> on disk for good
//! ```
//!
//! Until its segment is committed, the translog keeps an operation durable. Batches are built in
//! parallel but installed in order, so the indexed segments always show a prefix of the history.
//!
//! [`Engine`] is the state of all that. It has no tasks, and leaves whatever is slow to its owner
//! as a value to run: a [`Batch`], a [`Merge`], a [`Commit`] or [`Garbage`].

mod batch;
mod commit;
mod doc_bits;
mod history;
mod inspection;
mod merge_policy;
mod merges;
mod operation;
mod receipts;
mod recovery;
mod segment;
mod snapshot;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod tombstones;
mod transfer;
mod translog;
mod vector;
mod window;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::batch::Batch;
use self::commit::CommitPoint;
pub(crate) use self::commit::{Commit, has_commit};
pub(crate) use self::doc_bits::DocBits;
pub(crate) use self::history::History;
pub(crate) use self::inspection::inspect;
pub(crate) use self::merge_policy::MAX_MERGED_BYTES;
pub(crate) use self::merges::{ForceMerge, Merge};
pub(crate) use self::operation::{Operation, RequestId, SeqNo, Stamp};
pub(crate) use self::receipts::{Precedent, Receipt, Receipts};
pub(crate) use self::recovery::{Holdings, Replay};
pub(crate) use self::segment::file_name as segment_file_name;
pub(crate) use self::segment::{
    Column, ColumnValue, FieldStats, Keywords, LENGTH_WEIGHT, LOOKUP_COST, Peaks, SMALL_DOC_BYTES,
    Segment, StoredDocument, Terms, Workspace, Zone,
};
pub(crate) use self::snapshot::{LiveSegment, Snapshot};
use self::tombstones::{Tombstone, Tombstones};
pub(crate) use self::transfer::{Export, Files, Manifest};
pub(crate) use self::translog::{Shipment, Translog, TranslogReader};
pub(crate) use self::vector::Vectors;
pub(crate) use self::window::{DocMask, WINDOW_DOCS, Window};
use crate::error::Result;
use crate::platform::clock::Instant;
use crate::platform::{Folder, fault_point};

/// A batch is cut early while no other is being built, so that the builders start at once, and
/// grows while they are busy, so that a steady load makes few segments.
const FIRST_BATCH_BYTES: usize = 16 << 20;
const BATCH_BYTES: usize = 24 << 20;

#[derive(Default)]
pub(crate) struct Engine {
    history: History,
    open: Batch,
    /// Oldest first.
    building: VecDeque<Arc<Batch>>,
    indexed: Arc<Snapshot>,
    /// Of the indexed operations.
    tombstones: Tombstones,
    receipts: Receipts,

    next_generation: u64,
    merging: BTreeSet<u64>,
    /// The segments of the commit point on disk, and of the one that is being written.
    committed: BTreeSet<u64>,
    committing: BTreeSet<u64>,
    /// The last operation of the later of those two.
    committed_seq_no: SeqNo,
    /// Segments that are no longer indexed, but whose files still exist.
    retired: Vec<Arc<Segment>>,
    replay: Replay,
}

/// What the operations that are not indexed yet say about an id.
pub(crate) enum Recent<'a> {
    Written(&'a Operation),
    Deleted(Tombstone),
    /// The indexed segments know.
    Untouched,
}

impl Engine {
    pub fn max_seq_no(&self) -> SeqNo {
        self.history.max_seq_no()
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn holdings(&self) -> Holdings {
        Holdings { history: self.history.clone(), committed: self.committed_seq_no }
    }

    pub fn indexed(&self) -> &Arc<Snapshot> {
        &self.indexed
    }

    pub fn receipts(&self) -> &Receipts {
        &self.receipts
    }

    /// At least as many documents as the shard holds, deleted ones included.
    pub fn max_docs(&self) -> u64 {
        let buffered: usize = self.batches().map(Batch::rows).sum();
        self.indexed.live_docs() + self.indexed.deleted_docs() + buffered as u64
    }

    pub fn recent(&self, id: &str) -> Recent<'_> {
        match self.batches().rev().find_map(|batch| batch.latest(id)) {
            Some(entry) if entry.operation.document.is_some() => Recent::Written(&entry.operation),
            Some(entry) => Recent::Deleted(Tombstone {
                stamp: entry.operation.stamp,
                deleted_at: entry.applied_at,
            }),
            None => self.tombstones.get(id).map_or(Recent::Untouched, Recent::Deleted),
        }
    }

    pub fn apply(&mut self, operation: Operation, now: Instant) {
        assert_eq!(operation.stamp.seq_no, self.max_seq_no().next(), "a history has no gaps");
        self.history.record(operation.stamp);
        self.receipts.record(&operation);
        self.open.push(operation, now);
    }

    pub fn is_batch_full(&self) -> bool {
        let limit = if self.is_building() { BATCH_BYTES } else { FIRST_BATCH_BYTES };
        self.open.bytes() >= limit || fault_point("batch is full")
    }

    pub fn is_building(&self) -> bool {
        !self.building.is_empty()
    }

    /// Closes the open batch, unless it is empty. The number is its segment's generation.
    pub fn cut(&mut self) -> Option<(Arc<Batch>, u64)> {
        if self.open.len() == 0 {
            return None;
        }
        let batch = Arc::new(std::mem::take(&mut self.open));
        self.building.push_back(batch.clone());
        Some((batch, self.new_generation()))
    }

    /// Replaces the oldest batch that was cut with the segment built from it. Reads segments.
    pub fn install(&mut self, segment: Option<Segment>) {
        let batch = self.building.pop_front().expect("a batch is cut before it is installed");
        let indexed = Arc::make_mut(&mut self.indexed);
        for entry in batch.outcome() {
            let Operation { id, stamp, document, .. } = &entry.operation;
            if let Some(replaced) = indexed.find(id) {
                indexed.segments[replaced.segment].delete(replaced.doc);
            }
            match document {
                Some(_) => self.tombstones.remove(id),
                None => self
                    .tombstones
                    .insert(id.clone(), Tombstone { stamp: *stamp, deleted_at: entry.applied_at }),
            }
        }
        indexed.segments.extend(segment.map(LiveSegment::new));
        indexed.max_seq_no = batch.max_seq_no();
        self.retire_empty_segments();
    }

    pub fn expire_tombstones(&mut self, lifetime: Duration) {
        self.tombstones.expire(lifetime);
    }

    /// Whether merges have changed the segments since the last commit.
    pub fn has_uncommitted_segments(&self) -> bool {
        self.generations() != self.committed
    }

    pub fn is_committed(&self, generation: u64) -> bool {
        self.committed.contains(&generation)
    }

    pub fn uncommitted_operations(&self) -> u64 {
        self.max_seq_no().0.abs_diff(self.committed_seq_no.0)
    }

    /// The bytes of retired segments that only a new commit can free.
    pub fn bytes_held_by_commit(&self) -> u64 {
        let held =
            self.retired.iter().filter(|segment| self.committed.contains(&segment.generation()));
        held.map(|segment| segment.bytes()).sum()
    }

    /// A commit of what is indexed, which must include every operation before `translog_generation`.
    /// One at a time.
    pub fn begin_commit(&mut self, translog_generation: u64) -> Commit {
        self.committing = self.generations();
        let unsynced = self.committing.difference(&self.committed).copied().collect();
        Commit { unsynced, point: self.commit_point(translog_generation) }
    }

    /// From here on, the history can't be rewound to before the commit.
    pub fn confirm_commit(&mut self, seq_no: SeqNo) {
        self.committed_seq_no = seq_no;
    }

    pub fn finish_commit(&mut self) {
        self.committed = std::mem::take(&mut self.committing);
    }

    /// The retired segments that no commit point needs.
    pub fn take_garbage(&mut self) -> Garbage {
        let is_needed = |generation| {
            self.committed.contains(&generation) || self.committing.contains(&generation)
        };
        Garbage(self.retired.extract_if(.., |segment| !is_needed(segment.generation())).collect())
    }

    fn commit_point(&self, translog_generation: u64) -> CommitPoint {
        let Snapshot { segments, max_seq_no } = &*self.indexed;
        CommitPoint {
            history: self.history.up_to(*max_seq_no),
            translog_generation,
            segments: segments
                .iter()
                .map(|live| (live.segment.generation(), live.deleted.clone()))
                .collect(),
            tombstones: self.tombstones.to_stored(),
            receipts: self.receipts.up_to(*max_seq_no),
        }
    }

    /// Oldest first.
    fn batches(&self) -> impl DoubleEndedIterator<Item = &Batch> {
        self.building.iter().map(|batch| &**batch).chain([&self.open])
    }

    fn generations(&self) -> BTreeSet<u64> {
        self.indexed.segments.iter().map(|live| live.segment.generation()).collect()
    }

    fn new_generation(&mut self) -> u64 {
        self.next_generation += 1;
        self.next_generation - 1
    }

    fn retire_empty_segments(&mut self) {
        let segments = &mut Arc::make_mut(&mut self.indexed).segments;
        self.retired
            .extend(segments.extract_if(.., |live| live.live_docs() == 0).map(|live| live.segment));
    }
}

/// Segments whose files can go. Searches that still read them keep their mappings.
#[must_use]
pub(crate) struct Garbage(Vec<Arc<Segment>>);

impl Garbage {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Blocks.
    pub fn remove(self, folder: &Folder) -> Result<()> {
        for garbage in self.0 {
            folder.remove_file(&segment::file_name(garbage.generation()))?;
        }
        Ok(())
    }
}
