//! One HTTP request to a node, over simulated TCP.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use hyper_util::rt::TokioIo;
use serde_json::Value;

use super::Machine;
use crate::harness::trace::{self, Kind};
use crate::host::Wire;
use crate::model::Span;

/// Far beyond every time-out of a node's own.
const STUCK: Duration = Duration::from_secs(600);
/// `elastic`, with the password of [`Machine::secure`].
const BUILT_IN_USER: &str = "Basic ZWxhc3RpYzpzaW11bGF0ZWQ=";

#[derive(Clone)]
pub struct Request {
    method: &'static str,
    path: String,
    body: String,
    /// In place of the built-in user's password, for a node that asks.
    authorization: Option<String>,
}

impl Request {
    pub fn new(method: &'static str, path: impl Into<String>) -> Request {
        Request { method, path: path.into(), body: String::new(), authorization: None }
    }

    pub fn authorized(self, header: String) -> Request {
        Request { authorization: Some(header), ..self }
    }

    pub fn body(self, body: impl ToString) -> Request {
        Request { body: body.to_string(), ..self }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} {}", self.method, self.path, self.body.replace('\n', " "))
    }
}

#[derive(Clone, Debug)]
pub struct Response {
    pub status: u16,
    pub body: Value,
}

impl Response {
    /// Whether the node failed the request, rather than answering or refusing it.
    pub fn is_failure(&self) -> bool {
        // A restart forgets the context of a scroll, or of a search between query and fetch.
        let has_lost_a_context = self.status == 404
            && self.body["error"].to_string().contains("search_context_missing_exception");
        let was_stopped = self.status == 400
            && ["task_cancelled_exception", "index_closed_exception"]
                .iter()
                .any(|kind| self.body["error"].to_string().contains(kind));
        self.status >= 500 || self.status == 429 || has_lost_a_context || was_stopped
    }

    pub fn error_type(&self) -> &str {
        self.body["error"]["type"].as_str().unwrap_or_default()
    }
}

/// Why there is no response.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Silence {
    /// The request was never sent.
    Refused,
    Disconnected,
}

pub async fn send(machine: &Machine, request: &Request) -> Result<Response, Silence> {
    let (name, start, Request { method, path, .. }) = (&machine.name, trace::now(), request);
    trace::record(format_args!("{name} <- {request}"));
    let Ok(exchanged) = tokio::time::timeout(STUCK, exchange(machine, request)).await else {
        trace::mark(Kind::Blamed, name, Span::since(start), format_args!("{request}"));
        panic!("LIVE: {request} is stuck");
    };
    let (kind, answer) = match &exchanged {
        Ok((status, body)) => (
            if *status < 500 { Kind::Request } else { Kind::FailedRequest },
            format!("{status} {}", String::from_utf8_lossy(body)),
        ),
        Err(silence) => (Kind::FailedRequest, format!("{silence:?}")),
    };
    trace::record(format_args!("{name} -> {method} {path}: {answer}"));
    trace::mark(kind, name, Span::since(start), format_args!("{request}\n{answer}"));
    assert!(
        !answer.contains("illegal_state_exception"),
        "a node reports a bug: {request}: {answer}"
    );
    let (status, body) = exchanged?;
    Ok(Response { status, body: serde_json::from_slice(&body).expect("a response is JSON") })
}

async fn exchange(machine: &Machine, request: &Request) -> Result<(u16, Bytes), Silence> {
    let address = machine.address;
    let wire = Wire::connect(address).await.map_err(|_| Silence::Refused)?;
    let has_lines = request.path.contains("_bulk") || request.path.contains("_msearch");
    let password = machine.is_secured().then_some(BUILT_IN_USER);
    let authorization = request.authorization.as_deref().or(password);
    let request = (authorization.into_iter())
        .fold(hyper::Request::builder(), |builder, value| builder.header(AUTHORIZATION, value))
        .method(request.method)
        .uri(&request.path)
        .header(HOST, address.to_string())
        .header(CONTENT_TYPE, if has_lines { "application/x-ndjson" } else { "application/json" })
        .body(Full::new(Bytes::from(request.body.clone())))
        .expect("a story's request is well formed");
    let talk = async {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(wire)).await?;
        let response = async move {
            let response = sender.send_request(request).await?;
            Ok((response.status().as_u16(), response.collect().await?.to_bytes()))
        };
        futures::join!(response, async { drop(connection.await) }).0
    };
    talk.await.map_err(|_: hyper::Error| Silence::Disconnected)
}
