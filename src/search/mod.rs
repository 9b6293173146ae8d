//! What a search does on one shard, and how the shards' results are merged.
//!
//! ```text
//! Query -> Criterion -> Plan -> Matcher -> Counter, Top, aggregations -> Findings
//!                                        (coordinator: merge, Ranked::page) -> fetch
//! ```
//!
//! [`Job::query`] finds a shard's best documents and their sort values. The coordinator picks the
//! page from those of all shards, and [`Job::fetch`] reads just that page from the same
//! [`ShardView`]. Everything here is plain computation, within a [`Budget`].

pub(crate) mod aggregation;
mod budget;
mod collapse;
mod counter;
mod criterion;
mod effort;
mod fetch;
mod highlight;
mod hit_options;
mod hits;
mod job;
mod leaders;
mod lookup;
mod matching;
mod phases;
mod query;
mod ranking;
mod request;
mod rescore;
mod scripting;
mod shard_search;
mod slice;
mod sort;
mod source_filter;
pub(crate) mod suggest;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use budget::Budget;
pub(crate) use collapse::Expansion;
pub(crate) use effort::Course;
pub(crate) use hit_options::{HitOptions, InnerHits};
pub(crate) use hits::{Explanation, Extras, FetchedDocument, Hit, Hits, Total};
pub(crate) use job::{Job, Statistics};
pub(crate) use lookup::Lookup;
pub(crate) use phases::{Findings, Verdict};
pub(crate) use query::Loose;
pub(crate) use request::Request;
pub(crate) use rescore::Windows;
pub(crate) use shard_search::{Limits, ShardSearch};
pub(crate) use slice::Slice;
pub(crate) use sort::{Position, Ranked, Sort, SortValue};
pub(crate) use source_filter::{SourceFilter, visible_source};
pub(crate) use view::{DocNumber, ShardView};
