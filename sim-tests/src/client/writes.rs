//! Writes, one at a time and in bulk.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Client, list, number, stamp, text};
use crate::cluster::{Request, Response, Silence};
use crate::harness::trace;
use crate::model::{Answer, Change, Condition, LARGEST_NUMBER, Outcome, Span, Write, Written};

const COUNT: &str = "def n = ctx._source.n; ctx._source.putAll(params.fields); \
                     ctx._source.n = n == null || n == params.largest ? 0 : n + 1";

#[derive(Clone, Copy, Default)]
pub struct WriteOptions {
    /// `true` or `wait_for`.
    pub refresh: Option<&'static str>,
    /// Closes the connection if there is no answer by then.
    pub hang_up_after: Option<Duration>,
    /// Further parameters of the request, each as `&name=value`.
    pub parameters: &'static str,
}

impl Client<'_> {
    pub async fn write(&self, write: Write, options: WriteOptions) -> Answer {
        let (action, mut parameters, body) = encode(&write);
        parameters.extend(options.refresh.map(|refresh| ("refresh", json!(refresh))));
        let parameters: Vec<_> = parameters
            .iter()
            .map(|(name, value)| format!("{name}={}", value.to_string().trim_matches('"')))
            .collect();
        let (method, endpoint) = match action {
            "index" => ("POST", "_doc"),
            "create" => ("PUT", "_create"),
            "update" => ("POST", "_update"),
            _ => ("DELETE", "_doc"),
        };
        let id = write.id.as_ref().map(|id| format!("/{id}")).unwrap_or_default();
        let query = parameters.join("&") + options.parameters;
        let path = format!("/{}/{endpoint}{id}?{query}", write.index);
        let request = Request::new(method, path).body(body.unwrap_or_default());
        self.submit(request, vec![write], options, |response| vec![response]).await[0]
    }

    pub async fn bulk(&self, writes: Vec<Write>, options: WriteOptions) -> Vec<Answer> {
        let mut lines = String::new();
        for write in &writes {
            let (action, mut parameters, body) = encode(write);
            parameters.push(("_index", json!(write.index)));
            parameters.extend(write.id.as_ref().map(|id| ("_id", json!(id))));
            lines += &format!("{}\n", json!({action: Value::from_iter(parameters)}));
            lines.extend(body.map(|body| body + "\n"));
        }
        let path =
            format!("/_bulk?refresh={}{}", options.refresh.unwrap_or("false"), options.parameters);
        let count = writes.len();
        let items = |response| bulk_items(response, count);
        self.submit(Request::new("POST", path).body(lines), writes, options, items).await
    }

    /// `split` makes a response for each write.
    async fn submit(
        &self,
        request: Request,
        writes: Vec<Write>,
        options: WriteOptions,
        split: impl FnOnce(Response) -> Vec<Response>,
    ) -> Vec<Answer> {
        let start = trace::now();
        let sent = match options.hang_up_after {
            Some(patience) => tokio::time::timeout(patience, self.send(&request)).await.ok(),
            None => Some(self.send(&request).await),
        };
        let (span, abandoned) = (Span::since(start), sent.is_none());
        let responses = match sent.map(|(_, response)| response) {
            Some(Err(Silence::Refused)) => return vec![Answer::Unknown; writes.len()],
            Some(Err(Silence::Disconnected)) => Vec::new(),
            Some(Ok(response)) => split(response),
            None => {
                trace::count("client: hung up");
                Vec::new()
            }
        };

        let mut written = Vec::new();
        for (position, mut write) in writes.into_iter().enumerate() {
            let response = responses.get(position).filter(|it| !self.failed(span, write.index, it));
            let answer = response.map_or(Answer::Unknown, decode);
            let mut refreshed = false;
            if let (Answer::Acknowledged { .. }, Some(response)) = (answer, response) {
                let id = text(&response.body["_id"]);
                assert_eq!(write.id.get_or_insert_with(|| id.to_owned()), id);
                refreshed = options.refresh.is_some();
            }
            if matches!((&write.change, answer), (Change::Count(_), Answer::Acknowledged { .. })) {
                trace::count("write: by a script");
            }
            trace::count(&describe(answer));
            written.push(Written { span, write, answer, refreshed, abandoned });
        }
        let answers = written.iter().map(|written| written.answer).collect();
        self.history.borrow_mut().wrote(written);
        answers
    }
}

/// The name of a write's bulk action, its parameters, and its body.
fn encode(write: &Write) -> (&'static str, Vec<(&'static str, Value)>, Option<String>) {
    let mut parameters = match write.condition {
        Condition::None => Vec::new(),
        Condition::Unchanged(stamp) => {
            vec![("if_seq_no", json!(stamp.seq_no)), ("if_primary_term", json!(stamp.term))]
        }
        Condition::ExternalVersion(version) => {
            vec![("version", json!(version)), ("version_type", json!("external"))]
        }
    };
    let (action, body) = match &write.change {
        Change::Index(source) => ("index", Some(json!(source))),
        Change::Create(source) => ("create", Some(json!(source))),
        Change::Update { fields, upsert } => {
            ("update", Some(json!({"doc": fields, "doc_as_upsert": upsert})))
        }
        Change::Count(fields) => {
            let params = json!({"fields": fields, "largest": LARGEST_NUMBER});
            ("update", Some(json!({"script": {"source": COUNT, "params": params}})))
        }
        Change::Delete => ("delete", None),
    };
    if action == "update" && write.condition == Condition::None {
        // Enough that a race with other writes never shows as a conflict.
        parameters.push(("retry_on_conflict", json!(1000)));
    }
    (action, parameters, body.map(|body| body.to_string()))
}

fn bulk_items(response: Response, count: usize) -> Vec<Response> {
    if response.status != 200 {
        return vec![response; count];
    }
    let items: Vec<Response> = list(&response.body["items"])
        .iter()
        .flat_map(|item| item.as_object().expect("an item is an object").values())
        .map(|item| Response { status: number(&item["status"]) as u16, body: item.clone() })
        .collect();
    assert_eq!(items.len(), count, "HONEST: items are missing from {}", response.body);
    let errors = items.iter().any(|item| !item.error_type().is_empty());
    assert_eq!(response.body["errors"], errors, "HONEST: {}", response.body);
    items
}

fn decode(response: &Response) -> Answer {
    let Response { status, body } = response;
    let outcome = match (status, body["result"].as_str().unwrap_or(response.error_type())) {
        (201, "created") => Outcome::Created,
        (200, "updated") => Outcome::Updated,
        (200, "deleted") => Outcome::Deleted,
        (404, "not_found") => Outcome::NotFound,
        (200, "noop") => return Answer::Noop,
        (409, "version_conflict_engine_exception") => return Answer::Conflict,
        (404, "document_missing_exception") => return Answer::Missing,
        (400, "document_parsing_exception") => return Answer::Invalid,
        _ => panic!("a write must not be answered with {status} {body}"),
    };
    Answer::Acknowledged { outcome, version: number(&body["_version"]), stamp: stamp(body) }
}

fn describe(answer: Answer) -> String {
    match answer {
        Answer::Acknowledged { outcome, .. } => format!("write: {outcome:?}"),
        other => format!("write: {other:?}"),
    }
}
