//! `_data_stream`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{acknowledged, change_timeouts, expression_in, ignore_where_to_read};
use crate::action::indices::{CreateDataStream, DeleteDataStreams, ResolveNames};
use crate::cluster::{AddDataStream, ClusterState, ExpressionOptions, IndexExpression, IndexState};
use crate::error::Result;
use crate::rest::{Call, Reply, Routes};

pub(super) fn add_routes(routes: &mut Routes) {
    routes.add(&["PUT"], &["/_data_stream/{name}"], create);
    routes.add(&["GET"], &["/_data_stream", "/_data_stream/{name}"], get);
    routes.add(&["DELETE"], &["/_data_stream/{name}"], delete);
}

async fn create(mut call: Call) -> Result<Reply> {
    let task = AddDataStream { name: call.required_path("name").to_owned() };
    let timeouts = change_timeouts(&mut call.params)?;
    call.run(CreateDataStream { task, timeouts }).await.map(acknowledged)
}

async fn delete(mut call: Call) -> Result<Reply> {
    let mut names = stream_patterns(&mut call)?;
    names.options.expand_hidden = false;
    let timeouts = change_timeouts(&mut call.params)?;
    call.run(DeleteDataStreams { names, timeouts }).await.map(acknowledged)
}

async fn get(mut call: Call) -> Result<Reply> {
    let names = stream_patterns(&mut call)?;
    ignore_where_to_read(&mut call.params)?;
    let (state, names) =
        call.run(ResolveNames { action: "indices:admin/data_stream/get", names }).await?;
    let streams = state.streams_matching(&names)?;
    let streams = streams.iter().map(|(name, indices)| stream_json(&state, name, indices));
    Ok(Reply::json(&json!({"data_streams": streams.collect::<Value>()})))
}

pub(in crate::rest) fn stream_patterns(call: &mut Call) -> Result<IndexExpression> {
    let list = call.path("name").filter(|list| *list != "_all").unwrap_or("*").to_owned();
    expression_in(&list, &mut call.params, ExpressionOptions::default())
}

fn stream_json(state: &ClusterState, name: &str, indices: &[&Arc<IndexState>]) -> Value {
    let newest = indices.last().expect("a stream is its indices");
    let status = indices.iter().map(|index| index.health().status).max();
    let indices = indices.iter().map(|it| json!({"index_name": it.name, "index_uuid": it.uuid}));
    json!({
        "name": name,
        "timestamp_field": {"name": "@timestamp"},
        "indices": indices.collect::<Value>(),
        "generation": newest.generation(),
        "status": status.map(|status| status.name().to_uppercase()),
        "template": state.template_for(name).map(|(template, _)| template),
        "hidden": newest.backing.as_ref().is_some_and(|backing| backing.is_hidden),
        "system": false,
        "allow_custom_routing": false,
        "replicated": false,
        "rollover_on_write": false,
        "prefer_ilm": false,
        "next_generation_managed_by": "Unmanaged",
    })
}
