//! Building a segment from operations.

use std::iter::Empty;

use tantivy::indexer::{AddOperation, SegmentWriter};
use tantivy::schema::Field;
use tantivy::schema::document::{ReferenceValue, ReferenceValueLeaf, Value};

use super::Segment;
use super::directory::{Sections, SegmentDirectory, Workspace};
use super::file::Draft;
use super::layout::{self, Layout};
use crate::engine::Operation;
use crate::error::Result;
use crate::mapping::{FieldValue, Storage};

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
    for &operation in operations.iter().filter(|operation| operation.document.is_some()) {
        writer.add_document(AddOperation { opstamp: 0, document: Row(operation.clone()) })?;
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

/// An operation's document as tantivy reads it, without a copy of any value.
struct Row(Operation);

impl tantivy::Document for Row {
    type Value<'a> = Cell<'a>;
    type FieldsValuesIter<'a> = std::vec::IntoIter<(Field, Cell<'a>)>;

    fn iter_fields_and_values(&self) -> Self::FieldsValuesIter<'_> {
        use ReferenceValueLeaf::{Bytes, I64, IpAddr, Str, U64};

        let Operation { id, routing, stamp, document, .. } = &self.0;
        let document = document.as_ref().expect("deletes are not rows");
        let source = str::from_utf8(document.source()).expect("a source has been parsed as JSON");
        let mut cells = Vec::with_capacity(24);
        let mut add = |field, value| cells.push((field, Cell(value)));
        add(layout::ID, Bytes(id.as_bytes()));
        add(layout::STORED_ID, Str(id));
        add(layout::SOURCE, Str(source));
        if let Some(routing) = routing {
            add(layout::ROUTING, Str(routing));
        }
        add(layout::SEQ_NO, I64(stamp.seq_no.0));
        add(layout::PRIMARY_TERM, U64(stamp.primary_term));
        add(layout::VERSION, U64(stamp.version));
        for (field, value) in document.values() {
            let value = match value {
                FieldValue::Text(text) => {
                    add(layout::TEXT_FIELDS, U64(field.0.into()));
                    Str(text)
                }
                FieldValue::Keyword(keyword) => Bytes(keyword.as_bytes()),
                FieldValue::Number(number) => I64(number),
                FieldValue::Address(address) => IpAddr(address),
            };
            add(layout::field(field), value);
        }
        cells.into_iter()
    }
}

#[derive(Clone, Debug)]
struct Cell<'a>(ReferenceValueLeaf<'a>);

impl<'a> Value<'a> for Cell<'a> {
    type ArrayIter = Empty<Self>;
    type ObjectIter = Empty<(&'a str, Self)>;

    fn as_value(&self) -> ReferenceValue<'a, Self> {
        ReferenceValue::Leaf(self.0.clone())
    }
}
