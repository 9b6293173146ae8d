//! `_explain`, `_validate/query` and `_search_shards`.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::response::Writer;
use super::{index_list, query_only, request, targets};
use crate::action::search::{Explain, ListShards, Validate};
use crate::error::{Error, Result};
use crate::rest::indices::master_timeout;
use crate::rest::{Call, ErrorJson, Reply};
use crate::search::{Explanation, Verdict};

pub(super) async fn explain(mut call: Call) -> Result<Reply> {
    let mut body = query_only(&mut call)?;
    if body.is_empty() {
        return Err(Error::validation("query is missing"));
    }
    request::add_url_fields(&mut call.params, &mut body);
    let shows_document = body.len() > 1;
    let id = call.required_path("id").to_owned();
    let targets = targets(&index_list(&call), &mut call.params)?;
    let action = Explain { targets, id: id.clone(), search: request::shard_search(body)? };
    let (index, verdict) = call.run(action).await?;

    let mut json = Writer::default();
    json.raw(r#"{"_index":"#).value(&index).raw(r#","_id":"#).value(&id).raw(r#","matched":"#);
    let Some(Verdict { explanation, document }) = verdict else {
        json.raw("false}");
        return Ok(json.into_reply().with_status(404));
    };
    let no_match = || Explanation::new(0.0, "the document does not match the query", Vec::new());
    json.value(&explanation.is_some());
    json.raw(r#","explanation":"#).value(&explanation.unwrap_or_else(no_match));
    if shows_document {
        json.raw(r#","get":{"found":true"#);
        if let Some(source) = &document.source {
            json.raw(r#","_source":"#).raw(source);
        }
        if let Some(fields) = document.extras.and_then(|extras| extras.fields) {
            json.raw(r#","fields":"#).raw(fields);
        }
        json.raw("}");
    }
    json.raw("}");
    Ok(json.into_reply())
}

pub(super) async fn validate(mut call: Call) -> Result<Reply> {
    let on_all_shards = call.params.flag("all_shards")?.unwrap_or(false);
    // A description always shows the query as it has been rewritten.
    let explains =
        [call.params.flag("explain")?, call.params.flag("rewrite")?].contains(&Some(true));
    let targets = targets(&index_list(&call), &mut call.params)?;
    let search = match query_only(&mut call).and_then(request::shard_search) {
        Ok(search) => search,
        Err(error) if explains => {
            return Ok(Reply::json(&json!({"valid": false, "error": describe(&error)})));
        }
        Err(_) => return Ok(Reply::json(&json!({"valid": false}))),
    };
    let (mut explanations, mut failures) = (Vec::new(), Vec::new());
    let validations = call.run(Validate { targets, search, on_all_shards }).await?;
    for validation in &validations {
        let mut entry = json!({"index": validation.index, "valid": validation.description.is_ok()});
        if on_all_shards {
            entry["shard"] = validation.shard.into();
        }
        match &validation.description {
            Ok(description) => entry["explanation"] = description.as_str().into(),
            Err(failure) if failure.error.status() == 400 => {
                entry["error"] = describe(&failure.error).into()
            }
            Err(failure) => {
                let reason = ErrorJson::new(&failure.error);
                failures.push(
                    json!({"shard": failure.shard, "index": failure.index, "reason": reason}),
                );
                continue;
            }
        }
        explanations.push(entry);
    }
    let mut answer = json!({
        "_shards": {"total": validations.len(), "successful": explanations.len(), "failed": failures.len()},
        "valid": validations.iter().all(|validation| validation.description.is_ok()),
    });
    if !failures.is_empty() {
        answer["_shards"]["failures"] = failures.into();
    }
    if explains {
        answer["explanations"] = explanations.into();
    }
    Ok(Reply::json(&answer))
}

fn describe(error: &Error) -> String {
    format!("{}: {error}", error.kind().name())
}

pub(super) async fn search_shards(mut call: Call) -> Result<Reply> {
    // A search goes by this node's state too.
    call.params.flag("local")?;
    master_timeout(&mut call.params)?;
    let targets = targets(&index_list(&call), &mut call.params)?;
    let (state, expression, listed) = call.run(ListShards(targets)).await?;

    let (mut nodes, mut indices, mut shards) = (BTreeMap::new(), Map::new(), Vec::new());
    for reached in expression.reach(&state)? {
        let aliases = reached.names.iter().filter(|it| reached.index.aliases.contains_key(**it));
        let aliases = Some(json!(aliases.collect::<Vec<_>>())).filter(|list| *list != json!([]));
        let parts = [("aliases", aliases), ("filter", reached.filter())];
        let parts = parts.into_iter().filter_map(|(key, part)| Some((key, part?)));
        indices.insert(reached.index.name.to_string(), parts.collect());
    }
    for shard in &listed {
        let copy = |(node, is_primary): &(_, bool)| {
            nodes.extend(state.nodes.get(node).map(|info| {
                let described = json!({
                    "name": info.name,
                    "transport_address": info.transport_address,
                    "attributes": info.attributes,
                    "roles": info.roles.names(),
                });
                (node.to_string(), described)
            }));
            json!({
                "state": "STARTED",
                "primary": is_primary,
                "node": node,
                "relocating_node": null,
                "shard": shard.number,
                "index": shard.index,
            })
        };
        shards.push(shard.copies.iter().map(copy).collect::<Value>());
    }
    Ok(Reply::json(&json!({"nodes": nodes, "indices": indices, "shards": shards})))
}
