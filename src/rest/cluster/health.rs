//! `GET /_cluster/health`.

use std::str::FromStr;
use std::time::Duration;

use serde_json::{Map, Value, json};

use crate::action::cluster::{ClusterHealth, Conditions, HealthReport};
use crate::cluster::{ExpressionOptions, Health, IndexState};
use crate::error::Result;
use crate::rest::indices::{expression, master_timeout_or, parse_timeout};
use crate::rest::{Call, Reply};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// The master takes its tasks in order of arrival, so each priority means all of them.
const PRIORITIES: [&str; 6] = ["immediate", "urgent", "high", "normal", "low", "languid"];

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Cluster,
    Indices,
    Shards,
}

impl FromStr for Level {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Level, Self::Err> {
        match text {
            "cluster" => Ok(Level::Cluster),
            "indices" => Ok(Level::Indices),
            "shards" => Ok(Level::Shards),
            _ => Err("only [cluster], [indices] or [shards] are allowed"),
        }
    }
}

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let indices = expression(&mut call, ExpressionOptions::with_closed_and_hidden())?;
    let params = &mut call.params;
    let level = params.value("level")?.unwrap_or(Level::Cluster);
    let conditions = Conditions {
        status: params.value("wait_for_status")?,
        active_copies: params.value("wait_for_active_shards")?,
        nodes: params.value("wait_for_nodes")?,
        none_initializing: params.flag("wait_for_no_initializing_shards")?.unwrap_or(false),
        none_relocating: params.flag("wait_for_no_relocating_shards")?.unwrap_or(false),
    };
    let after_tasks = params.convert("wait_for_events", check_priority)?.is_some();
    let local = params.flag("local")?.unwrap_or(false);
    let timeout = params.convert("timeout", parse_timeout)?.unwrap_or(DEFAULT_TIMEOUT);
    let master_timeout = master_timeout_or(params, timeout)?;

    let action = ClusterHealth { indices, conditions, after_tasks, local, timeout, master_timeout };
    let report = call.run(action).await?;
    let status = if report.timed_out { 408 } else { 200 };
    Ok(Reply::json(&cluster_json(&report, level)).with_status(status))
}

fn check_priority(text: &str) -> Result<(), String> {
    if PRIORITIES.iter().any(|priority| priority.eq_ignore_ascii_case(text)) {
        return Ok(());
    }
    Err(format!("it must be one of [{}]", PRIORITIES.join(", ")))
}

fn cluster_json(report: &HealthReport, level: Level) -> Value {
    let total = &report.total;
    let mut answer = json!({
        "cluster_name": report.cluster_name,
        "status": total.status.name(),
        "timed_out": report.timed_out,
        "number_of_nodes": report.nodes,
        "number_of_data_nodes": report.data_nodes,
        "active_primary_shards": total.active_primaries,
    });
    add_counts(&mut answer, total);
    answer["delayed_unassigned_shards"] = total.delayed.into();
    answer["number_of_pending_tasks"] = report.backlog.len().into();
    // The state says which nodes hold a shard, so allocation never has to ask them.
    answer["number_of_in_flight_fetch"] = 0.into();
    answer["task_max_waiting_in_queue_millis"] =
        report.backlog.first().map_or(0, |oldest| oldest.age.as_millis() as u64).into();
    answer["active_shards_percent_as_number"] = total.active_percent().into();
    if level != Level::Cluster {
        let indices = report.indices.iter();
        answer["indices"] = indices.map(|index| (&*index.name, index_json(index, level))).collect();
    }
    answer
}

fn index_json(index: &IndexState, level: Level) -> Value {
    let health = index.health();
    let mut answer = json!({
        "status": health.status.name(),
        "number_of_shards": index.settings.number_of_shards,
        "number_of_replicas": index.settings.number_of_replicas,
        "active_primary_shards": health.active_primaries,
    });
    add_counts(&mut answer, &health);
    if level == Level::Shards {
        let mut shards = Map::new();
        for (number, shard) in index.shards.iter().enumerate() {
            let health = shard.health();
            let mut entry = json!({"status": health.status.name(), "primary_active": health.active_primaries > 0});
            add_counts(&mut entry, &health);
            shards.insert(number.to_string(), entry);
        }
        answer["shards"] = shards.into();
    }
    answer
}

fn add_counts(answer: &mut Value, health: &Health) {
    answer["active_shards"] = health.active.into();
    answer["relocating_shards"] = health.relocating.into();
    answer["initializing_shards"] = health.initializing.into();
    answer["unassigned_shards"] = health.unassigned.into();
    answer["unassigned_primary_shards"] = health.unassigned_primaries.into();
}
