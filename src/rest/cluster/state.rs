//! `GET /_cluster/state`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::format_time;
use super::root::API_VERSION;
use crate::action::cluster::{GetState, StateView};
use crate::cluster::{
    ClusterState, ExpressionOptions, IndexState, NodeInfo, ShardCopy, ShardRouting, Vacancy,
};
use crate::error::{Error, Result};
use crate::rest::definitions::legacy_json;
use crate::rest::indices::{SettingsView, expression, master_timeout};
use crate::rest::{Call, Reply};
use crate::settings::{Block, Blocks};

/// The sections of the answer, in their order.
const METRICS: [&str; 8] = [
    "version",
    "master_node",
    "blocks",
    "nodes",
    "metadata",
    "routing_table",
    "routing_nodes",
    "customs",
];

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let metrics = metrics(call.path("metric").unwrap_or("_all"))?;
    let settings = SettingsView::take(&mut call)?;
    let lenient = ExpressionOptions {
        ignore_unavailable: true,
        expand_hidden: call.path("index").is_none_or(|index| index == "_all"),
        ..ExpressionOptions::with_closed()
    };
    let indices = expression(&mut call, lenient)?;
    let local = call.params.flag("local")?.unwrap_or(false);
    let master_timeout = master_timeout(&mut call.params)?;
    let view = call.run(GetState { indices, local, master_timeout }).await?;
    Ok(Reply::json(&state_json(&view, &metrics, &settings)))
}

pub(super) fn state_json(view: &StateView, metrics: &[&str], settings: &SettingsView) -> Value {
    let state = &view.state;
    let uuid = state.uuid.as_deref().unwrap_or_default();
    let mut answer = json!({"cluster_name": view.cluster_name, "cluster_uuid": uuid});
    for &metric in metrics {
        match metric {
            "version" => {
                answer[metric] = state.version.into();
                answer["state_uuid"] = format!("{uuid}-{}", state.version).into();
            }
            "master_node" => answer[metric] = json!(state.master),
            "blocks" => answer[metric] = blocks(view),
            "nodes" => {
                let nodes = state.nodes.iter();
                answer[metric] = nodes.map(|(id, node)| (id.as_str(), node_json(node))).collect();
            }
            "metadata" => answer[metric] = metadata(view, settings),
            "routing_table" => answer[metric] = routing_table(view),
            "routing_nodes" => answer[metric] = routing_nodes(view),
            // Snapshots in progress and the like, of which there are none.
            _ => {}
        }
    }
    answer
}

pub(super) fn metrics(list: &str) -> Result<Vec<&'static str>> {
    let asked: Vec<&str> = list
        .split(',')
        .map(|name| if name == "cluster_manager_node" { "master_node" } else { name })
        .collect();
    if let Some(unknown) = asked.iter().find(|name| **name != "_all" && !METRICS.contains(name)) {
        return Err(Error::illegal_argument(format!(
            "unknown cluster state metric [{unknown}]: it must be _all or one of [{}]",
            METRICS.join(", ")
        )));
    }
    Ok(METRICS.into_iter().filter(|name| asked.contains(name) || asked.contains(&"_all")).collect())
}

fn blocks(view: &StateView) -> Value {
    let describe = |blocks: &Blocks, flood: Option<Block>| {
        let described =
            blocks.iter().chain(flood).map(Block::facts).map(|(id, description, levels)| {
                let levels = Vec::from_iter(levels.iter().filter_map(|level| level.name()));
                (
                    id.to_string(),
                    json!({"description": description, "retryable": false, "levels": levels}),
                )
            });
        described.collect::<Value>()
    };
    let indices = view.indices.iter().map(|index| {
        let flood = view.state.flooded_holder(index).map(|_| Block::Flood);
        let mut blocks = describe(&index.settings.blocks, flood);
        if index.is_closed {
            blocks["4"] = json!({"description": "index closed", "retryable": false, "levels": ["read", "write"]});
        }
        (&*index.name, blocks)
    });
    let is_some = |(_, blocks): &(&str, Value)| *blocks != json!({});
    let global = describe(&view.state.settings.blocks, None);
    [("global", global), ("indices", indices.filter(is_some).collect())]
        .into_iter()
        .filter(is_some)
        .collect()
}

fn node_json(node: &NodeInfo) -> Value {
    json!({
        "name": node.name,
        "ephemeral_id": node.incarnation,
        "transport_address": node.transport_address.to_string(),
        "attributes": node.attributes,
        "roles": node.roles.names(),
        "version": API_VERSION,
    })
}

