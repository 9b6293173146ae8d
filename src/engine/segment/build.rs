//! Building a segment from operations.

use std::iter::Empty;
use std::net::Ipv6Addr;
use std::ops::Range;
use std::slice;

use tantivy::SegmentReader;
use tantivy::indexer::{AddOperation, SegmentWriter};
use tantivy::schema::Field;
use tantivy::schema::document::{ReferenceValue, ReferenceValueLeaf, Value};

use super::Segment;
use super::directory::{Sections, SegmentDirectory, Workspace};
use super::file::Draft;
use super::layout::{self, Layout};
use super::norms::{self, Correction};
use crate::analysis::{PLAIN_TEXT, TERM_LIST};
use crate::engine::{DocBits, Operation};
use crate::error::Result;
use crate::mapping::{Document, FieldId, FieldValue, Item, Storage};

/// A segment with the documents of `operations`, in their order, or `None` if they only delete.
/// Each id may occur once.
pub(crate) fn build(workspace: &Workspace, operations: &[&Operation]) -> Result<Option<Segment>> {
    let mut layout = Layout::default();
    let (mut bytes, mut max_doc) = (0, 0);
    for document in operations.iter().filter_map(|operation| operation.document.as_ref()) {
        bytes += document.size();
        max_doc += 1 + document.nested_rows();
        document.items().filter_map(storage).for_each(|(field, kind)| layout.add(field, kind));
    }
    if bytes == 0 {
        return Ok(None);
    }

    let directory = SegmentDirectory::writing(Sections::new(), workspace);
    // This only sizes the writer's first table of terms.
    let expected_memory = bytes.clamp(100_000, 8 << 20);
    let mut writer = SegmentWriter::for_segment(expected_memory, directory.segment(&layout, 0)?)?;
    let (mut nested_rows, mut corrections) = (DocBits::empty(max_doc), Vec::new());
    for operation in operations {
        let Some(document) = &operation.document else { continue };
        let mut items = document.items();
        for rows_left in (0..=document.nested_rows()).rev() {
            let doc = writer.max_doc();
            let mut row = Row::new(operation, (rows_left == 0).then_some(document));
            if rows_left > 0 {
                nested_rows.insert(doc);
            }
            for item in items.by_ref() {
                match item {
                    Item::Value(field, value) => row.add(field, value),
                    Item::Terms { field, terms, norm } => {
                        row.add_text(field, TERM_LIST, terms);
                        corrections.push(Correction { field, doc, norm });
                    }
                    Item::EndOfNestedRow => break,
                }
            }
            writer.add_document(AddOperation { opstamp: 0, document: row })?;
        }
    }
    writer.finalize()?;
    let mut sections = directory.sections();
    if !corrections.is_empty() {
        corrections.sort_by_key(|correction| correction.field);
        let written = SegmentDirectory::reading(sections.clone()).segment(&layout, max_doc)?;
        let directory = SegmentDirectory::writing(sections, workspace);
        let target = directory.segment(&layout, max_doc)?;
        norms::rewrite(&SegmentReader::open(&written)?, &target, &layout, &corrections)?;
        sections = directory.sections();
    }
    let nested_rows = Some(nested_rows).filter(|rows| rows.count() > 0);
    let draft = Draft { sections, layout, max_doc, nested_rows };
    draft.finish(workspace, |_, terms| Ok(terms.total_num_tokens())).map(Some)
}

fn storage(item: Item) -> Option<(FieldId, Storage)> {
    Some(match item {
        Item::Value(field, FieldValue::Text(_)) | Item::Terms { field, .. } => {
            (field, Storage::Text)
        }
        Item::Value(field, FieldValue::Keyword(_)) => (field, Storage::Keyword),
        Item::Value(field, FieldValue::Number(_)) => (field, Storage::Number),
        Item::Value(field, FieldValue::Address(_)) => (field, Storage::Address),
        Item::EndOfNestedRow => return None,
    })
}

/// A document or one of its nested objects, decoded once: tantivy goes through it several times.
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
    /// A nested row has no `document` of its own.
    fn new(operation: &Operation, document: Option<&Document>) -> Row {
        let Operation { id, routing, stamp, .. } = operation;
        let mut row = Row { text: String::new(), cells: Vec::with_capacity(24) };
        row.cells.extend([
            (layout::SEQ_NO, Cell::Signed(stamp.seq_no.0)),
            (layout::PRIMARY_TERM, Cell::Unsigned(stamp.primary_term)),
            (layout::VERSION, Cell::Unsigned(stamp.version)),
        ]);
        let Some(document) = document else { return row };
        let source = str::from_utf8(document.source()).expect("a source has been parsed as JSON");
        row.text.reserve(2 * source.len() + id.len());
        let (id, source) = (row.keep(id), row.keep(source));
        let routing = routing.as_ref().map(|routing| row.keep(routing));
        row.cells.extend([
            (layout::ID, Cell::Bytes(id.clone())),
            (layout::STORED_ID, Cell::Str(id)),
            (layout::SOURCE, Cell::Str(source)),
        ]);
        row.cells.extend(routing.map(|routing| (layout::ROUTING, Cell::Str(routing))));
        row
    }

    fn add(&mut self, field: FieldId, value: FieldValue) {
        let cell = match value {
            FieldValue::Text(text) => return self.add_text(field, PLAIN_TEXT, text),
            FieldValue::Keyword(keyword) => Cell::Bytes(self.keep(keyword)),
            FieldValue::Number(number) => Cell::Signed(number),
            FieldValue::Address(address) => Cell::Address(address),
        };
        self.cells.push((layout::field(field), cell));
    }

    /// `form` tells the tokenizer how to read `text`.
    fn add_text(&mut self, field: FieldId, form: char, text: &str) {
        let start = self.text.len();
        self.text.push(form);
        let end = self.keep(text).end;
        self.cells.push((layout::TEXT_FIELDS, Cell::Unsigned(field.0.into())));
        self.cells.push((layout::field(field), Cell::Str(start..end)));
    }

    fn keep(&mut self, string: &str) -> Range<usize> {
        self.text.push_str(string);
        self.text.len() - string.len()..self.text.len()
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
