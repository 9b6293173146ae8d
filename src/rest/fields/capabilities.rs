//! `_field_caps`.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::action::fields::{FieldFilter, GetFieldCapabilities, TypeCapabilities};
use crate::cluster::ExpressionOptions;
use crate::error::{Error, Result};
use crate::rest::indices::expression;
use crate::rest::{Call, Reply};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Body {
    fields: Option<Patterns>,
    index_filter: Option<Value>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "[fields] must be a string or a list of strings")]
enum Patterns {
    WithCommas(String),
    List(Vec<String>),
}

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let Body { fields, index_filter } = call.json()?.unwrap_or_default();
    let mut patterns = match fields {
        Some(Patterns::WithCommas(text)) => text.split(',').map(str::to_owned).collect(),
        Some(Patterns::List(list)) => list,
        None => Vec::new(),
    };
    patterns.extend(call.params.list("fields").unwrap_or_default());
    if patterns.is_empty() {
        return Err(Error::validation("no fields specified"));
    }
    if call.params.flag("include_empty_fields")? == Some(false) {
        return Err(Error::unsupported("[include_empty_fields] set to [false]"));
    }
    let filters = call.params.list("filters").unwrap_or_default();
    let action = GetFieldCapabilities {
        indices: expression(&mut call, ExpressionOptions::default())?,
        index_filter,
        patterns,
        filters: filters.iter().map(|name| parse_filter(name)).collect::<Result<_>>()?,
        types: call.params.list("types").unwrap_or_default(),
        include_unmapped: call.params.flag("include_unmapped")?.unwrap_or(false),
    };
    let answer = call.run(action).await?;
    let fields = answer.fields.into_iter().map(|(name, types)| {
        let is_mixed = types.len() > 1;
        let types =
            types.iter().map(|(name, it)| (name.to_string(), type_json(name, it, is_mixed)));
        (name, Map::from_iter(types).into())
    });
    Ok(Reply::json(&json!({"indices": answer.indices, "fields": Map::from_iter(fields)})))
}

fn parse_filter(name: &str) -> Result<FieldFilter> {
    Ok(match name {
        // In a URL, a plus that is not escaped reads as a space.
        "+metadata" | "metadata" => FieldFilter::OnlyMetadata,
        "-metadata" => FieldFilter::NoMetadata,
        "-nested" => FieldFilter::NoNested,
        "-multifield" => FieldFilter::NoMultiFields,
        "-parent" => FieldFilter::NoParents,
        _ => return Err(Error::unsupported(format_args!("the field caps filter [{name}]"))),
    })
}

/// Lists of indices are shown only where the indices differ.
fn type_json(name: &str, capabilities: &TypeCapabilities, is_mixed: bool) -> Value {
    let TypeCapabilities { indices, non_searchable, non_aggregatable, .. } = capabilities;
    let mut json = json!({
        "type": name,
        "metadata_field": capabilities.is_metadata,
        "searchable": non_searchable.is_empty(),
        "aggregatable": non_aggregatable.is_empty(),
    });
    if is_mixed {
        json["indices"] = json!(indices);
    }
    for (key, some) in
        [("non_searchable_indices", non_searchable), ("non_aggregatable_indices", non_aggregatable)]
    {
        if !some.is_empty() && some.len() < indices.len() {
            json[key] = json!(some);
        }
    }
    if !capabilities.meta.is_empty() {
        json["meta"] = json!(capabilities.meta);
    }
    json
}
