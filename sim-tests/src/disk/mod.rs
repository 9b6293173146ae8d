//! A disk that is as treacherous as [`keelson::Disk`] allows, and that fails on demand.
//!
//! A [`SimDisk`] belongs to a machine and outlives its processes. Each process reaches it through
//! a mount, which stops working when the process dies: madsim drops a killed task only later, and
//! its destructors must not touch what the next process finds.

mod file;
mod mount;
mod share;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use crate::dice;
use file::File;
use mount::Mount;
use share::Mounts;
pub use share::SHARE;
use tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Crash {
    /// The process dies. What it wrote stays in the cache, and stays unsynced.
    Kill,
    PowerCut,
}

/// Trouble that the disk has until [`SimDisk::heal`].
#[derive(Clone, Copy, Debug)]
pub enum DiskFault {
    /// The machine crashes in place of a call, after this many others.
    CrashAfter { calls: usize, crash: Crash },
    /// The machine crashes within a few calls of a rename or removal, after this many others.
    /// Those are where an order matters most, and few among the appends.
    CrashAfterNames { changes: usize, crash: Crash },
    /// Any call may fail. A write that fails has written a part of its bytes.
    Errors { one_in: usize },
    /// A file's sync may fail, and lose for good what it should have saved.
    FailedSyncs { one_in: usize },
    /// The disk holds no more than this. Removing a file makes room.
    Full { capacity: usize },
    /// Something else takes so much of the disk, however much the node adds or removes.
    Crowded { percent: u64 },
    /// Syncs do nothing and report success. No store survives this, so it tests the checkers.
    #[cfg(test)]
    LyingSyncs,
}

#[derive(Clone, Default)]
pub struct SimDisk(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    tree: Tree,
    fault: Option<DiskFault>,
    /// Rises with each crash. Only mounts of the current epoch work.
    epoch: u64,
    process: Process,
    share: Option<SimDisk>,
    /// Of a share: the processes that have it mounted.
    clients: usize,
}

/// What a crash makes the machine forget.
#[derive(Default)]
struct Process {
    kill: Option<Box<dyn FnOnce() + Send>>,
    locked: BTreeSet<usize>,
    mapped: BTreeSet<usize>,
}

impl SimDisk {
    fn state(&self) -> MutexGuard<'_, State> {
        // After a panic the run has failed, but its destructors still come here.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The disk as a new process sees it. The next crash calls `kill`.
    pub fn mount(&self, kill: impl FnOnce() + Send + 'static) -> Arc<dyn keelson::Disk> {
        let mut state = self.state();
        state.process.kill = Some(Box::new(kill));
        let own = Mount { disk: self.clone(), epoch: state.epoch };
        let Some(share) = state.share.clone() else { return Arc::new(own) };
        share.state().clients += 1;
        Arc::new(Mounts { own, share })
    }

    pub fn crash(&self, crash: Crash) {
        let mut state = self.state();
        state.epoch += 1;
        if crash == Crash::PowerCut {
            state.tree.lose_power();
        }
        let (process, share) = (std::mem::take(&mut state.process), state.share.clone());
        drop(state);
        if let Some(kill) = process.kill {
            share.inspect(|share| share.lose_client(crash));
            kill();
        }
    }

    pub fn inject(&self, fault: DiskFault) {
        self.state().fault = Some(fault);
    }

    pub fn heal(&self) {
        self.state().fault = None;
    }

    /// No process may be using it.
    pub fn wipe(&self) {
        self.state().tree = Tree::default();
    }

    pub fn used_bytes(&self) -> usize {
        self.state().tree.used_bytes()
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.state().tree.named_files().into_iter().map(|(path, _)| path).collect()
    }

    /// Damages any bit of any file, with small files as likely as large ones, and says which file.
    pub fn flip_a_bit(&self) -> PathBuf {
        let tree = &mut self.state().tree;
        let mut files = tree.named_files();
        files.retain(|(_, file)| !tree.files[*file].visible.is_empty());
        let (path, file) = dice::pick(&files);
        let file = &mut tree.files[file];
        file.damage(dice::below(file.visible.len() * 8));
        path
    }

    /// Flips back the bits that have not been overwritten since.
    pub fn restore_bits(&self) {
        self.state().tree.files.iter_mut().for_each(File::repair);
    }
}
