//! `_refresh`, `_flush`, `_forcemerge` and `_cache/clear`.

use std::num::NonZeroUsize;

use hyper::StatusCode;
use serde_json::{Value, json};

use super::expression;
use crate::action::indices::{Maintain, Maintenance, ShardCounts};
use crate::cluster::ExpressionOptions;
use crate::error::{Error, Result};
use crate::rest::{Call, ErrorJson, Reply};

pub(super) async fn refresh(call: Call) -> Result<Reply> {
    let counts = maintain(call, Maintenance::Refresh).await?;
    Ok(reply(&counts).with_status(counts.failures.first().map_or(200, Error::status)))
}

pub(super) async fn flush(mut call: Call) -> Result<Reply> {
    // A flush always waits its turn and commits all that is new, which satisfies any use of these.
    let force = call.params.flag("force")?.unwrap_or(false);
    let wait_if_ongoing = call.params.flag("wait_if_ongoing")?.unwrap_or(true);
    if force && !wait_if_ongoing {
        return Err(Error::validation("wait_if_ongoing must be true for a force flush"));
    }
    Ok(reply(&maintain(call, Maintenance::Flush).await?))
}

pub(super) async fn force_merge(mut call: Call) -> Result<Reply> {
    let max_segments = call.params.convert("max_num_segments", |text| match text {
        "-1" => Ok(None),
        _ => text.parse().map(|count: NonZeroUsize| Some(count.get())).or(Err("it must be >= 1")),
    });
    let max_segments = max_segments?.flatten();
    let only_deletes = call.params.flag("only_expunge_deletes")?.unwrap_or(false);
    if only_deletes && max_segments.is_some() {
        return Err(Error::validation(
            "cannot set only_expunge_deletes and max_num_segments at the same time",
        ));
    }
    if call.params.flag("wait_for_completion")? == Some(false) {
        return Err(Error::unsupported("[wait_for_completion=false]"));
    }
    let then_flush = call.params.flag("flush")?.unwrap_or(true);
    let work = Maintenance::ForceMerge { max_segments, only_deletes, then_flush };
    Ok(reply(&maintain(call, work).await?))
}

pub(super) async fn clear_caches(mut call: Call) -> Result<Reply> {
    let params = &mut call.params;
    let names_others = params.flag("query")?.unwrap_or(false)
        | params.flag("fielddata")?.unwrap_or(false)
        | params.list("fields").is_some_and(|fields| !fields.is_empty());
    let requests = params.flag("request")?.unwrap_or(!names_others);
    Ok(reply(&maintain(call, Maintenance::ClearCaches { requests }).await?))
}

async fn maintain(mut call: Call, work: Maintenance) -> Result<ShardCounts> {
    let indices = expression(&mut call, ExpressionOptions::default())?;
    call.run(Maintain { indices, work }).await
}

fn reply(counts: &ShardCounts) -> Reply {
    Reply::json(&json!({"_shards": shards_json(counts)}))
}

pub(in crate::rest) fn shards_json(counts: &ShardCounts) -> Value {
    let mut shards = json!({
        "total": counts.total,
        "successful": counts.successful,
        "failed": counts.failures.len(),
    });
    if !counts.failures.is_empty() {
        shards["failures"] = counts.failures.iter().map(failure).collect();
    }
    shards
}

fn failure(error: &Error) -> Value {
    let status = StatusCode::from_u16(error.status()).ok().and_then(|code| code.canonical_reason());
    json!({
        "shard": error.shard(),
        "index": error.index(),
        "status": status.map(|phrase| phrase.to_uppercase().replace(' ', "_")),
        "reason": ErrorJson::new(error),
    })
}
