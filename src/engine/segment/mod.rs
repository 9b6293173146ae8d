//! An immutable segment in one file, mapped from disk.
//!
//! Its terms and postings are tantivy's. Its ids, sources and columns are ours, laid out for the
//! loops that read them. tantivy's `IndexWriter` starts threads, which the simulator can't run, so
//! segments are built and merged by plain calls on our pools. A segment holds an id at most once.
//!
//! A document's nested objects are rows just before its own, each after those inside it. They count
//! as documents here, and have their document's stamp, but no id or source.

mod build;
mod column;
mod directory;
mod draft;
mod file;
mod ids;
mod inversion;
mod inverted_index;
mod merge;
mod peaks;
mod sources;
mod terms;

use std::net::Ipv6Addr;
use std::ops::{AddAssign, Range};
use std::sync::OnceLock;

use bytes::Bytes;
use compact_str::CompactString;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tantivy::DocId;

pub(crate) use self::build::build;
pub(crate) use self::column::{Column, ColumnValue, Zone};
use self::directory::Sections;
pub(crate) use self::directory::Workspace;
use self::file::{FieldPlaces, SegmentFile};
pub(crate) use self::file::{file_name, generation_of, is_scratch};
pub(super) use self::ids::IdHash;
use self::ids::Ids;
use self::inverted_index::InvertedIndex;
pub(crate) use self::merge::merge;
pub(crate) use self::peaks::{LENGTH_WEIGHT, Peaks};
use self::sources::Sources;
use self::terms::Prefix;
pub(crate) use self::terms::{Keywords, LOOKUP_COST, Terms};
use super::{DocBits, LiveSegment, SeqNo, Stamp};
use crate::digest;
use crate::error::{Error, Result};
use crate::mapping::{FieldId, Storage};
use crate::platform::Folder;

// What an operation says of its document is stored in fields that no mapping reaches.
const SEQ_NO: FieldId = FieldId(u32::MAX);
const PRIMARY_TERM: FieldId = FieldId(u32::MAX - 1);
const VERSION: FieldId = FieldId(u32::MAX - 2);
const ROUTING: FieldId = FieldId(u32::MAX - 3);

/// A few documents of this size are sooner read than handed to a worker.
pub(crate) const SMALL_DOC_BYTES: usize = 16 << 10;

pub(crate) struct Segment {
    generation: u64,
    file: SegmentFile,
    max_doc: DocId,
    nested_rows: Option<DocBits>,
    ids: Ids,
    sources: Sources,
    /// The columns of `SEQ_NO`, `PRIMARY_TERM` and `VERSION`.
    stamps: [Column<i64>; 3],
    fields: IndexMap<FieldId, Field, RandomState>,
    sections: Sections,
    /// Opened on first use, which many a small segment never sees.
    index: OnceLock<Result<InvertedIndex>>,
    digest: OnceLock<String>,
}

/// Its column is opened on first use, as a mapping may have a thousand fields.
struct Field {
    places: FieldPlaces,
    column: OnceLock<Box<Result<AnyColumn>>>,
}

enum AnyColumn {
    Numbers(Column<i64>),
    Addresses(Column<Ipv6Addr>),
}

/// BM25's view of a field. Deleted documents count until a merge drops them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FieldStats {
    /// Documents with at least one term in the field.
    pub docs: u64,
    pub tokens: u64,
}

impl FieldStats {
    pub fn average_length(self) -> f32 {
        (self.tokens.max(1) as f64 / self.docs.max(1) as f64) as f32
    }
}

impl AddAssign for FieldStats {
    fn add_assign(&mut self, other: FieldStats) {
        self.docs += other.docs;
        self.tokens += other.tokens;
    }
}

pub(crate) struct StoredDocument {
    pub id: String,
    pub routing: Option<String>,
    pub source: Bytes,
}

/// Each reader of a field may be `None` where no document of this segment has such a value.
impl Segment {
    /// Reads the whole file once, to check its checksum.
    pub(super) fn open(folder: &Folder, generation: u64) -> Result<Segment> {
        let (file, contents) = SegmentFile::open(folder, generation)?;
        let fields = contents.fields.into_iter();
        let fields: IndexMap<_, _, _> =
            fields.map(|(id, places)| (id, Field { places, column: OnceLock::new() })).collect();
        let stamps = |id| Column::open(file.bytes.slice(fields[&id].places.column.clone()));
        let sections = contents.sections.into_iter();
        Ok(Segment {
            generation,
            max_doc: contents.max_doc,
            nested_rows: contents.nested_rows,
            ids: Ids::open(&file.bytes, contents.ids)?,
            sources: Sources::open(&file.bytes, contents.sources)?,
            stamps: [stamps(SEQ_NO)?, stamps(PRIMARY_TERM)?, stamps(VERSION)?],
            fields,
            sections: sections.map(|(name, place)| (name, file.bytes.slice(place))).collect(),
            index: OnceLock::new(),
            digest: OnceLock::new(),
            file,
        })
    }

    /// Names the segment within its copy of the shard.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// The number of documents, deleted ones included. At least 1.
    pub fn max_doc(&self) -> DocId {
        self.max_doc
    }

    /// `None` if there are none.
    pub fn nested_rows(&self) -> Option<&DocBits> {
        self.nested_rows.as_ref()
    }

    pub fn bytes(&self) -> u64 {
        self.file.bytes.len() as u64
    }

