//! Verifying the data folder of a stopped node. It reads what a start would read, but changes
//! nothing, and goes on after the first damage.

use std::collections::BTreeSet;
use std::fmt;
use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::cluster::{self, ClusterState};
use crate::data_folder::StoppedFolder;
use crate::engine;
use crate::error::{Error, Result};
use crate::platform::{Disk, Folder, OsDisk};
use crate::transport::NodeId;

#[derive(Default)]
pub struct Inspection {
    /// How many copies of shards were read.
    pub copies: usize,
    pub findings: Vec<Finding>,
}

pub struct Finding {
    /// What the file belongs to.
    subject: String,
    problem: Error,
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.subject, self.problem)
    }
}

impl Inspection {
    /// Blocks. Fails if the folder is in use, is not a node's, or is too new to be judged.
    pub fn of(path: &Path) -> Result<Inspection> {
        Inspection::on(Arc::new(OsDisk), path)
    }

    pub fn on(disk: Arc<dyn Disk>, path: &Path) -> Result<Inspection> {
        let data = StoppedFolder::open(&Folder::new(disk, path))?;
        let mut inspection = Inspection::default();
        inspection.add("the node", data.node.clone().err());
        let (state, problems) = cluster::inspect_storage(&data.cluster);
        inspection.add("the cluster state", problems);

        let mut copies = found_copies(&data.indices)?;
        copies.retain(|(uuid, _)| state.graveyard.iter().all(|deleted| *deleted.uuid != *uuid));
        let needed = data.node.map(|node| needed_copies(&state, &node)).unwrap_or_default();
        copies.extend(needed.clone());
        for copy in copies {
            let (uuid, number) = &copy;
            let folder = data.indices.child(uuid).child(number);
            // A copy that was still being fetched has no commit point, and nobody counts on it.
            if needed.contains(&copy) || engine::has_commit(&folder).unwrap_or(true) {
                let index = state.index_by_uuid(uuid).map_or(uuid.as_str(), |index| &index.name);
                inspection.copies += 1;
                inspection
                    .add(&format!("index [{index}] shard [{number}]"), engine::inspect(&folder));
            }
        }
        Ok(inspection)
    }

    fn add(&mut self, subject: &str, problems: impl IntoIterator<Item = Error>) {
        let finding = |problem| Finding { subject: subject.to_owned(), problem };
        self.findings.extend(problems.into_iter().map(finding));
    }
}

/// The names of a copy's two folders.
type CopyName = (String, String);

fn found_copies(indices: &Folder) -> Result<BTreeSet<CopyName>> {
    let list = |folder: &Folder| match folder.list() {
        Err(error)
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            Ok(Vec::new())
        }
        names => names,
    };
    let mut copies = BTreeSet::new();
    for uuid in list(indices)? {
        let numbers =
            list(&indices.child(&uuid))?.into_iter().filter(|name| name.parse::<u32>().is_ok());
        copies.extend(numbers.map(|number| (uuid.clone(), number)));
    }
    Ok(copies)
}

fn needed_copies(state: &ClusterState, node: &NodeId) -> BTreeSet<CopyName> {
    let of_each_index = state.indices.values().flat_map(|index| {
        let in_sync =
            index.shards.iter().enumerate().filter(|(_, shard)| shard.is_in_sync_on(node));
        in_sync.map(|(number, _)| (index.uuid.to_string(), number.to_string()))
    });
    of_each_index.collect()
}
