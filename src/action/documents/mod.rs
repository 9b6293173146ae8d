//! Writing and reading documents by id. One document is a bulk, or a multi-get, of one.

mod bulk;
mod get;
mod ids;
mod ingest;
mod permission;
mod shard_write;

pub(crate) use self::bulk::{Bulk, BulkItem, ItemResult, NeededCopies, Refresh, WriteOptions};
pub(crate) use self::get::{GetItem, MultiGet, Retrieved, Selection};
pub(super) use self::ids::Ids;
pub(crate) use self::shard_write::CopyCounts;
use super::Context;

pub(super) fn register_handlers(context: &Context) {
    context.serve(get::read_shard);
    context.serve(shard_write::write_shard);
    context.serve(shard_write::reveal);
}
