//! What is on the disks: `GET /_segments` and `GET /_shard_stores`.

use serde_json::{Map, Value, json};

use super::indices::{by_shard, measured};
use super::{reply, state_request};
use crate::action::cluster::GetSegments;
use crate::action::indices::ShardCounts;
use crate::cluster::{ClusterState, ExpressionOptions, HealthStatus, ShardRouting};
use crate::engine::segment_file_name;
use crate::error::{Error, Result};
use crate::json::without_nulls;
use crate::rest::indices::shards_json;
use crate::rest::{Call, Reply};
use crate::shard::SegmentStats;

pub(super) async fn segments(mut call: Call) -> Result<Reply> {
    // It only ever added figures of a JVM's heap.
    call.params.flag("verbose")?;
    let request = GetSegments(state_request(&mut call, ExpressionOptions::default())?);
    let report = call.run(request).await?;
    let (mut counts, mut indices) = (ShardCounts::default(), Map::new());
    for index in &report.view.indices {
        let shards = by_shard(&measured(&report, index, &mut counts), |copy| {
            json!({
                "routing": copy.routing,
                "num_committed_segments": copy.stats.iter().filter(|it| it.is_committed).count(),
                "num_search_segments": copy.stats.iter().filter(|it| it.is_searchable).count(),
                "segments": Value::from_iter(copy.stats.iter().map(|it| (segment_file_name(it.generation), segment_json(it)))),
            })
        });
        indices.insert(index.name.to_string(), json!({"shards": shards}));
    }
    reply(&mut call, json!({"_shards": shards_json(&counts), "indices": indices}))
}

fn segment_json(segment: &SegmentStats) -> Value {
    json!({
        "generation": segment.generation,
        "num_docs": segment.docs,
        "deleted_docs": segment.deleted_docs,
        "size_in_bytes": segment.bytes,
        "committed": segment.is_committed,
        "search": segment.is_searchable,
        // A segment is one file.
        "compound": true,
    })
}

/// The copies that the cluster knows of: those in use, and those that are in sync but not running.
pub(super) async fn copies(mut call: Call) -> Result<Reply> {
    let mut wanted = Vec::new();
    for name in call.params.list("status").unwrap_or_else(|| vec!["yellow".into(), "red".into()]) {
        match name.as_str() {
            "all" => wanted.extend([HealthStatus::Green, HealthStatus::Yellow, HealthStatus::Red]),
            _ => wanted.push(
                name.parse().map_err(|why| Error::illegal_argument(format!("[status] {why}")))?,
            ),
        }
    }
    let request = state_request(&mut call, ExpressionOptions::with_closed())?;
    let (view, mut indices) = (call.run(request).await?, json!({}));
    for index in &view.indices {
        for (number, shard) in index.shards.iter().enumerate() {
            if wanted.contains(&shard.health().status) {
                indices[&*index.name]["shards"][number.to_string()] =
                    json!({"stores": stores(&view.state, shard)});
            }
        }
    }
    Ok(Reply::json(&json!({"indices": indices})))
}

fn stores(state: &ClusterState, shard: &ShardRouting) -> Value {
    let assigned = shard.copies().filter_map(|copy| {
        let (placement, role) =
            (copy.placement()?, if *copy == shard.primary { "primary" } else { "replica" });
        Some((&placement.copy, &placement.node, role))
    });
    let idle = shard.in_sync.iter().filter(|(copy, _)| shard.copy(copy).is_none());
    let stores = assigned.chain(idle.map(|(copy, node)| (copy, node, "unused"))).filter_map(|(copy, id, role)| {
        let node = state.nodes.get(id)?;
        let failed = shard.copies().filter_map(|it| it.vacancy()).find(|it| it.last_node() == Some(id));
        let failure = failed.and_then(|vacancy| vacancy.details.as_ref());
        Some(without_nulls(json!({
            id.as_str(): {
                "name": node.name,
                "ephemeral_id": node.incarnation,
                "transport_address": node.transport_address,
                "attributes": node.attributes,
                "roles": node.roles.names(),
            },
            "allocation_id": copy,
            "allocation": role,
            "store_exception": failure.map(|reason| json!({"type": "exception", "reason": reason})),
        })))
    });
    stores.collect()
}
