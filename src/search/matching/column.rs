//! The documents with a number or an address in given ranges.
//!
//! These fields have a column and no inverted index. A window's zone decides first: values are read
//! only where its least and greatest leave the answer open, and only for documents still in play.

use std::net::Ipv6Addr;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use tantivy::DocId;

use super::{BoxedMatcher, BoxedPlan, DocMask, Estimate, Matcher, Plan, Window};
use crate::engine::{Column, ColumnValue, Segment, Zone};
use crate::error::Result;
use crate::mapping::FieldId;
use crate::search::view::{SegmentView, ShardView};

pub(crate) trait Stored: ColumnValue {
    fn column(segment: &Segment, field: FieldId) -> Result<Option<&Column<Self>>>;
}

impl Stored for i64 {
    fn column(segment: &Segment, field: FieldId) -> Result<Option<&Column<i64>>> {
        segment.numbers(field)
    }
}

impl Stored for Ipv6Addr {
    fn column(segment: &Segment, field: FieldId) -> Result<Option<&Column<Ipv6Addr>>> {
        segment.addresses(field)
    }
}

/// The ranges may overlap and come in any order, but none may be empty.
pub(crate) fn within<T: Stored>(
    shard: &ShardView,
    field: FieldId,
    ranges: Vec<RangeInclusive<T>>,
) -> Result<BoxedPlan> {
    let ranges = Ranges::new(ranges);
    let mut surveys = vec![Survey::default(); shard.segments.len()];
    for (segment, Survey { estimate, reach }) in shard.segments.iter().zip(&mut surveys) {
        let Some(column) = T::column(segment, field)? else { continue };
        for (window, zone) in Window::all(segment.max_doc()).zip(column.zones()) {
            let Some((overlap, zone)) = zone.as_ref().map(|it| (ranges.overlap(it), it)) else {
                continue;
            };
            if overlap != Overlap::None {
                *reach =
                    if estimate.most == 0 { window.start() } else { reach.start }..window.end();
                estimate.least += if overlap == Overlap::Whole { zone.docs } else { 0 };
                estimate.most += zone.docs;
            }
        }
    }
    Ok(Box::new(Within { field, ranges, surveys }))
}

/// What the zones of a segment tell.
#[derive(Clone, Default)]
struct Survey {
    estimate: Estimate,
    reach: Range<DocId>,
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
    surveys: Vec<Survey>,
}

impl<T: Stored> Plan for Within<T> {
    fn estimate(&self, segment: &SegmentView) -> Estimate {
        self.surveys[segment.position].estimate
    }

    fn reach(&self, segment: &SegmentView) -> Range<DocId> {
        self.surveys[segment.position].reach.clone()
    }

    fn matcher<'a>(&'a self, segment: &'a SegmentView) -> Result<BoxedMatcher<'a>> {
        let column = T::column(segment, self.field)?;
        let column = column.expect("no matcher is opened where the estimate is zero");
        Ok(Box::new(WithinMatcher {
            ranges: &self.ranges,
            reader: ColumnReader::new(column),
            candidates: Vec::new(),
        }))
    }
}

struct WithinMatcher<'a, T> {
    ranges: &'a Ranges<T>,
    reader: ColumnReader<'a, T>,
    candidates: Vec<DocId>,
}

impl<T: ColumnValue> Matcher for WithinMatcher<'_, T> {
    fn narrow(&mut self, window: Window, docs: &mut DocMask, _floor: f64) {
        let zone = self.reader.column.zones()[window.number()].as_ref();
        match zone.map(|zone| (self.ranges.overlap(zone), zone.is_complete)) {
            None | Some((Overlap::None, _)) => return *docs = DocMask::EMPTY,
            Some((Overlap::Whole, true)) => return,
            Some(_) => {}
        }
        if let [(first, last)] = self.ranges.0[..] {
            return self.reader.column.keep_within(window, first..=last, docs);
        }
        docs.list(window, &mut self.candidates);
        *docs = self.reader.select(&self.candidates, |value| self.ranges.contains(value));
    }
}

/// Reads the values of many documents at a time.
pub(crate) struct ColumnReader<'a, T> {
    column: &'a Column<T>,
    children: Option<Arc<[(DocId, DocId)]>>,
    /// For each value, the place of its document among those that were asked for.
    entries: Vec<u32>,
    values: Vec<T>,
}

impl<'a, T: ColumnValue> ColumnReader<'a, T> {
    pub fn new(column: &'a Column<T>) -> ColumnReader<'a, T> {
        ColumnReader { column, children: None, entries: Vec::new(), values: Vec::new() }
    }

    /// Gives each document the values of its nested rows. `children` are sorted pairs of the two.
    pub fn through(self, children: Arc<[(DocId, DocId)]>) -> ColumnReader<'a, T> {
        ColumnReader { children: Some(children), ..self }
    }

    fn read(&mut self, docs: &[DocId]) {
        let Some(children) = &self.children else {
            return self.column.read(docs, &mut self.entries, &mut self.values);
        };
        self.entries.clear();
        self.values.clear();
        for (entry, &doc) in (0..).zip(docs) {
            let own = &children[children.partition_point(|&(parent, _)| parent < doc)..];
            for &(_, child) in own.iter().take_while(|&&(parent, _)| parent == doc) {
                self.values.extend(self.column.values_of(child));
            }
            self.entries.resize(self.values.len(), entry);
        }
    }

    /// Those of `docs`, which rise within one window, with a value that `is_wanted`.
    pub fn select(&mut self, docs: &[DocId], is_wanted: impl Fn(T) -> bool) -> DocMask {
        self.read(docs);
        let (mut found, pairs) = (DocMask::EMPTY, self.entries.iter().zip(&self.values));
        found.insert_rising(pairs.map(|(&entry, &value)| (docs[entry as usize], is_wanted(value))));
        found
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
        reader.read(docs);
        let ColumnReader { column, children, entries, values } = reader;
        if values.len() == docs.len() && column.most_per_doc() == 1 && children.is_none() {
            return output
                .extend(values.iter_mut().map(|value| reduce(std::slice::from_mut(value))));
        }
        let mut end = 0;
        output.extend((0..docs.len() as u32).map(|entry| {
            let start = end;
            while entries.get(end) == Some(&entry) {
                end += 1;
            }
            if start == end { missing } else { reduce(&mut values[start..end]) }
        }));
    }
}
