//! The JSON of a search's answer. Hits are written by hand, so that each `_source` is copied as it
//! was stored and never parsed.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;

use crate::action::search::{Hit, SearchFailure, SearchResponse, ShardFailure, Total};
use crate::error::Result;
use crate::rest::{ErrorJson, Params, Reply};
use crate::search::SortValue;
use crate::transport::NodeId;

/// Roughly what a hit takes besides its source.
const HIT_BYTES: usize = 160;

#[derive(Clone, Copy)]
pub(super) struct Style {
    /// `hits.total` as it was before Elasticsearch 7.
    pub total_as_number: bool,
}

impl Style {
    pub fn take(params: &mut Params) -> Result<Style> {
        Ok(Style { total_as_number: params.flag("rest_total_hits_as_int")?.unwrap_or(false) })
    }
}

struct Writer(Vec<u8>);

impl Writer {
    fn raw(&mut self, json: impl AsRef<[u8]>) -> &mut Writer {
        self.0.extend_from_slice(json.as_ref());
        self
    }

    fn value(&mut self, value: &impl Serialize) -> &mut Writer {
        serde_json::to_writer(&mut self.0, value).expect("a response has only text for keys");
        self
    }

    fn array<T>(&mut self, items: &[T], write: impl Fn(&mut Writer, &T)) -> &mut Writer {
        self.raw("[");
        for (index, item) in items.iter().enumerate() {
            write(self.raw(if index == 0 { "" } else { "," }), item);
        }
        self.raw("]")
    }
}

pub(super) fn hits(response: &SearchResponse, style: Style) -> Reply {
    let sources = response.hits.iter().filter_map(|hit| hit.document.source.as_ref());
    let size =
        sources.map(|source| source.len()).sum::<usize>() + (response.hits.len() + 2) * HIT_BYTES;
    let mut json = Writer(Vec::with_capacity(size));
    json.raw("{");
    if let Some(id) = &response.scroll_id {
        json.raw(r#""_scroll_id":"#).value(&id.to_string()).raw(",");
    }
    json.raw(r#""took":"#).value(&response.took.as_millis());
    json.raw(r#","timed_out":false,"_shards":"#)
        .value(&ShardsJson::new(response))
        .raw(r#","hits":{"#);
    match (response.total, style.total_as_number) {
        (None, false) => &mut json,
        (None, true) => json.raw(r#""total":-1,"#),
        (Some(total), true) => json.raw(r#""total":"#).value(&total.value()).raw(","),
        (Some(total), false) => {
            let relation = if let Total::Exactly(_) = total { "eq" } else { "gte" };
            json.raw(r#""total":{"value":"#)
                .value(&total.value())
                .raw(r#","relation":"#)
                .value(&relation)
                .raw("},")
        }
    };
    // Elasticsearch's answer for no shards at all differs in this one place.
    let max_score = if response.shard_count == 0 { Some(0.0) } else { response.max_score };
    json.raw(r#""max_score":"#).value(&max_score);
    json.raw(r#","hits":"#).array(&response.hits, write_hit).raw("}}");
    Reply::raw_json(json.0)
}

fn write_hit(json: &mut Writer, Hit { index, score, sort, document }: &Hit) {
    json.raw(r#"{"_index":"#).value(index).raw(r#","_id":"#).value(&document.id);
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
    if let Some(source) = &document.source {
        json.raw(r#","_source":"#).raw(source);
    }
    if let Some(fields) = &document.fields {
        json.raw(r#","fields":"#).raw(fields);
    }
    if !sort.is_empty() {
        json.raw(r#","sort":"#).array(sort, write_sort_value);
    }
    json.raw("}");
}

fn write_sort_value(json: &mut Writer, value: &SortValue) {
    let infinity = |is_positive| if is_positive { "Infinity" } else { "-Infinity" };
    match value {
        SortValue::Integer(number) => json.value(number),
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

pub(super) fn count(response: &SearchResponse) -> Reply {
    Reply::json(
        &json!({"count": response.total.map(Total::value), "_shards": ShardsJson::new(response)}),
    )
}

/// The status is that of the failures. A server's error outranks a client's.
pub(super) fn failure(SearchFailure { phase, is_partial, failures }: &SearchFailure) -> Reply {
    let status = failures.iter().map(|failure| failure.error.status()).max().unwrap_or(503);
    let causes: Vec<_> = distinct(failures).map(|failure| ErrorJson::new(&failure.error)).collect();
    let error = json!({
        "root_cause": causes,
        "type": "search_phase_execution_exception",
        "reason": if *is_partial { "Partial shards failure" } else { "all shards failed" },
        "phase": phase,
        "grouped": true,
        "failed_shards": distinct(failures).map(FailureJson::new).collect::<Vec<_>>(),
        "caused_by": causes.first(),
    });
    Reply::failure(status, &json!({"error": error, "status": status}))
}

/// One of the shards of an index that failed in the same way stands for them all.
fn distinct(failures: &[ShardFailure]) -> impl Iterator<Item = &ShardFailure> {
    let mut seen = BTreeSet::new();
    failures.iter().filter(move |failure| {
        seen.insert((&failure.index, failure.error.reason(), failure.error.shard()))
    })
}

#[derive(Serialize)]
struct ShardsJson<'a> {
    total: usize,
    successful: usize,
    skipped: usize,
    failed: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failures: Vec<FailureJson<'a>>,
}

impl<'a> ShardsJson<'a> {
    fn new(SearchResponse { shard_count, failures, .. }: &'a SearchResponse) -> ShardsJson<'a> {
        ShardsJson {
            total: *shard_count,
            successful: shard_count - failures.len(),
            skipped: 0,
            failed: failures.len(),
            failures: distinct(failures).map(FailureJson::new).collect(),
        }
    }
}

#[derive(Serialize)]
struct FailureJson<'a> {
    shard: u32,
    index: &'a str,
    node: Option<&'a NodeId>,
    reason: ErrorJson<'a>,
}

impl<'a> FailureJson<'a> {
    fn new(ShardFailure { index, shard, node, error }: &'a ShardFailure) -> FailureJson<'a> {
        FailureJson { shard: *shard, index, node: node.as_ref(), reason: ErrorJson::new(error) }
    }
}
