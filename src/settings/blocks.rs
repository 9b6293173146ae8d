//! Blocks: settings that forbid some kinds of request on an index, or on the whole cluster.

use super::units::parse_bool;
use crate::error::{Error, ErrorKind, Result};

/// What a request does, as far as blocks care.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Read,
    Write,
    MetadataRead,
    MetadataWrite,
    /// Of a whole index.
    Deletion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Block {
    ReadOnly,
    ClusterReadOnly,
    Read,
    Write,
    Metadata,
    AllowingDeletion,
    ClusterAllowingDeletion,
    /// No setting, but the effect of a disk that is nearly full.
    Flood,
}

impl Level {
    /// As the REST API spells it. To that, a deletion is a change of metadata.
    pub fn name(self) -> Option<&'static str> {
        match self {
            Level::Read => Some("read"),
            Level::Write => Some("write"),
            Level::MetadataRead => Some("metadata_read"),
            Level::MetadataWrite => Some("metadata_write"),
            Level::Deletion => None,
        }
    }
}

impl Block {
    /// Its number and description, by which clients know it, and what it forbids.
    pub fn facts(self) -> (u32, &'static str, &'static [Level]) {
        use Level::{Deletion, MetadataRead, MetadataWrite, Read, Write};
        match self {
            Block::ReadOnly => (5, "index read-only (api)", &[Write, MetadataWrite, Deletion]),
            Block::ClusterReadOnly => {
                (6, "cluster read-only (api)", &[Write, MetadataWrite, Deletion])
            }
            Block::Read => (7, "index read (api)", &[Read]),
            Block::Write => (8, "index write (api)", &[Write]),
            Block::Metadata => {
                (9, "index metadata (api)", &[MetadataRead, MetadataWrite, Deletion])
            }
            Block::AllowingDeletion => (12, "index read-only / allow delete (api)", &[Write]),
            Block::ClusterAllowingDeletion => {
                (13, "cluster read-only / allow delete (api)", &[Write, MetadataWrite])
            }
            Block::Flood => (12, "disk usage exceeded flood-stage watermark", &[Write]),
        }
    }

    /// `index` is the one that has this block, or `None` for the cluster.
    pub fn error(self, index: Option<&str>) -> Error {
        let (kind, status) = match self {
            Block::AllowingDeletion | Block::Flood => {
                (ErrorKind::BlockedForNow, "TOO_MANY_REQUESTS")
            }
            _ => (ErrorKind::Blocked, "FORBIDDEN"),
        };
        let subject = index.map_or(String::new(), |name| format!("index [{name}] "));
        let (number, description, _) = self.facts();
        kind.because(format!("{subject}blocked by: [{status}/{number}/{description}];"))
    }
}

/// The blocks that are on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Blocks(Vec<Block>);

impl Blocks {
    pub(super) fn set(&mut self, block: Block, text: &str) -> Result<()> {
        self.0.retain(|other| *other != block);
        self.0.extend(parse_bool(text)?.then_some(block));
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = Block> {
        self.0.iter().copied()
    }

    /// `index` is the one that has these blocks, or `None` for the cluster.
    pub fn check(&self, level: Level, index: Option<&str>) -> Result<()> {
        let block = self.iter().filter(|block| block.facts().2.contains(&level)).min();
        block.map_or(Ok(()), |block| Err(block.error(index)))
    }
}
