//! A node's data folder.
//!
//! ```text
//! node.lock                 held while a node runs
//! node                      the node's id; its format version is that of the whole folder
//! cluster/                  the cluster state, as Raft keeps it
//! indices/<uuid>/<shard>/   one copy of a shard
//! ```
//!
//! The first start writes `node` last. With it, the rest must be there; without it, nothing may be.

use std::io;

use serde::{Deserialize, Serialize};

use crate::cluster;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::{DiskLock, Folder, Format};
use crate::transport::NodeId;

const LOCK: &str = "node.lock";
const NODE: &str = "node";
const NODE_FORMAT: Format = Format { magic: b"KEELNODE", version: 1 };
const CLUSTER: &str = "cluster";
const INDICES: &str = "indices";

#[derive(Serialize, Deserialize)]
struct NodeFile {
    id: NodeId,
}

pub(crate) struct DataFolder {
    pub node: NodeId,
    pub cluster: Folder,
    pub indices: Folder,
    pub lock: DiskLock,
}

impl DataFolder {
    /// Blocks. Creates the folder if need be.
    pub fn open(root: &Folder) -> Result<DataFolder> {
        root.ensure_exists()?;
        let lock = lock(root, "give each node its own [path.data]")?;
        let (cluster, indices) = (root.child(CLUSTER), root.child(INDICES));
        let NodeFile { id } = match root.load(NODE, NODE_FORMAT)? {
            Some(file) => file,
            None => initialize(root, &cluster, &indices)?,
        };
        // This syncs the root too, where a killed process may have left `node` unsynced.
        indices.ensure_exists()?;
        Ok(DataFolder { node: id, cluster, indices, lock })
    }
}

/// A folder that is only read, with no node running on it.
pub(crate) struct StoppedFolder {
    pub node: Result<NodeId>,
    pub cluster: Folder,
    pub indices: Folder,
    _lock: DiskLock,
}

impl StoppedFolder {
    /// Blocks.
    pub fn open(root: &Folder) -> Result<StoppedFolder> {
        if !root.list()?.iter().any(|name| name == NODE || name == CLUSTER) {
            let path = root.describe("");
            return Err(Error::illegal_argument(format!("[{path}] is not a node's [path.data]")));
        }
        let _lock = lock(root, "stop that node first")?;
        let node = match root.load_existing(NODE, NODE_FORMAT) {
            Err(error) if error.kind() == ErrorKind::NewerFormat => return Err(error),
            file => file.map(|NodeFile { id }| id),
        };
        Ok(StoppedFolder {
            node,
            cluster: root.child(CLUSTER),
            indices: root.child(INDICES),
            _lock,
        })
    }
}

fn lock(root: &Folder, advice: &str) -> Result<DiskLock> {
    root.lock(LOCK).map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock => ErrorKind::Io.because(format!(
            "the data folder is in use: another process holds the lock [{}]; {advice}",
            root.describe(LOCK)
        )),
        _ => error.into(),
    })
}

fn initialize(root: &Folder, cluster: &Folder, indices: &Folder) -> Result<NodeFile> {
    let has_indices =
        root.list()?.iter().any(|name| name == INDICES) && !indices.list()?.is_empty();
    if has_indices || !cluster::create_storage(cluster)? {
        return Err(ErrorKind::Corruption.because(format!(
            "[{}] is missing, yet its folder holds data: it is damaged, or is not Keelson's",
            root.describe(NODE)
        )));
    }
    let file = NodeFile { id: NodeId::generate() };
    root.store(NODE, NODE_FORMAT, &file)?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tempfile::TempDir;

    use super::*;
    use crate::platform::OsDisk;

    fn root(directory: &TempDir) -> Folder {
        Folder::new(Arc::new(OsDisk), directory.path().join("nested/data"))
    }

    fn refusal(root: &Folder) -> String {
        DataFolder::open(root).err().expect("a refusal").to_string()
    }

    #[test]
    fn one_node_at_a_time_holds_the_folder_and_keeps_its_id() {
        let directory = TempDir::new().unwrap();
        let DataFolder { node, lock, .. } = DataFolder::open(&root(&directory)).unwrap();
        assert!(refusal(&root(&directory)).contains("in use"));
        drop(lock);
        assert_eq!(DataFolder::open(&root(&directory)).unwrap().node, node);
    }

    #[test]
    fn a_newer_format_is_left_alone() {
        let directory = TempDir::new().unwrap();
        let root = root(&directory);
        root.ensure_exists().unwrap();
        root.store(NODE, Format { version: 2, ..NODE_FORMAT }, &"anything").unwrap();
        assert!(refusal(&root).contains("newer Keelson"));
        assert_eq!(root.list().unwrap(), [NODE, LOCK]);
    }

    #[test]
    fn only_a_folder_without_data_gets_a_new_node() {
        let directory = TempDir::new().unwrap();
        let root = root(&directory);
        let first = DataFolder::open(&root).unwrap().node;
        root.remove_file(NODE).unwrap();
        assert_ne!(DataFolder::open(&root).unwrap().node, first);

        root.remove_file(NODE).unwrap();
        root.child(INDICES).child("some-uuid").ensure_exists().unwrap();
        assert!(refusal(&root).contains("holds data"));
    }
}
