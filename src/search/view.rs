//! A shard as one search sees it, from its first phase to its last.

use std::ops::{Deref, Range};
use std::sync::Arc;

use tantivy::DocId;

use super::Request;
use super::matching::{DocMask, Window};
use crate::engine::{DocBits, FieldStats, LiveSegment, Segment, Snapshot};
use crate::error::Result;
use crate::mapping::FieldId;
use crate::shard::ShardConfig;

/// A document's place in a [`ShardView`], counted through all of its segments.
pub(crate) type DocNumber = u64;

/// Which rows a query is about: the objects of a nested field, or else whole documents.
pub(super) type Level = Option<FieldId>;

#[derive(Clone)]
pub(crate) struct ShardView {
    pub(super) config: Arc<ShardConfig>,
    pub(super) segments: Vec<SegmentView>,
    /// The shard's number in its index.
    pub(super) number: u32,
    /// Its place among the shards of a point in time.
    pub(super) place: u32,
    /// Its query is met by all that the search may see, as an alias or a mapping type demands.
    pub filter: Option<Request>,
}

#[derive(Clone)]
pub(super) struct SegmentView {
    /// In the shard's list.
    pub position: usize,
    first: DocNumber,
    live: LiveSegment,
    /// The rows that can't be hits: deleted ones, nested ones, and those of other slices.
    hidden: Option<Arc<DocBits>>,
}

impl ShardView {
    /// `config` must be read after `snapshot`, so that it knows every field in it.
    pub fn new(snapshot: &Snapshot, config: Arc<ShardConfig>, number: u32) -> ShardView {
        let mut next = 0;
        let segments = snapshot.segments.iter().enumerate().map(|(position, live)| {
            let first = next;
            next += DocNumber::from(live.segment.max_doc());
            let hidden = match (live.segment.nested_rows(), &live.deleted) {
                (None, deleted) => deleted.clone(),
                (Some(nested), None) => Some(Arc::new(nested.clone())),
                (Some(nested), Some(deleted)) => Some(Arc::new(nested.union(deleted))),
            };
            SegmentView { position, first, live: live.clone(), hidden }
        });
        ShardView { config, segments: segments.collect(), number, place: 0, filter: None }
    }

    pub fn set_place(&mut self, place: u32) {
        self.place = place;
    }

    pub fn config(&self) -> &Arc<ShardConfig> {
        &self.config
    }

    pub(super) fn field_stats(&self, field: FieldId) -> FieldStats {
        let mut total = FieldStats::default();
        self.segments.iter().for_each(|segment| total += segment.field_stats(field));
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

    pub fn hidden_docs(&self) -> u32 {
        self.hidden.as_ref().map_or(0, |hidden| hidden.count())
    }

    /// Whether the row is a whole document that the search can find.
    pub fn is_live(&self, doc: DocId) -> bool {
        self.hidden.as_ref().is_none_or(|hidden| !hidden.contains(doc))
    }

    pub fn hide(&mut self, doc: DocId) {
        let max_doc = self.max_doc();
        let hidden = self.hidden.get_or_insert_with(|| Arc::new(DocBits::empty(max_doc)));
        Arc::make_mut(hidden).insert(doc);
    }

    /// The whole documents that the search can find.
    pub fn live_docs_in(&self, window: Window) -> DocMask {
        self.rows_but(self.hidden.as_deref(), window)
    }

    pub fn docs_at(&self, level: Level, window: Window) -> Result<DocMask> {
        let Some(nested) = level else {
            return Ok(self.live_docs_in(window));
        };
        let objects = self.numbers(nested)?.map_or(DocMask::EMPTY, |it| it.present(window));
        Ok(self.rows_but(self.live.deleted.as_deref(), window) & objects)
    }

    pub fn is_at(&self, level: Level, row: DocId) -> Result<bool> {
        Ok(match level {
            None => self.nested_rows().is_none_or(|nested| !nested.contains(row)),
            Some(nested) => self.numbers(nested)?.is_some_and(|column| column.has_value(row)),
        })
    }

    /// The row at `level` that holds `row`, or is `row`. Rows come just before what holds them.
    pub fn holder_at(&self, level: Level, mut row: DocId) -> Result<DocId> {
        while !self.is_at(level, row)? && !self.is_at(None, row)? {
            row += 1;
        }
        Ok(row)
    }

    /// The rows between `holder` and the last one before it that is at its level or a whole
    /// document. Those among them that are at a level below `level` are all its own.
    pub fn rows_inside(&self, level: Level, holder: DocId) -> Result<Range<DocId>> {
        let mut first = holder;
        while first > 0 && !self.is_at(level, first - 1)? && !self.is_at(None, first - 1)? {
            first -= 1;
        }
        Ok(first..holder)
    }

    fn rows_but(&self, excluded: Option<&DocBits>, window: Window) -> DocMask {
        let existing = DocMask::existing(window, self.max_doc());
        match excluded {
            Some(excluded) => existing & !DocMask::within(window, excluded.words()),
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
