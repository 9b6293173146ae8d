//! Speaks the REST API, and notes every request and answer for the model to check.
//!
//! A [`Client`] may have many requests in flight, so one of them serves all the users of a story.

mod audit;
mod by_query;
mod collapse;
mod copies;
mod indices;
mod keys;
mod ledger;
mod paging;
mod reads;
mod snapshots;
mod surveys;
#[cfg(test)]
mod tests;
mod writes;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use serde_json::Value;

use crate::cluster::{Cluster, Machine, Request, Response, Silence};
use crate::harness::trace;
use crate::model::{History, Ledger, SCRATCH, Source, Span, Stamp, Violation};
pub use by_query::TaskOptions;
pub use ledger::LedgerSetup;
pub use surveys::{Interruption, Survey};
pub use writes::WriteOptions;

/// The tokens up to this are for the documents of a plan.
const PLANNED_TOKENS: usize = 1_000_000;
/// What a node logs at the fault point of that kind.
const DROP: &str = "dropping a connection on purpose";

#[derive(Clone)]
pub struct Client<'a> {
    cluster: &'a Cluster,
    /// The node that takes its requests. Without one, each goes to any.
    entry: Option<&'a Machine>,
    history: Rc<RefCell<History>>,
    /// The indices that must exist, with the settings that they must have.
    indices: Rc<RefCell<BTreeMap<&'static str, Value>>>,
    /// The fields that were added to the mappings by request, with their indices.
    added_fields: Rc<RefCell<Vec<(&'static str, String)>>>,
    /// When searches were being cancelled.
    cancellations: Rc<RefCell<Vec<Span>>>,
    last_token: Rc<Cell<usize>>,
    ledger: Rc<RefCell<Ledger>>,
    /// The token and the index of each of its entries that was acknowledged.
    entry_places: Rc<RefCell<Vec<(usize, String)>>>,
    /// Of the entries that the ledger's view was last set to show.
    view_parity: Rc<Cell<usize>>,
    /// Each is named by its place.
    snapshots: Rc<RefCell<Vec<snapshots::Snapshot>>>,
    keys: Rc<RefCell<Vec<keys::Key>>>,
    /// Whether the cluster has itself for the remote cluster `mirror`.
    has_mirror: Rc<Cell<bool>>,
}

impl<'a> Client<'a> {
    pub fn new(cluster: &'a Cluster) -> Client<'a> {
        let mut history = History::default();
        history.is_replicated = cluster.machines.len() > 1;
        Client {
            cluster,
            entry: None,
            history: Rc::new(RefCell::new(history)),
            indices: Rc::default(),
            added_fields: Rc::default(),
            cancellations: Rc::default(),
            ledger: Rc::default(),
            entry_places: Rc::default(),
            view_parity: Rc::default(),
            snapshots: Rc::default(),
            keys: Rc::default(),
            has_mirror: Rc::default(),
            last_token: Rc::new(Cell::new(PLANNED_TOKENS)),
        }
    }

    /// A client with the same history, which talks to one node only.
    pub fn through(&self, machine: &'a Machine) -> Client<'a> {
        Client { entry: Some(machine), ..self.clone() }
    }

    fn entry(&self) -> &'a Machine {
        self.entry.unwrap_or_else(|| self.cluster.any_machine())
    }

    /// A random document that differs from all others.
    pub fn new_source(&self) -> Source {
        self.last_token.update(|token| token + 1);
        Source::random(self.last_token.get())
    }

    pub fn last_stamp(&self, index: &str, id: &str) -> Option<Stamp> {
        self.history.borrow().last_stamp(index, id)
    }

    /// Checks all that has happened so far against the model.
    pub fn check(&self) {
        let mut history = self.history.borrow_mut();
        history.takeovers = trace::logged("leading a shard").iter().map(|it| it.time).collect();
        if let Err(Violation { message, request }) = history.check(&self.cluster.outages()) {
            request.inspect(|(end, text)| trace::blame(*end, text));
            panic!("{message}");
        }
    }

    async fn send(&self, request: &Request) -> (Span, Result<Response, Silence>) {
        let start = trace::now();
        let response = self.entry().send(request).await;
        let span = Span::since(start);
        if let Err(silence) = response {
            self.history.borrow_mut().failures.push((span, format!("{request}: {silence:?}")));
        }
        (span, response)
    }

    /// Sends a request about one index. `None` if it failed, which takes an outage to excuse.
    async fn ask(&self, index: &str, request: Request) -> Option<(Span, Response)> {
        let (span, response) = self.send(&request).await;
        let response = response.ok()?;
        (!self.failed(span, index, &response)).then_some((span, response))
    }

    /// Notes a response, or an item of one, if it is a failure.
    fn failed(&self, span: Span, index: &str, response: &Response) -> bool {
        if response.error_type() == "index_not_found_exception" {
            assert!(index == SCRATCH, "META: [{index}] is gone: {}", response.body);
            return true;
        }
        if response.is_failure() {
            self.note_failure(span, index, &response.body);
        }
        response.is_failure()
    }

    /// Whether a response says that no shard failed.
    fn reached_all_shards(&self, span: Span, index: &str, response: &Response) -> bool {
        assert_eq!(response.status, 200, "a valid request was refused: {}", response.body);
        let shards = &response.body["_shards"];
        if shards["failed"] != 0 {
            self.note_failure(span, index, shards);
        }
        shards["failed"] == 0
    }

    fn note_failure(&self, span: Span, index: &str, failure: &Value) {
        trace::count("client: server error");
        let was_cancelled = failure.to_string().contains("task_cancelled_exception")
            && self.cancellations.borrow().iter().any(|cancel| cancel.overlaps(span));
        if was_cancelled {
            trace::count("search: cancelled");
        }
        // The scratch index is unavailable whenever it is being created, closed or deleted.
        let is_excused = index == SCRATCH
            || was_cancelled
            || is_due_to_a_dropped_connection(span.start, failure)
            || is_overtaken_before_its_retry(span.start, failure);
        if !is_excused {
            self.history.borrow_mut().failures.push((span, failure.to_string()));
        }
    }
}

/// A fault point drops connections outside outages too. That may cost a read the only copy that
/// could serve it, as with every fetch, and the response then says so.
fn is_due_to_a_dropped_connection(start: Duration, failure: &Value) -> bool {
    let failure = failure.to_string();
    let of_reads = [
        r#""failures""#,
        r#""failed_shards""#,
        "no_shard_available_action_exception",
        "connect_transport_exception",
    ];
    failure.contains("node_not_connected_exception")
        && of_reads.iter().any(|sign| failure.contains(sign))
        && is_logged_since(start, DROP)
}

/// The one way in which a write may fail without an outage, as `docs/guarantees.md` says.
fn is_overtaken_before_its_retry(start: Duration, failure: &Value) -> bool {
    let causes = [DROP, "promoting a replica"];
    failure.to_string().contains("it changed nothing at first, and was overtaken")
        && causes.iter().any(|cause| is_logged_since(start, cause))
}

/// Or just before: a request may be sent to a node that has only this moment changed its mind.
fn is_logged_since(start: Duration, message: &str) -> bool {
    trace::logged(message).iter().any(|event| start <= event.time + Duration::from_millis(100))
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a whole number"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not an array"))
}

pub fn stamp(document: &Value) -> Stamp {
    Stamp { term: number(&document["_primary_term"]), seq_no: number(&document["_seq_no"]) }
}

fn source(document: &Value) -> Source {
    serde::Deserialize::deserialize(&document["_source"])
        .unwrap_or_else(|_| panic!("HONEST: nobody wrote the source of {document}"))
}
