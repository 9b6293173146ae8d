//! Folders and the names in them. A change of a name is durable once its folder is synced.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::mem;
use std::path::{Component, Path, PathBuf};

use super::file::File;
use crate::dice;
use crate::harness::trace;

/// A file or folder, whatever its name. It outlives its removal, which a power cut may undo.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Inode {
    File(usize),
    Folder(usize),
}

type Names = BTreeMap<String, Inode>;

#[derive(Default)]
struct Folder {
    visible: Names,
    durable: Names,
    unsynced: Vec<Change>,
}

/// A creation has no `from` and a removal no `to`. A rename has both, and so is never half done.
struct Change {
    inode: Inode,
    from: Option<String>,
    to: Option<String>,
}

impl Change {
    fn apply(&self, names: &mut Names) {
        if let Some(from) = self.from.as_ref().filter(|from| names.get(*from) == Some(&self.inode))
        {
            names.remove(from);
        }
        if let Some(to) = &self.to {
            names.insert(to.clone(), self.inode);
        }
    }
}

impl Folder {
    fn change(&mut self, change: Change) {
        change.apply(&mut self.visible);
        self.unsynced.push(change);
    }

    fn lose_power(&mut self) {
        for change in mem::take(&mut self.unsynced) {
            if dice::one_in(2) {
                change.apply(&mut self.durable);
                continue;
            }
            trace::count(match (change.from, change.to) {
                (None, _) => "disk: creation undone",
                (_, None) => "disk: removal undone",
                _ => "disk: rename undone",
            });
        }
        self.visible = self.durable.clone();
    }
}

pub struct Tree {
    pub files: Vec<File>,
    /// The first is the root.
    folders: Vec<Folder>,
}

impl Default for Tree {
    fn default() -> Tree {
        Tree { files: Vec::new(), folders: vec![Folder::default()] }
    }
}

impl Tree {
    fn find(&self, path: &Path) -> io::Result<Inode> {
        path.components().try_fold(Inode::Folder(0), |inode, component| match (inode, component) {
            (Inode::Folder(folder), Component::Normal(name)) => {
                let found = self.folders[folder].visible.get(&*name.to_string_lossy());
                found.copied().ok_or(ErrorKind::NotFound.into())
            }
            (Inode::File(_), _) => Err(ErrorKind::NotADirectory.into()),
            _ => Ok(inode),
        })
    }

    pub fn find_file(&self, path: &Path) -> io::Result<usize> {
        match self.find(path)? {
            Inode::File(file) => Ok(file),
            Inode::Folder(_) => Err(ErrorKind::IsADirectory.into()),
        }
    }

    fn find_folder(&self, path: &Path) -> io::Result<usize> {
        match self.find(path)? {
            Inode::Folder(folder) => Ok(folder),
            Inode::File(_) => Err(ErrorKind::NotADirectory.into()),
        }
    }

    /// The folder that holds `path`, and the name that it has there.
    fn locate(&mut self, path: &Path) -> io::Result<(&mut Folder, String)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        let folder = self.find_folder(parent)?;
        Ok((&mut self.folders[folder], name.to_string_lossy().into_owned()))
    }

    fn link(&mut self, path: &Path, inode: Inode) -> io::Result<()> {
        let (folder, name) = self.locate(path)?;
        if folder.visible.contains_key(&name) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        folder.change(Change { inode, from: None, to: Some(name) });
        Ok(())
    }

    fn unlink(&mut self, path: &Path, inode: Inode) -> io::Result<()> {
        let (folder, name) = self.locate(path)?;
        folder.change(Change { inode, from: Some(name), to: None });
        Ok(())
    }

    pub fn create_file(&mut self, path: &Path) -> io::Result<usize> {
        self.link(path, Inode::File(self.files.len()))?;
        self.files.push(File::default());
        Ok(self.files.len() - 1)
    }

    pub fn create_folder(&mut self, path: &Path) -> io::Result<()> {
        self.link(path, Inode::Folder(self.folders.len()))?;
        self.folders.push(Folder::default());
        Ok(())
    }

    pub fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        assert_eq!(from.parent(), to.parent(), "a rename must stay within its folder");
        let inode = Inode::File(self.find_file(from)?);
        let (_, to) = self.locate(to)?;
        let (folder, from) = self.locate(from)?;
        folder.change(Change { inode, from: Some(from), to: Some(to) });
        Ok(())
    }

    pub fn link_file(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        self.link(to, Inode::File(self.find_file(from)?))
    }

    pub fn remove_file(&mut self, path: &Path) -> io::Result<()> {
        self.unlink(path, Inode::File(self.find_file(path)?))
    }

    /// Removes each entry by itself, so a power cut may bring the folder back with some of them.
    pub fn remove_folder(&mut self, path: &Path) -> io::Result<()> {
        let folder = self.find_folder(path)?;
        for (name, inode) in self.folders[folder].visible.clone() {
            match inode {
                Inode::File(_) => self.remove_file(&path.join(name))?,
                Inode::Folder(_) => self.remove_folder(&path.join(name))?,
            }
        }
        self.unlink(path, Inode::Folder(folder))
    }

    pub fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        let mut names: Vec<_> =
            self.folders[self.find_folder(path)?].visible.keys().cloned().collect();
        // No order is promised.
        let first = dice::between(0..=names.len());
        names.rotate_left(first);
        Ok(names)
    }

    pub fn sync_folder(&mut self, path: &Path) -> io::Result<()> {
        let folder = self.find_folder(path)?;
        let folder = &mut self.folders[folder];
        folder.durable = folder.visible.clone();
        folder.unsynced.clear();
        Ok(())
    }

    /// Every file that has a name.
    pub fn named_files(&self) -> Vec<(PathBuf, usize)> {
        let mut files = Vec::new();
        let mut unvisited = vec![(PathBuf::from("/"), 0)];
        while let Some((path, folder)) = unvisited.pop() {
            for (name, inode) in &self.folders[folder].visible {
                match *inode {
                    Inode::File(file) => files.push((path.join(name), file)),
                    Inode::Folder(folder) => unvisited.push((path.join(name), folder)),
                }
            }
        }
        files
    }

    pub fn used_bytes(&self) -> usize {
        self.named_files().iter().map(|(_, file)| self.files[*file].visible.len()).sum()
    }

    pub fn lose_power(&mut self) {
        self.folders.iter_mut().for_each(Folder::lose_power);
        for (_, file) in self.named_files() {
            self.files[file].lose_power();
        }
    }
}
