//! A segment as tantivy sees it: two fields of terms, and nothing else.

use std::sync::{Arc, LazyLock};

use tantivy::directory::{CompositeFile, Directory, OwnedBytes, RamDirectory};
use tantivy::index::{SegmentComponent, SegmentId};
use tantivy::indexer::SegmentWriter;
use tantivy::schema::{
    BytesOptions, Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::{DocId, Index, IndexSettings, InvertedIndexReader, SegmentReader, TantivyError};

use super::directory::{Sections, SegmentDirectory};
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::Storage;

const TEXTS: Field = Field::from_field_id(0);
const KEYWORDS: Field = Field::from_field_id(1);

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let record = IndexRecordOption::WithFreqsAndPositions;
    let indexing = TextFieldIndexing::default().set_index_option(record).set_fieldnorms(false);
    let mut schema = Schema::builder();
    schema.add_text_field("texts", TextOptions::default().set_indexing_options(indexing));
    schema.add_bytes_field("keywords", BytesOptions::default().set_indexed());
    schema.build()
});

/// A segment without documents. tantivy's reader also wants the sections that we don't write.
pub(super) static BLANK: LazyLock<RamDirectory> = LazyLock::new(|| {
    let directory = RamDirectory::create();
    let write =
        || SegmentWriter::for_segment(100_000, segment_in(directory.clone(), 0)?)?.finalize();
    write().expect("memory takes every write");
    directory
});

/// Where the terms of fields with this storage are.
pub(super) fn index_field(storage: Storage) -> Option<Field> {
    match storage {
        Storage::Text => Some(TEXTS),
        Storage::Keyword => Some(KEYWORDS),
        Storage::Number | Storage::Address => None,
    }
}

pub(super) struct InvertedIndex {
    /// By tantivy's field.
    readers: [Arc<InvertedIndexReader>; 2],
    /// The positions of `TEXTS`.
    pub steps: OwnedBytes,
}

impl InvertedIndex {
    pub fn open(sections: &Sections, max_doc: DocId) -> Result<InvertedIndex> {
        let segment = segment_in(SegmentDirectory::reading(sections.clone()), max_doc)?;
        let reader = SegmentReader::open(&segment)?;
        let positions =
            segment.open_read(SegmentComponent::Positions).map_err(TantivyError::from)?;
        let steps = CompositeFile::open(&positions)?.open_read(TEXTS);
        Ok(InvertedIndex {
            readers: [reader.inverted_index(TEXTS)?, reader.inverted_index(KEYWORDS)?],
            steps: steps.map_or(Ok(OwnedBytes::empty()), |steps| steps.read_bytes())?,
        })
    }

    pub fn of(&self, storage: Storage) -> Option<&InvertedIndexReader> {
        index_field(storage).map(|field| &*self.readers[field.field_id() as usize])
    }
}

pub(super) fn segment_in(
    directory: impl Directory,
    max_doc: DocId,
) -> tantivy::Result<tantivy::Segment> {
    let settings =
        IndexSettings { docstore_compress_dedicated_thread: false, ..IndexSettings::default() };
    let index = Index::create(directory, SCHEMA.clone(), settings)?;
    let id = SegmentId::from_uuid_string(&"0".repeat(32)).expect("zeros are hexadecimal");
    Ok(index.segment(index.new_segment_meta(id, max_doc)))
}

impl From<TantivyError> for Error {
    fn from(error: TantivyError) -> Error {
        let kind = match error {
            TantivyError::DataCorruption(_) => ErrorKind::Corruption,
            TantivyError::IoError(_)
            | TantivyError::OpenReadError(_)
            | TantivyError::OpenWriteError(_) => ErrorKind::Io,
            _ => ErrorKind::Internal,
        };
        kind.because(error.to_string())
    }
}
