//! The least and the greatest value in each run of a column's documents.
//!
//! Real data arrives roughly in order of time, so whole runs often lie inside or outside a range,
//! or can't reach the top of a sort. Zones take one pass over the column, when a search first wants
//! them, and are never stored.

use std::fmt::Debug;
use std::ops::Deref;
use std::sync::OnceLock;

use tantivy::DocId;
use tantivy::columnar::{Column, ColumnIndex};

/// Zone `n` has the documents from `n * ZONE_DOCS` on.
pub(crate) const ZONE_DOCS: u32 = 1024;

/// Deleted documents count too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Zone<T> {
    pub min: T,
    pub max: T,
    /// How many documents have a value.
    pub docs: u32,
    /// Whether all of them do.
    pub is_complete: bool,
}

pub(crate) struct ZonedColumn<T> {
    column: Column<T>,
    zones: OnceLock<Box<[Option<Zone<T>>]>>,
}

impl<T: Copy + Ord + Debug + Send + Sync + 'static> ZonedColumn<T> {
    pub(super) fn new(column: Column<T>) -> ZonedColumn<T> {
        ZonedColumn { column, zones: OnceLock::new() }
    }

    /// `None` where no document has a value.
    pub fn zones(&self) -> &[Option<Zone<T>>] {
        self.zones.get_or_init(|| {
            let max_doc = self.column.num_docs();
            let starts = (0..max_doc).step_by(ZONE_DOCS as usize);
            starts.map(|start| self.measure(start, max_doc.min(start + ZONE_DOCS))).collect()
        })
    }

    fn measure(&self, start: DocId, end: DocId) -> Option<Zone<T>> {
        let index = &self.column.index;
        let docs = match index {
            ColumnIndex::Full => end - start,
            _ => (start..end).filter(|&doc| index.has_value(doc)).count() as u32,
        };
        if docs == 0 {
            return None;
        }
        let rows = index.docid_range_to_rowids(start..end);
        let mut values = vec![self.column.min_value(); rows.len()];
        self.column.values.get_range(rows.start.into(), &mut values);
        let (min, max) = (*values.iter().min()?, *values.iter().max()?);
        Some(Zone { min, max, docs, is_complete: docs == end - start })
    }
}

impl<T> Deref for ZonedColumn<T> {
    type Target = Column<T>;

    fn deref(&self) -> &Column<T> {
        &self.column
    }
}
