//! The documents with a number or an address in given ranges.
//!
//! These fields have a column and no inverted index. A window's zone decides first: values are read
//! only where its least and greatest leave the answer open, and only for documents still in play.

use std::fmt::Debug;
use std::net::Ipv6Addr;
use std::ops::RangeInclusive;
use std::sync::Arc;

use tantivy::DocId;
use tantivy::columnar::{Column, ColumnIndex};

use super::{BoxedMatcher, BoxedPlan, DocMask, Estimate, Matcher, Plan, Window};
use crate::engine::{Segment, Zone, ZonedColumn};
use crate::error::Result;
use crate::mapping::FieldId;
use crate::search::view::{SegmentView, ShardView};

pub(crate) trait ColumnValue: Copy + Ord + Debug + Send + Sync + 'static {
    fn column(segment: &Segment, field: FieldId) -> Result<Option<&ZonedColumn<Self>>>;
}

impl ColumnValue for i64 {
    fn column(segment: &Segment, field: FieldId) -> Result<Option<&ZonedColumn<i64>>> {
        segment.numbers(field)
    }
}

impl ColumnValue for Ipv6Addr {
    fn column(segment: &Segment, field: FieldId) -> Result<Option<&ZonedColumn<Ipv6Addr>>> {
        segment.addresses(field)
    }
}

/// The ranges may overlap and come in any order, but none may be empty.
pub(crate) fn within<T: ColumnValue>(
    shard: &ShardView,
    field: FieldId,
    ranges: Vec<RangeInclusive<T>>,
) -> Result<BoxedPlan> {
    let ranges = Ranges::new(ranges);
    let mut estimates = vec![Estimate::default(); shard.segments.len()];
    for (segment, estimate) in shard.segments.iter().zip(&mut estimates) {
        let Some(column) = T::column(segment, field)? else { continue };
        for zone in column.zones().iter().flatten() {
            let overlap = ranges.overlap(zone);
            estimate.least += if overlap == Overlap::Whole { zone.docs } else { 0 };
            estimate.most += if overlap == Overlap::None { 0 } else { zone.docs };
        }
    }
    Ok(Box::new(Within { field, ranges, estimates }))
}

/// Rising and apart, with both ends included.
struct Ranges<T>(Vec<(T, T)>);

#[derive(PartialEq)]
enum Overlap {
    None,
    Partial,
    Whole,
}

impl<T: ColumnValue> Ranges<T> {
    fn new(ranges: Vec<RangeInclusive<T>>) -> Ranges<T> {
        let mut ranges: Vec<_> = ranges.into_iter().map(RangeInclusive::into_inner).collect();
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let overlaps = next.0 <= kept.1;
            if overlaps {
                kept.1 = kept.1.max(next.1);
            }
            overlaps
        });
        Ranges(ranges)
    }

    /// The first range that does not end before `value`.
    fn reaching(&self, value: T) -> Option<(T, T)> {
        self.0.get(self.0.partition_point(|&(_, last)| last < value)).copied()
    }

    fn contains(&self, value: T) -> bool {
        self.reaching(value).is_some_and(|(first, _)| first <= value)
    }

    fn overlap(&self, zone: &Zone<T>) -> Overlap {
        match self.reaching(zone.min) {
            Some((first, last)) if first <= zone.min && zone.max <= last => Overlap::Whole,
            Some((first, _)) if first <= zone.max => Overlap::Partial,
            _ => Overlap::None,
        }
    }
}

struct Within<T> {
    field: FieldId,
    ranges: Ranges<T>,
    estimates: Vec<Estimate>,
}

impl<T: ColumnValue> Plan for Within<T> {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        self.estimates[segment.position]
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        let column = T::column(segment, self.field)?;
        let column = column.expect("no matcher is opened where the estimate is zero");
        Ok(Box::new(WithinMatcher {
            ranges: &self.ranges,
            zones: column.zones(),
            reader: ColumnReader::new(column),
            candidates: Vec::new(),
        }))
    }
}

struct WithinMatcher<'a, T> {
    ranges: &'a Ranges<T>,
    zones: &'a [Option<Zone<T>>],
    reader: ColumnReader<'a, T>,
    candidates: Vec<DocId>,
}

