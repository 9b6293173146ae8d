//! A search's body and parameters. Where both give an option, the parameter counts.

use std::str::FromStr;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Style, scroll, source_filter};
use crate::action::search::Search;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock;
use crate::rest::{Call, Params};
use crate::search::{DocValueField, FetchOptions, Literal, Loose, ShardSearch, Sort, SourceFilter};

const DEFAULT_SIZE: i64 = 10;
const DEFAULT_COUNT_LIMIT: u64 = 10_000;

/// These tune how Elasticsearch reaches an answer. A search here always runs to its end, so it has
/// no use for a `timeout` either.
const IGNORED_PARAMETERS: [&str; 8] = [
    "batched_reduce_size",
    "ccs_minimize_roundtrips",
    "max_concurrent_shard_requests",
    "pre_filter_shard_size",
    "phase_took",
    "stats",
    "timeout",
    "typed_keys",
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
struct Body {
    #[serde(deserialize_with = "super::even_null")]
    query: Option<Box<RawValue>>,
    from: Option<Loose<i64>>,
    size: Option<Loose<i64>>,
    sort: Option<Value>,
    search_after: Option<Vec<Value>>,
    track_total_hits: Option<Loose<TrackTotalHits>>,
    track_scores: Option<Loose<bool>>,
    #[serde(rename = "_source")]
    source: Option<Value>,
    docvalue_fields: Vec<FieldAndFormat>,
    version: Option<Loose<bool>>,
    seq_no_primary_term: Option<Loose<bool>>,
    explain: Option<Loose<bool>>,
    profile: Option<Loose<bool>>,
    #[serde(rename = "stats")]
    _stats: IgnoredAny,
    #[serde(rename = "timeout")]
    _timeout: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "[docvalue_fields] takes names, or objects with a [field] and a [format]"
)]
enum FieldAndFormat {
    Name(String),
    Object { field: String, format: Option<String> },
}

/// Up to where hits are counted, if at all.
#[derive(Clone, Copy)]
struct TrackTotalHits(Option<u64>);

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

pub(super) fn search(call: &mut Call, style: Style) -> Result<Search> {
    let body: Body = call.json()?.unwrap_or_default();
    let source = match (source_filter(call)?, &body.source) {
        (Some(filter), _) => filter,
        (None, Some(json)) => SourceFilter::from_json(json)?,
        (None, None) => SourceFilter::default(),
    };
    let targets = super::targets(call)?;
    let params = &mut call.params;
    refuse_unsupported(params, &body)?;
    params.ignore(&IGNORED_PARAMETERS);

    let keep_alive = scroll::keep_alive(params.text("scroll"))?;
    let is_scroll = keep_alive.is_some();
    let sort = Sort::parse(body.sort.as_ref(), &params.list("sort").unwrap_or_default())?;
    let tracking = params.value("track_total_hits")?.or(body.track_total_hits.map(|given| given.0));
    let search = ShardSearch {
        query: super::query(body.query)?,
        from: count(params, "from", body.from, 0)?,
        size: count(params, "size", body.size, DEFAULT_SIZE)?,
        search_after: body.search_after.map(|values| search_after(&values, &sort)).transpose()?,
        sort,
        count_up_to: count_limit(tracking, is_scroll, style)?,
        track_scores: flag(params, "track_scores", body.track_scores)?,
        fetch: FetchOptions {
            source,
            docvalue_fields: docvalue_fields(params, body.docvalue_fields),
            version: flag(params, "version", body.version)?,
            seq_no_primary_term: flag(params, "seq_no_primary_term", body.seq_no_primary_term)?,
        },
        is_scroll,
        allows_partial_results: params.flag("allow_partial_search_results")?.unwrap_or(true),
        now: clock::now_millis(),
    };
    let wants_cache = params.flag("request_cache")? == Some(true);
    check_paging(&search, wants_cache)?;
    Ok(Search { targets, search, keep_alive })
}

