//! Operations and segments for tests.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;

use super::{LiveSegment, Operation, RequestId, SeqNo, Stamp, Workspace, segment};
use crate::mapping::{Document, Mapping, Parsed};
use crate::platform::{Background, Folder, OsDisk};
use crate::settings::IndexSettings;

/// The folder lasts as long as the first value.
pub(crate) fn temporary_folder() -> (tempfile::TempDir, Folder) {
    let root = tempfile::tempdir().unwrap();
    let folder = Folder::new(Arc::new(OsDisk), root.path());
    (root, folder)
}

/// Adds the document's new fields to `mapping`.
pub(crate) fn document(mapping: &mut Mapping, source: &Value) -> Document {
    let settings = IndexSettings::default();
    loop {
        match mapping.parse(Bytes::from(source.to_string()), &settings).unwrap() {
            Parsed::Document(document) => return document,
            Parsed::NeedsMapping(update) => *mapping = mapping.merge(update, &settings).unwrap(),
        }
    }
}

/// An operation of a request of its own. Without a source, a delete.
pub(crate) fn operation(seq_no: i64, id: &str, source: Option<Value>) -> Operation {
    Operation {
        stamp: Stamp { seq_no: SeqNo(seq_no), primary_term: 1, version: seq_no as u64 + 1 },
        id: id.into(),
        routing: None,
        document: source.map(|source| document(&mut Mapping::default(), &source)),
        existed: false,
        request: RequestId { coordinator: 0, number: seq_no as u64, settled_below: seq_no as u64 },
        item: 0,
    }
}

/// One for each `(id, source)`.
pub(crate) fn operations(mapping: &mut Mapping, documents: &[(String, Value)]) -> Vec<Operation> {
    let write = |(seq_no, (id, source)): (i64, &(String, Value))| Operation {
        document: Some(document(mapping, source)),
        ..operation(seq_no, id, None)
    };
    (0..).zip(documents).map(write).collect()
}

/// A segment of at least one `(id, source)`.
pub(crate) fn segment(mapping: &mut Mapping, documents: &[(String, Value)]) -> LiveSegment {
    segment_of(&operations(mapping, documents))
}

pub(crate) fn segment_of(operations: &[Operation]) -> LiveSegment {
    let (_root, folder) = temporary_folder();
    let workspace = Workspace::new(folder, 0, Background::default());
    LiveSegment::new(segment::build(&workspace, &Vec::from_iter(operations)).unwrap().unwrap())
}
