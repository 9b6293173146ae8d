//! `GET` and `PUT /{index}/_mapping`.

use serde_json::{Map, Value, json};

use super::{acknowledged, change_timeouts, expression_to_change, expression_to_read};
use crate::action::indices::{GetIndices, PutMapping};
use crate::cluster::MergeMappings;
use crate::error::Result;
use crate::mapping::MappingUpdate;
use crate::rest::{Call, Reply};

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let indices = expression_to_read(&mut call)?;
    let indices = call.run(GetIndices { indices }).await?;
    let answer: Map<String, Value> = indices
        .iter()
        .map(|index| (index.name.to_string(), json!({"mappings": index.mapping.to_json()})))
        .collect();
    Ok(Reply::json(&answer))
}

pub(super) async fn put(mut call: Call) -> Result<Reply> {
    let change = MergeMappings {
        indices: expression_to_change(&mut call)?,
        update: MappingUpdate::from_json(call.required_json()?)?,
    };
    let timeouts = change_timeouts(&mut call.params)?;
    call.run(PutMapping { change, timeouts }).await.map(acknowledged)
}
