//! Gets and plain searches.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Client, list, number, source, stamp, text};
use crate::cluster::{Request, Response};
use crate::dice;
use crate::harness::trace;
use crate::model::{Found, Query, SCRATCH, Search, Source, Span};

/// A size that leaves no document out.
pub const EVERYTHING: usize = 10_000;

pub type Hits = BTreeMap<String, Source>;

impl Client<'_> {
    pub async fn get(&self, index: &'static str, id: &str) {
        let request = Request::new("GET", format!("/{index}/_doc/{id}"));
        if let Some((span, response)) = self.ask(index, request).await {
            self.note_document(span, index, id, &response.body);
        }
    }

    pub async fn multi_get(&self, index: &'static str, ids: &[String]) {
        let request = Request::new("POST", format!("/{index}/_mget")).body(json!({"ids": ids}));
        let Some((span, response)) = self.ask(index, request).await else {
            return;
        };
        let documents = list(&response.body["docs"]);
        assert_eq!(documents.len(), ids.len(), "HONEST: {}", response.body);
        for (id, document) in ids.iter().zip(documents) {
            match document.get("error") {
                Some(error) => self.note_failure(span, index, error),
                None => self.note_document(span, index, id, document),
            }
        }
    }

    pub(super) fn note_document(
        &self,
        span: Span,
        index: &'static str,
        id: &str,
        document: &Value,
    ) {
        assert!(document["_id"] == id && document["found"].is_boolean(), "HONEST: {document}");
        let found = (document["found"] == true).then(|| Found {
            source: source(document),
            version: number(&document["_version"]),
            stamp: stamp(document),
        });
        self.history.borrow_mut().got(span, index, id.to_owned(), found);
    }

    /// From now on, some searches go the way that they would to another cluster.
    pub async fn add_mirror(&self) {
        let seeds = self.cluster.machines.iter().map(|it| format!("{}:9300", it.address.ip()));
        self.change_cluster_setting("cluster.remote.mirror.seeds", seeds.collect()).await;
        self.has_mirror.set(true);
    }

    /// All that matches, or `None` if a shard failed.
    pub async fn search(&self, index: &'static str, query: Query) -> Option<Hits> {
        let body = json!({"query": query.to_json(), "size": EVERYTHING});
        let allows_partial = !dice::one_in(4);
        let is_remote = self.has_mirror.get() && dice::one_in(2);
        let target = if is_remote { format!("mirror:{index}") } else { index.to_owned() };
        let path =
            format!("/{target}/_search?allow_partial_search_results={allows_partial}&{}", tuning());
        let (span, response) = self.ask(index, Request::new("POST", path).body(body)).await?;
        let mut hits = Hits::new();
        let complete = self.collect_hits(span, index, &response, &mut hits);
        let named = list(&response.body["hits"]["hits"]).iter().all(|hit| hit["_index"] == target);
        assert!(named, "HONEST: a hit is not of [{target}]: {response:?}");
        if is_remote {
            trace::count("search: in a remote cluster");
        }
        assert!(complete || allows_partial, "HONEST: partial results were forbidden: {response:?}");
        if complete {
            assert_eq!(response.body["hits"]["total"]["value"], hits.len(), "HONEST: {response:?}");
            trace::count(if hits.is_empty() { "search: no hits" } else { "search: hits" });
        }
        let search = Search { index, query, hits: hits.clone(), complete };
        self.history.borrow_mut().searched(span, search);
        complete.then_some(hits)
    }

    /// Returns whether the response claims to be complete.
    pub(super) fn collect_hits(
        &self,
        span: Span,
        index: &str,
        response: &Response,
        hits: &mut Hits,
    ) -> bool {
        let complete = self.reached_all_shards(span, index, response);
        let shards = &response.body["_shards"];
        assert_eq!(complete, shards["successful"] == shards["total"], "HONEST: {shards}");
        if let Some(settings) = self.indices.borrow().get(index).filter(|_| index != SCRATCH) {
            let count = settings["index.number_of_shards"].as_str().unwrap_or("1");
            assert_eq!(shards["total"].to_string(), count, "HONEST: {shards} of [{index}]");
        }
        if !complete {
            trace::count("search: a shard failed");
        }
        add_hits(&response.body, hits);
        complete
    }
}

pub fn add_hits(page: &Value, hits: &mut Hits) {
    for hit in list(&page["hits"]["hits"]) {
        let twin = hits.insert(text(&hit["_id"]).to_owned(), source(hit));
        assert!(twin.is_none(), "UNIQUE: {hit} is also {twin:?}");
    }
}

/// Parameters that change how a search is carried out, and not what it finds.
pub fn tuning() -> String {
    let choices = [
        ("search_type=dfs_query_then_fetch", 8),
        ("pre_filter_shard_size=1", 4),
        ("batched_reduce_size=2", 2),
        ("max_concurrent_shard_requests=1", 8),
        ("request_cache=true", 3),
    ];
    let chosen = choices.into_iter().filter(|(_, odds)| dice::one_in(*odds));
    Vec::from_iter(chosen.map(|(parameter, _)| parameter)).join("&")
}
