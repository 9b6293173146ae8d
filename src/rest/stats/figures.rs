//! The sums over some copies, as indices, nodes and the cluster all show them.

use serde_json::{Value, json};

use super::{chosen, millis};
use crate::action::cluster::CopyStats;
use crate::error::Result;
use crate::rest::Call;
use crate::shard::{Activity, Readings, Tallies};
use crate::wildcard;

const METRICS: [&str; 18] = [
    "docs",
    "shard_stats",
    "store",
    "indexing",
    "get",
    "search",
    "merge",
    "refresh",
    "flush",
    "warmer",
    "query_cache",
    "fielddata",
    "completion",
    "segments",
    "translog",
    "request_cache",
    "recovery",
    "suggest",
];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Level {
    Whole,
    Indices,
    Shards,
}

impl Level {
    pub fn parse(name: &str) -> Result<Level, &'static str> {
        match name {
            "cluster" | "node" => Ok(Level::Whole),
            "indices" => Ok(Level::Indices),
            "shards" => Ok(Level::Shards),
            _ => Err("it must be one of [cluster], [node], [indices] or [shards]"),
        }
    }
}

/// Which figures to show.
pub(super) struct Figures {
    pub metrics: Vec<&'static str>,
    pub groups: Vec<String>,
}

impl Figures {
    pub fn take(call: &mut Call, segment: &str) -> Result<Figures> {
        // Every segment is loaded, and no figures are kept by field.
        call.params.ignore(&[
            "include_unloaded_segments",
            "fields",
            "completion_fields",
            "fielddata_fields",
        ]);
        let groups = call.params.list("groups").unwrap_or_default();
        Ok(Figures { metrics: chosen(call, segment, &METRICS)?, groups })
    }

    pub fn sum(&self, copies: &[&CopyStats]) -> Value {
        let mut readings = Readings::default();
        copies.iter().for_each(|copy| readings += &copy.readings);
        let sections = self.metrics.iter().map(|&metric| match metric {
            "merge" => ("merges", section(metric, copies, &readings.all)),
            "search" | "suggest" => ("search", self.searches(copies, &readings)),
            _ => (metric, section(metric, copies, &readings.all)),
        });
        sections.collect()
    }

    fn searches(&self, copies: &[&CopyStats], readings: &Readings) -> Value {
        let mut json = phases(&readings.all);
        json["open_contexts"] = copies.iter().map(|copy| copy.open_contexts).sum::<u64>().into();
        json["scroll_current"] = copies.iter().map(|copy| copy.open_scrolls).sum::<u64>().into();
        for (name, tallies) in &readings.groups {
            if self
                .groups
                .iter()
                .any(|pattern| pattern == "_all" || wildcard::matches(pattern, name))
            {
                json["groups"][name] = phases(tallies);
            }
        }
        json
    }
}

fn phases(tallies: &Tallies) -> Value {
    let (query, fetch) = (tallies[Activity::Query], tallies[Activity::Fetch]);
    json!({
        "query_total": query.done,
        "query_time_in_millis": millis(query.time),
        "query_current": query.running,
        "fetch_total": fetch.done,
        "fetch_time_in_millis": millis(fetch.time),
        "fetch_current": fetch.running,
    })
}

fn section(metric: &str, copies: &[&CopyStats], tallies: &Tallies) -> Value {
    let sum = |part: fn(&CopyStats) -> u64| copies.iter().map(|copy| part(copy)).sum::<u64>();
    let done = |activity| tallies[activity].done;
    let time = |activity| millis(tallies[activity].time);
    match metric {
        "docs" => {
            json!({"count": sum(|it| it.shard.docs), "deleted": sum(|it| it.shard.deleted_docs)})
        }
        "shard_stats" => json!({"total_count": copies.len()}),
        "store" => {
            let size = sum(|it| it.shard.bytes);
            json!({"size_in_bytes": size, "total_data_set_size_in_bytes": size, "reserved_in_bytes": 0})
        }
        "indexing" => json!({
            "index_total": done(Activity::Index),
            "index_time_in_millis": time(Activity::Write),
            "index_current": tallies[Activity::Write].running,
            "index_failed": done(Activity::FailedWrite),
            "delete_total": done(Activity::Delete),
            "noop_update_total": done(Activity::Noop),
        }),
        "get" => json!({
            "total": done(Activity::Found) + done(Activity::Missing),
            "time_in_millis": time(Activity::Get),
            "exists_total": done(Activity::Found),
            "missing_total": done(Activity::Missing),
            "current": tallies[Activity::Get].running,
        }),
        "merge" => json!({
            "current": tallies[Activity::Merge].running,
            "total": done(Activity::Merge),
            "total_time_in_millis": time(Activity::Merge),
            "total_size_in_bytes": done(Activity::MergedByte),
        }),
        "refresh" => {
            json!({"total": done(Activity::Refresh), "total_time_in_millis": time(Activity::Refresh)})
        }
        "flush" => json!({
            "total": done(Activity::Flush),
            "periodic": done(Activity::PeriodicFlush),
            "total_time_in_millis": time(Activity::Flush),
        }),
        "segments" => json!({"count": sum(|it| it.shard.segments as u64)}),
        "translog" => json!({
            "uncommitted_operations": sum(|it| it.shard.uncommitted_operations),
            "uncommitted_size_in_bytes": sum(|it| it.shard.uncommitted_bytes),
        }),
        "request_cache" => json!({
            "memory_size_in_bytes": sum(|it| it.request_cache.bytes),
            "evictions": sum(|it| it.request_cache.evictions),
            "hit_count": sum(|it| it.request_cache.hits),
            "miss_count": sum(|it| it.request_cache.misses),
        }),
        "recovery" => json!({"throttle_time_in_millis": sum(|it| millis(it.throttled))}),
        // Keelson has no warmers, query cache, field data or structures for completion.
        _ => json!({}),
    }
}
