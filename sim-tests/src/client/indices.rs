//! Requests about whole indices.
//!
//! Those that change the cluster state are repeated until they get a definite answer, and a story
//! makes one at a time. So the client always knows what the state must be.

use std::time::Duration;

use serde_json::{Value, json};

use super::Client;
use crate::cluster::{Machine, Request, Response};
use crate::harness::trace;
use crate::model::{NOTE, PARTS, SCRATCH, Span};

const DURABILITY: &str = "index.translog.durability";

impl Client<'_> {
    /// `settings` are flat, with strings for values, as a node reports them.
    pub async fn create_index(&self, index: &'static str, settings: Value) {
        let mappings = json!({"properties": {
            "token": {"type": "long"},
            "n": {"type": "integer", "fields": {"date": {"type": "date", "format": "epoch_millis"}}},
            "title": {"type": "text"},
            "tags": {"type": "keyword"},
            NOTE: {"type": "text", "analyzer": "english"},
            PARTS: {"type": "nested", "properties": {
                "kind": {"type": "keyword"},
                "size": {"type": "long"},
            }},
        }});
        let body = json!({"settings": settings, "mappings": mappings});
        self.begin_async_period(index, &settings);
        let (_, response) =
            self.insist(index, Request::new("PUT", format!("/{index}")).body(body)).await;
        let existed = response.error_type() == "resource_already_exists_exception";
        assert!(response.status == 200 || existed, "{response:?}");
        if settings["index.number_of_shards"] == "1" {
            self.history.borrow_mut().single_shard.insert(index);
        }
        // A write may have created the scratch index first, with other settings.
        let settings = if existed && index == SCRATCH { json!({}) } else { settings };
        self.indices.borrow_mut().entry(index).or_insert(settings);
    }

    pub async fn delete_scratch_index(&self) {
        let existed = self.indices.borrow_mut().remove(SCRATCH).is_some();
        let (attempts, response) =
            self.insist(SCRATCH, Request::new("DELETE", format!("/{SCRATCH}"))).await;
        let (last, unanswered) = attempts.split_last().expect("there was an attempt");
        let was_missing = response.status == 404 && (!existed || !unanswered.is_empty());
        assert!(response.status == 200 || was_missing, "META: {response:?}");
        trace::count("index: deleted");
        let deletions = &mut self.history.borrow_mut().deletions;
        deletions.extend(unanswered.iter().map(|span| (Span { end: last.end, ..*span }, false)));
        // If the index was missing, its documents were gone at that moment all the same.
        deletions.push((*last, true));
    }

    pub async fn close_scratch_index(&self, duration: Duration) {
        let ask_to = async |verb| {
            let request = Request::new("POST", format!("/{SCRATCH}/{verb}"));
            let (_, response) = self.insist(SCRATCH, request).await;
            let may_be_missing = !self.indices.borrow().contains_key(SCRATCH);
            let is_missing = response.status == 404 && may_be_missing;
            assert!(response.status == 200 || is_missing, "META: {response:?}");
            !is_missing
        };
        if ask_to("_close").await {
            trace::count("index: closed");
        }
        tokio::time::sleep(duration).await;
        ask_to("_open").await;
    }

    /// For the end of a story: nothing more can be said of the index.
    pub async fn discard_index(&self, index: &str) {
        let request = Request::new("DELETE", format!("/{index}?ignore_unavailable=true"));
        assert_eq!(self.insist(index, request).await.1.status, 200);
    }

    /// As a `long`, which is what a document's number would make it.
    pub async fn add_field(&self, index: &'static str, name: &str) {
        let mapping = json!({"properties": {name: {"type": "long"}}});
        let request = Request::new("PUT", format!("/{index}/_mapping")).body(mapping);
        let (_, response) = self.insist(index, request).await;
        assert_eq!(response.status, 200, "META: {response:?}");
        self.added_fields.borrow_mut().push((index, name.to_owned()));
    }

    pub async fn change_setting(&self, index: &'static str, name: &str, value: &str) {
        let settings = json!({name: value});
        self.begin_async_period(index, &settings);
        let request = Request::new("PUT", format!("/{index}/_settings")).body(settings);
        let (_, response) = self.insist(index, request).await;
        assert_eq!(response.status, 200, "META: {response:?}");
        self.indices.borrow_mut().get_mut(index).expect("it was created")[name] = json!(value);
        if (name, value) == (DURABILITY, "request") {
            let periods = &mut self.history.borrow_mut().async_periods;
            for (period, _) in periods.iter_mut().filter(|period| period.1 == index) {
                period.end = period.end.min(trace::now());
            }
        }
    }

    /// Allocation may refuse, as it does when the layout has changed meanwhile.
    pub async fn move_shard(
        &self,
        index: &str,
        shard: usize,
        from: &Machine,
        to: &Machine,
    ) -> bool {
        let command =
            json!({"index": index, "shard": shard, "from_node": from.name, "to_node": to.name});
        let body = json!({"commands": [{"move": command}]});
        let (_, response) =
            self.insist(index, Request::new("POST", "/_cluster/reroute").body(body)).await;
        response.status == 200
    }

    /// `null` resets it.
    pub async fn change_cluster_setting(&self, name: &str, value: Value) {
        let body = json!({"persistent": {name: value}});
        let (_, response) =
            self.insist("", Request::new("PUT", "/_cluster/settings").body(body)).await;
        assert_eq!(response.status, 200, "META: {response:?}");
    }

    /// Makes a change that has no effect, but that every node must store. It may fail.
    pub async fn touch_the_cluster_state(&self) {
        let nobody = format!("nobody-{}", trace::now().as_nanos());
        let body = json!({"persistent": {"cluster.routing.allocation.exclude._id": nobody}});
        _ = self.send(&Request::new("PUT", "/_cluster/settings?timeout=1s").body(body)).await;
    }

    fn begin_async_period(&self, index: &'static str, settings: &Value) {
        if settings[DURABILITY] == "async" {
            self.history.borrow_mut().async_periods.push((Span::open(), index));
        }
    }

    /// Returns the span of each attempt, and the answer to the last.
    pub(super) async fn insist(&self, index: &str, request: Request) -> (Vec<Span>, Response) {
        let mut attempts = Vec::new();
        loop {
            let (span, response) = self.send(&request).await;
            attempts.push(span);
            match response {
                Ok(response) if response.is_failure() || response.body["acknowledged"] == false => {
                    self.note_failure(span, index, &response.body);
                }
                Ok(response) => return (attempts, response),
                Err(_) => {}
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    /// Returns whether it succeeded on all shards.
    pub async fn refresh(&self, index: &'static str) -> bool {
        let span = self.broadcast(index, "_refresh").await;
        self.history.borrow_mut().refreshes.extend(span.map(|span| (span, index)));
        span.is_some()
    }

    pub async fn flush(&self, index: &'static str) {
        if let Some(span) = self.broadcast(index, "_flush").await {
            self.history.borrow_mut().flushes.push((span, index));
        }
    }

    pub async fn force_merge(&self, index: &'static str, parameters: &str) {
        self.broadcast(index, &format!("_forcemerge?{parameters}")).await;
    }

    /// `None` unless it succeeded on all shards.
    pub(super) async fn broadcast(&self, index: &str, endpoint: &str) -> Option<Span> {
        let request = Request::new("POST", format!("/{index}/{endpoint}"));
        let (span, response) = self.ask(index, request).await?;
        self.reached_all_shards(span, index, &response).then_some(span)
    }
}
