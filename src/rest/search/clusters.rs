//! `_clusters` in the answer to a search across clusters, and `GET /_remote/info`.

use serde_json::{Value, json};

use crate::action::search::{CONNECT_TIMEOUT, Contribution, GetRemotes, SearchResponse};
use crate::error::Result;
use crate::rest::{Call, ErrorJson, Reply};

/// `None` for a search that names no other cluster.
pub(super) fn clusters_json(response: &SearchResponse) -> Option<Value> {
    let clusters = response.clusters.as_ref()?;
    // What the others have not contributed is this cluster's.
    let mut local = Contribution {
        took: response.took,
        timed_out: clusters.has_local_timeout,
        shards: response.shards.total,
        skipped_shards: response.shards.skipped,
        failed_shards: response.shards.failures.len(),
    };
    let mut details = Vec::new();
    for report in &clusters.remote {
        let indices = report.patterns.join(",");
        details.push((
            report.name.as_str(),
            match &report.outcome {
                Ok(remote) => {
                    local.shards -= remote.shards;
                    local.skipped_shards -= remote.skipped_shards;
                    local.failed_shards -= remote.failed_shards;
                    contribution_json(indices, remote)
                }
                Err(error) => json!({
                    "status": "skipped",
                    "indices": indices,
                    "timed_out": false,
                    "failures": [{"shard": -1, "index": null, "reason": ErrorJson::new(error)}],
                }),
            },
        ));
    }
    if let Some(patterns) = &clusters.local_patterns {
        details.insert(0, ("(local)", contribution_json(patterns.join(","), &local)));
    }
    let count = |status: &str| details.iter().filter(|(_, it)| it["status"] == status).count();
    Some(json!({
        "total": details.len(),
        "successful": count("successful"),
        "skipped": count("skipped"),
        "running": 0,
        "partial": count("partial"),
        "failed": count("failed"),
        "details": Value::from_iter(details),
    }))
}

fn contribution_json(indices: String, contribution: &Contribution) -> Value {
    let Contribution { took, timed_out, shards, skipped_shards, failed_shards } = *contribution;
    let status = match failed_shards {
        0 if !timed_out => "successful",
        failed if failed == shards => "failed",
        _ => "partial",
    };
    json!({
        "status": status,
        "indices": indices,
        "took": took.as_millis() as u64,
        "timed_out": timed_out,
        "_shards": {
            "total": shards,
            "successful": shards - failed_shards,
            "skipped": skipped_shards,
            "failed": failed_shards,
        },
    })
}

pub(super) async fn remote_info(call: Call) -> Result<Reply> {
    let remotes = call.run(GetRemotes).await?.into_iter().map(|(name, remote, connected)| {
        let info = json!({
            "connected": connected > 0,
            "mode": "sniff",
            "seeds": Vec::from_iter(remote.seeds.iter().map(ToString::to_string)),
            "num_nodes_connected": connected,
            "max_connections_per_cluster": remote.seeds.len(),
            "initial_connect_timeout": format!("{CONNECT_TIMEOUT:?}"),
            "skip_unavailable": remote.skip_unavailable,
        });
        (name, info)
    });
    Ok(Reply::json(&Value::from_iter(remotes)))
}
