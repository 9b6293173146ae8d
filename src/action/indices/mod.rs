//! Actions on whole indices.

mod create;
mod maintain;
mod metadata;
mod open_close;

pub(crate) use create::CreateIndex;
pub(super) use maintain::register_handlers;
pub(crate) use maintain::{Maintain, Maintenance, ShardCounts};
pub(crate) use metadata::{ChangeTimeouts, DeleteIndices, GetIndices, PutMapping, PutSettings};
pub(crate) use open_close::OpenOrClose;
