//! The body of a search.
//!
//! The body travels between nodes as the JSON that it is, with the URL's options written into it.

use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::aggregation::Aggregations;
use super::collapse::Collapse;
use super::fetch::{FetchOptions, FieldRequest, ScriptFields, StoredFields};
use super::highlight::Highlight;
use super::query::{Loose, Query};
use super::rescore::Rescorers;
use super::sort::Literal;
use super::suggest::Suggesters;
use super::{Slice, Sort, SourceFilter};
use crate::error::{Error, ErrorKind, Result};
use crate::script::{StoredScript, fill_in_stored};
use crate::settings::units;

const DEFAULT_SIZE: usize = 10;

/// A body that has passed its syntax check.
#[derive(Clone)]
pub(crate) struct Request(Arc<Body>);

#[derive(Default)]
pub(crate) struct Body {
    pub json: Map<String, Value>,
    pub(super) query: Query,
    pub(super) post_filter: Option<Query>,
    pub(super) min_score: Option<f32>,
    pub terminate_after: Option<u64>,
    pub timeout: Option<Duration>,
    pub slice: Option<Slice>,
    /// Each is an index expression. The first that has an index counts.
    pub indices_boost: Vec<(String, f32)>,

    pub from: usize,
    pub size: usize,
    pub sort: Sort,
    /// One value for each key of the sort.
    pub(super) search_after: Option<Vec<Literal>>,
    pub track_total_hits: Option<TrackTotalHits>,
    /// Scores every match, even if the sort has no use for scores.
    pub(super) track_scores: bool,
    pub(super) rescorers: Rescorers,
    pub(super) collapse: Option<Collapse>,
    pub aggregations: Aggregations,
    pub suggesters: Suggesters,

    source: Option<SourceFilter>,
    stored_fields: Option<StoredFields>,
    fields: Vec<FieldRequest>,
    docvalue_fields: Vec<FieldRequest>,
    script_fields: ScriptFields,
    highlight: Option<Highlight>,
    version: bool,
    seq_no_primary_term: bool,
    pub explain: bool,
    /// The groups of statistics that it counts in.
    pub groups: Vec<String>,
    /// Whether the query may have names or inner hits.
    pub(super) query_adds_to_hits: bool,
}

/// Up to where hits are counted, if at all.
#[derive(Clone, Copy)]
pub(crate) struct TrackTotalHits(pub Option<u64>);

impl Request {
    pub fn parse(json: Map<String, Value>) -> Result<Request> {
        let mut body = Body { size: DEFAULT_SIZE, ..Body::default() };
        for (key, value) in &json {
            body.read(key, value)?;
        }
        if !body.suggesters.is_empty()
            && body.aggregations.is_empty()
            && !json.contains_key("query")
        {
            body.query = Query::nothing();
        }
        body.json = json;
        body.check()?;
        Ok(Request(Arc::new(body)))
    }

    pub fn of_query(query: Value) -> Result<Request> {
        Request::parse(Map::from_iter([("query".to_owned(), query)]))
    }

    /// With the source of each stored script that it names.
    pub fn with_scripts<'a>(
        &self,
        find: impl Fn(&str) -> Option<&'a StoredScript>,
    ) -> Result<Request> {
        if !self.json.values().any(|value| has_key(value, &["script"])) {
            return Ok(self.clone());
        }
        let mut json = Value::Object(self.json.clone());
        match (fill_in_stored(&mut json, &find)?, json) {
            (true, Value::Object(json)) => Request::parse(json),
            _ => Ok(self.clone()),
        }
    }
}

