//! `GET /_stats`, with the metrics that Keelson measures.

use serde_json::{Map, Value, json};

use super::maintenance::shards_json;
use super::{DEFAULT_TIMEOUT, expression};
use crate::action::cluster::{CopyStats, GetState, GetStats, StatsReport};
use crate::action::indices::ShardCounts;
use crate::cluster::{ExpressionOptions, IndexState};
use crate::error::{Error, ErrorKind, Result};
use crate::rest::{Call, Reply};
use crate::settings::units;

const METRICS: [&str; 4] = ["docs", "store", "segments", "request_cache"];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Cluster,
    Indices,
    Shards,
}

/// What to show of some copies.
struct Sections {
    metrics: Vec<&'static str>,
    human: bool,
}

/// A copy that has answered.
struct Measured<'a> {
    number: u32,
    is_primary: bool,
    routing: Value,
    stats: &'a CopyStats,
}

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let metrics = parse_metrics(call.path("metric").unwrap_or("_all"))?;
    let sections = Sections { metrics, human: call.params.flag("human")?.unwrap_or(false) };
    let level = call.params.convert("level", parse_level)?.unwrap_or(Level::Indices);
    let forbids_closed = call.params.flag("forbid_closed_indices")?.unwrap_or(true);
    // Every segment is loaded.
    call.params.flag("include_unloaded_segments")?;
    let indices = expression(&mut call, ExpressionOptions::default())?;
    let passes_over_closed = forbids_closed && indices.options.ignore_unavailable;
    let request = GetState { indices, local: true, master_timeout: DEFAULT_TIMEOUT };
    let mut report = call.run(GetStats(request)).await?;
    report.view.indices.retain(|index| !(passes_over_closed && index.is_closed));

    let (mut all, mut failures, mut by_index) = (Vec::new(), Vec::new(), Map::new());
    for index in &report.view.indices {
        if forbids_closed {
            index.require_open()?;
        }
        let copies = measured(&report, index, &mut failures);
        by_index.insert(index.name.to_string(), sections.of_index(index, &copies, level));
        all.extend(copies);
    }
    let shards = report.view.indices.iter().flat_map(|index| &index.shards);
    let total = shards.map(|shard| shard.wanted_copies()).sum();
    let counts = ShardCounts { total, successful: all.len(), failures };
    let mut answer = json!({"_shards": shards_json(&counts), "_all": sections.of_all(&all)});
    if level >= Level::Indices {
        answer["indices"] = by_index.into();
    }
    Ok(Reply::json(&answer))
}

fn parse_metrics(list: &str) -> Result<Vec<&'static str>> {
    let asked: Vec<&str> = list.split(',').collect();
    if let Some(other) = asked.iter().find(|name| **name != "_all" && !METRICS.contains(name)) {
        return Err(Error::unsupported(format!(
            "the metric [{other}] of [_stats], which has only [{}]",
            METRICS.join(", ")
        )));
    }
    Ok(METRICS.into_iter().filter(|name| asked.contains(name) || asked.contains(&"_all")).collect())
}

fn parse_level(name: &str) -> Result<Level, &'static str> {
    match name {
        "cluster" => Ok(Level::Cluster),
        "indices" => Ok(Level::Indices),
        "shards" => Ok(Level::Shards),
        _ => Err("it must be one of [cluster], [indices] or [shards]"),
    }
}

fn measured<'a>(
    report: &'a StatsReport,
    index: &IndexState,
    failures: &mut Vec<Error>,
) -> Vec<Measured<'a>> {
    let mut copies = Vec::new();
    for (number, shard) in (0..).zip(&index.shards) {
        for copy in shard.copies() {
            let Some(node) = copy.active_node() else { continue };
            let Some(stats) = report.of_copy(index.shard_id(number), node) else {
                let reason = format!("the copy on node [{node}] did not answer");
                failures.push(
                    ErrorKind::ShardUnavailable.because(reason).in_shard(&index.name, number),
                );
                continue;
            };
            let is_primary = *copy == shard.primary;
            let routing = json!({
                "state": shard.state_name(copy),
                "primary": is_primary,
                "node": node,
                "relocating_node": shard.relocating_node(copy),
            });
            copies.push(Measured { number, is_primary, routing, stats });
        }
    }
    copies
}

impl Sections {
    fn of_index(&self, index: &IndexState, copies: &[Measured], level: Level) -> Value {
        let mut json = Map::new();
        json.insert("uuid".to_owned(), json!(index.uuid));
        json.insert("health".to_owned(), index.health().status.name().into());
        json.insert("status".to_owned(), index.status_name().into());
        json.extend(self.of_all(copies));
        if level == Level::Shards {
            let shards = copies.chunk_by(|one, next| one.number == next.number).map(|shard| {
                let copies = shard.iter().map(|copy| self.of_copy(copy));
                (shard[0].number.to_string(), copies.collect::<Value>())
            });
            json.insert("shards".to_owned(), shards.collect());
        }
        json.into()
    }

    fn of_all(&self, copies: &[Measured]) -> Map<String, Value> {
        let (primaries, total) = (copies.iter().filter(|copy| copy.is_primary), copies.iter());
        Map::from_iter([
            ("primaries".to_owned(), self.sums(&primaries.collect::<Vec<_>>())),
            ("total".to_owned(), self.sums(&total.collect::<Vec<_>>())),
        ])
    }

    fn of_copy(&self, copy: &Measured) -> Value {
        let mut json = self.sums(&[copy]);
        json["routing"] = copy.routing.clone();
        json
    }

    fn sums(&self, copies: &[&Measured]) -> Value {
        let sum = |part: fn(&CopyStats) -> u64| -> u64 {
            copies.iter().map(|copy| part(copy.stats)).sum()
        };
        let size = sum(|copy| copy.shard.bytes);
        let cached = sum(|copy| copy.request_cache.bytes);
        let mut all = json!({
            "docs": {
                "count": sum(|copy| copy.shard.docs),
                "deleted": sum(|copy| copy.shard.deleted_docs),
            },
            "store": {"size_in_bytes": size, "total_data_set_size_in_bytes": size, "reserved_in_bytes": 0},
            "segments": {"count": sum(|copy| copy.shard.segments as u64)},
            "request_cache": {
                "memory_size_in_bytes": cached,
                "evictions": sum(|copy| copy.request_cache.evictions),
                "hit_count": sum(|copy| copy.request_cache.hits),
                "miss_count": sum(|copy| copy.request_cache.misses),
            },
        });
        if self.human {
            all["store"]["size"] = units::format_bytes(size).into();
            all["request_cache"]["memory_size"] = units::format_bytes(cached).into();
        }
        self.metrics.iter().map(|&metric| (metric, all[metric].take())).collect()
    }
}
