//! A segment's file, `<generation>.segment`. Inside the usual envelope:
//!
//! ```text
//! ids | sources | each field's parts | tantivy's sections | Contents (postcard) | its length (u32)
//! ```

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::ops::Range;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tantivy::DocId;

use super::FieldStats;
use super::directory::Workspace;
use super::ids::IdPlaces;
use super::peaks::PeakPlaces;
use super::sources::ChapterPlaces;
use crate::engine::DocBits;
use crate::error::{ErrorKind, Result};
use crate::mapping::{FieldId, Storage};
use crate::platform::{FileWriter, Folder, Format};

const FORMAT: Format = Format { magic: b"KEELSEGM", version: 1 };
const BUFFER_BYTES: usize = 256 << 10;
/// A closing shard waits for at most this much to be written.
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
    pub nested_rows: Option<DocBits>,
    pub ids: IdPlaces,
    pub sources: Vec<ChapterPlaces>,
    pub fields: Vec<(FieldId, FieldPlaces)>,
    /// tantivy's, by the extensions of its files.
    pub sections: BTreeMap<String, Range<usize>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FieldPlaces {
    pub storage: Storage,
    pub stats: FieldStats,
    /// A keyword's has ordinals, and a text's a zero for each document with a value.
    pub column: Range<usize>,
    /// Of its terms, among those of all fields with its storage.
    pub ordinals: Range<u64>,
    /// A text has a byte for each document.
    pub norms: Range<usize>,
    pub peaks: PeakPlaces,
}

pub(super) struct SegmentFile {
    pub bytes: Bytes,
    path: String,
}

impl SegmentFile {
    pub fn open(folder: &Folder, generation: u64) -> Result<(SegmentFile, Contents)> {
        let name = file_name(generation);
        let (bytes, path) = (folder.map_existing(&name)?, folder.describe(&name));
        let contents = read_trailer(FORMAT.unwrap(&bytes, &path)?).map_err(|_| {
            ErrorKind::Corruption.because(format!("[{path}] has no table of contents"))
        })?;
        Ok((SegmentFile { bytes, path }, contents))
    }

    /// Checks the checksum again, as the disk may have changed the file since it was opened.
    pub fn verify(&self) -> Result<()> {
        FORMAT.unwrap(&self.bytes, &self.path).map(drop)
    }
}

/// What [`Output::append_trailer`] has put at the end of `bytes`.
pub(super) fn read_trailer<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let trailer = bytes.split_last_chunk().and_then(|(rest, length)| {
        rest.get(rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?..)
    });
    trailer
        .and_then(|trailer| postcard::from_bytes(trailer).ok())
        .ok_or_else(|| ErrorKind::Corruption.because("a table in a segment is damaged"))
}

/// A segment's file while it is written.
pub(super) struct Output {
    file: BufWriter<ChecksummedFile>,
    length: usize,
}

struct ChecksummedFile {
    workspace: Workspace,
    file: FileWriter,
    checksum: crc32fast::Hasher,
}

impl Output {
    pub fn create(workspace: &Workspace) -> Result<Output> {
        let file = ChecksummedFile {
            workspace: workspace.clone(),
            file: workspace.folder.create_file(&file_name(workspace.generation))?,
            checksum: crc32fast::Hasher::new(),
        };
        let mut output = Output { file: BufWriter::with_capacity(BUFFER_BYTES, file), length: 0 };
        output.append(&FORMAT.header())?;
        Ok(output)
    }

    pub fn length(&self) -> usize {
        self.length
    }

    #[inline]
    pub fn append(&mut self, bytes: &[u8]) -> Result<Range<usize>> {
        self.file.write_all(bytes)?;
        self.length += bytes.len();
        Ok(self.length - bytes.len()..self.length)
    }

    pub fn append_trailer(&mut self, value: &impl Serialize) -> Result<()> {
        let bytes = postcard::to_stdvec(value).map_err(io::Error::other)?;
        self.append(&bytes)?;
        self.append(&(bytes.len() as u32).to_le_bytes()).map(drop)
    }

    /// It is not synced.
    pub fn finish(self) -> Result<()> {
        let (ChecksummedFile { mut file, mut checksum, .. }, rest) = self.file.into_parts();
        let mut rest = rest.expect("a write has not panicked");
        checksum.update(&rest);
        rest.extend(checksum.finalize().to_le_bytes());
        Ok(file.write_all(&rest)?)
    }
}

impl Write for ChecksummedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let part = &bytes[..bytes.len().min(WRITE_BYTES)];
        self.workspace.check_running()?;
        self.file.write_all(part)?;
        self.checksum.update(part);
        Ok(part.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::engine::testing;
    use crate::platform::Background;

    /// The file that `write` makes, and what it returns.
    pub fn written<T>(write: impl FnOnce(&mut Output) -> Result<T>) -> (Bytes, T) {
        let (_root, folder) = testing::temporary_folder();
        let workspace = Workspace::new(folder.clone(), 0, Background::default());
        let mut output = Output::create(&workspace).unwrap();
        let outcome = write(&mut output).unwrap();
        output.finish().unwrap();
        (folder.map_existing(&file_name(0)).unwrap(), outcome)
    }
}
