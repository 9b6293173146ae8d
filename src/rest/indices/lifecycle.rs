//! `PUT`, `GET`, `HEAD` and `DELETE /{index}`.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::settings::SettingsView;
use super::{
    DEFAULT_TIMEOUT, acknowledged, change_timeouts, expression, expression_to_read, master_timeout,
    parse_timeout,
};
use crate::action::indices::{CreateIndex, DeleteIndices, GetIndices};
use crate::cluster::{AddIndex, ExpressionOptions};
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::MappingUpdate;
use crate::rest::{Call, Reply};
use crate::settings::IndexSettings;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with [settings] and [mappings]")]
struct CreateBody {
    settings: Option<Value>,
    mappings: Option<Value>,
    aliases: Option<Map<String, Value>>,
}

pub(super) async fn create(mut call: Call) -> Result<Reply> {
    let body: CreateBody = call.json()?.unwrap_or_default();
    if body.aliases.is_some_and(|aliases| !aliases.is_empty()) {
        return Err(Error::unsupported("[aliases]"));
    }
    let name = call.required_path("index").to_owned();
    let action = CreateIndex {
        index: AddIndex {
            name: name.clone(),
            settings: body.settings.map(IndexSettings::from_json).transpose()?.unwrap_or_default(),
            mapping: body.mappings.map(MappingUpdate::from_json).transpose()?,
        },
        wait_for: call.params.value("wait_for_active_shards")?,
        timeout: call.params.convert("timeout", parse_timeout)?.unwrap_or(DEFAULT_TIMEOUT),
        master_timeout: master_timeout(&mut call.params)?,
    };
    let created = call.run(action).await?;
    Ok(Reply::json(&json!({
        "acknowledged": created.acknowledged,
        "shards_acknowledged": created.shards_active,
        "index": name,
    })))
}

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let view = SettingsView::take(&mut call)?;
    let indices = expression_to_read(&mut call)?;
    let mut answer = Map::new();
    for index in call.run(GetIndices { indices }).await? {
        let mut sections = Map::new();
        sections.insert("aliases".to_owned(), json!({}));
        sections.insert("mappings".to_owned(), index.mapping.to_json());
        sections.extend(view.sections(&index));
        answer.insert(index.name.to_string(), sections.into());
    }
    Ok(Reply::json(&answer))
}

pub(super) async fn exists(mut call: Call) -> Result<Reply> {
    // It takes what a `GET` takes.
    SettingsView::take(&mut call)?;
    let indices = expression_to_read(&mut call)?;
    match call.run(GetIndices { indices }).await {
        Ok(_) => Ok(Reply::exists(true)),
        Err(error) if error.kind() == ErrorKind::IndexNotFound => Ok(Reply::exists(false)),
        Err(error) => Err(error),
    }
}

pub(super) async fn delete(mut call: Call) -> Result<Reply> {
    let indices = expression(&mut call, ExpressionOptions::default())?;
    let timeouts = change_timeouts(&mut call.params)?;
    call.run(DeleteIndices { indices, timeouts }).await.map(acknowledged)
}
