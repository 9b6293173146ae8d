//! The calls that a process makes on its disk, and the faults that strike them.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::MutexGuard;

use bytes::Bytes;
use keelson::{Disk, DiskFile, DiskLock, DiskSpace};

use super::tree::Tree;
use super::{DiskFault, SimDisk, State};
use crate::harness::trace;
use crate::{dice, host};

#[derive(Clone)]
pub(super) struct Mount {
    pub disk: SimDisk,
    pub epoch: u64,
}

impl Mount {
    /// Begins a call, unless the process is dead or dies now.
    fn enter(&self, call: fmt::Arguments<'_>, bytes: &[u8]) -> io::Result<MutexGuard<'_, State>> {
        let dead = || io::Error::other("the process is dead");
        let mut state = self.disk.state();
        if state.epoch != self.epoch {
            return Err(dead());
        }
        trace::hash(call, bytes);
        if trace::watch().disk {
            trace::show(format_args!("{} disk {call}", host::name_of_caller().unwrap_or_default()));
        }
        match &mut state.fault {
            Some(DiskFault::CrashAfter { calls: 0, crash }) => {
                let crash = *crash;
                state.fault = None;
                drop(state);
                trace::count(&format!("disk: {crash:?} at a call"));
                trace::count_fault("crash at a disk call");
                self.disk.crash(crash);
                return Err(dead());
            }
            Some(DiskFault::CrashAfter { calls, .. }) => *calls -= 1,
            _ => {}
        }
        Ok(state)
    }

    /// Begins a call that an error leaves without effect.
    pub fn call(&self, verb: &str, path: &Path) -> io::Result<MutexGuard<'_, State>> {
        let state = self.enter(format_args!("{verb} {path:?}"), &[])?;
        if state.errs() {
            return Err(injected("disk: call failed", ErrorKind::Other));
        }
        Ok(state)
    }
}

impl State {
    fn errs(&self) -> bool {
        matches!(self.fault, Some(DiskFault::Errors { one_in }) if dice::one_in(one_in))
    }

    pub fn changing_a_name(&mut self) -> &mut Tree {
        match &mut self.fault {
            &mut Some(DiskFault::CrashAfterNames { changes: 0, crash }) => {
                self.fault = Some(DiskFault::CrashAfter { calls: dice::between(0..=2), crash });
            }
            Some(DiskFault::CrashAfterNames { changes, .. }) => *changes -= 1,
            _ => {}
        }
        &mut self.tree
    }

    fn free_bytes(&self) -> usize {
        match self.fault {
            Some(DiskFault::Full { capacity }) => capacity.saturating_sub(self.tree.used_bytes()),
            _ => usize::MAX,
        }
    }

    fn need_room(&self) -> io::Result<()> {
        match self.free_bytes() {
            0 => Err(injected("disk: full", ErrorKind::StorageFull)),
            _ => Ok(()),
        }
    }

    fn write(&mut self, file: usize, offset: usize, bytes: &[u8]) -> io::Result<()> {
        assert!(!self.process.mapped.contains(&file), "a mapped file must not be written");
        let room = self.tree.files[file].visible.len().saturating_add(self.free_bytes());
        let (written, result) = if self.errs() {
            (dice::between(0..=bytes.len()), Err(injected("disk: write failed", ErrorKind::Other)))
        } else if offset + bytes.len() > room {
            (room.saturating_sub(offset), Err(injected("disk: full", ErrorKind::StorageFull)))
        } else {
            (bytes.len(), Ok(()))
        };
        self.tree.files[file].write(offset, &bytes[..written]);
        result
    }

    fn sync(&mut self, file: usize) -> io::Result<()> {
        match self.fault {
            Some(DiskFault::Errors { one_in } | DiskFault::FailedSyncs { one_in })
                if dice::one_in(one_in) =>
            {
                self.tree.files[file].abandon_unsynced();
                return Err(injected("disk: sync failed", ErrorKind::Other));
            }
            #[cfg(test)]
            Some(DiskFault::LyingSyncs) => {}
            _ => self.tree.files[file].sync(),
        }
        Ok(())
    }
}

