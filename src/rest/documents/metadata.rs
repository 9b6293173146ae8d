//! What a write says besides its document, whether in the URL or on a bulk's action line.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::action::documents::{BulkItem, NeededCopies, Refresh, WriteOptions};
use crate::engine::SeqNo;
use crate::error::{Error, Result};
use crate::rest::Params;
use crate::rest::indices::parse_timeout;
use crate::settings::ActiveShardCount;
use crate::shard::{Change, Condition};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verb {
    Index,
    Create,
    Update,
    Delete,
}

/// A string, or the text of a number: users write ids and versions both ways.
#[derive(Clone)]
pub(super) struct Scalar<T>(pub T);

impl<'de, T: FromStr<Err: std::fmt::Display>> Deserialize<'de> for Scalar<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?.get();
        let parse = |text: &str| {
            text.parse()
                .map(Scalar)
                .map_err(|error| D::Error::custom(format!("bad value [{text}]: {error}")))
        };
        match json.as_bytes()[0] {
            b'{' | b'[' => Err(D::Error::custom("expected a simple value, not an object or array")),
            b'"' => parse(&serde_json::from_str::<CompactString>(json).map_err(D::Error::custom)?),
            _ => parse(json),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::rest) enum VersionType {
    Internal,
    External,
    ExternalOrSame,
}

impl FromStr for VersionType {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<VersionType, Self::Err> {
        match text {
            "internal" => Ok(VersionType::Internal),
            "external" | "external_gt" => Ok(VersionType::External),
            "external_gte" => Ok(VersionType::ExternalOrSame),
            _ => Err("expected [internal], [external] or [external_gte]"),
        }
    }
}

/// The `op_type` of an index request.
impl FromStr for Verb {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Verb, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "index" => Ok(Verb::Index),
            "create" => Ok(Verb::Create),
            _ => Err("expected [index] or [create]"),
        }
    }
}

#[derive(Default)]
pub(super) struct Metadata {
    pub id: Option<CompactString>,
    pub routing: Option<CompactString>,
    pub version: Option<i64>,
    pub version_type: Option<VersionType>,
    pub if_seq_no: Option<i64>,
    pub if_primary_term: Option<i64>,
    pub retry_on_conflict: Option<u32>,
    pub require_alias: bool,
    pub label: Option<CompactString>,
    pub pipeline: Option<Arc<str>>,
}

impl Metadata {
    pub fn into_item(self, verb: Verb, index: Arc<str>, change: Change) -> Result<BulkItem> {
        let condition = self.condition(verb)?;
        match &self.id {
            None if matches!(verb, Verb::Update | Verb::Delete) => {
                return Err(Error::validation("id is missing"));
            }
            None if !matches!(condition, Condition::None | Condition::Absent) => {
                return Err(Error::validation(
                    "an id must be provided if version type or value are set",
                ));
            }
            _ => {}
        }
        let routing = self.routing.filter(|routing| !routing.is_empty());
        let require_alias = self.require_alias && verb != Verb::Delete;
        let Metadata { id, label, pipeline, .. } = self;
        let item =
            BulkItem { index, id, routing, label, change, condition, require_alias, pipeline };
        item.check().map(|()| item)
    }

    fn condition(&self, verb: Verb) -> Result<Condition> {
        let refuse = |problem: &str| Err(Error::validation(problem));
        let version_type = self.version_type.unwrap_or(VersionType::Internal);
        let is_versioned = self.version.is_some() || version_type != VersionType::Internal;
        let unchanged = match (self.if_seq_no, self.if_primary_term) {
            (None, None) => None,
            (Some(seq_no @ 0..), Some(term @ 1..)) => {
                Some(Condition::Unchanged { seq_no: SeqNo(seq_no), primary_term: term as u64 })
            }
            _ => {
                return refuse(
                    "[if_seq_no] and [if_primary_term] go together, and must be at least 0 and 1",
                );
            }
        };
        match (verb, unchanged) {
            (Verb::Create, _) if is_versioned => {
                refuse("create operations only support internal versioning. use index instead")
            }
            (Verb::Create, Some(_)) => {
                refuse("create operations do not support compare and set. use index instead")
            }
            (Verb::Create, None) => Ok(Condition::Absent),
            (Verb::Update, _) if is_versioned => {
                refuse("an update takes no version: use [if_seq_no] and [if_primary_term]")
            }
            (Verb::Update, Some(_)) if self.retry_on_conflict > Some(0) => {
                refuse("compare and write operations can not be retried")
            }
            (_, Some(_)) if is_versioned => {
                refuse("compare and write operations can not use versioning")
            }
            (_, Some(unchanged)) => Ok(unchanged),
            (_, None) => match (version_type, self.version) {
                (VersionType::Internal, None) => Ok(Condition::None),
                (VersionType::Internal, Some(_)) => refuse(
                    "an internal version can't guard a write: use [if_seq_no] and [if_primary_term], or an external [version_type]",
                ),
                (VersionType::External, Some(version @ 0..)) => {
                    Ok(Condition::External(version as u64))
                }
                (VersionType::ExternalOrSame, Some(version @ 0..)) => {
                    Ok(Condition::ExternalOrSame(version as u64))
                }
                _ => refuse("an external [version_type] needs a [version] of at least 0"),
            },
        }
    }
}

/// The parameters that every write API takes.
pub(in crate::rest) fn write_options(params: &mut Params) -> Result<WriteOptions> {
    let refresh = params.convert("refresh", |value| match value {
        "" | "true" => Ok(Refresh::Now),
        "false" => Ok(Refresh::Eventually),
        "wait_for" => Ok(Refresh::WaitFor),
        _ => Err("expected [true], [false] or [wait_for]"),
    })?;
    let count = params.value("wait_for_active_shards")?.map(NeededCopies::Count);
    let consistency = params.convert("consistency", |value| match value {
        "one" => Ok(NeededCopies::Count(ActiveShardCount::AtLeast(1))),
        "quorum" => Ok(NeededCopies::Quorum),
        "all" => Ok(NeededCopies::Count(ActiveShardCount::All)),
        _ => Err("expected [one], [quorum] or [all]"),
    })?;
    if count.is_some() && consistency.is_some() {
        return Err(Error::validation(
            "[consistency] and [wait_for_active_shards] can't be used together",
        ));
    }
    let timeout = params.convert("timeout", |value| match value.parse::<u32>() {
        Ok(millis) => Ok(Duration::from_millis(millis.into())),
        Err(_) => parse_timeout(value),
    })?;
    Ok(WriteOptions {
        refresh: refresh.unwrap_or(Refresh::Eventually),
        wait_for: count.or(consistency).unwrap_or(NeededCopies::AsTheIndexSays),
        timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
    })
}
