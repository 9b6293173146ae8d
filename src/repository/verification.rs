//! Finding out whether all nodes see the same repository, and whether it keeps the rules.

use super::Repository;
use super::store::Shelf;
use crate::error::{Error, Result};
use crate::platform::random;

impl Repository {
    /// For its registration. Later, a folder that is missing is an error.
    pub async fn prepare(&self) -> Result<()> {
        if self.settings.is_read_only { Ok(()) } else { self.store.prepare().await }
    }

    /// Leaves a file for the other nodes to find, and returns its name. `None` if it is read-only.
    pub async fn leave_probe(&self) -> Result<Option<String>> {
        if self.settings.is_read_only {
            return Ok(None);
        }
        let name = format!("probe-{}", random::uuid());
        self.store.publish(Shelf::Catalogs, name.clone(), name.clone().into()).await?;
        if self.store.publish(Shelf::Catalogs, name.clone(), name.clone().into()).await? {
            self.remove_probe(name).await?;
            return Err(self.error("overwrites a file that it is told only to create"));
        }
        Ok(Some(name))
    }

    /// Checks that this node can read the catalog, see another's probe, and write.
    pub async fn find_probe(&self, name: Option<String>) -> Result<()> {
        self.catalog().await?;
        let Some(name) = name else { return Ok(()) };
        if self.store.get(Shelf::Catalogs, name.clone()).await?.is_none() {
            return Err(self.not_shared());
        }
        let own = format!("{name}-{}", random::uuid());
        self.store.put(Shelf::Catalogs, own.clone(), name.into()).await?;
        self.remove_probe(own).await
    }

    pub async fn remove_probe(&self, name: String) -> Result<()> {
        self.store.remove(Shelf::Catalogs, name).await
    }

    /// A node that wrote to a folder of its own would make a snapshot that nobody can restore.
    pub async fn require_in_progress(&self, uuid: &str) -> Result<()> {
        match self.catalog().await?.snapshots.iter().find(|entry| entry.uuid == uuid) {
            Some(entry) if entry.runner().is_some() => Ok(()),
            Some(_) => Err(self.error("has given up on this snapshot")),
            None => Err(self.not_shared()),
        }
    }

    fn not_shared(&self) -> Error {
        self.error("lacks here what another node has written: all nodes must share its location")
    }
}