impl Body {
    fn read(&mut self, key: &str, value: &Value) -> Result<()> {
        let flag = || read(key, value).map(|Loose::<bool>(flag)| flag);
        match key {
            "query" => {
                self.query = read(key, value)?;
                self.query_adds_to_hits |= has_key(value, &["_name", "inner_hits"]);
            }
            // Clients send null for what they leave out. For a query, that is a mistake.
            _ if value.is_null() => {}
            "post_filter" => {
                self.post_filter = Some(read(key, value)?);
                self.query_adds_to_hits |= has_key(value, &["_name", "inner_hits"]);
            }
            "min_score" => self.min_score = Some(read::<Loose<f32>>(key, value)?.0),
            "terminate_after" => {
                self.terminate_after = Some(count(key, value)? as u64).filter(|&most| most > 0);
            }
            "timeout" => {
                let Loose::<String>(text) = read(key, value)?;
                self.timeout = (text != "-1").then(|| units::parse_duration(&text)).transpose()?;
            }
            "slice" => self.slice = Some(read(key, value)?),
            "indices_boost" => self.indices_boost = indices_boost(value)?,
            "from" => self.from = count(key, value)?,
            "size" => self.size = count(key, value)?,
            "sort" => self.sort = Sort::parse(value)?,
            "search_after" => self.search_after = Some(read(key, value)?),
            "track_total_hits" => self.track_total_hits = Some(read::<Loose<_>>(key, value)?.0),
            "track_scores" => self.track_scores = flag()?,
            "rescore" => {
                self.rescorers = read(key, value)?;
                self.query_adds_to_hits |= has_key(value, &["_name"]);
            }
            "collapse" => self.collapse = Some(read(key, value)?),
            "aggs" | "aggregations" if self.aggregations.is_empty() => {
                self.aggregations = read(key, value)?;
            }
            "aggs" | "aggregations" => {
                return Err(Error::validation("give [aggs] or [aggregations], and not both"));
            }
            "suggest" => self.suggesters = read(key, value)?,
            "_source" => self.source = Some(SourceFilter::from_json(value)?),
            "stored_fields" => self.stored_fields = Some(read(key, value)?),
            "fields" => self.fields = read(key, value)?,
            "docvalue_fields" => self.docvalue_fields = read(key, value)?,
            "highlight" => self.highlight = Some(read(key, value)?),
            "version" => self.version = flag()?,
            "seq_no_primary_term" => self.seq_no_primary_term = flag()?,
            "explain" => self.explain = flag()?,
            // Clients and dashboards spell these out even where they ask for nothing.
            "profile" if !flag()? => {}
            "runtime_mappings" if *value == Value::Object(Map::new()) => {}
            "script_fields" => self.script_fields = read(key, value)?,
            "stats" => self.groups = read(key, value)?,
            _ => {
                let reason =
                    format!("Unknown key [{key}] in a search: Keelson does not support it");
                return Err(ErrorKind::QueryParsing.because(reason));
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let (continues, rescores) = (self.search_after.is_some(), !self.rescorers.is_empty());
        let collapsed_by = self.collapse.as_ref().map(|collapse| collapse.field.as_str());
        let conflicts = [
            (
                continues && self.from > 0,
                "[from] parameter must be set to 0 when [search_after] is used",
            ),
            (
                continues && self.sort.is_by_relevance(),
                "[search_after] needs a [sort] by more than the score",
            ),
            (
                continues && collapsed_by.is_some_and(|field| !self.sort.is_only_by(field)),
                "[search_after] with [collapse] needs a [sort] by the collapsed field alone",
            ),
            (rescores && !self.sort.is_by_relevance(), "[rescore] cannot be used with a [sort]"),
            (rescores && collapsed_by.is_some(), "[rescore] cannot be used with [collapse]"),
        ];
        if let Some((_, problem)) = conflicts.into_iter().find(|(applies, _)| *applies) {
            return Err(Error::validation(problem));
        }
        match (self.search_after.as_ref().map(Vec::len), self.sort.key_count()) {
            (Some(given), keys) if given != keys => Err(Error::illegal_argument(format!(
                "search_after has {given} value(s) but sort has {keys}."
            ))),
            _ => self.fetch_options().check(),
        }
    }

    /// What keeps the request from being the start of a scroll.
    pub fn scroll_conflict(&self) -> Option<&'static str> {
        let conflicts = [
            (self.search_after.is_some(), "[search_after] cannot be used in a scroll context"),
            (self.from > 0, "using [from] is not allowed in a scroll context"),
            (self.size == 0, "[size] cannot be [0] in a scroll context"),
            (self.collapse.is_some(), "cannot use `collapse` in a scroll context"),
            (!self.rescorers.is_empty(), "using [rescore] is not allowed in a scroll context"),
            (
                self.terminate_after.is_some(),
                "[terminate_after] cannot be used in a scroll context",
            ),
        ];
        conflicts.into_iter().find_map(|(applies, problem)| applies.then_some(problem))
    }

    /// Whether hits have a score.
    pub fn is_scored(&self) -> bool {
        self.size > 0 && (self.track_scores || self.sort.uses_scores())
    }

    /// How many documents a shard must offer, since the whole page may be its own.
    pub fn depth(&self) -> usize {
        if self.size == 0 { 0 } else { self.from.saturating_add(self.size) }
    }

    /// Whether a shard without a match may still add to the answer.
    pub fn needs_every_shard(&self) -> bool {
        self.aggregations.needs_every_shard() || !self.suggesters.is_empty()
    }

    pub(super) fn fetch_options(&self) -> FetchOptions<'_> {
        FetchOptions {
            source: self.source.as_ref(),
            stored_fields: self.stored_fields.as_ref(),
            fields: &self.fields,
            docvalue_fields: &self.docvalue_fields,
            collapsed_by: self.collapse.as_ref().map(|collapse| collapse.field.as_str()),
            script_fields: &self.script_fields,
            highlight: self.highlight.as_ref(),
            version: self.version,
            seq_no_primary_term: self.seq_no_primary_term,
            explain: self.explain,
        }
    }
}

