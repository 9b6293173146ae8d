//! A shard as one search sees it, from its first phase to its last.

use std::ops::Deref;
use std::sync::Arc;

use tantivy::DocId;

use super::matching::{DocMask, Window};
use crate::engine::{FieldStats, LiveSegment, Segment, Snapshot};
use crate::mapping::FieldId;
use crate::shard::ShardConfig;

/// A document's place in a [`ShardView`], counted through all of its segments.
pub(crate) type DocNumber = u64;

pub(crate) struct ShardView {
    pub(super) config: Arc<ShardConfig>,
    pub(super) segments: Vec<SegmentView>,
}

pub(super) struct SegmentView {
    /// In the shard's list.
    pub position: usize,
    first: DocNumber,
    live: LiveSegment,
}

impl ShardView {
    /// `config` must be read after `snapshot`, so that it knows every field in it.
    pub fn new(snapshot: &Snapshot, config: Arc<ShardConfig>) -> ShardView {
        let mut next = 0;
        let segments = snapshot.segments.iter().enumerate().map(|(position, live)| {
            let first = next;
            next += DocNumber::from(live.segment.max_doc());
            SegmentView { position, first, live: live.clone() }
        });
        ShardView { config, segments: segments.collect() }
    }

    pub(super) fn field_stats(&self, field: FieldId) -> FieldStats {
        let mut total = FieldStats::default();
        for stats in self.segments.iter().map(|segment| segment.field_stats(field)) {
            total.docs += stats.docs;
            total.tokens += stats.tokens;
        }
        total
    }

    pub(super) fn locate(&self, number: DocNumber) -> (&SegmentView, DocId) {
        let after = self.segments.partition_point(|segment| segment.first <= number);
        let segment = &self.segments[after - 1];
        (segment, (number - segment.first) as DocId)
    }
}

impl SegmentView {
    pub fn number_of(&self, doc: DocId) -> DocNumber {
        self.first + DocNumber::from(doc)
    }

    pub fn deleted_docs(&self) -> u32 {
        self.live.deleted_docs()
    }

    pub fn live_docs_in(&self, window: Window) -> DocMask {
        let existing = DocMask::existing(window, self.max_doc());
        match &self.live.deleted {
            Some(deleted) => existing & !DocMask::within(window, deleted.words()),
            None => existing,
        }
    }
}

impl Deref for SegmentView {
    type Target = Segment;

    fn deref(&self) -> &Segment {
        &self.live.segment
    }
}
