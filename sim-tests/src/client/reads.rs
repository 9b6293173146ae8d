//! Gets, searches and scrolls.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Client, list, number, source, stamp, text};
use crate::cluster::{Request, Response};
use crate::dice;
use crate::harness::trace;
use crate::model::{Found, Query, SCRATCH, Search, Source, Span};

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

    fn note_document(&self, span: Span, index: &'static str, id: &str, document: &Value) {
        assert!(document["_id"] == id && document["found"].is_boolean(), "HONEST: {document}");
        let found = (document["found"] == true).then(|| Found {
            source: source(document),
            version: number(&document["_version"]),
            stamp: stamp(document),
        });
        self.history.borrow_mut().got(span, index, id.to_owned(), found);
    }

    /// All that matches, or `None` if a shard failed.
    pub async fn search(&self, index: &'static str, query: Query) -> Option<Hits> {
        let body = json!({"query": query.to_json(), "size": 10_000});
        let allows_partial = !dice::one_in(4);
        let path = format!("/{index}/_search?allow_partial_search_results={allows_partial}");
        let (span, response) = self.ask(index, Request::new("POST", path).body(body)).await?;
        let mut hits = Hits::new();
        let complete = self.collect_hits(span, index, &response, &mut hits);
        assert!(complete || allows_partial, "HONEST: partial results were forbidden: {response:?}");
        if complete {
            assert_eq!(response.body["hits"]["total"]["value"], hits.len(), "HONEST: {response:?}");
            trace::count(if hits.is_empty() { "search: no hits" } else { "search: hits" });
        }
        let search = Search { index, query, hits: hits.clone(), complete };
        self.history.borrow_mut().searched(span, search);
        complete.then_some(hits)
    }

    /// However slowly the pages are read, together they must show the moment of the first.
    pub async fn scroll(&self, index: &'static str, query: Query) {
        let sort = dice::pick(&["_doc", "_score"]);
        let body = json!({"query": query.to_json(), "size": dice::between(2..=12), "sort": [sort]});
        let request = Request::new("POST", format!("/{index}/_search?scroll=5m")).body(body);
        trace::count("scroll: begun");
        let Some((span, mut page)) = self.ask(index, request).await else {
            return;
        };
        let total = page.body["hits"]["total"]["value"].clone();
        let mut hits = Hits::new();
        let mut complete = self.collect_hits(span, index, &page, &mut hits);
        while complete && !list(&page.body["hits"]["hits"]).is_empty() {
            tokio::time::sleep(dice::millis(0..=100)).await;
            let body = json!({"scroll": "5m", "scroll_id": page.body["_scroll_id"]});
            let (next, response) =
                self.send(&Request::new("POST", "/_search/scroll").body(body)).await;
            let so_far = Span { end: next.end, ..span };
            match response {
                Ok(response) if !self.failed(so_far, index, &response) => {
                    page = response;
                    complete = self.collect_hits(so_far, index, &page, &mut hits);
                }
                _ => complete = false,
            }
        }
        if complete {
            assert_eq!(total, hits.len(), "HONEST: a scroll of [{index}] returned {hits:?}");
            trace::count("search: scrolled to the end");
            let body = json!({"scroll_id": page.body["_scroll_id"]});
            let cleared = self.ask(index, Request::new("DELETE", "/_search/scroll").body(body));
            cleared.await.inspect(|_| trace::count("scroll: cleared"));
        }
        self.history.borrow_mut().searched(span, Search { index, query, hits, complete });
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
        for hit in list(&response.body["hits"]["hits"]) {
            let twin = hits.insert(text(&hit["_id"]).to_owned(), source(hit));
            assert!(twin.is_none(), "UNIQUE: {hit} is also {twin:?}");
        }
        complete
    }
}
