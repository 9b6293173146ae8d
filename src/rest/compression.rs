//! gzip for the responses of clients that ask for it.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use hyper::header::{self, HeaderValue};
use hyper::{HeaderMap, Response};

use super::Reply;
use super::output::Output;
use super::reply::Dialect;
use crate::error::Result;
use crate::platform::Pool;

/// Compressing this much takes less time than handing it to a worker.
const INLINE_BYTES: usize = 8 << 10;

pub(super) fn is_accepted(headers: &HeaderMap) -> bool {
    let lists = headers.get_all(header::ACCEPT_ENCODING).iter().filter_map(|it| it.to_str().ok());
    lists.flat_map(|list| list.split(',')).any(|offer| {
        let (coding, weight) = offer.split_once(';').unwrap_or((offer, ""));
        let weight = weight.trim().strip_prefix("q=").and_then(|weight| weight.parse().ok());
        coding.trim().eq_ignore_ascii_case("gzip") && weight != Some(0.0)
    })
}

pub(super) async fn apply(response: Response<Vec<u8>>, pool: &Pool) -> Response<Vec<u8>> {
    if response.body().is_empty() {
        return response;
    }
    let is_small = response.body().len() <= INLINE_BYTES;
    let compressed = pool.run_unless(is_small, move || compress(response)).await;
    compressed.unwrap_or_else(|error| {
        Reply::error(&error).into_response(&Output::default(), Dialect::Plain)
    })
}

fn compress(mut response: Response<Vec<u8>>) -> Result<Response<Vec<u8>>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(response.body())?;
    *response.body_mut() = encoder.finish()?;
    response.headers_mut().insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    Ok(response)
}
