//! What a search does on one shard, and how the shards' results are merged.
//!
//! ```text
//! Query -> Plan -> Matcher -> Counter, Top -> Ranked -> (coordinator: Ranked::page) -> fetch
//! ```
//!
//! [`ShardView::query`] finds a shard's best documents and their sort values, and reads no stored
//! document. The coordinator picks the page from those of all shards, and [`ShardView::fetch`] reads
//! just that page from the same view. Everything here is plain computation, run on the search pool.

mod counter;
mod fetch_phase;
mod matching;
mod query;
mod query_phase;
mod request;
mod sort;
mod source_filter;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use fetch_phase::{DocValueField, FetchOptions, FetchedDocument};
pub(crate) use query::{Loose, Query};
pub(crate) use query_phase::ShardHits;
pub(crate) use request::ShardSearch;
pub(crate) use sort::{Literal, Position, Ranked, Sort, SortValue};
pub(crate) use source_filter::SourceFilter;
pub(crate) use view::{DocNumber, ShardView};
