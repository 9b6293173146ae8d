//! Reads everything back from a cluster at rest.
//!
//! The model has to explain what the audit finds. And since nothing changes meanwhile, counts,
//! sorted pages and settings each have exactly one right answer.

use serde_json::{Value, json};

use super::reads::Hits;
use super::{Client, is_due_to_a_dropped_connection, list, text};
use crate::cluster::Request;
use crate::dice;
use crate::harness::trace;
use crate::model::{CONTESTED, Query, SCRATCH, SETTLE};

impl Client<'_> {
    /// Ends all faults first. No other request may be in flight.
    pub async fn audit(&self) {
        self.cluster.recover().await;
        tokio::time::sleep(SETTLE).await;
        let indices = self.indices.borrow().clone();
        for (index, settings) in &indices {
            let documents = loop {
                if let Some(documents) = self.read_everything(index).await {
                    break documents;
                }
                // This ends the run if a shard failed without an excuse.
                self.check();
            };
            self.check_metadata(index, settings, &documents).await;
            self.check_copies(index, &documents).await;
            for _ in 0..3 {
                self.check_query(index, Query::random(), &documents).await;
            }
        }
        if !indices.contains_key(SCRATCH) {
            self.read_everything(SCRATCH).await;
        }
        self.audit_snapshots().await;
        self.audit_keys().await;
        self.check();
    }

    /// Reads every document of an index by search and by id. `None` if a shard failed.
    pub async fn read_everything(&self, index: &'static str) -> Option<Hits> {
        let is_refreshed = self.refresh(index).await;
        let documents = self.search(index, Query::All).await;
        let ids: Vec<String> = self.history.borrow().ids(index).into_iter().cloned().collect();
        if !ids.is_empty() {
            self.multi_get(index, &ids).await;
        }
        documents.filter(|_| is_refreshed)
    }

    /// The body of a response that must be a success.
    pub async fn expect_ok(&self, request: Request) -> Value {
        loop {
            let start = trace::now();
            match self.entry().send(&request).await {
                Ok(response) if is_due_to_a_dropped_connection(start, &response.body) => {}
                Ok(response) if response.status == 200 => return response.body,
                failure => panic!("LIVE: {request}: {failure:?}"),
            }
        }
    }

    async fn check_metadata(&self, index: &str, settings: &Value, documents: &Hits) {
        let request = Request::new("GET", format!("/{index}?flat_settings=true"));
        let described = &self.expect_ok(request).await[index];
        for (name, value) in settings.as_object().expect("settings are an object") {
            assert_eq!(&described["settings"][name], value, "META: [{name}] of [{index}]");
        }
        if index != SCRATCH && self.history.borrow().has_refusal(index) {
            let contested = &described["mappings"]["properties"][CONTESTED]["type"];
            assert_eq!(contested, "long", "META: [{index}] has refused a word for [{CONTESTED}]");
        }
        let added = self.added_fields.borrow();
        let added = added.iter().filter(|(of, _)| *of == index).map(|(_, name)| name);
        let written = documents.values().flat_map(|source| source.0.keys());
        // An empty array maps nothing.
        for name in added.chain(written).filter(|name| *name != "tags") {
            let mapped = described["mappings"]["properties"].get(name).is_some();
            assert!(mapped, "META: the mapping of [{index}] has lost [{name}]");
        }
    }

    pub(super) async fn check_query(&self, index: &str, query: Query, documents: &Hits) {
        let mut expected: Vec<_> =
            documents.iter().filter(|(id, it)| query.matches(id, it)).collect();
        let query = query.to_json();
        let count = Request::new("POST", format!("/{index}/_count")).body(json!({"query": query}));
        assert_eq!(
            self.expect_ok(count).await["count"],
            expected.len(),
            "HONEST: count of {query}"
        );

        let (order, sign) = dice::pick(&[("asc", 1), ("desc", -1)]);
        expected.sort_by_key(|(_, source)| {
            (source.number("n").map_or(i64::MAX, |n| sign * n as i64), source.token())
        });
        let (from, size) = (dice::between(0..=4), dice::between(1..=8));
        let expected: Vec<_> = expected.iter().skip(from).take(size).map(|(id, _)| *id).collect();
        let body = json!({"query": query, "from": from, "size": size, "sort": [
            {"n": {"order": order, "unmapped_type": "long"}},
            {"token": {"order": "asc", "unmapped_type": "long"}},
        ]});
        let page =
            self.expect_ok(Request::new("POST", format!("/{index}/_search")).body(&body)).await;
        let found: Vec<_> =
            list(&page["hits"]["hits"]).iter().map(|hit| text(&hit["_id"])).collect();
        assert_eq!(found, expected, "HONEST: in [{index}], {body}");
    }
}
