//! Which one index a request for a document means by the name of an index, an alias or a data
//! stream. The three kinds share their names.

use std::sync::Arc;

use super::{Alias, ClusterState, IndexState};
use crate::error::{Error, Result};
use crate::settings::Level;

#[derive(Clone)]
pub(crate) struct Destination {
    pub index: Arc<IndexState>,
    pub way: Way,
}

#[derive(Clone)]
pub(crate) enum Way {
    Direct,
    Alias(Alias),
    DataStream,
}

impl ClusterState {
    pub fn has_name(&self, name: &str) -> bool {
        self.indices.contains_key(name)
            || self.aliased(name).next().is_some()
            || self.backing_indices(name).next().is_some()
    }

    /// Where the writes to `name` go. That index may be closed or blocked.
    pub fn write_index(&self, name: &str) -> Result<Destination> {
        if let Some(index) = self.indices.get(name) {
            return Ok(Destination { index: index.clone(), way: Way::Direct });
        }
        if let Some(index) = self.newest_backing_index(name) {
            return Ok(Destination { index: index.clone(), way: Way::DataStream });
        }
        let members: Vec<_> = self.aliased(name).collect();
        let takes_writes = |alias: &Alias| alias.is_write_index.unwrap_or(members.len() == 1);
        match members.iter().find(|(_, alias)| takes_writes(alias)) {
            Some(&(index, alias)) => Ok(Destination::through(alias, index)),
            None if members.is_empty() => Err(Error::index_not_found(name)),
            None => Err(Error::illegal_argument(format!(
                "no write index is defined for alias [{name}]: set [is_write_index] on one of \
                 its indices"
            ))),
        }
    }

    /// Where a get from `name` looks.
    pub fn read_index(&self, name: &str) -> Result<Destination> {
        if let Some(index) = self.indices.get(name) {
            return Ok(Destination { index: index.clone(), way: Way::Direct });
        }
        match &self.aliased(name).collect::<Vec<_>>()[..] {
            [(index, alias)] => Ok(Destination::through(alias, index)),
            [] if self.has_name(name) => Err(Error::illegal_argument(format!(
                "[{name}] is a data stream: search it, or get from one of its backing indices"
            ))),
            [] => Err(Error::index_not_found(name)),
            members => {
                let names: Vec<_> = members.iter().map(|(index, _)| &*index.name).collect();
                Err(Error::illegal_argument(format!(
                    "alias [{name}] has more than one index associated with it [{}], can't \
                     execute a single index op",
                    names.join(", ")
                )))
            }
        }
    }

    /// Those of the cluster, and those of `index`.
    pub fn check_blocks(&self, level: Level, index: &IndexState) -> Result<()> {
        self.settings.blocks.check(level, None)?;
        index.settings.blocks.check(level, Some(&index.name))
    }

    /// Whether the documents of `index` may be read or written.
    pub fn admit(&self, level: Level, index: &IndexState) -> Result<()> {
        index.require_open()?;
        self.check_blocks(level, index)
    }
}

impl Destination {
    fn through(alias: &Alias, index: &Arc<IndexState>) -> Destination {
        Destination { index: index.clone(), way: Way::Alias(alias.clone()) }
    }

    /// The routing of a request that brings `given`.
    pub fn routing<'a>(&'a self, given: Option<&'a str>) -> Result<Option<&'a str>> {
        match &self.way {
            Way::Alias(alias) => alias.routing_for(given),
            Way::DataStream if given.is_some() => {
                Err(Error::illegal_argument("a write to a data stream takes no [routing]"))
            }
            Way::Direct | Way::DataStream => Ok(given),
        }
    }
}
