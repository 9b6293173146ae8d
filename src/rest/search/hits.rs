//! The JSON of hits. It is written by hand, so that each `_source` is copied as it was stored and
//! never parsed.

use super::response::{Style, Writer};
use crate::search::{Extras, Hit, Hits, SortValue, Total};

pub(super) fn write_hits(json: &mut Writer, hits: &Hits, style: Style) {
    json.raw("{");
    match (hits.total, style.total_as_number) {
        (None, false) => &mut *json,
        (None, true) => json.raw(r#""total":-1,"#),
        (Some(total), true) => json.raw(r#""total":"#).value(&total.value()).raw(","),
        (Some(total), false) => {
            let relation = if let Total::Exactly(_) = total { "eq" } else { "gte" };
            json.raw(r#""total":{"value":"#).value(&total.value());
            json.raw(r#","relation":"#).value(&relation).raw("},")
        }
    };
    json.raw(r#""max_score":"#).value(&hits.max_score).raw(r#","hits":"#);
    json.array(&hits.hits, |json, hit| {
        write_hit_members(json.raw("{"), hit, style);
        json.raw("}");
    });
    json.raw("}");
}

pub(super) fn write_hit_members(json: &mut Writer, hit: &Hit, style: Style) {
    let Hit { index, score, sort, document } = hit;
    let extras = document.extras.as_deref();
    if let Some((shard, node)) = extras.and_then(|extras| extras.origin.as_ref()) {
        json.raw(r#""_shard":"#).value(&format!("[{index}][{shard}]"));
        json.raw(r#","_node":"#).value(node).raw(",");
    }
    json.raw(r#""_index":"#).value(index);
    if let Some(label) = extras.and_then(|extras| extras.label.as_ref()) {
        json.raw(r#","_type":"#).value(label);
    }
    if let Some(id) = &document.id {
        json.raw(r#","_id":"#).value(id);
    }
    if let Some(Extras { nested, .. }) = extras {
        for (field, offset) in nested {
            json.raw(r#","_nested":{"field":"#).value(field).raw(r#","offset":"#).value(offset);
        }
        json.raw("}".repeat(nested.len()));
    }
    if let Some(version) = document.version {
        json.raw(r#","_version":"#).value(&version);
    }
    if let Some((seq_no, primary_term)) = document.seq_no_primary_term {
        json.raw(r#","_seq_no":"#).value(&seq_no).raw(r#","_primary_term":"#).value(&primary_term);
    }
    json.raw(r#","_score":"#).value(score);
    if let Some(routing) = &document.routing {
        json.raw(r#","_routing":"#).value(routing);
    }
    if let Some(extras) = extras.filter(|extras| !extras.ignored.is_empty()) {
        json.raw(r#","_ignored":"#).value(&extras.ignored);
    }
    if let Some(source) = &document.source {
        json.raw(r#","_source":"#).raw(source);
    }
    if let Some(extras) = extras {
        write_extras(json, extras, style);
    }
    if !sort.is_empty() {
        json.raw(r#","sort":"#).array(sort, write_sort_value);
    }
}

fn write_extras(json: &mut Writer, extras: &Extras, style: Style) {
    let Extras { fields, highlight, matched_queries, explanation, inner_hits, .. } = extras;
    if let Some(fields) = fields {
        json.raw(r#","fields":"#).raw(fields);
    }
    if !highlight.is_empty() {
        json.raw(r#","highlight":"#).object(highlight, |json, fragments| json.value(fragments));
    }
    if !matched_queries.is_empty() {
        json.raw(r#","matched_queries":"#);
        match style.scores_named_queries {
            true => json.object(matched_queries, |json, score| json.value(score)),
            false => json.value(&Vec::from_iter(matched_queries.iter().map(|(name, _)| name))),
        };
    }
    if let Some(explanation) = explanation {
        json.raw(r#","_explanation":"#).value(explanation);
    }
    if !inner_hits.is_empty() {
        json.raw(r#","inner_hits":"#).object(inner_hits, |json, hits| {
            write_hits(json.raw(r#"{"hits":"#), hits, style);
            json.raw("}")
        });
    }
}

fn write_sort_value(json: &mut Writer, value: &SortValue) {
    let infinity = |is_positive| if is_positive { "Infinity" } else { "-Infinity" };
    match value {
        SortValue::Integer(number) | SortValue::Nanos(number) => json.value(number),
        SortValue::Unsigned(number) => json.value(number),
        SortValue::Float(number) if number.is_infinite() => json.value(&infinity(*number > 0.0)),
        SortValue::Double(number) if number.is_infinite() => json.value(&infinity(*number > 0.0)),
        SortValue::Float(number) => json.value(number),
        SortValue::Double(number) => json.value(number),
        SortValue::Text(text) => json.value(text),
        SortValue::Address(address) => json.value(&address.to_canonical()),
        SortValue::Missing => json.raw("null"),
    };
}
