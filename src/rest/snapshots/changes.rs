//! Taking, cloning, restoring and deleting snapshots.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::listing::{failure_json, snapshot_json};
use super::repository_in_path;
use crate::action::snapshots::{
    CloneSnapshot, CreateSnapshot, DeleteSnapshots, RestoreSnapshot, Restored,
};
use crate::cluster::{ExpressionOptions, IndexExpression};
use crate::error::{Error, Result};
use crate::json::strings;
use crate::rest::indices::{acknowledged, change_timeouts, expand_wildcards};
use crate::rest::{Call, Reply};
use crate::search::Loose;
use crate::settings::SettingsUpdate;

type Flag = Option<Loose<bool>>;

fn is_set(flag: Flag, default: bool) -> bool {
    flag.map_or(default, |Loose(is_set)| is_set)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CreateBody {
    #[serde(deserialize_with = "strings")]
    indices: Vec<String>,
    #[serde(deserialize_with = "strings")]
    expand_wildcards: Vec<String>,
    ignore_unavailable: Flag,
    include_global_state: Flag,
    #[serde(deserialize_with = "strings")]
    feature_states: Vec<String>,
    partial: Flag,
    metadata: Option<Map<String, Value>>,
}

pub(super) async fn create(mut call: Call) -> Result<Reply> {
    let body: CreateBody = call.json()?.unwrap_or_default();
    let mut indices = expression(&body.indices, body.ignore_unavailable);
    if !body.expand_wildcards.is_empty() {
        expand_wildcards(&mut indices.options, &between_commas(&body.expand_wildcards))?;
    }
    let includes_global_state = is_set(body.include_global_state, true);
    let asks_for_accounts = has_security(&body.feature_states)?;
    if asks_for_accounts && !includes_global_state {
        return Err(Error::unsupported("the feature state [security] without the global state"));
    }
    let repository = repository_in_path(&mut call)?;
    let action = CreateSnapshot {
        repository: repository.clone(),
        name: call.required_path("snapshot").to_owned(),
        indices,
        includes_global_state,
        includes_accounts: asks_for_accounts || body.feature_states.is_empty(),
        partial: is_set(body.partial, false),
        metadata: body.metadata.map(Value::from),
        waits: waits(&mut call)?,
    };
    Ok(outcome(call.run(action).await?.map(|entry| snapshot_json(&repository, &entry))))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CloneBody {
    #[serde(deserialize_with = "strings")]
    indices: Vec<String>,
}

pub(super) async fn clone(mut call: Call) -> Result<Reply> {
    let CloneBody { indices } = call.required_json()?;
    let action = CloneSnapshot {
        repository: repository_in_path(&mut call)?,
        source: call.required_path("snapshot").to_owned(),
        target: call.required_path("target").to_owned(),
        indices: expression(&indices, None),
    };
    call.run(action).await.map(|()| acknowledged(true))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RestoreBody {
    #[serde(deserialize_with = "strings")]
    indices: Vec<String>,
    ignore_unavailable: Flag,
    include_aliases: Flag,
    include_global_state: Flag,
    #[serde(deserialize_with = "strings")]
    feature_states: Vec<String>,
    partial: Flag,
    rename_pattern: Option<String>,
    rename_replacement: Option<String>,
    index_settings: Map<String, Value>,
    #[serde(deserialize_with = "strings")]
    ignore_index_settings: Vec<String>,
}

pub(super) async fn restore(mut call: Call) -> Result<Reply> {
    let mut body: RestoreBody = call.json()?.unwrap_or_default();
    if body.rename_pattern.is_some() != body.rename_replacement.is_some() {
        return Err(Error::validation("[rename_pattern] and [rename_replacement] go together"));
    }
    for name in between_commas(&body.ignore_index_settings) {
        body.index_settings.entry(name).or_insert(Value::Null);
    }
    let action = RestoreSnapshot {
        repository: call.required_path("repository").to_owned(),
        snapshot: call.required_path("snapshot").to_owned(),
        indices: expression(&body.indices, body.ignore_unavailable),
        renaming: body.rename_pattern.zip(body.rename_replacement),
        settings: SettingsUpdate::from_json(body.index_settings.into())?,
        includes_aliases: is_set(body.include_aliases, true),
        includes_global_state: is_set(body.include_global_state, false),
        includes_accounts: has_security(&body.feature_states)?,
        partial: is_set(body.partial, false),
        waits: waits(&mut call)?,
        timeouts: change_timeouts(&mut call.params)?,
    };
    let restored = call.run(action).await?;
    Ok(outcome(restored.map(|Restored { indices, shards, failures }| {
        let failed = failures.len();
        let mut json = json!({
            "snapshot": call.required_path("snapshot"),
            "indices": indices,
            "shards": {"total": shards, "failed": failed, "successful": shards.saturating_sub(failed)},
        });
        if failed > 0 {
            json["shards"]["failures"] = failures.iter().map(failure_json).collect();
        }
        json
    })))
}

pub(super) async fn delete(mut call: Call) -> Result<Reply> {
    // It always waits, which whoever asks it not to can live with.
    waits(&mut call)?;
    let repository = repository_in_path(&mut call)?;
    let patterns = call.path_list("snapshot").unwrap_or_default();
    if let Some(word) = patterns.iter().find(|pattern| pattern.starts_with(['_', '-'])) {
        return Err(Error::unsupported(format!("[{word}] in a deletion: give names or patterns")));
    }
    call.run(DeleteSnapshots { repository, patterns }).await.map(|()| acknowledged(true))
}

fn has_security(features: &[String]) -> Result<bool> {
    match features.iter().find(|it| *it != "security" && *it != "none") {
        Some(other) => Err(Error::unsupported(format!("the feature state [{other}]"))),
        None => Ok(features.iter().any(|feature| feature == "security")),
    }
}

fn waits(call: &mut Call) -> Result<bool> {
    Ok(call.params.flag("wait_for_completion")?.unwrap_or(false))
}

fn outcome(snapshot: Option<Value>) -> Reply {
    Reply::json(&snapshot.map_or(json!({"accepted": true}), |it| json!({"snapshot": it})))
}

fn expression(lists: &[String], ignore_unavailable: Flag) -> IndexExpression {
    let ignore_unavailable = is_set(ignore_unavailable, false);
    let options =
        ExpressionOptions { ignore_unavailable, ..ExpressionOptions::with_closed_and_hidden() };
    let mut patterns = between_commas(lists);
    // Here an exclusion may come first, and `-*` is how to ask for no index.
    if patterns.first().is_some_and(|first| first.starts_with('-')) {
        patterns.insert(0, "*".to_owned());
    }
    IndexExpression::new(patterns, options)
}

fn between_commas(lists: &[String]) -> Vec<String> {
    lists.iter().flat_map(|list| list.split(',')).map(|item| item.trim().to_owned()).collect()
}
