//! A folder on a [`Disk`], with the sequences of calls that make a change durable.

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Disk, DiskFile, DiskLock, DiskSpace, Format, random};
use crate::error::{Error, ErrorKind, Result};

const MAX_READ_BYTES: u64 = 1 << 30;

/// Calls block, so they belong on a worker pool. Every error names its path.
#[derive(Clone)]
pub(crate) struct Folder {
    disk: Arc<dyn Disk>,
    path: PathBuf,
}

impl Folder {
    pub fn new(disk: Arc<dyn Disk>, path: impl Into<PathBuf>) -> Folder {
        Folder { disk, path: path.into() }
    }

    pub fn space(&self) -> io::Result<DiskSpace> {
        self.disk.space(&self.path)
    }

    /// The folder `name` inside this one, which need not exist.
    pub fn child(&self, name: &str) -> Folder {
        Folder::new(self.disk.clone(), self.path.join(name))
    }

    /// The path of the entry `name`, for messages.
    pub fn describe(&self, name: &str) -> String {
        self.path.join(name).display().to_string()
    }

    /// Makes this folder exist, durably, along with any missing parents.
    pub fn ensure_exists(&self) -> io::Result<()> {
        let lineage: Vec<&Path> = self.path.ancestors().collect();
        let existing = lineage.iter().position(|path| self.disk.list(or_current(path)).is_ok());
        // The lowest folder that exists is synced too: whoever made it may have died before that.
        let top = existing.unwrap_or(lineage.len() - 1);
        for path in lineage[..=top].iter().rev() {
            let (Some(parent), Some(_)) = (path.parent(), path.file_name()) else {
                continue;
            };
            match self.disk.create_folder(path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                created => named("create", path, created)?,
            }
            named("sync", parent, self.disk.sync_folder(or_current(parent)))?;
        }
        Ok(())
    }

    /// Removes this folder and all that it holds, if it exists.
    pub fn remove(&self) -> io::Result<()> {
        named("remove", &self.path, if_found(self.disk.remove_folder(&self.path))).map(drop)
    }

    /// The names in this folder, sorted.
    pub fn list(&self) -> io::Result<Vec<String>> {
        let mut names = named("list", &self.path, self.disk.list(&self.path))?;
        names.sort();
        Ok(names)
    }

    /// Makes the names in this folder durable.
    pub fn sync(&self) -> io::Result<()> {
        named("sync", &self.path, self.disk.sync_folder(&self.path))
    }

    /// Fails with `WouldBlock` if another process holds the lock.
    pub fn lock(&self, name: &str) -> io::Result<DiskLock> {
        let path = self.path.join(name);
        named("lock", &path, self.disk.lock(&path))
    }

    /// Creates an empty file. Fails if the name is taken.
    pub fn create_file(&self, name: &str) -> io::Result<FileWriter> {
        let path = self.path.join(name);
        let file = named("create", &path, self.disk.create(&path))?;
        Ok(FileWriter { file, path, length: 0 })
    }

    /// The whole of a file that nothing writes to any more, or `None` if there is no such file.
    pub fn map(&self, name: &str) -> io::Result<Option<Bytes>> {
        let path = self.path.join(name);
        named("read", &path, if_found(self.disk.map(&path)))
    }

    /// As [`Folder::map`], for a file whose absence means that data was lost.
    pub fn map_existing(&self, name: &str) -> Result<Bytes> {
        self.map(name)?.ok_or_else(|| self.missing(name))
    }

    /// As [`Folder::map`], for a file that another process may change or remove.
    pub fn read(&self, name: &str) -> io::Result<Option<Bytes>> {
        let Some(length) = self.length(name)? else { return Ok(None) };
        if length > MAX_READ_BYTES {
            return Err(io::Error::other(format!("[{}] is too large", self.describe(name))));
        }
        if_found(self.read_range(name, 0..length))
    }

    /// `None` if there is no such file.
    pub fn length(&self, name: &str) -> io::Result<Option<u64>> {
        let path = self.path.join(name);
        named("read", &path, if_found(self.disk.length(&path)))
    }

