//! The JSON of a search's answer, and of its failure.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

use super::clusters::clusters_json;
pub(super) use super::hits::{write_hit_members, write_hits};
use super::{aggregations, suggest};
use crate::action::search::{HeldKind, SearchFailure, SearchResponse, ShardCounts, ShardFailure};
use crate::error::Result;
use crate::rest::{ErrorJson, Params, Reply};
use crate::search::{Hits, Total};
use crate::transport::NodeId;

/// Roughly what an answer takes besides its hits.
const FRAME_BYTES: usize = 320;

#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    /// `hits.total` as it was before Elasticsearch 7.
    pub total_as_number: bool,
    /// The names of aggregations and suggestions start with their types.
    pub typed_keys: bool,
    pub scores_named_queries: bool,
}

impl Style {
    pub fn take(params: &mut Params) -> Result<Style> {
        let mut flag = |name| params.flag(name).map(Option::unwrap_or_default);
        Ok(Style {
            total_as_number: flag("rest_total_hits_as_int")?,
            typed_keys: flag("typed_keys")?,
            scores_named_queries: flag("include_named_queries_score")?,
        })
    }
}

#[derive(Default)]
pub(super) struct Writer(Vec<u8>);

impl Writer {
    pub fn raw(&mut self, json: impl AsRef<[u8]>) -> &mut Writer {
        self.0.extend_from_slice(json.as_ref());
        self
    }

    pub fn value(&mut self, value: &impl Serialize) -> &mut Writer {
        serde_json::to_writer(&mut self.0, value).expect("a response has only text for keys");
        self
    }

    pub fn array<T>(&mut self, items: &[T], write: impl Fn(&mut Writer, &T)) -> &mut Writer {
        self.raw("[");
        for (index, item) in items.iter().enumerate() {
            write(self.raw(if index == 0 { "" } else { "," }), item);
        }
        self.raw("]")
    }

    pub fn object<T>(
        &mut self,
        members: &[(String, T)],
        write: impl for<'w> Fn(&'w mut Writer, &T) -> &'w mut Writer,
    ) -> &mut Writer {
        self.raw("{");
        for (index, (name, value)) in members.iter().enumerate() {
            write(self.raw(if index == 0 { "" } else { "," }).value(name).raw(":"), value);
        }
        self.raw("}")
    }

    pub fn into_reply(self) -> Reply {
        Reply::raw_json(self.0)
    }
}

pub(super) fn search(response: &SearchResponse, style: Style) -> Reply {
    let mut json = Writer(Vec::with_capacity(response.hits.bytes() + FRAME_BYTES));
    write_members(json.raw("{"), response, style).raw("}");
    json.into_reply()
}

pub(super) fn write_members<'w>(
    json: &'w mut Writer,
    response: &SearchResponse,
    style: Style,
) -> &'w mut Writer {
    if let Some(id) = &response.held {
        let key = if id.kind == HeldKind::Scroll { "_scroll_id" } else { "pit_id" };
        json.value(&key).raw(":").value(&id.to_string()).raw(",");
    }
    json.raw(r#""took":"#).value(&response.took.as_millis());
    json.raw(r#","timed_out":"#).value(&response.timed_out);
    if let Some(terminated_early) = response.terminated_early {
        json.raw(r#","terminated_early":"#).value(&terminated_early);
    }
    if response.reduce_phases > 1 {
        json.raw(r#","num_reduce_phases":"#).value(&response.reduce_phases);
    }
    json.raw(r#","_shards":"#).value(&ShardsJson::new(&response.shards));
    if let Some(clusters) = clusters_json(response) {
        json.raw(r#","_clusters":"#).value(&clusters);
    }
    json.raw(r#","hits":"#);
    if response.shards.total == 0 {
        // Elasticsearch's answer for no shards at all has a score, and nothing after its hits.
        write_hits(json, &Hits { max_score: Some(0.0), ..response.hits.clone() }, style);
        return json;
    }
    write_hits(json, &response.hits, style);
    if let Some(reports) = &response.aggregations {
        aggregations::write(json.raw(r#","aggregations":"#), reports, style);
    }
    if let Some(suggestions) = &response.suggestions {
        suggest::write(json.raw(r#","suggest":"#), suggestions, style);
    }
    json
}

pub(super) fn count(response: &SearchResponse) -> Reply {
    let mut answer = json!({"count": response.hits.total.map(Total::value)});
    if let Some(terminated_early) = response.terminated_early {
        answer["terminated_early"] = terminated_early.into();
    }
    answer["_shards"] = json!(ShardsJson::new(&response.shards));
    if let Some(clusters) = clusters_json(response) {
        answer["_clusters"] = clusters;
    }
    Reply::json(&answer)
}

pub(in crate::rest) fn failure(failure: &SearchFailure) -> Reply {
    let (status, body) = failure_json(failure);
    Reply::failure(status, &body)
}

/// The status is that of the failures. A server's error outranks a client's.
pub(in crate::rest) fn failure_json(
    SearchFailure { phase, is_partial, failures }: &SearchFailure,
) -> (u16, Value) {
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
    (status, json!({"error": error, "status": status}))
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
    fn new(ShardCounts { total, skipped, failures }: &'a ShardCounts) -> ShardsJson<'a> {
        ShardsJson {
            total: *total,
            successful: total - failures.len(),
            skipped: *skipped,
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
