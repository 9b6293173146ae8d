//! `POST /{alias}/_rollover`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::waiting;
use crate::action::indices::{Condition, Rollover};
use crate::error::Result;
use crate::rest::{Call, Reply};
use crate::search::Loose;

#[derive(Default, Deserialize)]
struct Body {
    #[serde(default)]
    conditions: BTreeMap<String, Loose<String>>,
    #[serde(flatten)]
    blueprint: Map<String, Value>,
}

pub(super) async fn post(mut call: Call) -> Result<Reply> {
    let Body { conditions, blueprint } = call.json()?.unwrap_or_default();
    let is_dry_run = call.params.flag("dry_run")?.unwrap_or(false);
    let action = Rollover {
        target: call.required_path("index").to_owned(),
        new_name: call.path("name").map(str::to_owned),
        blueprint: blueprint.try_into()?,
        conditions: conditions
            .iter()
            .map(|(name, text)| Condition::parse(name, &text.0))
            .collect::<Result<_>>()?,
        is_dry_run,
        waiting: waiting(&mut call.params)?,
    };
    let outcome = call.run(action).await?;
    Ok(Reply::json(&json!({
        "acknowledged": outcome.created.as_ref().is_some_and(|it| it.acknowledged),
        "shards_acknowledged": outcome.created.as_ref().is_some_and(|it| it.shards_active),
        "old_index": outcome.old_index,
        "new_index": outcome.new_index,
        "rolled_over": outcome.created.is_some(),
        "dry_run": is_dry_run,
        "conditions": Value::from_iter(outcome.conditions),
    })))
}
