//! A handler's answer, and the JSON shape of errors.

use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{HeaderMap, Response, StatusCode};
use serde::Serialize;

use super::output::Output;
use crate::error::{Error, Excerpt};

pub(super) struct Reply {
    status: u16,
    content: Content,
    header: Option<(HeaderName, String)>,
}

enum Content {
    Json(Vec<u8>),
    /// JSON that `filter_path` leaves whole, so that a failure never looks like an empty result.
    Error(Vec<u8>),
    Text(String),
    /// With its media type.
    File(&'static str, &'static str),
}

impl Reply {
    pub fn json(value: &impl Serialize) -> Reply {
        Reply::raw_json(to_json(value))
    }

    /// For JSON that the handler has written itself.
    pub fn raw_json(json: Vec<u8>) -> Reply {
        Reply { status: 200, content: Content::Json(json), header: None }
    }

    pub fn text(text: String) -> Reply {
        Reply { status: 200, content: Content::Text(text), header: None }
    }

    /// A part of a web page, which may do no more than `policy` allows.
    pub fn file(media_type: &'static str, text: &'static str, policy: &str) -> Reply {
        let header = Some((header::CONTENT_SECURITY_POLICY, policy.to_owned()));
        Reply { status: 200, content: Content::File(media_type, text), header }
    }

    /// The answer to a `HEAD`.
    pub fn exists(found: bool) -> Reply {
        Reply::text(String::new()).with_status(if found { 200 } else { 404 })
    }

    pub fn error(error: &Error) -> Reply {
        #[derive(Serialize)]
        struct Failure<'a> {
            error: ErrorJson<'a>,
            status: u16,
        }
        let (status, challenge) = (error.status(), r#"Basic realm="security", charset="UTF-8""#);
        Reply {
            header: (status == 401).then(|| (header::WWW_AUTHENTICATE, challenge.to_owned())),
            ..Reply::failure(status, &Failure { error: ErrorJson::with_root_cause(error), status })
        }
    }

    /// An error in a shape of its own.
    pub fn failure(status: u16, body: &impl Serialize) -> Reply {
        Reply { status, content: Content::Error(to_json(body)), header: None }
    }

    pub fn with_status(self, status: u16) -> Reply {
        Reply { status, ..self }
    }

    /// `path` must be percent-encoded.
    pub fn located_at(self, path: String) -> Reply {
        Reply { header: Some((header::LOCATION, path)), ..self }
    }

    pub fn allowing(self, methods: &[&str]) -> Reply {
        Reply { header: Some((header::ALLOW, methods.join(","))), ..self }
    }

    pub fn into_response(self, output: &Output, dialect: Dialect) -> Response<Vec<u8>> {
        let json_type = if output.is_yaml { "application/yaml" } else { dialect.json_type() };
        let (content_type, body) = match self.content {
            Content::Text(text) => ("text/plain; charset=UTF-8", Ok(text.into_bytes())),
            Content::File(media_type, text) => (media_type, Ok(text.into())),
            Content::Json(json) => (json_type, output.apply(json)),
            Content::Error(json) => (json_type, output.unfiltered().apply(json)),
        };
        let body = match body {
            Ok(body) => body,
            Err(error) => return Reply::error(&error).into_response(&Output::default(), dialect),
        };
        let mut response = Response::new(body);
        *response.status_mut() =
            StatusCode::from_u16(self.status).expect("handlers use real status codes");
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        // Elasticsearch's client libraries refuse a server that doesn't send this.
        headers.insert(
            HeaderName::from_static("x-elastic-product"),
            HeaderValue::from_static("Elasticsearch"),
        );
        if let Some((name, Ok(value))) = self.header.map(|(name, value)| (name, value.try_into())) {
            headers.insert(name, value);
        }
        response
    }
}

fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("a response has only text for keys")
}

/// Which name for JSON the client asked for.
#[derive(Clone, Copy)]
pub(super) enum Dialect {
    Plain,
    Version8,
    Version9,
}

impl Dialect {
    pub fn of(headers: &HeaderMap) -> Dialect {
        let accept = headers.get(header::ACCEPT).map_or(&[][..], HeaderValue::as_bytes);
        match accept.starts_with(b"application/vnd.elasticsearch+") {
            true if accept.ends_with(b"compatible-with=9") => Dialect::Version9,
            true => Dialect::Version8,
            false => Dialect::Plain,
        }
    }

    fn json_type(self) -> &'static str {
        match self {
            Dialect::Plain => "application/json",
            Dialect::Version8 => "application/vnd.elasticsearch+json;compatible-with=8",
            Dialect::Version9 => "application/vnd.elasticsearch+json;compatible-with=9",
        }
    }
}

/// An error as it stands under `error` or `reason` in a response.
#[derive(Serialize)]
pub(super) struct ErrorJson<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    root_cause: Vec<ErrorJson<'a>>,
    r#type: &'static str,
    reason: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    shard: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<&'a str>,
    #[serde(flatten)]
    script: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    caused_by: Option<Box<ErrorJson<'a>>>,
}

impl<'a> ErrorJson<'a> {
    pub fn new(error: &'a Error) -> ErrorJson<'a> {
        let caused_by = error.cause().map(|cause| Box::new(ErrorJson::new(cause)));
        ErrorJson { caused_by, ..ErrorJson::without_cause(error) }
    }

    pub fn with_root_cause(error: &'a Error) -> ErrorJson<'a> {
        ErrorJson { root_cause: vec![ErrorJson::without_cause(error)], ..ErrorJson::new(error) }
    }

    fn without_cause(error: &'a Error) -> ErrorJson<'a> {
        ErrorJson {
            root_cause: Vec::new(),
            r#type: error.kind().name(),
            reason: error.reason(),
            shard: error.shard().map(|shard| shard.to_string()),
            index: error.index(),
            script: error.excerpt().map(excerpt_json),
            caused_by: None,
        }
    }
}

fn excerpt_json(Excerpt { text, start, offset }: &Excerpt) -> serde_json::Value {
    serde_json::json!({
        "script_stack": [text, format!("{}^---- HERE", " ".repeat(offset - start))],
        "position": {"offset": offset, "start": start, "end": start + text.len()},
    })
}
