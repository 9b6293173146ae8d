//! An immutable tantivy segment in one file, mapped from disk.
//!
//! tantivy's `IndexWriter` starts threads, which the simulator can't run. So each segment is a tiny
//! tantivy index of its own, built and merged by plain calls on our pools, and commit points and
//! deleted documents are ours. A segment holds an id at most once.
//!
//! A document's nested objects are rows just before its own, each after those inside it. They count
//! as documents here, and have their document's stamp, but no id or source.

mod build;
mod directory;
mod file;
mod id_filter;
mod layout;
mod merge;
mod norms;
mod zones;

use std::net::Ipv6Addr;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use tantivy::columnar::{BytesColumn, Column};
use tantivy::fieldnorm::FieldNormReader;
use tantivy::postings::BlockSegmentPostings;
use tantivy::schema::IndexRecordOption;
use tantivy::schema::document::{DeserializeError, DocumentDeserialize, DocumentDeserializer};
use tantivy::store::StoreReader;
use tantivy::{DocId, InvertedIndexReader, SegmentReader, TantivyError, Term};

pub(crate) use self::build::build;
use self::directory::SegmentDirectory;
pub(crate) use self::directory::Workspace;
use self::file::SegmentFile;
pub(crate) use self::file::{file_name, generation_of, is_scratch};
use self::id_filter::IdFilter;
pub(super) use self::id_filter::IdHash;
pub(crate) use self::merge::merge;
pub(crate) use self::zones::{ZONE_DOCS, Zone, ZonedColumn};
use super::{DocBits, SeqNo, Stamp};
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::{FieldId, Storage};
use crate::platform::Folder;

pub(crate) struct Segment {
    generation: u64,
    file: SegmentFile,
    reader: SegmentReader,
    store: StoreReader,
    ids: Arc<InvertedIndexReader>,
    id_filter: IdFilter,
    seq_nos: Column<i64>,
    primary_terms: Column<u64>,
    versions: Column<u64>,
    /// By field id. Opened on first use, as a mapping may have a thousand fields.
    fields: Vec<OnceLock<Result<FieldReaders>>>,
}

/// BM25's view of a field. Deleted documents count until a merge drops them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FieldStats {
    /// Documents with at least one term in the field.
    pub docs: u64,
    pub tokens: u64,
}

#[derive(Default)]
struct FieldReaders {
    terms: Option<Arc<InvertedIndexReader>>,
    norms: Option<FieldNormReader>,
    keywords: Option<BytesColumn>,
    numbers: Option<ZonedColumn<i64>>,
    addresses: Option<ZonedColumn<Ipv6Addr>>,
}

#[derive(Default)]
pub(crate) struct StoredDocument {
    pub id: String,
    pub routing: Option<String>,
    pub source: Bytes,
}

/// Each reader of a field is `None` where no document of this segment has a value of that kind.
impl Segment {
    /// Reads the whole file once, to check its checksum.
    pub(super) fn open(folder: &Folder, generation: u64) -> Result<Segment> {
        Segment::from_file(generation, SegmentFile::open(folder, generation)?)
    }

    fn from_file(generation: u64, file: SegmentFile) -> Result<Segment> {
        let contents = &file.contents;
        let directory = SegmentDirectory::reading(file.sections());
        let reader = SegmentReader::open(&directory.segment(&contents.layout, contents.max_doc)?)?;
        let columns = reader.fast_fields();
        Ok(Segment {
            generation,
            store: reader.get_store_reader(0)?,
            ids: reader.inverted_index(layout::ID)?,
            id_filter: IdFilter::open(file.id_filter()),
            seq_nos: columns.i64(layout::SEQ_NO_COLUMN)?,
            primary_terms: columns.u64(layout::PRIMARY_TERM_COLUMN)?,
            versions: columns.u64(layout::VERSION_COLUMN)?,
            fields: contents.stats.iter().map(|_| OnceLock::new()).collect(),
            reader,
            file,
        })
    }

    /// Names the segment within its copy of the shard.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// The number of documents, deleted ones included. At least 1.
    pub fn max_doc(&self) -> DocId {
        self.file.contents.max_doc
    }

    /// `None` if there are none.
    pub fn nested_rows(&self) -> Option<&DocBits> {
        self.file.contents.nested_rows.as_ref()
    }

    pub fn bytes(&self) -> u64 {
        self.file.bytes().len() as u64
    }

    pub(super) fn file_bytes(&self) -> &Bytes {
        self.file.bytes()
    }

    pub(super) fn verify(&self) -> Result<()> {
        self.file.verify()
    }

    /// The document with this id, even if it is deleted.
    pub fn find(&self, id: &str) -> Result<Option<DocId>> {
        self.find_hashed(id, IdHash::of(id.as_bytes()))
    }

    pub(super) fn find_hashed(&self, id: &str, hash: IdHash) -> Result<Option<DocId>> {
        if !self.id_filter.may_contain(hash) {
            return Ok(None);
        }
        let Some(term) = self.ids.terms().get(id)? else {
            return Ok(None);
        };
        Ok(Some(
            self.ids.read_block_postings_from_terminfo(&term, IndexRecordOption::Basic)?.doc(0),
        ))
    }

    /// In the order of the ids, with those of deleted documents.
    pub fn for_each_id(&self, visit: &mut dyn FnMut(&[u8], DocId) -> Result<()>) -> Result<()> {
        let mut ids = self.ids.terms().stream()?;
        while ids.advance() {
            let postings = self
                .ids
                .read_block_postings_from_terminfo(ids.value(), IndexRecordOption::Basic)?;
            visit(ids.key(), postings.doc(0))?;
        }
        Ok(())
    }

