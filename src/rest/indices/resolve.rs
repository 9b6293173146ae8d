//! `GET /_resolve/index`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::expression_in;
use crate::action::indices::ResolveNames;
use crate::cluster::{ExpressionOptions, IndexState};
use crate::error::Result;
use crate::json::without_nulls;
use crate::rest::{Call, Reply};

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let list = call.required_path("name").to_owned();
    let names = expression_in(&list, &mut call.params, ExpressionOptions::default())?;
    let (state, expression) =
        call.run(ResolveNames { action: "indices:admin/resolve/index", names }).await?;
    let reached = expression.reach_with_closed(&state)?;
    let streams = state.data_streams();
    let (mut indices, mut aliases, mut data_streams) = (Vec::new(), Vec::new(), Vec::new());
    for name in BTreeSet::from_iter(reached.iter().flat_map(|it| it.names.iter().copied())) {
        if let Some(index) = state.indices.get(name) {
            indices.push(index_json(index));
        } else if let Some(backing) = streams.get(name) {
            let backing = Vec::from_iter(backing.iter().map(|index| &index.name));
            data_streams.push(
                json!({"name": name, "backing_indices": backing, "timestamp_field": "@timestamp"}),
            );
        } else {
            let members = Vec::from_iter(state.aliased(name).map(|(index, _)| &index.name));
            aliases.push(json!({"name": name, "indices": members}));
        }
    }
    Ok(Reply::json(&json!({"indices": indices, "aliases": aliases, "data_streams": data_streams})))
}

fn index_json(index: &IndexState) -> Value {
    let mut attributes = vec![if index.is_closed { "closed" } else { "open" }];
    attributes.extend(index.settings.hidden.then_some("hidden"));
    attributes.sort_unstable();
    without_nulls(json!({
        "name": index.name,
        "aliases": (!index.aliases.is_empty()).then(|| Vec::from_iter(index.aliases.keys())),
        "attributes": attributes,
        "data_stream": index.backing.as_ref().map(|backing| &backing.stream),
    }))
}
