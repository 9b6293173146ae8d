//! A search's body and parameters. Where both give an option, the parameter counts.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Style;
use super::held::keep_alive;
use super::source::source_params;
use crate::action::search::{HeldId, HeldKind, Search, Targets, Tuning};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock;
use crate::rest::Params;
use crate::search::{Request, ShardSearch, Sort};

const DEFAULT_COUNT_LIMIT: u64 = 10_000;

/// Round trips to other clusters are always few, and no statistics are kept by phase.
const IGNORED_PARAMETERS: [&str; 2] = ["ccs_minimize_roundtrips", "phase_took"];

type Body = Map<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with an [id]")]
struct PointInTime {
    id: String,
    keep_alive: Option<String>,
}

/// `indices` is a list with commas.
pub(super) fn search(
    indices: &str,
    mut body: Body,
    params: &mut Params,
    style: Style,
) -> Result<Search> {
    params.ignore(&IGNORED_PARAMETERS);
    add_url_options(params, &mut body)?;
    let mut targets = super::targets(indices, params)?;
    if let Some(json) = body.shift_remove("pit").filter(|json| !json.is_null()) {
        add_point_in_time(&json, &mut targets, &mut body)?;
    }
    let keep_alive = keep_alive("scroll", params.text("scroll"))?;
    let mut search = ShardSearch {
        is_scroll: keep_alive.is_some(),
        allows_partial_results: params.flag("allow_partial_search_results")?.unwrap_or(true),
        uses_cache: params.flag("request_cache")?,
        ..shard_search(body)?
    };
    search.count_up_to = count_limit(&search, style)?;
    check_paging(&search, targets.point_in_time.is_some())?;
    Ok(Search { targets: targets.across_clusters(), search, keep_alive, tuning: tuning(params)? })
}

pub(in crate::rest) fn shard_search(body: Body) -> Result<ShardSearch> {
    Ok(ShardSearch::new(Request::parse(body)?, clock::now_millis()))
}

/// The body takes its numbers and flags as text too.
pub(in crate::rest) fn copy_params(params: &mut Params, names: &[&str], json: &mut Body) {
    for &name in names {
        if let Some(text) = params.text(name) {
            json.insert(name.to_owned(), if text.is_empty() { true.into() } else { text.into() });
        }
    }
}

pub(in crate::rest) fn add_url_query(params: &mut Params, body: &mut Body) {
    let Some(text) = params.text("q") else { return };
    let mut options = Map::from_iter([("query".to_owned(), text.into())]);
    options.extend(params.text("df").map(|field| ("default_field".to_owned(), field.into())));
    copy_params(
        params,
        &["analyzer", "analyze_wildcard", "default_operator", "lenient"],
        &mut options,
    );
    body.insert("query".to_owned(), json!({"query_string": options}));
}

pub(super) fn add_url_fields(params: &mut Params, body: &mut Body) {
    body.extend(source_params(params).map(|filter| ("_source".to_owned(), filter.into())));
    body.extend(
        params.list("stored_fields").map(|names| ("stored_fields".to_owned(), names.into())),
    );
}

fn add_url_options(params: &mut Params, body: &mut Body) -> Result<()> {
    let plain = [
        "from",
        "size",
        "timeout",
        "terminate_after",
        "track_total_hits",
        "track_scores",
        "version",
        "seq_no_primary_term",
        "explain",
        "profile",
    ];
    copy_params(params, &plain, body);
    add_url_query(params, body);
    add_url_fields(params, body);
    body.extend(params.list("stats").map(|groups| ("stats".to_owned(), groups.into())));
    for name in params.list("docvalue_fields").unwrap_or_default() {
        append(body, "docvalue_fields", name.into());
    }
    for key in params.list("sort").unwrap_or_default() {
        append(
            body,
            "sort",
            key.rsplit_once(':').map_or(json!(key), |(name, order)| json!({name: order})),
        );
    }
    if let Some(field) = params.text("suggest_field") {
        let text = params.text("suggest_text");
        let text =
            text.ok_or_else(|| Error::validation("[suggest_field] needs a [suggest_text]"))?;
        let mut options = Map::from_iter([("field".to_owned(), field.clone().into())]);
        copy_params(params, &["suggest_mode"], &mut options);
        options.extend(params.text("suggest_size").map(|size| ("size".to_owned(), size.into())));
        body.insert("suggest".to_owned(), json!({field: {"text": text, "term": options}}));
    }
    Ok(())
}