    /// The document's mapping type.
    pub fn label(&self, doc: DocId) -> Result<Option<CompactString>> {
        let Some(column) = self.keywords(FieldId::TYPE)? else { return Ok(None) };
        let (Some(ordinal), mut label) = (column.ords().first(doc), Vec::new()) else {
            return Ok(None);
        };
        column.ord_to_bytes(ordinal, &mut label)?;
        Ok(Some(CompactString::from_utf8_lossy(&label)))
    }

    pub fn stamp(&self, doc: DocId) -> Stamp {
        // Every document has one value in each of these columns, so its row is its number.
        Stamp {
            seq_no: SeqNo(self.seq_nos.values.get_val(doc)),
            primary_term: self.primary_terms.values.get_val(doc),
            version: self.versions.values.get_val(doc),
        }
    }

    pub fn stored(&self, doc: DocId) -> Result<StoredDocument> {
        Ok(self.store.get(doc)?)
    }

    pub fn field_stats(&self, field: FieldId) -> FieldStats {
        self.file.contents.stats.get(field.0 as usize).copied().unwrap_or_default()
    }

    /// The terms of a text field, with frequencies and positions, or of a keyword field, without.
    pub fn terms(&self, field: FieldId) -> Result<Option<&InvertedIndexReader>> {
        Ok(self.field(field)?.and_then(|readers| readers.terms.as_deref()))
    }

    /// The lengths of a text field.
    pub fn norms(&self, field: FieldId) -> Result<Option<&FieldNormReader>> {
        Ok(self.field(field)?.and_then(|readers| readers.norms.as_ref()))
    }

    pub fn keywords(&self, field: FieldId) -> Result<Option<&BytesColumn>> {
        Ok(self.field(field)?.and_then(|readers| readers.keywords.as_ref()))
    }

    /// A document's values are in the order of its source, not sorted.
    pub fn numbers(&self, field: FieldId) -> Result<Option<&ZonedColumn<i64>>> {
        Ok(self.field(field)?.and_then(|readers| readers.numbers.as_ref()))
    }

    pub fn addresses(&self, field: FieldId) -> Result<Option<&ZonedColumn<Ipv6Addr>>> {
        Ok(self.field(field)?.and_then(|readers| readers.addresses.as_ref()))
    }

    /// The documents with a value in a text field, even one without tokens.
    pub fn docs_with_text(&self, field: FieldId) -> Result<Option<BlockSegmentPostings>> {
        let term = Term::from_field_u64(layout::TEXT_FIELDS, field.0.into());
        let index = self.reader.inverted_index(layout::TEXT_FIELDS)?;
        Ok(index.read_block_postings(&term, IndexRecordOption::Basic)?)
    }

    /// The terms of `_routing`.
    pub fn routings(&self) -> Result<Arc<InvertedIndexReader>> {
        Ok(self.reader.inverted_index(layout::ROUTING)?)
    }

    fn field(&self, field: FieldId) -> Result<Option<&FieldReaders>> {
        let Some(readers) = self.fields.get(field.0 as usize) else {
            return Ok(None);
        };
        let storage = self.file.contents.layout.storage(field);
        let readers = readers.get_or_init(|| FieldReaders::open(&self.reader, field, storage));
        readers.as_ref().map(Some).map_err(Error::clone)
    }
}

impl FieldReaders {
    fn open(reader: &SegmentReader, id: FieldId, storage: Option<Storage>) -> Result<FieldReaders> {
        let (field, name) = (layout::field(id), layout::column_name(id));
        let mut readers = FieldReaders::default();
        match storage {
            None => {}
            Some(Storage::Text) => {
                readers.terms = Some(reader.inverted_index(field)?);
                readers.norms = reader.fieldnorms_readers().get_field(field)?;
            }
            Some(Storage::Keyword) => {
                readers.terms = Some(reader.inverted_index(field)?);
                readers.keywords = reader.fast_fields().bytes(&name)?;
            }
            Some(Storage::Number) => {
                readers.numbers = reader.fast_fields().column_opt(&name)?.map(ZonedColumn::new)
            }
            Some(Storage::Address) => {
                readers.addresses = reader.fast_fields().column_opt(&name)?.map(ZonedColumn::new)
            }
        }
        Ok(readers)
    }
}

impl DocumentDeserialize for StoredDocument {
    fn deserialize<'de, D: DocumentDeserializer<'de>>(
        mut fields: D,
    ) -> Result<Self, DeserializeError> {
        let mut document = StoredDocument::default();
        while let Some((field, text)) = fields.next_field::<String>()? {
            match field {
                layout::STORED_ID => document.id = text,
                layout::ROUTING => document.routing = Some(text),
                _ => document.source = text.into(),
            }
        }
        Ok(document)
    }
}

impl From<TantivyError> for Error {
    fn from(error: TantivyError) -> Error {
        let kind = match error {
            TantivyError::DataCorruption(_) => ErrorKind::Corruption,
            // tantivy's writers of columns, norms and documents flatten an I/O error into this.
            TantivyError::InternalError(_) => ErrorKind::Io,
            TantivyError::IoError(_)
            | TantivyError::OpenReadError(_)
            | TantivyError::OpenWriteError(_) => ErrorKind::Io,
            _ => ErrorKind::Internal,
        };
        kind.because(error.to_string())
    }
}
