//! The JSON that tells of one write.

use bytes::Bytes;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::action::documents::{CopyCounts, ItemResult, Refresh};
use crate::engine::SeqNo;
use crate::error::{ErrorKind, Result};
use crate::search::SourceFilter;
use crate::shard::{Outcome, Written};

#[derive(Serialize)]
pub(super) struct WrittenJson<'a> {
    _index: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    _type: Option<&'a str>,
    _id: &'a str,
    _version: u64,
    result: Outcome,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    forced_refresh: bool,
    _shards: CopyCounts,
    _seq_no: SeqNo,
    _primary_term: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    get: Option<UpdatedJson>,
    /// Only a bulk's items have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
}

#[derive(Serialize)]
struct UpdatedJson {
    _seq_no: SeqNo,
    _primary_term: u64,
    found: bool,
    _source: Box<RawValue>,
}

impl<'a> WrittenJson<'a> {
    pub fn new(
        item: &'a ItemResult,
        written: &Written,
        copies: CopyCounts,
        refresh: Refresh,
        filter: Option<&SourceFilter>,
    ) -> WrittenJson<'a> {
        let Written { stamp, outcome, source } = written;
        // The write has happened, so a source too deep to filter is left out rather than reported.
        let source = source
            .as_ref()
            .zip(filter)
            .and_then(|(source, filter)| raw_json(&filter.apply(source).ok()??).ok());
        WrittenJson {
            _index: &item.index,
            _type: item.label.as_deref(),
            _id: &item.id,
            _version: stamp.version,
            result: *outcome,
            forced_refresh: *outcome != Outcome::Noop && refresh == Refresh::Now,
            _shards: copies,
            _seq_no: stamp.seq_no,
            _primary_term: stamp.primary_term,
            get: source.map(|_source| UpdatedJson {
                _seq_no: stamp.seq_no,
                _primary_term: stamp.primary_term,
                found: true,
                _source,
            }),
            status: None,
        }
    }
}

pub(super) fn status(outcome: Outcome) -> u16 {
    match outcome {
        Outcome::Created => 201,
        Outcome::NotFound => 404,
        Outcome::Updated | Outcome::Deleted | Outcome::Noop => 200,
    }
}

pub(super) fn raw_json(source: &Bytes) -> Result<Box<RawValue>> {
    serde_json::from_slice(source).map_err(|error| {
        ErrorKind::Internal.because(format!("a stored source is not JSON: {error}"))
    })
}
