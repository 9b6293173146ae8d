//! `GET /_cluster/stats` and `GET /_cluster/pending_tasks`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::figures::Figures;
use super::nodes::{memory_json, outcome_json, request, space_json};
use super::{millis, reply};
use crate::action::cluster::{CopyStats, GetPendingTasks, NodeStats};
use crate::cluster::{ClusterState, HealthStatus, NodeInfo};
use crate::error::Result;
use crate::platform::{DiskSpace, Usage, clock};
use crate::rest::cluster::API_VERSION;
use crate::rest::indices::master_timeout;
use crate::rest::{Call, Reply};
use crate::transport::NodeId;

type Measured<'a> = (&'a NodeId, &'a NodeInfo, &'a NodeStats);

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    // No settings are shown.
    call.params.flag("flat_settings")?;
    let request = request(&mut call, true)?;
    let (list, answers) = call.run(request).await?;
    let nodes = list.nodes.iter().zip(&answers);
    let nodes: Vec<Measured> =
        nodes.filter_map(|((id, node), stats)| Some((id, node, stats.as_ref().ok()?))).collect();
    let status = list.state.indices.values().map(|index| index.health().status).max();
    let answer = json!({
        "_nodes": outcome_json(&list, &answers),
        "cluster_name": list.cluster_name,
        "cluster_uuid": list.state.uuid,
        "timestamp": clock::now_millis(),
        "status": status.unwrap_or(HealthStatus::Green).name(),
        "indices": indices_json(&list.state, &nodes),
        "nodes": nodes_json(&nodes),
    });
    reply(&mut call, answer)
}

fn indices_json(state: &ClusterState, nodes: &[Measured]) -> Value {
    let (mut all, mut primaries, mut indices) = (Vec::new(), Vec::new(), BTreeSet::new());
    for (node, _, stats) in nodes {
        for (id, copy) in &stats.copies {
            let shard =
                state.index_by_uuid(&id.index).and_then(|it| it.shards.get(id.number as usize));
            primaries.extend(shard.filter(|it| it.active_primary() == Some(node)).map(|_| copy));
            all.push(copy);
            indices.insert(&id.index);
        }
    }
    let sum = |metrics: &[&'static str], copies: &[&CopyStats]| {
        Figures { metrics: metrics.to_vec(), groups: Vec::new() }.sum(copies)
    };
    let mut json = sum(&["store", "segments"], &all);
    json["docs"] = sum(&["docs"], &primaries)["docs"].take();
    json["count"] = indices.len().into();
    json["shards"] = json!({"total": all.len(), "primaries": primaries.len()});
    json
}

fn nodes_json(nodes: &[Measured]) -> Value {
    let mut counts = BTreeMap::from([("total", nodes.len())]);
    for role in nodes.iter().flat_map(|(_, node, _)| node.roles.names()) {
        *counts.entry(role).or_default() += 1;
    }
    // Nodes at one address share a machine.
    let machines: BTreeMap<_, _> =
        nodes.iter().map(|(_, node, it)| (node.transport_address.ip(), it)).collect();
    let disk =
        |part: fn(DiskSpace) -> u64| machines.values().filter_map(|it| it.space).map(part).sum();
    let machine =
        |part: fn(Usage) -> u64| machines.values().filter_map(|it| it.usage).map(part).sum::<u64>();
    json!({
        "count": counts,
        "versions": [API_VERSION],
        "os": {
            "available_processors": machine(|it| it.cores as u64),
            "mem": memory_json(machine(|it| it.machine_bytes), machine(|it| it.machine_free_bytes)),
        },
        "fs": space_json(DiskSpace { total: disk(|it| it.total), free: disk(|it| it.free), available: disk(|it| it.available) }),
        "plugins": [],
        "discovery_types": {"raft": nodes.len()},
        "packaging_types": [{"flavor": "default", "type": "keelson", "count": nodes.len()}],
    })
}

pub(super) async fn pending_tasks(mut call: Call) -> Result<Reply> {
    let local = call.params.flag("local")?.unwrap_or(false);
    let master_timeout = master_timeout(&mut call.params)?;
    let tasks =
        call.run(GetPendingTasks { local, master_timeout }).await?.into_iter().map(|task| {
            json!({
                "insert_order": task.number,
                "priority": "NORMAL",
                "source": task.name,
                "executing": false,
                "time_in_queue_millis": millis(task.age),
            })
        });
    Ok(Reply::json(&json!({"tasks": tasks.collect::<Value>()})))
}
