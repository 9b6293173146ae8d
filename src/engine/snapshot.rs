//! A shard's documents at one place in its history.

use std::sync::Arc;

use tantivy::DocId;

use super::segment::{IdHash, Segment};
use super::{DocBits, SeqNo};

/// Never changes once shared, and keeps its segments readable even after their files are removed.
#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    /// Oldest first.
    pub segments: Vec<LiveSegment>,
    /// It shows every operation up to this one, and no later one.
    pub max_seq_no: SeqNo,
}

#[derive(Clone)]
pub(crate) struct LiveSegment {
    pub segment: Arc<Segment>,
    pub deleted: Option<Arc<DocBits>>,
}

/// Where a document is in a snapshot.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub segment: usize,
    pub doc: DocId,
}

impl Snapshot {
    /// The one live document with this id.
    pub fn find(&self, id: &str) -> Option<Place> {
        let hash = IdHash::of(id.as_bytes());
        for (segment, live) in self.segments.iter().enumerate().rev() {
            if let Some(doc) = live.segment.find_hashed(id, hash)
                && !live.is_deleted(doc)
            {
                return Some(Place { segment, doc });
            }
        }
        None
    }

    pub fn live_docs(&self) -> u64 {
        self.segments.iter().map(|live| u64::from(live.live_docs())).sum()
    }

    pub fn deleted_docs(&self) -> u64 {
        self.segments.iter().map(|live| u64::from(live.deleted_docs())).sum()
    }

    pub fn bytes(&self) -> u64 {
        self.segments.iter().map(|live| live.segment.bytes()).sum()
    }
}

impl LiveSegment {
    pub fn new(segment: Segment) -> LiveSegment {
        LiveSegment { segment: Arc::new(segment), deleted: None }
    }

    pub fn is_deleted(&self, doc: DocId) -> bool {
        self.deleted.as_ref().is_some_and(|deleted| deleted.contains(doc))
    }

    /// The documents that are not deleted, in their order.
    pub fn survivors(&self) -> impl Iterator<Item = DocId> {
        (0..self.segment.max_doc()).filter(|&doc| !self.is_deleted(doc))
    }

    pub fn deleted_docs(&self) -> u32 {
        self.deleted.as_ref().map_or(0, |deleted| deleted.count())
    }

    pub fn live_docs(&self) -> u32 {
        self.segment.max_doc() - self.deleted_docs()
    }

    /// A document takes its nested rows along. Copies the set of deleted documents first if a
    /// snapshot shares it.
    pub fn delete(&mut self, doc: DocId) {
        let max_doc = self.segment.max_doc();
        let deleted = self.deleted.get_or_insert_with(|| Arc::new(DocBits::empty(max_doc)));
        let deleted = Arc::make_mut(deleted);
        deleted.insert(doc);
        if let Some(nested) = self.segment.nested_rows().filter(|nested| !nested.contains(doc)) {
            let rows = (0..doc).rev().take_while(|&row| nested.contains(row));
            rows.for_each(|row| deleted.insert(row));
        }
    }
}