/// A lone value there counts as a list of itself.
fn append(body: &mut Body, key: &str, item: Value) {
    match body.entry(key).or_insert(Value::Null) {
        Value::Array(items) => items.push(item),
        empty @ Value::Null => *empty = json!([item]),
        lone => *lone = json!([lone, item]),
    }
}

fn add_point_in_time(json: &Value, targets: &mut Targets, body: &mut Body) -> Result<()> {
    let PointInTime { id, keep_alive: time } = PointInTime::deserialize(json)
        .map_err(|why| ErrorKind::Parse.because(format!("failed to parse [pit]: {why}")))?;
    let Targets { indices, routing, preference, .. } = &*targets;
    if !indices.patterns.is_empty() || !routing.is_empty() || *preference != Default::default() {
        return Err(Error::validation(
            "[indices], [routing] and [preference] cannot be used with a point in time",
        ));
    }
    let id = HeldId::parse(HeldKind::PointInTime, &id)?;
    targets.point_in_time = Some((id, keep_alive("keep_alive", time)?));

    // A last key that no two hits share lets `search_after` go on from any hit.
    let is_sorted = |sort: &&Value| !sort.is_null() && **sort != json!([]);
    let Some(sort) = body.get("sort").filter(is_sorted).map(Sort::parse).transpose()? else {
        return Ok(());
    };
    if !sort.uses_shard_doc() && !body.contains_key("collapse") && !body.contains_key("rescore") {
        append(body, "sort", "_shard_doc".into());
        if let Some(Value::Array(values)) = body.get_mut("search_after")
            && values.len() == sort.key_count()
        {
            values.push(i64::MAX.into());
        }
    }
    Ok(())
}

fn tuning(params: &mut Params) -> Result<Tuning> {
    let shares_statistics = params.convert("search_type", |text| match text {
        "query_then_fetch" => Ok(false),
        "dfs_query_then_fetch" => Ok(true),
        _ => Err("it is [query_then_fetch] or [dfs_query_then_fetch]"),
    })?;
    let mut at_least = |name, least, called: &str| {
        params.convert(name, |text| {
            text.parse()
                .ok()
                .filter(|count| *count >= least)
                .ok_or(format!("{called} must be >= {least}"))
        })
    };
    Ok(Tuning {
        shares_statistics: shares_statistics.unwrap_or(false),
        batch_size: at_least("batched_reduce_size", 2, "batchedReduceSize")?,
        pre_filter_above: at_least("pre_filter_shard_size", 1, "preFilterShardSize")?,
        requests_per_node: at_least("max_concurrent_shard_requests", 1, "it")?,
    })
}

fn count_limit(search: &ShardSearch, style: Style) -> Result<Option<u64>> {
    match search.request.track_total_hits.map(|tracking| tracking.0) {
        None if search.is_scroll || style.total_as_number => Ok(Some(u64::MAX)),
        None => Ok(Some(DEFAULT_COUNT_LIMIT)),
        Some(Some(u64::MAX)) => Ok(Some(u64::MAX)),
        Some(_) if search.is_scroll => Err(Error::validation(
            "disabling [track_total_hits] is not allowed in a scroll context",
        )),
        Some(Some(limit)) if style.total_as_number => Err(Error::illegal_argument(format!(
            "[rest_total_hits_as_int] cannot be used if the tracking of total hits is not accurate, got {limit}"
        ))),
        Some(limit) => Ok(limit),
    }
}

fn check_paging(search: &ShardSearch, has_point_in_time: bool) -> Result<()> {
    let (request, is_scroll) = (&search.request, search.is_scroll);
    let conflicts = [
        (is_scroll && has_point_in_time, "a point in time cannot be used in a scroll context"),
        (
            is_scroll && search.uses_cache == Some(true),
            "[request_cache] cannot be used in a scroll context",
        ),
        (
            request.slice.is_some() && !is_scroll && !has_point_in_time,
            "[slice] can only be used with [scroll] or a point in time",
        ),
        (
            request.sort.uses_shard_doc() && !has_point_in_time,
            "[_shard_doc] can only be used with a point in time",
        ),
    ];
    let conflict = conflicts.into_iter().find_map(|(applies, problem)| applies.then_some(problem));
    let conflict = request.scroll_conflict().filter(|_| is_scroll).or(conflict);
    conflict.map_or(Ok(()), |problem| Err(Error::validation(problem)))
}