fn metadata(view: &StateView, settings: &SettingsView) -> Value {
    let indices = view.indices.iter().map(|index| (&*index.name, index_metadata(index, settings)));
    let templates = view.state.definitions.all().map(|(name, it)| (name, legacy_json(it, false)));
    let tombstones = (view.state.graveyard.iter())
        .map(|index| json!({"index": {"index_name": index.name, "index_uuid": index.uuid}}));
    json!({
        "cluster_uuid": view.state.uuid,
        "cluster_uuid_committed": true,
        "cluster_coordination": coordination(&view.state),
        "templates": templates.collect::<Value>(),
        "indices": indices.collect::<Value>(),
        "index-graveyard": {"tombstones": tombstones.collect::<Value>()},
    })
}

fn coordination(state: &ClusterState) -> Value {
    let exclusions = state.voting.exclusions.iter().map(|exclusion| {
        let [id, name] =
            [&exclusion.id, &exclusion.name].map(|known| known.as_deref().unwrap_or("_absent_"));
        json!({"node_id": id, "node_name": name})
    });
    json!({
        "last_committed_config": state.voting.voters,
        "last_accepted_config": state.voting.voters,
        "voting_config_exclusions": exclusions.collect::<Value>(),
    })
}

fn index_metadata(index: &IndexState, settings: &SettingsView) -> Value {
    let mapping = index.mapping.to_json();
    json!({
        "routing_num_shards": index.settings.number_of_routing_shards,
        "state": index.status_name(),
        "settings": settings.sections(index)["settings"],
        "mappings": if mapping == json!({}) { mapping } else { json!({"_doc": mapping}) },
        "aliases": Vec::from_iter(index.aliases.keys()),
        "primary_terms": by_shard(index, |_, shard| shard.primary_term.into()),
        "in_sync_allocations": by_shard(index, |_, shard| shard.in_sync.keys().map(|id| json!(id)).collect()),
    })
}

fn routing_table(view: &StateView) -> Value {
    let indices = view.indices.iter().map(|index| {
        let shards = by_shard(index, |number, _| {
            let listed = copies(index, number).filter(|(copy, _)| copy.replaces().is_none());
            listed.map(|(_, json)| json).collect()
        });
        (&*index.name, json!({"shards": shards}))
    });
    json!({"indices": indices.collect::<Value>()})
}

fn routing_nodes(view: &StateView) -> Value {
    let mut unassigned = Vec::new();
    let mut nodes: BTreeMap<_, _> = view.state.nodes.keys().map(|id| (id, Vec::new())).collect();
    for index in &view.indices {
        for (copy, json) in (0..index.shards.len()).flat_map(|number| copies(index, number)) {
            match copy.placement() {
                Some(placement) => nodes.entry(&placement.node).or_default().push(json),
                None => unassigned.push(json),
            }
        }
    }
    json!({"unassigned": unassigned, "nodes": nodes})
}

fn by_shard(index: &IndexState, describe: impl Fn(usize, &ShardRouting) -> Value) -> Value {
    let shards = index.shards.iter().enumerate();
    shards.map(|(number, shard)| (number.to_string(), describe(number, shard))).collect()
}

fn copies(index: &IndexState, number: usize) -> impl Iterator<Item = (&ShardCopy, Value)> {
    let shard = &index.shards[number];
    shard.copies().map(move |copy| {
        // The target of a relocation shows the role that it will have, and where it comes from.
        let source = copy.replaces().and_then(|source| shard.copy(source));
        let is_primary = std::ptr::eq(source.unwrap_or(copy), &shard.primary);
        let mut json = json!({
            "state": shard.state_name(copy),
            "primary": is_primary,
            "node": copy.node(),
            "relocating_node": source.map_or(shard.relocating_node(copy), ShardCopy::node),
            "shard": number,
            "index": index.name,
        });
        if let Some(placement) = copy.placement() {
            json["allocation_id"] = json!({"id": placement.copy});
        }
        if let Some(vacancy) = copy.vacancy() {
            json["recovery_source"] =
                json!({"type": shard.recovery_source(is_primary && source.is_none())});
            if source.is_none() {
                json["unassigned_info"] = vacancy_json(vacancy, shard.is_delayed(copy));
            }
        }
        (copy, json)
    })
}

pub(super) fn vacancy_json(vacancy: &Vacancy, is_delayed: bool) -> Value {
    let mut json = json!({
        "reason": vacancy.reason.name(),
        "at": format_time(vacancy.since_millis),
        "delayed": is_delayed,
    });
    if vacancy.failures > 0 {
        json["failed_attempts"] = vacancy.failures.into();
    }
    if let Some(node) = vacancy.last_node() {
        json["last_node"] = node.as_str().into();
    }
    if let Some(details) = &vacancy.details {
        json["details"] = details.as_str().into();
    }
    json
}
