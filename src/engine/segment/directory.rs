//! What tantivy takes for a folder: the sections of one segment's inverted index.
//!
//! tantivy writes several sections at once, so each is collected apart before they are joined into
//! one file: in memory while it is small, and in a scratch file after that.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufWriter, Write};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use stable_deref_trait::StableDeref;
use tantivy::directory::error::{DeleteError, LockError, OpenReadError, OpenWriteError};
use tantivy::directory::{
    AntiCallToken, Directory, DirectoryLock, FileHandle, Lock, OwnedBytes, TerminatingWrite,
    WatchCallback, WatchHandle, WritePtr,
};

use super::file::scratch_name;
use super::inverted_index::BLANK;
use crate::platform::{Background, FileWriter, Folder, fault_point};

const SECTION_BYTES_IN_MEMORY: usize = 8 << 20;

/// By the extension of the file that tantivy means. Its random segment ids never reach the disk.
pub(super) type Sections = BTreeMap<String, Bytes>;

/// Where a new segment is written.
#[derive(Clone)]
pub(crate) struct Workspace {
    pub(super) folder: Folder,
    pub(super) generation: u64,
    background: Background,
    scratch_files: Arc<AtomicU32>,
}

impl Workspace {
    /// The writing gives up when `background` stops.
    pub fn new(folder: Folder, generation: u64, background: Background) -> Workspace {
        Workspace { folder, generation, background, scratch_files: Arc::default() }
    }

    pub(super) fn check_running(&self) -> io::Result<()> {
        if self.background.is_stopping() {
            return Err(io::Error::other("the shard is closing"));
        }
        Ok(())
    }
}

#[derive(Clone)]
pub(super) struct SegmentDirectory {
    workspace: Option<Workspace>,
    files: Arc<Mutex<Files>>,
}

#[derive(Default)]
struct Files {
    sections: Sections,
    /// tantivy's list of segments and files, which we don't keep.
    metadata: BTreeMap<PathBuf, Vec<u8>>,
}

impl SegmentDirectory {
    pub fn reading(sections: Sections) -> SegmentDirectory {
        let files = Files { sections, ..Files::default() };
        SegmentDirectory { workspace: None, files: Arc::new(Mutex::new(files)) }
    }

    pub fn writing(workspace: &Workspace) -> SegmentDirectory {
        SegmentDirectory { workspace: Some(workspace.clone()), files: Arc::default() }
    }

    pub fn sections(&self) -> Sections {
        self.files().sections.clone()
    }

    fn files(&self) -> MutexGuard<'_, Files> {
        self.files.lock().expect("no holder panics")
    }
}

fn section_name(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().into_owned()
}

impl Directory for SegmentDirectory {
    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        match self.files().sections.get(&section_name(path)) {
            Some(bytes) => Ok(Arc::new(OwnedBytes::new(Section(bytes.clone())))),
            None => BLANK.get_file_handle(path),
        }
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        let read_only =
            || OpenWriteError::wrap_io_error(io::ErrorKind::ReadOnlyFilesystem.into(), path.into());
        Ok(BufWriter::new(Box::new(SectionWriter {
            workspace: self.workspace.clone().ok_or_else(read_only)?,
            directory: self.clone(),
            name: section_name(path),
            pending: Vec::new(),
            limit: if fault_point("section outgrows memory") {
                64
            } else {
                SECTION_BYTES_IN_MEMORY
            },
            scratch: None,
        })))
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        self.files().sections.remove(&section_name(path));
        Ok(())
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        let files = self.files();
        Ok(files.metadata.contains_key(path) || files.sections.contains_key(&section_name(path)))
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        self.files()
            .metadata
            .get(path)
            .cloned()
            .ok_or_else(|| OpenReadError::FileDoesNotExist(path.into()))
    }

    fn atomic_write(&self, path: &Path, data: &[u8]) -> io::Result<()> {
        self.files().metadata.insert(path.into(), data.to_vec());
        Ok(())
    }

    /// A flush syncs the finished file.
    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    /// Each directory has one user.
    fn acquire_lock(&self, _: &Lock) -> Result<DirectoryLock, LockError> {
        Ok(Box::new(()).into())
    }

    fn watch(&self, _: WatchCallback) -> tantivy::Result<WatchHandle> {
        Ok(WatchHandle::empty())
    }
}

impl fmt::Debug for SegmentDirectory {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("SegmentDirectory")
    }
}

struct Section(Bytes);

impl Deref for Section {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

// SAFETY: `Bytes` points at memory outside itself, which stays in place while it lives.
#[expect(unsafe_code)]
unsafe impl StableDeref for Section {}

struct SectionWriter {
    workspace: Workspace,
    directory: SegmentDirectory,
    name: String,
    pending: Vec<u8>,
    limit: usize,
    scratch: Option<(String, FileWriter)>,
}

impl SectionWriter {
    fn spill(&mut self) -> io::Result<()> {
        let Workspace { folder, generation, scratch_files, .. } = &self.workspace;
        let (_, file) = match &mut self.scratch {
            Some(scratch) => scratch,
            None => {
                let name = scratch_name(*generation, scratch_files.fetch_add(1, Ordering::Relaxed));
                let file = folder.create_file(&name)?;
                self.scratch.insert((name, file))
            }
        };
        file.write_all(&self.pending)?;
        self.pending.clear();
        Ok(())
    }

    fn finish(&mut self) -> io::Result<Bytes> {
        let Some((name, mut file)) = self.scratch.take() else {
            return Ok(std::mem::take(&mut self.pending).into());
        };
        file.write_all(&self.pending)?;
        let bytes = self.workspace.folder.map(&name)?.ok_or(io::ErrorKind::NotFound)?;
        self.workspace.folder.remove_file(&name)?;
        Ok(bytes)
    }
}

impl Write for SectionWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.workspace.check_running()?;
        self.pending.extend_from_slice(bytes);
        if self.pending.len() >= self.limit {
            self.spill()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl TerminatingWrite for SectionWriter {
    fn terminate_ref(&mut self, _: AntiCallToken) -> io::Result<()> {
        let bytes = self.finish()?;
        self.directory.files().sections.insert(self.name.clone(), bytes);
        Ok(())
    }
}