    /// Part of a file, which may be open for writing.
    pub fn read_range(&self, name: &str, range: Range<u64>) -> io::Result<Bytes> {
        let path = self.path.join(name);
        let mut bytes = vec![0; (range.end - range.start) as usize];
        named("read", &path, self.disk.read_at(&path, range.start, &mut bytes))?;
        Ok(bytes.into())
    }

    pub fn sync_file(&self, name: &str) -> io::Result<()> {
        let path = self.path.join(name);
        named("sync", &path, self.disk.sync_file(&path))
    }

    /// Removes a file if it exists. A power cut may bring it back until [`Folder::sync`].
    pub fn remove_file(&self, name: &str) -> io::Result<()> {
        let path = self.path.join(name);
        named("remove", &path, if_found(self.disk.remove_file(&path))).map(drop)
    }

    /// Replaces the file `name`, durably. A crash leaves the old content or the new, and perhaps a
    /// stray `name.new`.
    pub fn replace(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let draft = format!("{name}.new");
        self.remove_file(&draft)?;
        self.write_file(&draft, bytes)?;
        let path = self.path.join(name);
        named("replace", &path, self.disk.rename(&self.path.join(draft), &path))?;
        self.sync()
    }

    /// Creates the file `name`, durably and all at once. Returns false if it exists, so that of
    /// several machines only one succeeds. A crash may leave a stray `name.RANDOM`.
    pub fn publish(&self, name: &str, bytes: &[u8]) -> io::Result<bool> {
        let (draft, path) = (format!("{name}.{}", random::uuid()), self.path.join(name));
        self.write_file(&draft, bytes)?;
        match self.disk.rename_to_new(&self.path.join(&draft), &path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                self.remove_file(&draft).map(|()| false)
            }
            renamed => named("create", &path, renamed).and_then(|()| self.sync()).map(|()| true),
        }
    }

    /// Creates a file with durable content. Its name is not, until [`Folder::sync`].
    pub fn write_file(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.create_file(name)?;
        // What did fit of it may be all the space that there was.
        file.write_all(bytes)
            .and_then(|()| file.sync())
            .inspect_err(|_| drop(self.remove_file(name)))
    }

    /// [`Folder::replace`] with `value` as JSON in the envelope of `format`.
    pub fn store(&self, name: &str, format: Format, value: &impl Serialize) -> Result<()> {
        Ok(self.replace(name, &format.wrap_json(value)?)?)
    }

    /// What [`Folder::store`] wrote, or `None` if there is no such file.
    pub fn load<T: DeserializeOwned>(&self, name: &str, format: Format) -> Result<Option<T>> {
        self.map(name)?.map(|bytes| format.unwrap_json(&bytes, &self.describe(name))).transpose()
    }

    /// As [`Folder::load`], for a file whose absence means that data was lost.
    pub fn load_existing<T: DeserializeOwned>(&self, name: &str, format: Format) -> Result<T> {
        self.load(name, format)?.ok_or_else(|| self.missing(name))
    }

    fn missing(&self, name: &str) -> Error {
        ErrorKind::Corruption.because(format!("[{}] is missing", self.describe(name)))
    }
}

/// A new file. Its `Write` appends, without a buffer.
pub(crate) struct FileWriter {
    file: Box<dyn DiskFile>,
    path: PathBuf,
    length: u64,
}

impl FileWriter {
    pub fn length(&self) -> u64 {
        self.length
    }

    /// Replaces bytes that were appended earlier.
    pub fn overwrite(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        named("write", &self.path, self.file.write_at(offset, bytes))
    }

    pub fn sync(&mut self) -> io::Result<()> {
        named("sync", &self.path, self.file.sync())
    }
}

impl Write for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.overwrite(self.length, bytes)?;
        self.length += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The parent of a relative path's first component is empty, which system calls don't take.
fn or_current(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn named<T>(verb: &str, path: &Path, result: io::Result<T>) -> io::Result<T> {
    result.map_err(|error| {
        io::Error::new(error.kind(), format!("cannot {verb} [{}]: {error}", path.display()))
    })
}
