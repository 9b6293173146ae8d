//! One HTTP request, as a handler sees it.

use axum::extract::RawPathParams;
use bytes::Bytes;
use hyper::http::request::Parts;
use hyper::{Method, header};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Params;
use crate::action::tasks::{TaskId, TaskInfo};
use crate::action::{Action, Context};
use crate::error::{Error, ErrorKind, Result};
use crate::json;
use crate::mapping::NO_TYPE;
use crate::platform::Pool;

pub(super) struct Call {
    pub params: Params,
    context: Context,
    head: Parts,
    path: RawPathParams,
    /// Empty once the handler has taken it.
    body: Bytes,
}

impl Call {
    pub fn new(
        context: Context,
        head: Parts,
        path: RawPathParams,
        params: Params,
        body: Bytes,
    ) -> Call {
        Call { params, context, head, path, body }
    }

    /// The decoded segment that stood for `{name}`, if this route has one.
    pub fn path(&self, name: &str) -> Option<&str> {
        self.path.iter().find_map(|(key, value)| (key == name).then_some(value))
    }

    pub fn whole_path(&self) -> &str {
        self.head.uri.path()
    }

    /// [`Call::path`], for a segment that all of the handler's routes have.
    pub fn required_path(&self, name: &str) -> &str {
        self.path(name).expect("every route of the handler has this segment")
    }

    /// The values between commas of a segment.
    pub fn path_list(&self, name: &str) -> Option<Vec<String>> {
        Some(self.path(name)?.split(',').map(str::to_owned).collect())
    }

    /// The mapping type or types that an older form of the path names.
    pub fn mapping_type(&self) -> Option<&str> {
        // In `/logs/_doc/_search`, and not in `/logs/_doc/1` or `/logs/_doc`.
        let mut segments = self.head.uri.path().split('/').skip(2);
        let is_named = segments.next() == Some(NO_TYPE)
            && segments.next().is_some_and(|api| !api.is_empty() && self.path("id").is_none());
        self.path("type").or(is_named.then_some(NO_TYPE))
    }

    pub fn is_head(&self) -> bool {
        self.head.method == Method::HEAD
    }

    /// Whether the `Accept` header asks for JSON or YAML, and not for text.
    pub fn prefers_json(&self) -> bool {
        let accept = self.head.headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
        accept.is_some_and(|accept| {
            (accept.contains("json") || accept.contains("yaml")) && !accept.contains("text/plain")
        })
    }

    pub fn has_body(&self) -> bool {
        !self.body.trim_ascii().is_empty()
    }

    /// Takes the body, or `None` if it is blank.
    pub fn body(&mut self) -> Option<Bytes> {
        Some(std::mem::take(&mut self.body)).filter(|body| !body.trim_ascii().is_empty())
    }

    pub fn required_body(&mut self) -> Result<Bytes> {
        self.body().ok_or_else(|| ErrorKind::Parse.because("request body is required"))
    }

    /// Takes the body as JSON, or `None` if it is blank.
    pub fn json<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.body().map(|body| parse_json(&body)).transpose()
    }

    pub fn required_json<T: DeserializeOwned>(&mut self) -> Result<T> {
        parse_json(&self.required_body()?)
    }

    /// For parsing or writing much JSON.
    pub fn pool(&self) -> &Pool {
        &self.context.pools.write
    }

    /// As [`Call::pool`], for searches, which must not hold up writes.
    pub fn search_pool(&self) -> &Pool {
        &self.context.pools.search
    }

    /// Runs `action`, unless the request holds something that the handler did not take.
    pub async fn run<A: Action>(&self, action: A) -> Result<A::Response> {
        self.refuse_leftovers()?;
        self.context.execute(action).await
    }

    /// As [`Call::run`], by [`Context::launch`].
    pub async fn launch<A: Action>(
        &self,
        action: A,
        record: fn(&TaskInfo, Result<A::Response>) -> Value,
    ) -> Result<TaskId> {
        self.refuse_leftovers()?;
        self.context.launch(action, record).await
    }

    /// For a reply that needs no action.
    pub fn refuse_leftovers(&self) -> Result<()> {
        let path = self.head.uri.path();
        if let Some(name) = self.params.leftover() {
            return Err(Error::illegal_argument(format!(
                "request [{path}] contains unrecognized parameter: [{name}]; Keelson does not support it here"
            )));
        }
        if self.has_body() {
            let method = &self.head.method;
            return Err(Error::illegal_argument(format!(
                "request [{method} {path}] does not support having a body"
            )));
        }
        Ok(())
    }
}

/// Bounds the tree that a body other than documents can be parsed into.
const MAX_JSON_BYTES: usize = 16 << 20;

fn parse_json<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    if body.len() > MAX_JSON_BYTES {
        return Err(ErrorKind::BodyTooLarge.because("the body of this request may be 16mb at most"));
    }
    // serde would also fill a struct from an array.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(ErrorKind::Parse.because("the request body must be a JSON object in UTF-8"));
    }
    json::check_keys(body).and_then(|()| serde_json::from_slice(body)).map_err(|error| {
        let problem =
            error.to_string().replace("recursion limit exceeded", "it has 128 levels or more");
        ErrorKind::Parse.because(format!("failed to parse the request body: {problem}"))
    })
}
