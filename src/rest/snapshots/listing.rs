//! `GET /_snapshot/{repository}/{snapshot}`.

use serde_json::{Value, json};

use super::repository_patterns;
use crate::action::snapshots::{GetSnapshots, Selection};
use crate::error::{Error, Result};
use crate::json::without_nulls;
use crate::repository::{Entry, FailedShard, State};
use crate::rest::cluster::format_time;
use crate::rest::indices::master_timeout;
use crate::rest::{Call, Reply};

const BRIEF: [&str; 6] = ["snapshot", "uuid", "repository", "indices", "data_streams", "state"];
/// Of the repository's format.
const VERSION_ID: u32 = 1;

/// `otherwise` stands for a path that names no snapshots.
pub(in crate::rest) fn selection(call: &mut Call, otherwise: &[&str]) -> Result<Selection> {
    master_timeout(&mut call.params)?;
    let snapshots = call.path_list("snapshot");
    let snapshots =
        snapshots.unwrap_or_else(|| otherwise.iter().map(|it| it.to_string()).collect());
    if let Some(exclusion) = snapshots.iter().find(|pattern| pattern.starts_with('-')) {
        return Err(Error::unsupported(format!("the exclusion [{exclusion}] among snapshots")));
    }
    Ok(Selection {
        repositories: repository_patterns(call),
        snapshots,
        ignore_unavailable: call.params.flag("ignore_unavailable")?.unwrap_or(false),
    })
}

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let selection = selection(&mut call, &[])?;
    let params = &mut call.params;
    let is_verbose = params.flag("verbose")?.unwrap_or(true);
    let by_name = params.convert("sort", |key| one_of(key, ["start_time", "name"]))? == Some(1);
    let descends = params.convert("order", |key| one_of(key, ["asc", "desc"]))? == Some(1);
    let size = params.value::<i64>("size")?.and_then(|size| size.try_into().ok());

    let mut found = call.run(GetSnapshots(selection)).await?;
    if by_name {
        found.sort_by(|(_, one), (_, other)| one.name.cmp(&other.name));
    }
    if descends {
        found.reverse();
    }
    let shown = found.iter().take(size.unwrap_or(usize::MAX)).map(|(repository, entry)| {
        let mut json = snapshot_json(repository, entry);
        if let Some(members) = json.as_object_mut().filter(|_| !is_verbose) {
            members.retain(|key, _| BRIEF.contains(&key.as_str()));
        }
        json
    });
    let (total, shown) = (found.len(), Vec::from_iter(shown));
    Ok(Reply::json(&json!({"snapshots": shown, "total": total, "remaining": total - shown.len()})))
}

fn one_of(word: &str, known: [&str; 2]) -> Result<usize, String> {
    let place = known.iter().position(|it| *it == word);
    place.ok_or_else(|| format!("Keelson supports only [{}]", known.join("] and [")))
}

pub(super) fn snapshot_json(repository: &str, entry: &Entry) -> Value {
    let reason = if let State::Failed(reason) = &entry.state { Some(reason) } else { None };
    without_nulls(json!({
        "snapshot": entry.name,
        "uuid": entry.uuid,
        "repository": repository,
        "version_id": VERSION_ID,
        "version": entry.version,
        "indices": entry.indices,
        "data_streams": entry.data_streams,
        "include_global_state": entry.includes_global_state,
        "metadata": entry.metadata,
        "state": entry.state_name(),
        "reason": reason,
        "start_time": format_time(entry.started_millis),
        "start_time_in_millis": entry.started_millis,
        "end_time": entry.ended_millis.map(format_time),
        "end_time_in_millis": entry.ended_millis,
        "duration_in_millis": entry.took_millis(),
        "failures": Value::from_iter(entry.failures.iter().map(failure_json)),
        "shards": {
            "total": entry.shards,
            "failed": entry.failures.len(),
            "successful": entry.successful_shards(),
        },
        "feature_states": [],
    }))
}

pub(super) fn failure_json(FailedShard { index, shard, reason }: &FailedShard) -> Value {
    json!({
        "index": index,
        // Elasticsearch too gives the name here.
        "index_uuid": index,
        "shard_id": shard,
        "reason": reason,
        "status": "INTERNAL_SERVER_ERROR",
    })
}
