//! `GET` and `PUT /{index}/_mapping`, and its single fields.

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

pub(super) async fn get_fields(mut call: Call) -> Result<Reply> {
    let with_defaults = call.params.flag("include_defaults")?.unwrap_or(false);
    let patterns = call.path_list("fields").unwrap_or_default();
    let indices = expression_to_read(&mut call)?;
    let mut answer = Map::new();
    for index in call.run(GetIndices { indices }).await? {
        let found = patterns.iter().flat_map(|pattern| index.mapping.fields_matching(pattern));
        let fields = found.filter_map(|(name, _)| {
            let own_name = name.rsplit('.').next()?;
            let field = index.mapping.field_json(name, with_defaults)?;
            Some((name, json!({"full_name": name, "mapping": {own_name: field}})))
        });
        answer.insert(index.name.to_string(), json!({"mappings": fields.collect::<Value>()}));
    }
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
