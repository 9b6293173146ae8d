//! `GET /_nodes`.

use std::time::Duration;

use serde_json::{Value, json};

use super::API_VERSION;
use crate::action::cluster::{ListNodes, NodeList};
use crate::cluster::NodeInfo;
use crate::error::{Error, Result};
use crate::rest::body::MAX_BODY_BYTES;
use crate::rest::indices::parse_timeout;
use crate::rest::{Call, Reply};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const METRICS: [&str; 3] = ["transport", "http", "plugins"];
/// Elasticsearch's other metrics and the APIs under `_nodes`, which must not pass for nodes' names.
const UNSUPPORTED: [&str; 11] = [
    "settings",
    "os",
    "process",
    "jvm",
    "thread_pool",
    "remote_cluster_server",
    "ingest",
    "aggregations",
    "indices",
    "usage",
    "hot_threads",
];

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let is_metric = |name: &str| METRICS.contains(&name) || UNSUPPORTED.contains(&name);
    let (nodes, metrics) = match (call.path("nodes").unwrap_or("_all"), call.path("metric")) {
        (nodes, Some(_)) if UNSUPPORTED.contains(&nodes) => ("_all", nodes),
        (nodes, Some(metrics)) => (nodes, metrics),
        (metrics, None) if metrics.split(',').all(is_metric) => ("_all", metrics),
        (nodes, None) => (nodes, "_all"),
    };
    let (filter, metrics) = (nodes.parse()?, parse_metrics(metrics)?);
    // No settings are shown.
    call.params.flag("flat_settings")?;
    let timeout = call.params.convert("timeout", parse_timeout)?.unwrap_or(DEFAULT_TIMEOUT);

    let NodeList { cluster_name, nodes, .. } = call.run(ListNodes { filter, timeout }).await?;
    let described = nodes.iter().map(|(id, node)| (id.as_str(), node_json(node, &metrics)));
    Ok(Reply::json(&json!({
        "_nodes": {"total": nodes.len(), "successful": nodes.len(), "failed": 0},
        "cluster_name": cluster_name,
        "nodes": described.collect::<Value>(),
    })))
}

fn parse_metrics(list: &str) -> Result<Vec<&'static str>> {
    let asked: Vec<&str> = list.split(',').filter(|name| *name != "_none").collect();
    if let Some(other) = asked.iter().find(|name| **name != "_all" && !METRICS.contains(name)) {
        return Err(Error::unsupported(format!(
            "[{other}] under [_nodes], which has only [{}]",
            METRICS.join(", ")
        )));
    }
    Ok(METRICS.into_iter().filter(|name| asked.contains(name) || asked.contains(&"_all")).collect())
}

pub(in crate::rest) fn node_json(node: &NodeInfo, metrics: &[&str]) -> Value {
    let (transport, http) = (node.transport_address, node.http_address);
    let mut answer = json!({
        "name": node.name,
        "transport_address": transport,
        "host": transport.ip(),
        "ip": transport.ip(),
        "version": API_VERSION,
        "build_flavor": "default",
        "build_type": "keelson",
        "build_hash": "unknown",
        "roles": node.roles.names(),
        "attributes": node.attributes,
    });
    if metrics.contains(&"transport") {
        answer["transport"] =
            json!({"bound_address": [transport], "publish_address": transport, "profiles": {}});
    }
    if metrics.contains(&"http") {
        answer["http"] = json!({
            "bound_address": [http],
            "publish_address": http,
            "max_content_length_in_bytes": MAX_BODY_BYTES,
        });
    }
    if metrics.contains(&"plugins") {
        answer["plugins"] = json!([]);
        answer["modules"] = json!([]);
    }
    answer
}