/// Clients spell out these options even at their defaults, which are all that Keelson has.
fn refuse_unsupported(params: &mut Params, body: &Body) -> Result<()> {
    for (name, in_body) in [("explain", body.explain), ("profile", body.profile)] {
        if flag(params, name, in_body)? {
            return Err(Error::unsupported(format!("[{name}] in a search")));
        }
    }
    match params.text("search_type").as_deref() {
        None | Some("query_then_fetch") => Ok(()),
        Some(other) => Err(Error::unsupported(format!("[search_type] [{other}]"))),
    }
}

fn flag(params: &mut Params, name: &str, in_body: Option<Loose<bool>>) -> Result<bool> {
    Ok(params.flag(name)?.unwrap_or(in_body.unwrap_or_default().0))
}

fn count(
    params: &mut Params,
    name: &str,
    in_body: Option<Loose<i64>>,
    default: i64,
) -> Result<usize> {
    let count = params.value(name)?.unwrap_or(in_body.map_or(default, |given| given.0));
    usize::try_from(count).map_err(|_| {
        Error::illegal_argument(format!("[{name}] parameter cannot be negative, found [{count}]"))
    })
}

fn count_limit(
    tracking: Option<TrackTotalHits>,
    is_scroll: bool,
    style: Style,
) -> Result<Option<u64>> {
    match tracking.map(|tracking| tracking.0) {
        None if is_scroll || style.total_as_number => Ok(Some(u64::MAX)),
        None => Ok(Some(DEFAULT_COUNT_LIMIT)),
        Some(Some(u64::MAX)) => Ok(Some(u64::MAX)),
        Some(_) if is_scroll => Err(Error::validation(
            "disabling [track_total_hits] is not allowed in a scroll context",
        )),
        Some(Some(limit)) if style.total_as_number => Err(Error::illegal_argument(format!(
            "[rest_total_hits_as_int] cannot be used if the tracking of total hits is not accurate, got {limit}"
        ))),
        Some(limit) => Ok(limit),
    }
}

fn search_after(values: &[Value], sort: &Sort) -> Result<Vec<Literal>> {
    if sort.is_by_relevance() {
        return Err(Error::illegal_argument(
            "[search_after] needs a [sort] by more than the score",
        ));
    }
    let (given, keys) = (values.len(), sort.key_count());
    if given != keys {
        return Err(Error::illegal_argument(format!(
            "search_after has {given} value(s) but sort has {keys}."
        )));
    }
    let literals: Option<_> = values.iter().map(Literal::from_json).collect();
    literals.ok_or_else(|| {
        ErrorKind::QueryParsing.because("[search_after] takes no arrays or objects as values")
    })
}

fn docvalue_fields(params: &mut Params, in_body: Vec<FieldAndFormat>) -> Vec<DocValueField> {
    let in_url =
        params.list("docvalue_fields").unwrap_or_default().into_iter().map(FieldAndFormat::Name);
    let field = |given| match given {
        FieldAndFormat::Name(field) => DocValueField { field, format: None },
        FieldAndFormat::Object { field, format } => DocValueField { field, format },
    };
    in_body.into_iter().chain(in_url).map(field).collect()
}

fn check_paging(search: &ShardSearch, wants_cache: bool) -> Result<()> {
    let (is_scroll, continues) = (search.is_scroll, search.search_after.is_some());
    let conflicts = [
        (
            continues && search.from > 0,
            "[from] parameter must be set to 0 when [search_after] is used",
        ),
        (is_scroll && continues, "[search_after] cannot be used in a scroll context"),
        (is_scroll && search.from > 0, "using [from] is not allowed in a scroll context"),
        (is_scroll && search.size == 0, "[size] cannot be [0] in a scroll context"),
        (is_scroll && wants_cache, "[request_cache] cannot be used in a scroll context"),
    ];
    match conflicts.into_iter().find(|(applies, _)| *applies) {
        Some((_, problem)) => Err(Error::validation(problem)),
        None => Ok(()),
    }
}
