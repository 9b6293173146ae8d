//! `GET /_recovery`.

use serde_json::{Value, json};

use super::{millis, reply, state_request};
use crate::action::cluster::GetRecoveries;
use crate::cluster::{ClusterState, ExpressionOptions, Recovery};
use crate::error::Result;
use crate::json::without_nulls;
use crate::rest::{Call, Reply};
use crate::transport::NodeId;

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let active_only = call.params.flag("active_only")?.unwrap_or(false);
    let is_detailed = call.params.flag("detailed")?.unwrap_or(false);
    let request = GetRecoveries(state_request(&mut call, ExpressionOptions::with_closed())?);
    let mut report = call.run(request).await?;
    report.recoveries.retain(|(.., recovery)| !active_only || recovery.finished_millis.is_none());
    report.recoveries.sort_by_key(|(id, ..)| id.number);

    let (state, mut answer) = (&report.view.state, json!({}));
    for index in &report.view.indices {
        let own = report.recoveries.iter().filter(|(id, ..)| id.index == index.uuid);
        let shards = Vec::from_iter(own.map(|(id, node, recovery)| {
            let mut json = recovery_json(recovery, is_detailed);
            json["id"] = id.number.into();
            json["primary"] =
                (index.shards[id.number as usize].primary.node() == Some(node)).into();
            json["source"] = match recovery.source_node() {
                Some(node) => node_json(state, node),
                None => recovery.source_snapshot().map_or(json!({}), |source| json!(source)),
            };
            json["target"] = node_json(state, node);
            json
        }));
        if !shards.is_empty() {
            answer[&*index.name] = json!({"shards": shards});
        }
    }
    reply(&mut call, answer)
}

/// Only the target is throttled, and checking has no stage of its own.
fn recovery_json(recovery: &Recovery, is_detailed: bool) -> Value {
    let files = recovery.files.iter().map(|file| {
        json!({"name": file.name, "length_in_bytes": file.bytes, "reused": false, "recovered_in_bytes": file.recovered})
    });
    let (files_done, all_files) = (recovery.files_recovered(), recovery.files.len() as u64);
    let (bytes_done, all_bytes) = (recovery.bytes_recovered(), recovery.bytes());
    let (reused_files, reused_bytes) =
        (recovery.reused.len() as u64, recovery.reused.iter().sum::<u64>());
    let backlog = recovery.backlog.map_or(0, |(count, _)| count);
    let operations = backlog.max(recovery.operations_recovered);
    let time = recovery.time_since(recovery.started_millis);
    let log_time =
        recovery.backlog.map(|(_, since)| recovery.time_since(since)).unwrap_or_default();
    without_nulls(json!({
        "type": recovery.type_name().to_uppercase(),
        "stage": recovery.stage_name().to_uppercase(),
        "start_time_in_millis": recovery.started_millis,
        "stop_time_in_millis": recovery.finished_millis,
        "total_time_in_millis": millis(time),
        "index": {
            "size": {
                "total_in_bytes": all_bytes + reused_bytes,
                "reused_in_bytes": reused_bytes,
                "recovered_in_bytes": bytes_done,
                "percent": percent(bytes_done, all_bytes),
            },
            "files": without_nulls(json!({
                "total": all_files + reused_files,
                "reused": reused_files,
                "recovered": files_done,
                "percent": percent(files_done, all_files),
                "details": is_detailed.then(|| files.collect::<Value>()),
            })),
            "total_time_in_millis": millis(time.saturating_sub(log_time)),
            "source_throttle_time_in_millis": 0,
            "target_throttle_time_in_millis": millis(recovery.throttled),
        },
        "translog": {
            "recovered": recovery.operations_recovered,
            "total": operations,
            "percent": percent(recovery.operations_recovered, operations),
            "total_on_start": backlog,
            "total_time_in_millis": millis(log_time),
        },
        "verify_index": {"check_index_time_in_millis": 0, "total_time_in_millis": 0},
    }))
}

fn node_json(state: &ClusterState, id: &NodeId) -> Value {
    let Some(node) = state.nodes.get(id) else { return json!({"id": id}) };
    let address = node.transport_address;
    json!({"id": id, "host": address.ip(), "transport_address": address, "ip": address.ip(), "name": node.name})
}

pub(in crate::rest) fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", if whole == 0 { 100.0 } else { 100.0 * part as f64 / whole as f64 })
}
