//! The file operations that a node may use, and what each promises across a power cut.

use std::io;
use std::path::Path;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// A file system. Calls block, so they belong on a worker pool.
///
/// A power cut may undo, in any order and in part, every write since its file's last sync, and
/// every creation, rename and removal since its folder's last sync. A rename is never half done.
pub trait Disk: Send + Sync + 'static {
    /// Creates an empty file. Fails if the name is taken.
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;

    /// The whole of a file that nothing writes to any more. The bytes outlive its removal.
    fn map(&self, path: &Path) -> io::Result<Bytes>;

    /// Fills `buffer` from a file, which may be open for writing.
    fn read_at(&self, path: &Path, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    fn length(&self, path: &Path) -> io::Result<u64>;

    /// Makes a file's content durable, but not its name.
    fn sync_file(&self, path: &Path) -> io::Result<()>;

    /// Renames a file within its folder, replacing any file called `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// As [`Disk::rename`], but fails if `to` exists, even if another machine has just made it. A
    /// crash may leave the file under both names.
    fn rename_to_new(&self, from: &Path, to: &Path) -> io::Result<()>;

    fn remove_file(&self, path: &Path) -> io::Result<()>;

    /// Creates one folder. Fails if it exists, or if its parent doesn't.
    fn create_folder(&self, path: &Path) -> io::Result<()>;

    /// Removes a folder and all that it holds.
    fn remove_folder(&self, path: &Path) -> io::Result<()>;

    /// The names in a folder, in no particular order.
    fn list(&self, path: &Path) -> io::Result<Vec<String>>;

    /// Makes the names in a folder durable.
    fn sync_folder(&self, path: &Path) -> io::Result<()>;

    /// Locks a file, creating it if need be. Fails with `WouldBlock` if it is locked already.
    fn lock(&self, path: &Path) -> io::Result<DiskLock>;

    /// Of the file system that holds `path`.
    fn space(&self, path: &Path) -> io::Result<DiskSpace>;
}

/// In bytes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct DiskSpace {
    pub total: u64,
    pub free: u64,
    /// The part of what is free that this process may use.
    pub available: u64,
}

impl DiskSpace {
    pub(crate) fn used(self) -> u64 {
        self.total.saturating_sub(self.free)
    }

    /// Without what is reserved for others, as `df` counts.
    pub(crate) fn usable(self) -> u64 {
        self.used() + self.available
    }

    pub(crate) fn used_percent(self) -> f64 {
        100.0 * self.used() as f64 / self.usable().max(1) as f64
    }

    pub(crate) fn after_writing(self, bytes: u64) -> DiskSpace {
        let [free, available] = [self.free, self.available].map(|room| room.saturating_sub(bytes));
        DiskSpace { free, available, ..self }
    }
}

/// A file that is open for writing.
pub trait DiskFile: Send + Sync {
    /// Writes all of `bytes`. After an error, any part of them may have been written.
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Makes the content durable. After an error, unsynced writes may be lost for good even though
    /// they can still be read and a later sync succeeds.
    fn sync(&mut self) -> io::Result<()>;
}

/// Holds a lock until it is dropped, or its process ends.
pub type DiskLock = Box<dyn Send + Sync>;
