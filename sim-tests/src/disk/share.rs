//! A file server, which every machine has mounted at [`SHARE`].
//!
//! A call on it is also a call of the machine, which its own faults can fail or crash. The server
//! loses power only with the last machine that runs: a client that outlived it would send again what
//! it has not had confirmed.

use std::io;
use std::path::Path;

use bytes::Bytes;
use keelson::{Disk, DiskFile, DiskLock, DiskSpace};

use super::mount::Mount;
use super::{Crash, DiskFault, SimDisk};

pub const SHARE: &str = "/backups";

impl SimDisk {
    pub fn new_share() -> SimDisk {
        let share = SimDisk::default();
        share.state().tree.create_folder(SHARE.as_ref()).expect("it is empty");
        share.state().tree.sync_folder("/".as_ref()).expect("it has a root");
        share
    }

    pub fn with_share(share: &SimDisk) -> SimDisk {
        let disk = SimDisk::default();
        disk.state().share = Some(share.clone());
        disk
    }

    /// Leaves a share only this much room.
    pub fn fill(&self, free_bytes: usize) {
        let mut state = self.state();
        state.fault = Some(DiskFault::Full { capacity: state.tree.used_bytes() + free_bytes });
    }

    /// Of a share, when a process that had it mounted has ended.
    pub(super) fn lose_client(&self, crash: Crash) {
        self.state().clients -= 1;
        if self.state().clients == 0 && crash == Crash::PowerCut {
            self.crash(crash);
        }
    }
}

/// A machine's own disk, with the share on it.
pub(super) struct Mounts {
    pub own: Mount,
    pub share: SimDisk,
}

impl Mounts {
    fn holder(&self, path: &Path) -> io::Result<Mount> {
        if !path.starts_with(SHARE) {
            return Ok(self.own.clone());
        }
        drop(self.own.call("reach", path)?);
        Ok(Mount { disk: self.share.clone(), epoch: self.share.state().epoch })
    }

    fn holder_of_name(&self, path: &Path) -> io::Result<Mount> {
        let holder = self.holder(path)?;
        if path.starts_with(SHARE) {
            self.own.disk.state().changing_a_name();
        }
        Ok(holder)
    }
}

impl Disk for Mounts {
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let file = self.holder(path)?.create(path)?;
        Ok(if path.starts_with(SHARE) {
            Box::new(SharedFile(self.own.clone(), file))
        } else {
            file
        })
    }

    fn map(&self, path: &Path) -> io::Result<Bytes> {
        assert!(!path.starts_with(SHARE), "another machine may remove a file under its mapping");
        self.own.map(path)
    }

    fn read_at(&self, path: &Path, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.holder(path)?.read_at(path, offset, buffer)
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        self.holder(path)?.length(path)
    }

    fn sync_file(&self, path: &Path) -> io::Result<()> {
        self.holder(path)?.sync_file(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.holder_of_name(to)?.rename(from, to)
    }

    fn rename_to_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.holder_of_name(to)?.rename_to_new(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.holder_of_name(path)?.remove_file(path)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.holder(path)?.create_folder(path)
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        self.holder(path)?.remove_folder(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        self.holder(path)?.list(path)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        self.holder(path)?.sync_folder(path)
    }

    fn lock(&self, path: &Path) -> io::Result<DiskLock> {
        self.own.lock(path)
    }

    fn space(&self, path: &Path) -> io::Result<DiskSpace> {
        self.own.space(path)
    }
}

/// With the mount of the machine that has it open.
struct SharedFile(Mount, Box<dyn DiskFile>);

impl DiskFile for SharedFile {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        drop(self.0.call("reach", SHARE.as_ref())?);
        self.1.write_at(offset, bytes)
    }

    fn sync(&mut self) -> io::Result<()> {
        drop(self.0.call("reach", SHARE.as_ref())?);
        self.1.sync()
    }
}
