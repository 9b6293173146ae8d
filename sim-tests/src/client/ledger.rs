//! Requests about the ledger: an alias that rolls over, or a data stream.
//!
//! A template and a pipeline shape each of its indices. With an alias there is also a *view*: a
//! filtered alias of the first index, which is swapped between the even and the odd entries.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::reads::EVERYTHING;
use super::{Client, list, number, text};
use crate::cluster::{Request, Response};
use crate::dice;
use crate::harness::trace;
use crate::model::{Entry, KINDS, Ledger, Span};

pub const LEDGER: &str = "ledger";
pub const COPIES: &str = "copies";
const FIRST_INDEX: &str = "ledger-000001";
const VIEW: &str = "view";
const ANNOTATE: &str =
    "if (ctx._source.notes == null) ctx._source.notes = []; ctx._source.notes.add(params.note)";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LedgerSetup {
    pub is_stream: bool,
    pub settings: Value,
}

impl Client<'_> {
    pub async fn create_ledger(&self, LedgerSetup { is_stream, settings }: &LedgerSetup) {
        let put = async |path: &str, body: String| {
            let (_, response) = self.insist(LEDGER, Request::new("PUT", path).body(body)).await;
            let existed = response.error_type() == "resource_already_exists_exception";
            assert!(response.status == 200 || existed, "META: {path}: {response:?}");
        };
        let classify = format!("ctx.kind = ctx.token % {KINDS}; ctx.parity = ctx.token % 2");
        let pipeline = json!({"processors": [
            {"script": {"source": classify}},
            {"set": {"field": "@timestamp", "value": "{{_ingest.timestamp}}", "override": false}},
        ]});
        put("/_ingest/pipeline/classify", pipeline.to_string()).await;
        let long = json!({"type": "long"});
        let mappings = json!({"dynamic": false, "properties": {"kind": long, "parity": long}});
        let shape = json!({"settings": settings, "mappings": mappings});
        put(&format!("/{COPIES}"), shape.to_string()).await;
        put("/_component_template/shape", json!({"template": shape}).to_string()).await;
        let template = json!({
            "index_patterns": "ledger*",
            "composed_of": ["shape"],
            "template": {"settings": {"default_pipeline": "classify"}},
            "data_stream": is_stream.then(|| json!({})),
        });
        put("/_index_template/ledger", template.to_string()).await;
        if *is_stream {
            put(&format!("/_data_stream/{LEDGER}"), String::new()).await;
        } else {
            let aliases = json!({LEDGER: {"is_write_index": true}, VIEW: {"filter": {"term": {"parity": 0}}}});
            put(&format!("/{FIRST_INDEX}"), json!({"aliases": aliases}).to_string()).await;
        }
    }

    pub async fn append(&self) {
        let token = self.new_source().token().expect("a new source has one");
        let request =
            Request::new("PUT", format!("/{LEDGER}/_create/{token}")).body(json!({"token": token}));
        let start = trace::now();
        let generation = self.ask(LEDGER, request).await.map(|(_, Response { status, body })| {
            assert_eq!(status, 201, "ONCE: the new entry {token} is answered with {body}");
            self.entry_places.borrow_mut().push((token, text(&body["_index"]).to_owned()));
            generation(&body["_index"])
        });
        self.ledger.borrow_mut().appends.insert(token, (Span::since(start), generation));
    }

    /// Changes an entry, perhaps between a task's reading and writing it.
    pub async fn annotate(&self) {
        let places = self.entry_places.borrow().clone();
        let Some((token, index)) = places.get(dice::below(places.len().max(1))) else { return };
        let note = self.new_source().token().expect("a new source has one");
        let body = json!({"script": {"source": ANNOTATE, "params": {"note": note}}});
        let request = Request::new("POST", format!("/{index}/_update/{token}")).body(body);
        match self.ask(LEDGER, request).await.map(|(_, response)| response) {
            Some(Response { status: 200, .. }) => {
                self.ledger.borrow_mut().notes.push((*token, note))
            }
            Some(Response { status: 404, .. }) if Ledger::may_be_deleted(*token) => {}
            Some(response) => panic!("ACKED: the entry {token} can't be changed: {response:?}"),
            None => {}
        }
    }

    pub async fn roll_over(&self, max_docs: Option<usize>) {
        let body = max_docs.map(|count| json!({"conditions": {"max_docs": count}}).to_string());
        let request =
            Request::new("POST", format!("/{LEDGER}/_rollover")).body(body.unwrap_or_default());
        let Some((span, response)) = self.ask(LEDGER, request).await else { return };
        // An earlier attempt that got no answer may come first.
        if response.error_type() == "resource_already_exists_exception" {
            return self.note_failure(span, LEDGER, &response.body);
        }
        assert_eq!(response.status, 200, "META: {response:?}");
        let [old, new] = ["old_index", "new_index"].map(|name| generation(&response.body[name]));
        assert_eq!(new, old + 1, "META: {response:?}");
        if response.body["acknowledged"] == true {
            let rollovers = &mut self.ledger.borrow_mut().rollovers;
            assert!(
                rollovers.iter().all(|(_, earlier)| *earlier < new),
                "META: generation {new} began twice"
            );
            rollovers.push((span, new));
            trace::count("ledger: rolled over");
        }
    }

    /// In two steps, between which nobody may find the view missing.
    pub async fn swap_view(&self, parity: usize) {
        let body = json!({"actions": [
            {"remove": {"index": FIRST_INDEX, "alias": VIEW}},
            {"add": {"index": FIRST_INDEX, "alias": VIEW, "filter": {"term": {"parity": parity}}}},
        ]});
        let (_, response) = self.insist(LEDGER, Request::new("POST", "/_aliases").body(body)).await;
        assert_eq!(response.status, 200, "META: {response:?}");
        self.view_parity.set(parity);
        trace::count("ledger: view swapped");
    }

    pub async fn look_through_view(&self) {
        let entries = self.entries(VIEW).await.unwrap_or_default();
        let sides =
            BTreeSet::from_iter(entries.iter().map(|entry| (entry.generation, entry.token % 2)));
        assert!(sides.len() <= 1, "HONEST: the view shows {entries:?}");
    }

    /// For a cluster at rest.
    pub async fn audit_ledger(&self, setup: &LedgerSetup) {
        self.wait_for_tasks().await;
        let read = async |name| loop {
            if self.broadcast(name, "_refresh").await.is_some()
                && let Some(entries) = self.entries(name).await
            {
                break entries;
            }
            // This ends the run if a shard failed without an excuse.
            self.check();
        };
        let (entries, copies) = (read(LEDGER).await, read(COPIES).await);
        let copies = copies.iter().map(|entry| entry.token).collect();
        if let Err(violation) =
            self.ledger.borrow().check(&entries, &copies, &self.cluster.outages())
        {
            panic!("{violation}");
        }
        if !setup.is_stream {
            let is_shown =
                |entry: &&Entry| entry.generation == 1 && entry.token % 2 == self.view_parity.get();
            let (shown, expected) =
                (read(VIEW).await, Vec::from_iter(entries.iter().filter(is_shown).cloned()));
            assert_eq!(shown, expected, "META: the view is not as it was last set");
        }
    }

    /// For the end of a story.
    pub async fn discard_ledger(&self) {
        self.insist(LEDGER, Request::new("DELETE", format!("/_data_stream/{LEDGER}"))).await;
        let listing = self.expect_ok(Request::new("GET", "/ledger-*/_settings")).await;
        let names = listing.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        for name in names.chain([COPIES, ".tasks"]) {
            self.discard_index(name).await;
        }
    }

    /// By token. `None` if a shard failed.
    async fn entries(&self, name: &str) -> Option<Vec<Entry>> {
        let request = Request::new("GET", format!("/{name}/_search?size={EVERYTHING}"));
        let (span, response) = self.ask(name, request).await?;
        let is_complete = self.reached_all_shards(span, name, &response);
        let mut entries = Vec::from_iter(list(&response.body["hits"]["hits"]).iter().map(entry));
        entries.sort_by_key(|entry| entry.token);
        is_complete.then_some(entries)
    }
}

fn entry(hit: &Value) -> Entry {
    let (source, token) = (&hit["_source"], number(&hit["_source"]["token"]) as usize);
    assert_eq!(source["kind"], token % KINDS, "META: {hit} has missed the pipeline");
    assert_eq!(hit["_id"], token.to_string(), "UNIQUE: {hit} has another entry's id");
    let numbers = |name| {
        source.get(name).map_or(&[][..], list).iter().map(|it| number(it) as usize).collect()
    };
    Entry {
        token,
        generation: generation(&hit["_index"]),
        marks: numbers("marks"),
        notes: numbers("notes"),
    }
}

/// 0 for an index that is not of the ledger.
fn generation(index: &Value) -> u64 {
    text(index).rsplit('-').next().and_then(|digits| digits.parse().ok()).unwrap_or(0)
}
