//! `GET /_nodes/stats`.

use serde_json::{Map, Value, json};

use super::figures::{Figures, Level};
use super::{chosen, reply};
use crate::action::cluster::{GetNodeStats, ListNodes, NodeList, NodeStats};
use crate::cluster::ClusterState;
use crate::error::Result;
use crate::json::without_nulls;
use crate::platform::{DiskSpace, PoolStats, Usage};
use crate::rest::cluster::node_json;
use crate::rest::indices::{DEFAULT_TIMEOUT, parse_timeout};
use crate::rest::{Call, ErrorJson, Reply};

const METRICS: [&str; 6] = ["indices", "os", "process", "thread_pool", "fs", "transport"];

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let (metrics, figures) =
        (chosen(&call, "metric", &METRICS)?, Figures::take(&mut call, "part")?);
    let level = call.params.convert("level", Level::parse)?.unwrap_or(Level::Whole);
    let request = request(&mut call, metrics.contains(&"indices"))?;
    let (list, answers) = call.run(request).await?;
    let mut nodes = Map::new();
    for ((id, node), stats) in list.nodes.iter().zip(&answers) {
        let Ok(stats) = stats else { continue };
        let mut json = node_json(node, &[]);
        json["timestamp"] = stats.taken_millis.into();
        for &metric in &metrics {
            json[metric] = match metric {
                "indices" => indices_json(&figures, stats, &list.state, level),
                "os" => stats.usage.map(os_json).into(),
                "process" => stats.usage.map(process_json).into(),
                "thread_pool" => {
                    stats.pools.iter().map(|(name, pool)| (name, pool_json(pool))).collect()
                }
                "fs" => stats.space.map(|space| json!({"total": space_json(space)})).into(),
                _ => json!(stats.traffic),
            };
        }
        nodes.insert(id.to_string(), without_nulls(json));
    }
    let answer = json!({"_nodes": outcome_json(&list, &answers), "cluster_name": list.cluster_name, "nodes": nodes});
    reply(&mut call, answer)
}

pub(super) fn request(call: &mut Call, with_copies: bool) -> Result<GetNodeStats> {
    let filter = call.path("nodes").unwrap_or("_all").parse()?;
    let timeout = call.params.convert("timeout", parse_timeout)?.unwrap_or(DEFAULT_TIMEOUT);
    Ok(GetNodeStats { nodes: ListNodes { filter, timeout }, with_copies })
}

pub(super) fn outcome_json(list: &NodeList, answers: &[Result<NodeStats>]) -> Value {
    let failures = list.nodes.iter().zip(answers).filter_map(|((id, _), answer)| {
        Some(json!({
            "type": "failed_node_exception",
            "reason": format!("Failed node [{id}]"),
            "node_id": id,
            "caused_by": ErrorJson::new(answer.as_ref().err()?),
        }))
    });
    let failures: Vec<_> = failures.collect();
    without_nulls(json!({
        "total": answers.len(),
        "successful": answers.len() - failures.len(),
        "failed": failures.len(),
        "failures": (!failures.is_empty()).then_some(&failures),
    }))
}

fn indices_json(figures: &Figures, stats: &NodeStats, state: &ClusterState, level: Level) -> Value {
    let mut json = figures.sum(&Vec::from_iter(stats.copies.iter().map(|(_, copy)| copy)));
    let by_index = stats.copies.chunk_by(|(one, _), (next, _)| one.index == next.index);
    let by_index = by_index
        .filter_map(|copies| Some((&*state.index_by_uuid(&copies[0].0.index)?.name, copies)));
    match level {
        Level::Whole => {}
        Level::Indices => {
            let sums = by_index.map(|(name, copies)| {
                (name, figures.sum(&Vec::from_iter(copies.iter().map(|(_, copy)| copy))))
            });
            json["indices"] = sums.collect();
        }
        Level::Shards => {
            let lists = by_index.map(|(name, copies)| {
                let each = copies
                    .iter()
                    .map(|(id, copy)| json!({id.number.to_string(): figures.sum(&[copy])}));
                (name, each.collect::<Value>())
            });
            json["shards"] = lists.collect();
        }
    }
    json
}

fn os_json(usage: Usage) -> Value {
    let [one, five, fifteen] = usage.load;
    json!({
        "cpu": {"load_average": {"1m": one, "5m": five, "15m": fifteen}},
        "mem": memory_json(usage.machine_bytes, usage.machine_free_bytes),
    })
}

pub(super) fn memory_json(total: u64, free: u64) -> Value {
    let free_percent = (100 * free).checked_div(total);
    json!({
        "total_in_bytes": total,
        "free_in_bytes": free,
        "used_in_bytes": total.saturating_sub(free),
        "free_percent": free_percent,
        "used_percent": free_percent.map(|free| 100_u64.saturating_sub(free)),
    })
}

fn process_json(usage: Usage) -> Value {
    without_nulls(json!({
        "open_file_descriptors": usage.open_files,
        "max_file_descriptors": usage.max_open_files,
        "cpu": {"total_in_millis": usage.cpu_millis},
        "mem": {"resident_in_bytes": usage.resident_bytes, "total_virtual_in_bytes": usage.virtual_bytes},
    }))
}

fn pool_json(pool: &PoolStats) -> Value {
    json!({
        "threads": pool.size,
        "queue": pool.waiting,
        "active": pool.active,
        "rejected": pool.rejected,
        "completed": pool.completed,
    })
}

pub(super) fn space_json(DiskSpace { total, free, available }: DiskSpace) -> Value {
    json!({"total_in_bytes": total, "free_in_bytes": free, "available_in_bytes": available})
}