impl<T: ColumnValue> Matcher for WithinMatcher<'_, T> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, _floor: f64) {
        let zone = self.zones[window.number()].as_ref();
        match zone.map(|zone| (self.ranges.overlap(zone), zone.is_complete)) {
            None | Some((Overlap::None, _)) => return *docs = DocMask::EMPTY,
            Some((Overlap::Whole, true)) => return,
            Some(_) => {}
        }
        docs.list(window, &mut self.candidates);
        *docs = DocMask::EMPTY;
        let (owners, values) = self.reader.read(&self.candidates);
        let pairs = owners.iter().copied().zip(values.iter().copied());
        match self.ranges.0[..] {
            [(first, last)] => {
                docs.insert_rising(
                    pairs.map(|(doc, value)| (doc, (first <= value) & (value <= last))),
                );
            }
            _ => docs.insert_rising(pairs.map(|(doc, value)| (doc, self.ranges.contains(value)))),
        }
    }
}

/// Reads the values of many documents with one call into the column's codec.
pub(crate) struct ColumnReader<'a, T> {
    column: &'a Column<T>,
    children: Option<Arc<[(DocId, DocId)]>>,
    owners: Vec<DocId>,
    rows: Vec<u32>,
    values: Vec<T>,
}

impl<'a, T: Copy + Ord + Debug + Send + Sync + 'static> ColumnReader<'a, T> {
    pub fn new(column: &'a Column<T>) -> ColumnReader<'a, T> {
        let (owners, rows, values) = (Vec::new(), Vec::new(), Vec::new());
        ColumnReader { column, children: None, owners, rows, values }
    }

    /// Gives each document the values of its nested rows. `children` are sorted pairs of the two.
    pub fn through(self, children: Arc<[(DocId, DocId)]>) -> ColumnReader<'a, T> {
        ColumnReader { children: Some(children), ..self }
    }

    fn has_one_value_each(&self) -> bool {
        self.children.is_none() && matches!(self.column.index, ColumnIndex::Full)
    }

    fn find_rows(&mut self, docs: &[DocId]) {
        self.owners.clear();
        self.rows.clear();
        let Some(children) = &self.children else {
            return self.column.row_ids_for_docs(docs, &mut self.owners, &mut self.rows);
        };
        for &doc in docs {
            let own = &children[children.partition_point(|&(parent, _)| parent < doc)..];
            for &(_, child) in own.iter().take_while(|&&(parent, _)| parent == doc) {
                self.rows.extend(self.column.index.value_row_ids(child));
            }
            self.owners.resize(self.rows.len(), doc);
        }
    }

    /// Every value of `docs`, which must rise, and beside each the document that has it.
    pub fn read<'b>(&'b mut self, docs: &'b [DocId]) -> (&'b [DocId], &'b mut [T]) {
        let (owners, rows) = if self.has_one_value_each() {
            (docs, docs)
        } else {
            self.find_rows(docs);
            (&self.owners[..], &self.rows[..])
        };
        if self.values.len() < rows.len() {
            self.values.resize(rows.len(), self.column.min_value());
        }
        let values = &mut self.values[..rows.len()];
        self.column.values.get_vals(rows, values);
        (owners, values)
    }

    /// Replaces `output` with a word for each of `docs`: what `reduce` makes of its values, or
    /// `missing` if it has none. A segment without values has no reader.
    #[inline]
    pub fn read_reduced(
        reader: Option<&mut Self>,
        docs: &[DocId],
        missing: u64,
        output: &mut Vec<u64>,
        reduce: impl Fn(&mut [T]) -> u64,
    ) {
        output.clear();
        let Some(reader) = reader else {
            return output.resize(docs.len(), missing);
        };
        let is_full = reader.has_one_value_each();
        let (owners, values) = reader.read(docs);
        if is_full {
            return output
                .extend(values.iter_mut().map(|value| reduce(std::slice::from_mut(value))));
        }
        let mut end = 0;
        output.extend(docs.iter().map(|doc| {
            let start = end;
            while owners.get(end) == Some(doc) {
                end += 1;
            }
            if start == end { missing } else { reduce(&mut values[start..end]) }
        }));
    }
}