    pub fn has_small_source(&self, doc: DocId) -> bool {
        self.sources.length(doc) <= SMALL_DOC_BYTES
    }

    pub(super) fn file_bytes(&self) -> &Bytes {
        &self.file.bytes
    }

    pub(super) fn verify(&self) -> Result<()> {
        self.file.verify()
    }

    /// Of its file. Blocks the first time.
    pub(super) fn digest(&self) -> &str {
        self.digest.get_or_init(|| digest::of(&self.file.bytes))
    }

    /// The document with this id, even if it is deleted.
    pub fn find(&self, id: &str) -> Option<DocId> {
        self.find_hashed(id, IdHash::of(id.as_bytes()))
    }

    #[inline]
    pub(super) fn find_hashed(&self, id: &str, hash: IdHash) -> Option<DocId> {
        self.ids.find(id.as_bytes(), hash)
    }

    /// A nested row's is empty.
    pub fn id(&self, doc: DocId) -> &[u8] {
        self.ids.of(doc)
    }

    /// The document's mapping type.
    pub fn label(&self, doc: DocId) -> Result<Option<CompactString>> {
        Ok(self.first_keyword(FieldId::TYPE, doc)?.map(CompactString::from))
    }

    pub fn stamp(&self, doc: DocId) -> Stamp {
        let [seq_no, primary_term, version] = self.stamps.each_ref().map(|it| it.at(doc) as u64);
        Stamp { seq_no: SeqNo(seq_no as i64), primary_term, version }
    }

    pub fn stored(&self, doc: DocId) -> Result<StoredDocument> {
        Ok(StoredDocument {
            id: String::from_utf8_lossy(self.id(doc)).into_owned(),
            routing: self.first_keyword(ROUTING, doc)?,
            source: self.sources.get(doc)?,
        })
    }

    pub fn field_stats(&self, field: FieldId) -> FieldStats {
        self.fields.get(&field).map(|field| field.places.stats).unwrap_or_default()
    }

    /// The terms of a text field, with frequencies and positions, or of a keyword field, without.
    pub fn terms(&self, field: FieldId) -> Result<Option<Terms<'_>>> {
        let Some(Field { places, .. }) = self.fields.get(&field) else { return Ok(None) };
        let index = self.index.get_or_init(|| InvertedIndex::open(&self.sections, self.max_doc));
        let index = index.as_ref().map_err(Error::clone)?;
        let (steps, prefix, file) = (&index.steps, Prefix::of(field), &self.file.bytes[..]);
        Ok(index.of(places.storage).map(|index| Terms { index, steps, prefix, places, file }))
    }

    /// The terms of `_routing`.
    pub fn routings(&self) -> Result<Option<Terms<'_>>> {
        self.terms(ROUTING)
    }

    /// The lengths of a text field, each rounded to a byte.
    pub fn norms(&self, field: FieldId) -> Option<&[u8]> {
        let norms = self.fields.get(&field)?.places.norms.clone();
        Some(&self.file.bytes[norms]).filter(|norms| !norms.is_empty())
    }

    pub fn keywords(&self, field: FieldId) -> Result<Option<Keywords<'_>>> {
        let Some(ordinals) = self.column_of(field, Storage::Keyword)? else { return Ok(None) };
        Ok(self.terms(field)?.map(|terms| Keywords { ordinals, terms }))
    }

    /// A document's values are in the order of its source, not sorted.
    pub fn numbers(&self, field: FieldId) -> Result<Option<&Column<i64>>> {
        self.column_of(field, Storage::Number)
    }

    pub fn addresses(&self, field: FieldId) -> Result<Option<&Column<Ipv6Addr>>> {
        Ok(match self.any_column(field)? {
            Some(AnyColumn::Addresses(column)) => Some(column),
            _ => None,
        })
    }

    /// Of any field but an address. A text's tells only which documents have a value.
    pub fn column(&self, field: FieldId) -> Result<Option<&Column<i64>>> {
        Ok(match self.any_column(field)? {
            Some(AnyColumn::Numbers(column)) => Some(column),
            _ => None,
        })
    }

    fn column_of(&self, field: FieldId, storage: Storage) -> Result<Option<&Column<i64>>> {
        let is_such = self.fields.get(&field).is_some_and(|it| it.places.storage == storage);
        if is_such { self.column(field) } else { Ok(None) }
    }

    fn any_column(&self, field: FieldId) -> Result<Option<&AnyColumn>> {
        let Some(Field { places, column }) = self.fields.get(&field) else { return Ok(None) };
        let column = column.get_or_init(|| {
            let bytes = self.file.bytes.slice(places.column.clone());
            Box::new(match places.storage {
                Storage::Address => Column::open(bytes).map(AnyColumn::Addresses),
                _ => Column::open(bytes).map(AnyColumn::Numbers),
            })
        });
        (**column).as_ref().map(Some).map_err(Error::clone)
    }

    fn first_keyword(&self, field: FieldId, doc: DocId) -> Result<Option<String>> {
        self.keywords(field)?.map_or(Ok(None), |keywords| keywords.first(doc))
    }
}

/// The first of `places` that is not `is_before`, as for a slice.
fn partition_point(mut places: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    while !places.is_empty() {
        let middle = places.start.midpoint(places.end);
        places = if is_before(middle) { middle + 1..places.end } else { places.start..middle };
    }
    places.start
}
