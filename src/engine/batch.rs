//! Consecutive operations that become one segment.

use compact_str::CompactString;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::segment::{self, Segment, Workspace};
use super::{Operation, SeqNo};
use crate::error::Result;
use crate::mapping::Document;
use crate::platform::clock::Instant;

#[derive(Default)]
pub(crate) struct Batch {
    entries: Vec<Entry>,
    /// The place of each id's last operation.
    latest: IndexMap<CompactString, usize, RandomState>,
    bytes: usize,
    nested_rows: usize,
}

pub(super) struct Entry {
    pub operation: Operation,
    pub applied_at: Instant,
    superseded: bool,
}

impl Batch {
    pub(super) fn push(&mut self, operation: Operation, applied_at: Instant) {
        self.bytes += operation.size();
        self.nested_rows += operation.document.as_ref().map_or(0, Document::nested_rows) as usize;
        if let Some(earlier) = self.latest.insert(operation.id.clone(), self.entries.len()) {
            self.entries[earlier].superseded = true;
        }
        self.entries.push(Entry { operation, applied_at, superseded: false });
    }

    pub(super) fn latest(&self, id: &str) -> Option<&Entry> {
        self.latest.get(id).map(|&place| &self.entries[place])
    }

    /// Each id's last operation, in the order of the history.
    pub(super) fn outcome(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| !entry.superseded)
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// At least as many as its segment will have.
    pub(super) fn rows(&self) -> usize {
        self.len() + self.nested_rows
    }

    pub(super) fn max_seq_no(&self) -> SeqNo {
        self.entries.last().map_or(SeqNo::NONE, |entry| entry.operation.stamp.seq_no)
    }

    /// Blocks. `None` if the batch leaves no document.
    pub fn build(&self, workspace: &Workspace) -> Result<Option<Segment>> {
        let operations: Vec<&Operation> = self.outcome().map(|entry| &entry.operation).collect();
        segment::build(workspace, &operations)
    }
}
