//! Reading request bodies, within a limit for each and a limit for all of them together.

use std::io::Read;
use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use http_body_util::{BodyExt, Limited};
use hyper::body::Body as _;
use hyper::{HeaderMap, header};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::patience::STALL_TIMEOUT;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::{Pool, clock};

pub(super) const MAX_BODY_BYTES: usize = 100 << 20;
const MAX_BYTES_IN_FLIGHT: usize = 1 << 30;
/// A body gets room for so many times what has arrived, since announcing bytes costs a client nothing.
const ROOM_AHEAD: usize = 8;
pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone)]
pub(super) struct Bodies {
    in_flight: Arc<Semaphore>,
    pool: Pool,
}

impl Bodies {
    pub fn new(pool: Pool) -> Bodies {
        Bodies { in_flight: Arc::new(Semaphore::new(MAX_BYTES_IN_FLIGHT)), pool }
    }

    /// The whole body in one allocation, which counts as in flight until its last slice is dropped.
    pub async fn read(&self, headers: &HeaderMap, body: Body) -> Result<Bytes> {
        if body.is_end_stream() {
            return Ok(Bytes::new());
        }
        let mut held = self.receive(body).await?;
        if held.bytes.is_empty() {
            return Ok(Bytes::new());
        }
        check_media_type(headers)?;
        match headers.get(header::CONTENT_ENCODING).map(|value| value.as_bytes()) {
            None | Some(b"identity") => {}
            Some(b"gzip") => held = self.decompress(held).await?,
            Some(other) => {
                return Err(Error::unsupported(format!(
                    "Content-Encoding [{}]",
                    other.escape_ascii()
                )));
            }
        }
        let start = if held.bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        Ok(Bytes::from_owner(held).slice(start..))
    }

    async fn receive(&self, mut body: Body) -> Result<Held> {
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        if announced > MAX_BODY_BYTES {
            return Err(too_large());
        }
        let mut held = self.hold(announced)?;
        loop {
            let frame = clock::timeout(STALL_TIMEOUT, body.frame()).await.map_err(|_| {
                ErrorKind::BodyTimeout.because("the request's body stopped arriving")
            })?;
            let Some(frame) = frame else {
                return Ok(held);
            };
            let frame = frame.map_err(|error| {
                Error::illegal_argument(format!("failed to read the request's body: {error}"))
            })?;
            if let Some(data) = frame.data_ref() {
                held.append(data)?;
            }
        }
    }

    async fn decompress(&self, compressed: Held) -> Result<Held> {
        let mut held = self.hold(0)?;
        let job = move || {
            let mut decoder = MultiGzDecoder::new(compressed.as_ref());
            let mut buffer = vec![0; 64 << 10];
            loop {
                match decoder.read(&mut buffer) {
                    Ok(0) => return Ok(held),
                    Ok(length) => held.append(&buffer[..length])?,
                    Err(error) => {
                        return Err(Error::illegal_argument(format!(
                            "the body is not valid gzip: {error}"
                        )));
                    }
                }
            }
        };
        self.pool.run(job).await
    }

    fn hold(&self, announced: usize) -> Result<Held> {
        Ok(Held { share: reserve(&self.in_flight, 0)?, bytes: Vec::new(), announced })
    }
}

/// Reads a body without keeping it, since many clients send all of theirs before they look for a
/// `refusal`, and only then offer their password.
pub(super) async fn discard(body: Body, refusal: Error) -> Error {
    let mut body = Limited::new(body, MAX_BODY_BYTES);
    let read = async { while let Some(Ok(_)) = body.frame().await {} };
    let _ = clock::timeout(STALL_TIMEOUT, read).await;
    refusal
}

struct Held {
    bytes: Vec<u8>,
    /// Zero if unknown.
    announced: usize,
    share: OwnedSemaphorePermit,
}

impl Held {
    fn append(&mut self, data: &[u8]) -> Result<()> {
        let length = self.bytes.len() + data.len();
        if length > MAX_BODY_BYTES {
            return Err(too_large());
        }
        self.share.merge(reserve(self.share.semaphore(), data.len())?);
        if length > self.bytes.capacity() && length <= self.announced {
            self.bytes.reserve_exact(self.announced.min(length * ROOM_AHEAD) - self.bytes.len());
        }
        self.bytes.extend_from_slice(data);
        Ok(())
    }
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Refuses rather than waits: bodies that each wait for the others' bytes would never finish.
fn reserve(in_flight: &Arc<Semaphore>, bytes: usize) -> Result<OwnedSemaphorePermit> {
    in_flight.clone().try_acquire_many_owned(bytes as u32).map_err(|_| {
        ErrorKind::Overloaded
            .because("this node already holds 1gb of request bodies: try again later")
    })
}

fn too_large() -> Error {
    ErrorKind::BodyTooLarge.because("a request's body may be 100mb at most")
}

/// Insisting on a JSON type keeps a web page from posting a form to a node on the user's machine.
fn check_media_type(headers: &HeaderMap) -> Result<()> {
    let Some(value) = headers.get(header::CONTENT_TYPE) else {
        return Err(
            ErrorKind::MediaType.because("Content-Type header is missing: send application/json")
        );
    };
    let value = String::from_utf8_lossy(value.as_bytes());
    let essence = value.split(';').next().unwrap_or("").trim().to_ascii_lowercase();
    match essence
        .strip_prefix("application/")
        .map(|subtype| subtype.trim_start_matches("vnd.elasticsearch+"))
    {
        Some("json" | "x-ndjson") => Ok(()),
        _ => Err(ErrorKind::MediaType.because(format!(
            "Content-Type header [{value}] is not supported: send application/json"
        ))),
    }
}
