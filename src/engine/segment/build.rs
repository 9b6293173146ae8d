//! Building a segment from operations.

use std::iter::Empty;
use std::net::Ipv6Addr;
use std::ops::Range;
use std::slice;

use tantivy::indexer::{AddOperation, SegmentWriter};
use tantivy::schema::Field;
use tantivy::schema::document::{ReferenceValue, ReferenceValueLeaf, Value};

use super::Segment;
use super::directory::{Sections, SegmentDirectory, Workspace};
use super::file::Draft;
use super::layout::{self, Layout};
use crate::engine::Operation;
use crate::error::Result;
use crate::mapping::{Document, FieldValue, Storage};

/// A segment with the documents of `operations`, in their order, or `None` if they only delete.
/// Each id may occur once.
pub(crate) fn build(workspace: &Workspace, operations: &[&Operation]) -> Result<Option<Segment>> {
    let mut layout = Layout::default();
    let mut bytes = 0;
    for document in operations.iter().filter_map(|operation| operation.document.as_ref()) {
        bytes += document.size();
        document.values().for_each(|(field, value)| layout.add(field, storage(value)));
    }
    if bytes == 0 {
        return Ok(None);
    }

    let directory = SegmentDirectory::writing(Sections::new(), workspace);
    // This only sizes the writer's first table of terms.
    let expected_memory = bytes.clamp(100_000, 8 << 20);
    let mut writer = SegmentWriter::for_segment(expected_memory, directory.segment(&layout, 0)?)?;
    for operation in operations {
        if let Some(document) = &operation.document {
            writer.add_document(AddOperation {
                opstamp: 0,
                document: Row::new(operation, document),
            })?;
        }
    }
    let max_doc = writer.max_doc();
    writer.finalize()?;
    let draft = Draft { sections: directory.sections(), layout, max_doc };
    draft.finish(workspace, |_, terms| Ok(terms.total_num_tokens())).map(Some)
}

fn storage(value: FieldValue) -> Storage {
    match value {
        FieldValue::Text(_) => Storage::Text,
        FieldValue::Keyword(_) => Storage::Keyword,
        FieldValue::Number(_) => Storage::Number,
        FieldValue::Address(_) => Storage::Address,
    }
}

/// An operation's document, decoded once: tantivy goes through it several times.
struct Row {
    /// All of its strings, one after the other.
    text: String,
    cells: Vec<(Field, Cell)>,
}

#[derive(Debug)]
enum Cell {
    Str(Range<usize>),
    Bytes(Range<usize>),
    Signed(i64),
    Unsigned(u64),
    Address(Ipv6Addr),
}

impl Row {
    fn new(operation: &Operation, document: &Document) -> Row {
        let Operation { id, routing, stamp, .. } = operation;
        let source = str::from_utf8(document.source()).expect("a source has been parsed as JSON");
        let mut text = String::with_capacity(2 * source.len() + id.len());
        let mut keep = |string: &str| {
            text.push_str(string);
            text.len() - string.len()..text.len()
        };
        let id = keep(id);
        let mut cells = Vec::with_capacity(24);
        cells.extend([
            (layout::ID, Cell::Bytes(id.clone())),
            (layout::STORED_ID, Cell::Str(id)),
            (layout::SOURCE, Cell::Str(keep(source))),
            (layout::SEQ_NO, Cell::Signed(stamp.seq_no.0)),
            (layout::PRIMARY_TERM, Cell::Unsigned(stamp.primary_term)),
            (layout::VERSION, Cell::Unsigned(stamp.version)),
        ]);
        cells.extend(routing.as_ref().map(|routing| (layout::ROUTING, Cell::Str(keep(routing)))));
        for (field, value) in document.values() {
            let cell = match value {
                FieldValue::Text(text) => {
                    cells.push((layout::TEXT_FIELDS, Cell::Unsigned(field.0.into())));
                    Cell::Str(keep(text))
                }
                FieldValue::Keyword(keyword) => Cell::Bytes(keep(keyword)),
                FieldValue::Number(number) => Cell::Signed(number),
                FieldValue::Address(address) => Cell::Address(address),
            };
            cells.push((layout::field(field), cell));
        }
        Row { text, cells }
    }
}

impl tantivy::Document for Row {
    type Value<'a> = CellIn<'a>;
    type FieldsValuesIter<'a> = Cells<'a>;

    fn iter_fields_and_values(&self) -> Cells<'_> {
        Cells { row: self, cells: self.cells.iter() }
    }
}

struct Cells<'a> {
    row: &'a Row,
    cells: slice::Iter<'a, (Field, Cell)>,
}

impl<'a> Iterator for Cells<'a> {
    type Item = (Field, CellIn<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        self.cells.next().map(|(field, cell)| (*field, CellIn(&self.row.text, cell)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.cells.size_hint()
    }
}

/// A cell, and the text of its row.
#[derive(Clone, Debug)]
struct CellIn<'a>(&'a str, &'a Cell);

impl<'a> Value<'a> for CellIn<'a> {
    type ArrayIter = Empty<Self>;
    type ObjectIter = Empty<(&'a str, Self)>;

    #[inline]
    fn as_value(&self) -> ReferenceValue<'a, Self> {
        let CellIn(text, cell) = *self;
        ReferenceValue::Leaf(match cell {
            Cell::Str(range) => ReferenceValueLeaf::Str(&text[range.clone()]),
            Cell::Bytes(range) => ReferenceValueLeaf::Bytes(&text.as_bytes()[range.clone()]),
            Cell::Signed(number) => ReferenceValueLeaf::I64(*number),
            Cell::Unsigned(number) => ReferenceValueLeaf::U64(*number),
            Cell::Address(address) => ReferenceValueLeaf::IpAddr(*address),
        })
    }
}
