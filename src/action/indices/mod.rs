//! Actions on whole indices.

mod block;
mod create;
mod data_streams;
mod maintain;
mod metadata;
mod open_close;
mod rollover;

pub(crate) use block::SetBlock;
pub(crate) use create::{CreateIndex, Waiting};
pub(crate) use data_streams::{CreateDataStream, DeleteDataStreams};
pub(super) use maintain::register_handlers;
pub(crate) use maintain::{Maintain, Maintenance, ShardCounts};
pub(crate) use metadata::{
    ChangeState, ChangeTimeouts, DeleteIndices, GetIndices, PutMapping, PutSettings, ReadState,
    ResolveNames, UpdateAliases,
};
pub(crate) use open_close::OpenOrClose;
pub(crate) use rollover::{Condition, Rollover};
