//! A segment's file, `<generation>.segment`. Inside the usual envelope:
//!
//! ```text
//! tantivy's sections | id filter | Contents (postcard) | length of Contents (u32)
//! ```

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tantivy::{DocId, SegmentReader};

use super::directory::{Sections, SegmentDirectory, Workspace};
use super::id_filter::{IdFilter, IdHash};
use super::layout::{self, Layout};
use super::{FieldReaders, FieldStats, Segment};
use crate::engine::DocBits;
use crate::error::{ErrorKind, Result};
use crate::mapping::FieldId;
use crate::platform::{Folder, Format};

const FORMAT: Format = Format { magic: b"KEELSEGM", version: 1 };
const WRITE_BYTES: usize = 1 << 20;

pub(crate) fn file_name(generation: u64) -> String {
    format!("{generation}.segment")
}

pub(crate) fn generation_of(file_name: &str) -> Option<u64> {
    file_name.strip_suffix(".segment")?.parse().ok()
}

pub(super) fn scratch_name(generation: u64, number: u32) -> String {
    format!("{generation}-{number}.scratch")
}

pub(crate) fn is_scratch(file_name: &str) -> bool {
    file_name.ends_with(".scratch")
}

/// Ranges count from the start of the file.
#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    pub max_doc: DocId,
    pub layout: Layout,
    pub nested_rows: Option<DocBits>,
    /// By field id.
    pub stats: Vec<FieldStats>,
    sections: BTreeMap<String, Range<usize>>,
    id_filter: Range<usize>,
}

pub(super) struct SegmentFile {
    pub contents: Contents,
    bytes: Bytes,
    path: String,
}

impl SegmentFile {
    pub fn open(folder: &Folder, generation: u64) -> Result<SegmentFile> {
        let name = file_name(generation);
        let (bytes, path) = (folder.map_existing(&name)?, folder.describe(&name));
        let contents = FORMAT
            .unwrap(&bytes, &path)?
            .split_last_chunk()
            .and_then(|(rest, length)| {
                rest.get(rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?..)
            })
            .and_then(|contents| postcard::from_bytes(contents).ok())
            .ok_or_else(|| {
                ErrorKind::Corruption.because(format!("[{path}] has no table of contents"))
            })?;
        Ok(SegmentFile { contents, bytes, path })
    }

    /// Checks the checksum again, as the disk may have changed the file since it was opened.
    pub fn verify(&self) -> Result<()> {
        FORMAT.unwrap(&self.bytes, &self.path).map(drop)
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn sections(&self) -> Sections {
        let sections = self.contents.sections.iter();
        sections.map(|(name, range)| (name.clone(), self.bytes.slice(range.clone()))).collect()
    }

    pub fn id_filter(&self) -> Bytes {
        self.bytes.slice(self.contents.id_filter.clone())
    }
}

/// What tantivy has written for a new segment.
pub(super) struct Draft {
    pub sections: Sections,
    pub layout: Layout,
    pub max_doc: DocId,
    pub nested_rows: Option<DocBits>,
}

impl Draft {
    /// Writes the file, without a sync. `count_tokens` gives a field's exact number of tokens.
    pub fn finish(
        self,
        workspace: &Workspace,
        count_tokens: impl Fn(FieldId, &tantivy::InvertedIndexReader) -> Result<u64>,
    ) -> Result<Segment> {
        let Draft { sections, layout, max_doc, nested_rows } = self;
        let reader = SegmentReader::open(
            &SegmentDirectory::reading(sections.clone()).segment(&layout, max_doc)?,
        )?;
        let mut stats = Vec::new();
        for (id, storage) in layout.fields() {
            let readers = FieldReaders::open(&reader, id, storage)?;
            let tokens = readers.terms.as_ref().map_or(Ok(0), |terms| count_tokens(id, terms))?;
            stats.push(FieldStats { docs: docs_with_terms(&readers, max_doc), tokens });
        }

        let mut file = ChecksummedFile::create(workspace)?;
        let mut ranges = BTreeMap::new();
        for (name, bytes) in sections {
            ranges.insert(name, file.append(&bytes)?);
        }
        let id_filter = file.append(&encode_id_filter(&reader)?)?;
        let contents =
            Contents { max_doc, layout, nested_rows, stats, sections: ranges, id_filter };
        let contents = postcard::to_stdvec(&contents).map_err(io::Error::other)?;
        file.append(&contents)?;
        file.append(&(contents.len() as u32).to_le_bytes())?;
        file.finish()?;
        Segment::open(&workspace.folder, workspace.generation)
    }
}

fn docs_with_terms(readers: &FieldReaders, max_doc: DocId) -> u64 {
    let count = match (&readers.norms, &readers.keywords) {
        (Some(norms), _) => (0..max_doc).filter(|&doc| norms.fieldnorm_id(doc) > 0).count(),
        (_, Some(keywords)) => {
            (0..max_doc).filter(|&doc| keywords.ords().index.has_value(doc)).count()
        }
        _ => 0,
    };
    count as u64
}

fn encode_id_filter(reader: &SegmentReader) -> Result<Vec<u8>> {
    let index = reader.inverted_index(layout::ID)?;
    let mut ids = index.terms().stream()?;
    let hashes = std::iter::from_fn(|| ids.advance().then(|| IdHash::of(ids.key())));
    Ok(IdFilter::encode(reader.max_doc() as usize, hashes))
}

/// The envelope, for content that is too large to hold in memory.
struct ChecksummedFile<'a> {
    workspace: &'a Workspace,
    file: BufWriter<crate::platform::FileWriter>,
    checksum: crc32fast::Hasher,
    length: usize,
}

impl ChecksummedFile<'_> {
    fn create(workspace: &Workspace) -> io::Result<ChecksummedFile<'_>> {
        let file = BufWriter::with_capacity(
            64 << 10,
            workspace.folder.create_file(&file_name(workspace.generation))?,
        );
        let mut file =
            ChecksummedFile { workspace, file, checksum: crc32fast::Hasher::new(), length: 0 };
        file.append(&FORMAT.header())?;
        Ok(file)
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<Range<usize>> {
        for part in bytes.chunks(WRITE_BYTES) {
            self.workspace.check_running()?;
            self.checksum.update(part);
            self.file.write_all(part)?;
        }
        self.length += bytes.len();
        Ok(self.length - bytes.len()..self.length)
    }

    fn finish(mut self) -> io::Result<()> {
        self.file.write_all(&self.checksum.finalize().to_le_bytes())?;
        self.file.flush()
    }
}
