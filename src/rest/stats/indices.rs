//! `GET /_stats`, of indices and of data streams.

use serde_json::{Map, Value, json};

use super::figures::{Figures, Level};
use super::{reply, state_request};
use crate::action::cluster::{CopyStats, GetStats, StatsReport};
use crate::action::indices::ShardCounts;
use crate::cluster::{ExpressionOptions, IndexState};
use crate::error::{ErrorKind, Result};
use crate::rest::indices::{shards_json, stream_patterns};
use crate::rest::{Call, Reply};

/// A copy that has answered.
pub(super) struct Measured<'a, T = CopyStats> {
    pub number: u32,
    is_primary: bool,
    pub routing: Value,
    pub stats: &'a T,
}

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let figures = Figures::take(&mut call, "metric")?;
    let level = call.params.convert("level", Level::parse)?.unwrap_or(Level::Indices);
    let forbids_closed = call.params.flag("forbid_closed_indices")?.unwrap_or(true);
    let request = state_request(&mut call, ExpressionOptions::default())?;
    let passes_over_closed = forbids_closed && request.indices.options.ignore_unavailable;
    let mut report = call.run(GetStats(request)).await?;
    report.view.indices.retain(|index| !(passes_over_closed && index.is_closed));

    let (mut all, mut counts, mut by_index) = (Vec::new(), ShardCounts::default(), Map::new());
    for index in &report.view.indices {
        if forbids_closed {
            index.require_open()?;
        }
        let copies = measured(&report, index, &mut counts);
        by_index.insert(index.name.to_string(), index_json(&figures, index, &copies, level));
        all.extend(copies);
    }
    let mut answer = json!({"_shards": shards_json(&counts), "_all": totals(&figures, &all)});
    if level >= Level::Indices {
        answer["indices"] = by_index.into();
    }
    reply(&mut call, answer)
}

pub(super) async fn of_streams(mut call: Call) -> Result<Reply> {
    let names = stream_patterns(&mut call)?;
    let mut request = state_request(&mut call, ExpressionOptions::with_closed_and_hidden())?;
    request.indices.patterns = names.patterns.clone();
    let report = call.run(GetStats(request)).await?;
    let (mut counts, mut streams) = (ShardCounts::default(), Vec::new());
    let (mut all_indices, mut all_bytes) = (0, 0);
    for (name, indices) in report.view.state.streams_matching(&names)? {
        // The caller may not see it.
        if !report.view.indices.iter().any(|shown| shown.uuid == indices[0].uuid) {
            continue;
        }
        let copies = indices.iter().flat_map(|index| measured(&report, index, &mut counts));
        let bytes: u64 = copies.map(|copy| copy.stats.shard.bytes).sum();
        (all_indices, all_bytes) = (all_indices + indices.len(), all_bytes + bytes);
        streams.push(json!({"data_stream": name, "backing_indices": indices.len(), "store_size_bytes": bytes}));
    }
    Ok(Reply::json(&json!({
        "_shards": shards_json(&counts),
        "data_stream_count": streams.len(),
        "backing_indices": all_indices,
        "total_store_size_bytes": all_bytes,
        "data_streams": streams,
    })))
}

pub(super) fn measured<'a, T>(
    report: &'a StatsReport<T>,
    index: &IndexState,
    counts: &mut ShardCounts,
) -> Vec<Measured<'a, T>> {
    let mut copies = Vec::new();
    for (number, shard) in (0..).zip(&index.shards) {
        counts.total += shard.wanted_copies();
        for copy in shard.copies() {
            let Some(node) = copy.active_node() else { continue };
            let Some(stats) = report.of_copy(index.shard_id(number), node) else {
                let reason = format!("the copy on node [{node}] did not answer");
                counts.failures.push(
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
    counts.successful += copies.len();
    copies
}

/// A list of copies under each shard's number.
pub(super) fn by_shard<T>(
    copies: &[Measured<T>],
    describe: impl Fn(&Measured<T>) -> Value,
) -> Value {
    let shards = copies.chunk_by(|one, next| one.number == next.number);
    shards
        .map(|shard| (shard[0].number.to_string(), Value::from_iter(shard.iter().map(&describe))))
        .collect()
}

fn index_json(figures: &Figures, index: &IndexState, copies: &[Measured], level: Level) -> Value {
    let mut json = totals(figures, copies);
    json["uuid"] = json!(index.uuid);
    json["health"] = index.health().status.name().into();
    json["status"] = index.status_name().into();
    if level == Level::Shards {
        json["shards"] = by_shard(copies, |copy| {
            let (mut json, shard) = (figures.sum(&[copy.stats]), &copy.stats.shard);
            json["routing"] = copy.routing.clone();
            json["seq_no"] = json!({
                "max_seq_no": shard.max_seq_no,
                "local_checkpoint": shard.max_seq_no,
                "global_checkpoint": shard.global_checkpoint,
            });
            json
        });
    }
    json
}

fn totals(figures: &Figures, copies: &[Measured]) -> Value {
    let primaries = copies.iter().filter(|copy| copy.is_primary).map(|copy| copy.stats);
    let all = copies.iter().map(|copy| copy.stats);
    json!({"primaries": figures.sum(&Vec::from_iter(primaries)), "total": figures.sum(&Vec::from_iter(all))})
}
