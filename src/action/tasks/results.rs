//! The results of tasks that nobody waited for, as documents of a hidden index.

use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};

use super::TaskId;
use crate::action::documents::{
    Bulk, BulkItem, GetItem, MultiGet, NeededCopies, Refresh, Selection, WriteOptions,
};
use crate::action::{Context, Preference};
use crate::cluster::{AddIndex, Blueprint, NewName, TASK_RESULTS};
use crate::error::{ErrorKind, Result};
use crate::platform::clock;
use crate::search::SourceFilter;
use crate::security::Owner;
use crate::shard::{Change, Condition};

const ATTEMPTS: u32 = 5;
const TIMEOUT: Duration = Duration::from_secs(30);
const BACKOFF: Duration = Duration::from_secs(1);

pub(in crate::action) async fn store_result(context: &Context, id: &TaskId, mut result: Value) {
    if let Some(owner) = context.owner() {
        result["owner"] = json!(owner);
    }
    let source = Bytes::from(result.to_string());
    for attempt in 1..=ATTEMPTS {
        match try_to_store(context, id, source.clone()).await {
            Ok(()) => return,
            Err(error) if attempt == ATTEMPTS => {
                tracing::warn!(task = %id, %error, "could not store the result of a task");
            }
            Err(_) => clock::sleep(BACKOFF * attempt).await,
        }
    }
}

async fn try_to_store(context: &Context, id: &TaskId, source: Bytes) -> Result<()> {
    if !context.cluster.state().has_name(TASK_RESULTS) {
        let index = AddIndex { name: NewName::new(TASK_RESULTS)?, blueprint: blueprint() };
        match context.cluster.submit(index, TIMEOUT).await {
            Err(error) if error.kind() != ErrorKind::IndexExists => return Err(error),
            _ => {}
        }
    }
    let item = BulkItem {
        index: TASK_RESULTS.into(),
        id: Some(id.to_string().into()),
        routing: None,
        label: None,
        change: Change::Index(source),
        condition: Condition::None,
        require_alias: false,
        pipeline: None,
    };
    let wait_for = NeededCopies::AsTheIndexSays;
    let options = WriteOptions { refresh: Refresh::Eventually, wait_for, timeout: TIMEOUT };
    let results = context.execute(Bulk { items: vec![item], options }).await?;
    results.into_iter().try_for_each(|item| item.result.map(drop))
}

fn blueprint() -> Blueprint {
    let task = json!({"action": {"type": "keyword"}, "start_time_in_millis": {"type": "long"}});
    let json = json!({
        "settings": {"hidden": true, "auto_expand_replicas": "0-1"},
        "mappings": {"dynamic": false, "properties": {"task": {"properties": task}}},
    });
    serde_json::from_value(json).expect("it is well formed")
}

/// With an `owner`, only if the task was theirs.
pub(super) async fn stored_result(
    context: &Context,
    id: &TaskId,
    owner: Option<Owner>,
) -> Result<Option<Bytes>> {
    if !context.cluster.state().has_name(TASK_RESULTS) {
        // The task's node may have created the index only a moment ago.
        context.cluster.latest_state(TIMEOUT).await?;
    }
    let selection = Selection {
        id: id.to_string().into(),
        label: None,
        version: None,
        source: SourceFilter::enabled(true),
        stored_fields: Vec::new(),
    };
    let items = vec![GetItem { index: TASK_RESULTS.to_owned(), routing: None, selection }];
    let get = MultiGet { items, realtime: true, refresh: false, preference: Preference::default() };
    let is_shown = |result: &Bytes| {
        owner.is_none()
            || serde_json::from_slice(result).is_ok_and(|it: Value| it["owner"] == json!(owner))
    };
    match context.execute(get).await?.remove(0).1 {
        Err(error) if error.kind() == ErrorKind::IndexNotFound => Ok(None),
        found => Ok(found?.and_then(|document| document.source).filter(is_shown)),
    }
}
