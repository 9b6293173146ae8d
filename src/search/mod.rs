//! What a search does on one shard, and how the shards' results are merged.

mod source_filter;

pub(crate) use source_filter::SourceFilter;
