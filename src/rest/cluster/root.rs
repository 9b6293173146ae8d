//! What a client asks first: `/`, `_license` and `_xpack`.

use serde_json::{Value, json};

use crate::action::cluster::GetIdentity;
use crate::error::Result;
use crate::rest::{Call, Reply};

/// The release of Elasticsearch whose API Keelson speaks.
pub(in crate::rest) const API_VERSION: &str = "8.19.0";

pub(super) async fn get(call: Call) -> Result<Reply> {
    let identity = call.run(GetIdentity).await?;
    Ok(Reply::json(&json!({
        "name": identity.node_name,
        "cluster_name": identity.cluster_name,
        "cluster_uuid": identity.cluster_uuid.as_deref().unwrap_or("_na_"),
        // Typed clients fail on a missing key, so those that mean nothing here are present too.
        "version": {
            "number": API_VERSION,
            "keelson_version": env!("CARGO_PKG_VERSION"),
            "build_flavor": "default",
            "build_type": "keelson",
            "build_hash": "unknown",
            "build_date": "1970-01-01T00:00:00Z",
            "build_snapshot": false,
            "lucene_version": "9.12.2",
            "minimum_wire_compatibility_version": API_VERSION,
            "minimum_index_compatibility_version": API_VERSION,
        },
        // Elasticsearch's older clients check for these very words.
        "tagline": "You Know, for Search",
    })))
}

/// Keelson has no licence keys. `basic` is the name for one that is free and never expires.
pub(super) async fn license(mut call: Call) -> Result<Reply> {
    call.params.ignore(&["local", "accept_enterprise", "master_timeout"]);
    let identity = call.run(GetIdentity).await?;
    Ok(Reply::json(&json!({"license": {
        "status": "active",
        "uid": identity.cluster_uuid.as_deref().unwrap_or("_na_"),
        "type": "basic",
        "issue_date": "1970-01-01T00:00:00.000Z",
        "issue_date_in_millis": 0,
        "max_nodes": null,
        "issued_to": identity.cluster_name,
        "issuer": "keelson",
        "start_date_in_millis": -1,
    }})))
}

pub(super) async fn xpack(mut call: Call) -> Result<Reply> {
    const PRESENT: [&str; 1] = ["data_streams"];
    const ABSENT: [&str; 21] = [
        "aggregate_metric",
        "analytics",
        "archive",
        "ccr",
        "data_tiers",
        "enrich",
        "eql",
        "esql",
        "frozen_indices",
        "graph",
        "ilm",
        "logstash",
        "ml",
        "monitoring",
        "rollup",
        "searchable_snapshots",
        "slm",
        "spatial",
        "sql",
        "transform",
        "watcher",
    ];
    call.params.ignore(&["accept_enterprise"]);
    let categories = call.params.list("categories");
    let identity = call.run(GetIdentity).await?;
    let features =
        PRESENT.map(|name| (name, true)).into_iter().chain(ABSENT.map(|name| (name, false)));
    let features = features
        .map(|(name, is_there)| (name, json!({"available": is_there, "enabled": is_there})))
        .chain([("security", json!({"available": true, "enabled": identity.authenticates}))]);
    let uid = identity.cluster_uuid.as_deref().unwrap_or("_na_");
    let sections = [
        ("build", json!({"hash": "unknown", "date": "1970-01-01T00:00:00Z"})),
        ("license", json!({"uid": uid, "type": "basic", "mode": "basic", "status": "active"})),
        ("features", features.collect()),
    ];
    let is_wanted =
        |name: &str| categories.as_ref().is_none_or(|all| all.iter().any(|it| it == name));
    Ok(Reply::json(&sections.into_iter().filter(|(name, _)| is_wanted(name)).collect::<Value>()))
}
