//! `PUT`, `GET`, `HEAD` and `DELETE /{index}`, and its `_open` and `_close`.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::settings::SettingsView;
use super::{
    DEFAULT_TIMEOUT, acknowledged, change_timeouts, expression, ignore_where_to_read,
    master_timeout, parse_timeout,
};
use crate::action::documents::NeededCopies;
use crate::action::indices::{CreateIndex, DeleteIndices, GetIndices, OpenOrClose};
use crate::cluster::{AddIndex, ExpressionOptions, resolve_date_math};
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
    let name = resolve_date_math(call.required_path("index"))?.into_owned();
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
    ignore_where_to_read(&mut call.params)?;
    let indices = expression(&mut call, ExpressionOptions::default())?;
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
    ignore_where_to_read(&mut call.params)?;
    let indices = expression(&mut call, ExpressionOptions::default())?;
    match call.run(GetIndices { indices }).await {
        Ok(_) => Ok(Reply::exists(true)),
        Err(error) if error.kind() == ErrorKind::IndexNotFound => Ok(Reply::exists(false)),
        Err(error) => Err(error),
    }
}

pub(super) async fn delete(mut call: Call) -> Result<Reply> {
    let indices = expression(&mut call, ExpressionOptions::with_closed())?;
    let timeouts = change_timeouts(&mut call.params)?;
    call.run(DeleteIndices { indices, timeouts }).await.map(acknowledged)
}

pub(super) async fn open(mut call: Call) -> Result<Reply> {
    let action = open_or_close(&mut call, false)?;
    let opened = call.run(action).await?;
    Ok(Reply::json(&json!({
        "acknowledged": opened.acknowledged,
        "shards_acknowledged": opened.shards_active,
    })))
}

pub(super) async fn close(mut call: Call) -> Result<Reply> {
    let action = open_or_close(&mut call, true)?;
    let closed = call.run(action).await?;
    let indices = closed.indices.iter().map(|index| (&*index.name, json!({"closed": true})));
    Ok(Reply::json(&json!({
        "acknowledged": closed.acknowledged,
        "shards_acknowledged": closed.shards_active && !closed.indices.is_empty(),
        "indices": indices.collect::<Value>(),
    })))
}

fn open_or_close(call: &mut Call, closes: bool) -> Result<OpenOrClose> {
    let defaults = ExpressionOptions {
        expand_open: closes,
        expand_closed: !closes,
        ..ExpressionOptions::default()
    };
    let wait_for = call.params.convert("wait_for_active_shards", |text| match text {
        "index-setting" => Ok(NeededCopies::AsTheIndexSays),
        _ => text.parse().map(NeededCopies::Count),
    });
    Ok(OpenOrClose {
        wait_for: wait_for?.unwrap_or(NeededCopies::AsTheIndexSays),
        indices: expression(call, defaults)?,
        closes,
        timeouts: change_timeouts(&mut call.params)?,
    })
}