fn read<T: DeserializeOwned>(key: &str, value: &Value) -> Result<T> {
    let is_query = matches!(key, "query" | "post_filter");
    let kind = if is_query { ErrorKind::QueryParsing } else { ErrorKind::Parse };
    T::deserialize(value).map_err(|why| kind.because(format!("failed to parse [{key}]: {why}")))
}

fn count(key: &str, value: &Value) -> Result<usize> {
    let Loose::<i64>(count) = read(key, value)?;
    usize::try_from(count).map_err(|_| {
        Error::illegal_argument(format!("[{key}] parameter cannot be negative, found [{count}]"))
    })
}

fn indices_boost(value: &Value) -> Result<Vec<(String, f32)>> {
    let mut boosts = Vec::new();
    for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
        for (indices, boost) in read::<Map<String, Value>>("indices_boost", item)? {
            let Loose::<f32>(boost) = read("indices_boost", &boost)?;
            if !(0.0..=1e6).contains(&boost) {
                return Err(Error::illegal_argument("an [indices_boost] is from 0 to 1000000"));
            }
            boosts.push((indices, boost));
        }
    }
    Ok(boosts)
}

fn has_key(json: &Value, keys: &[&str]) -> bool {
    match json {
        Value::Array(items) => items.iter().any(|item| has_key(item, keys)),
        Value::Object(members) => {
            members.iter().any(|(key, value)| keys.contains(&key.as_str()) || has_key(value, keys))
        }
        _ => false,
    }
}

impl FromStr for TrackTotalHits {
    type Err = String;

    fn from_str(text: &str) -> Result<TrackTotalHits, String> {
        match text {
            // Elasticsearch's Java clients write "all" as the greatest `int`.
            "" | "true" | "2147483647" => Ok(TrackTotalHits(Some(u64::MAX))),
            "false" | "-1" => Ok(TrackTotalHits(None)),
            _ => text.parse().map(|limit| TrackTotalHits(Some(limit))).map_err(|_| {
                format!("[track_total_hits] parameter must be positive or equals to -1, got {text}")
            }),
        }
    }
}

impl Deref for Request {
    type Target = Body;

    fn deref(&self) -> &Body {
        &self.0
    }
}

impl Serialize for Request {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Request {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Request, D::Error> {
        Request::parse(Map::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}
