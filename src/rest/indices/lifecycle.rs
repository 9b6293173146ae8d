//! `PUT`, `GET`, `HEAD` and `DELETE /{index}`, and its `_open`, `_close` and `_block`.

use serde_json::{Map, Value, json};

use super::settings::SettingsView;
use super::{acknowledged, change_timeouts, expression, ignore_where_to_read, waiting};
use crate::action::documents::NeededCopies;
use crate::action::indices::{CreateIndex, DeleteIndices, GetIndices, OpenOrClose, SetBlock};
use crate::cluster::{AddIndex, ExpressionOptions, NewName};
use crate::error::{Error, ErrorKind, Result};
use crate::rest::{Call, Reply};

pub(super) async fn create(mut call: Call) -> Result<Reply> {
    let blueprint = call.json::<Map<String, Value>>()?.unwrap_or_default().try_into()?;
    let index = AddIndex { name: NewName::new(call.required_path("index"))?, blueprint };
    let name = index.name.resolved.clone();
    let action = CreateIndex { index, waiting: waiting(&mut call.params)? };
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
        sections.insert("aliases".to_owned(), json!(index.aliases));
        sections.insert("mappings".to_owned(), index.mapping.to_json());
        sections.extend(view.sections(&index));
        sections
            .extend(index.backing.iter().map(|it| ("data_stream".to_owned(), json!(it.stream))));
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
    let defaults = ExpressionOptions { only_indices: true, ..ExpressionOptions::with_closed() };
    let indices = expression(&mut call, defaults)?;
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

pub(super) async fn set_block(mut call: Call, is_on: bool) -> Result<Reply> {
    let block = call.required_path("block").to_owned();
    if !matches!(block.as_str(), "metadata" | "read" | "read_only" | "write") {
        let reason =
            format!("a block is [metadata], [read], [read_only] or [write], not [{block}]");
        return Err(Error::illegal_argument(reason));
    }
    let indices = expression(&mut call, ExpressionOptions::default())?;
    let timeouts = change_timeouts(&mut call.params)?;
    let (indices, is_done) = call.run(SetBlock { indices, block, is_on, timeouts }).await?;
    let state = if is_on { "blocked" } else { "unblocked" };
    let indices = indices.iter().map(|index| json!({"name": index.name, state: true}));
    Ok(Reply::json(&json!({
        "acknowledged": is_done,
        "shards_acknowledged": is_done,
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