fn injected(event: &'static str, kind: ErrorKind) -> io::Error {
    trace::count(event);
    trace::record(format_args!("{} {event}", host::name_of_caller().unwrap_or_default()));
    io::Error::new(kind, event)
}

impl Disk for Mount {
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.call("create", path)?;
        state.need_room()?;
        let file = state.tree.create_file(path)?;
        Ok(Box::new(OpenFile { mount: self.clone(), file, path: path.to_owned() }))
    }

    fn map(&self, path: &Path) -> io::Result<Bytes> {
        let mut state = self.call("map", path)?;
        let file = state.tree.find_file(path)?;
        state.process.mapped.insert(file);
        Ok(Bytes::copy_from_slice(&state.tree.files[file].visible))
    }

    /// Nodes measure all the time, which must not use up a crash that is aimed at other calls.
    fn space(&self, _: &Path) -> io::Result<DiskSpace> {
        let state = self.disk.state();
        if state.errs() {
            return Err(injected("disk: call failed", ErrorKind::Other));
        }
        if let Some(DiskFault::Crowded { percent }) = state.fault {
            let free = (100 - percent) << 30;
            return Ok(DiskSpace { total: 100 << 30, free, available: free });
        }
        let free = state.free_bytes().min(1 << 40) as u64;
        Ok(DiskSpace { total: free + state.tree.used_bytes() as u64, free, available: free })
    }

    fn read_at(&self, path: &Path, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let state = self.call("read", path)?;
        let visible = &state.tree.files[state.tree.find_file(path)?].visible;
        let part = visible.get(offset as usize..offset as usize + buffer.len());
        buffer.copy_from_slice(part.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        let state = self.call("measure", path)?;
        Ok(state.tree.files[state.tree.find_file(path)?].visible.len() as u64)
    }

    fn sync_file(&self, path: &Path) -> io::Result<()> {
        let mut state = self.enter(format_args!("sync {path:?}"), &[])?;
        let file = state.tree.find_file(path)?;
        state.sync(file)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call(&format!("rename {from:?} to"), to)?.changing_a_name().rename(from, to)
    }

    fn rename_to_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call(&format!("link {from:?} as"), to)?.changing_a_name().link_file(from, to)?;
        self.remove_file(from)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.call("remove", path)?.changing_a_name().remove_file(path)
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.call("create folder", path)?.tree.create_folder(path)
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        self.call("remove folder", path)?.tree.remove_folder(path)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        self.call("list", path)?.tree.list(path)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        self.call("sync folder", path)?.tree.sync_folder(path)
    }

    fn lock(&self, path: &Path) -> io::Result<DiskLock> {
        let mut state = self.call("lock", path)?;
        let file = state.tree.find_file(path).or_else(|_| state.tree.create_file(path))?;
        if !state.process.locked.insert(file) {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(Lock { mount: self.clone(), file }))
    }
}

struct OpenFile {
    mount: Mount,
    file: usize,
    /// Its name when it was created.
    path: PathBuf,
}

impl DiskFile for OpenFile {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let call = format_args!("write {:?}: {} bytes at {offset}", self.path, bytes.len());
        self.mount.enter(call, bytes)?.write(self.file, offset as usize, bytes)
    }

    fn sync(&mut self) -> io::Result<()> {
        self.mount.enter(format_args!("sync {:?}", self.path), &[])?.sync(self.file)
    }
}

struct Lock {
    mount: Mount,
    file: usize,
}

impl Drop for Lock {
    fn drop(&mut self) {
        let mut state = self.mount.disk.state();
        if state.epoch == self.mount.epoch {
            state.process.locked.remove(&self.file);
        }
    }
}
