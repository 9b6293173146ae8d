//! One HTTP request to a node, over simulated TCP.

use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, io, mem};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::header::{CONTENT_TYPE, HOST};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::harness::trace;

/// Far beyond every time-out of a node's own.
const STUCK: Duration = Duration::from_secs(600);

pub struct Request {
    method: &'static str,
    path: String,
    body: String,
}

impl Request {
    pub fn new(method: &'static str, path: impl Into<String>) -> Request {
        Request { method, path: path.into(), body: String::new() }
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
        self.status >= 500 || self.status == 429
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

pub async fn send(address: SocketAddr, request: &Request) -> Result<Response, Silence> {
    trace::record(format_args!("-> {address} {request}"), &[]);
    let Request { method, path, .. } = request;
    let exchanged = tokio::time::timeout(STUCK, exchange(address, request)).await;
    let (status, body) =
        exchanged.unwrap_or_else(|_| panic!("LIVE: {request} is stuck")).inspect_err(
            |silence| trace::record(format_args!("<- {method} {path}: {silence:?}"), &[]),
        )?;
    let body = str::from_utf8(&body).expect("a response is UTF-8");
    trace::record(format_args!("<- {method} {path}: {status} {body}"), &[]);
    assert!(!body.contains("illegal_state_exception"), "a node reports a bug: {request}: {body}");
    Ok(Response { status, body: serde_json::from_str(body).expect("a response is JSON") })
}

async fn exchange(address: SocketAddr, request: &Request) -> Result<(u16, Bytes), Silence> {
    let stream = TcpStream::connect(address).await.map_err(|_| Silence::Refused)?;
    let is_bulk = request.path.contains("_bulk");
    let request = hyper::Request::builder()
        .method(request.method)
        .uri(&request.path)
        .header(HOST, address.to_string())
        .header(CONTENT_TYPE, if is_bulk { "application/x-ndjson" } else { "application/json" })
        .body(Full::new(Bytes::from(request.body.clone())))
        .expect("a story's request is well formed");
    let talk = async {
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(Quiet {
            stream,
            has_unsent: false,
        }))
        .await?;
        let response = async move {
            let response = sender.send_request(request).await?;
            Ok((response.status().as_u16(), response.collect().await?.to_bytes()))
        };
        futures::join!(response, async { drop(connection.await) }).0
    };
    talk.await.map_err(|_: hyper::Error| Silence::Disconnected)
}

/// madsim sends a packet for every flush, even an empty one, and hyper flushes whenever a packet
/// wakes it. Without this, both ends would wake each other for as long as a request takes.
struct Quiet {
    stream: TcpStream,
    has_unsent: bool,
}

type Polled<T> = Poll<io::Result<T>>;

impl AsyncRead for Quiet {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context, buffer: &mut ReadBuf) -> Polled<()> {
        Pin::new(&mut self.stream).poll_read(task, buffer)
    }
}

impl AsyncWrite for Quiet {
    fn poll_write(mut self: Pin<&mut Self>, task: &mut Context, bytes: &[u8]) -> Polled<usize> {
        self.has_unsent = true;
        Pin::new(&mut self.stream).poll_write(task, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context) -> Polled<()> {
        if !mem::take(&mut self.has_unsent) {
            return Poll::Ready(Ok(()));
        }
        Pin::new(&mut self.stream).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context) -> Polled<()> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}
