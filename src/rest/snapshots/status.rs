//! `GET /_snapshot/_status`. A shard's files count once it is done.

use serde_json::{Value, json};

use super::selection;
use crate::action::snapshots::{GetStatus, Progress, Stage};
use crate::error::Result;
use crate::repository::Tally;
use crate::rest::{Call, Reply};

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let selection = selection(&mut call, &[])?;
    let all = call.run(GetStatus(selection)).await?;
    Ok(Reply::json(&json!({"snapshots": Value::from_iter(all.iter().map(status_json))})))
}

fn status_json(Progress { repository, entry, shards }: &Progress) -> Value {
    let all = Vec::from_iter(shards.values().flatten());
    let mut stats = stats_json(&all);
    stats["start_time_in_millis"] = entry.started_millis.into();
    stats["time_in_millis"] = entry.took_millis().into();
    let indices = shards.iter().map(|(name, stages)| {
        let each =
            stages.iter().enumerate().map(|(number, it)| (number.to_string(), shard_json(it)));
        let stages = Vec::from_iter(stages);
        let (counts, stats) = (counts_json(&stages), stats_json(&stages));
        (&**name, json!({"shards_stats": counts, "stats": stats, "shards": Value::from_iter(each)}))
    });
    json!({
        "snapshot": entry.name,
        "repository": repository,
        "uuid": entry.uuid,
        "state": if entry.runner().is_some() { "STARTED" } else { entry.state_name() },
        "include_global_state": entry.includes_global_state,
        "shards_stats": counts_json(&all),
        "stats": stats,
        "indices": Value::from_iter(indices),
    })
}

fn shard_json(stage: &Stage) -> Value {
    let mut json = match stage {
        Stage::Waiting => json!({"stage": "INIT"}),
        Stage::Started(node) => json!({"stage": "STARTED", "node": node}),
        Stage::Done(_) => json!({"stage": "DONE"}),
        Stage::Failed(reason) => json!({"stage": "FAILURE", "reason": reason}),
    };
    json["stats"] = stats_json(&[stage]);
    json
}

fn counts_json(stages: &[&Stage]) -> Value {
    let count = |is_meant: fn(&Stage) -> bool| stages.iter().filter(|it| is_meant(it)).count();
    json!({
        "initializing": count(|it| matches!(it, Stage::Waiting)),
        "started": count(|it| matches!(it, Stage::Started(_))),
        "finalizing": 0,
        "done": count(|it| matches!(it, Stage::Done(_))),
        "failed": count(|it| matches!(it, Stage::Failed(_))),
        "total": stages.len(),
    })
}

fn stats_json(stages: &[&Stage]) -> Value {
    let (mut added, mut total, mut spans) = (Tally::default(), Tally::default(), Vec::new());
    for stage in stages {
        if let Stage::Done(shard) = stage {
            added += shard.added;
            total += shard.total();
            spans.push((shard.started_millis, shard.started_millis + shard.took_millis as i64));
        }
    }
    let start = spans.iter().map(|(start, _)| *start).min().unwrap_or(0);
    let end = spans.iter().map(|(_, end)| *end).max().unwrap_or(0);
    let tally = |it: Tally| json!({"file_count": it.files, "size_in_bytes": it.bytes});
    json!({
        "incremental": tally(added),
        "total": tally(total),
        "start_time_in_millis": start,
        "time_in_millis": end - start,
    })
}
