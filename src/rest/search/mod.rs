//! Search, and the APIs around it.

mod aggregations;
mod clusters;
mod held;
mod hits;
mod inspect;
mod multi;
mod request;
mod response;
mod source;
mod suggest;

use serde_json::{Map, Value};

pub(super) use self::request::{add_url_query, shard_search};
use self::response::Style;
pub(super) use self::response::failure_json;
pub(super) use self::source::source_filter;
use super::{Call, Params, Reply, Routes};
use crate::action::search::{Search, SearchOutcome, Targets, Tuning};
use crate::cluster::ExpressionOptions;
use crate::error::{ErrorKind, Result};

/// Up to here, writing an answer takes less time than handing it to a worker.
const INLINE_REPLY_HITS: usize = 1000;

pub(super) fn add_routes(routes: &mut Routes) {
    let read = &["GET", "POST"];
    routes.add(
        read,
        &["/_search", "/{index}/_search", "/{index}/_doc/_search", "/{index}/{type}/_search"],
        search,
    );
    routes.add(
        read,
        &["/_count", "/{index}/_count", "/{index}/_doc/_count", "/{index}/{type}/_count"],
        count,
    );
    routes.add(read, &["/_msearch", "/{index}/_msearch"], multi::search);
    routes.add(&["GET"], &["/_remote/info"], clusters::remote_info);

    let scroll = ["/_search/scroll", "/_search/scroll/{scroll_id}"];
    routes.add(read, &scroll, held::next_page);
    routes.add(&["DELETE"], &scroll, held::clear_scrolls);
    routes.add(&["POST"], &["/{index}/_pit"], held::open_point_in_time);
    routes.add(&["DELETE"], &["/_pit"], held::close_point_in_time);
    routes.add(&["POST"], &["/{index}/_search/point_in_time"], held::create_opensearch_pit);
    let opensearch = ["/_search/point_in_time", "/_search/point_in_time/{all}"];
    routes.add(&["DELETE"], &opensearch, held::delete_opensearch_pits);

    routes.add(read, &["/{index}/_explain/{id}"], inspect::explain);
    routes.add(read, &["/_validate/query", "/{index}/_validate/query"], inspect::validate);
    routes.add(read, &["/_search_shards", "/{index}/_search_shards"], inspect::search_shards);
}

async fn search(mut call: Call) -> Result<Reply> {
    let style = Style::take(&mut call.params)?;
    let (indices, body) = (index_list(&call), call.json()?.unwrap_or_default());
    let mut action = request::search(&indices, body, &mut call.params, style)?;
    action.targets.types = types(&call);
    let outcome = call.run(action).await?;
    reply(&call, outcome, style).await
}

async fn reply(call: &Call, outcome: SearchOutcome, style: Style) -> Result<Reply> {
    let found = match outcome {
        Ok(found) => found,
        Err(failure) => return Ok(response::failure(&failure)),
    };
    let is_small = found.hits.hits.len() <= INLINE_REPLY_HITS;
    call.search_pool().run_unless(is_small, move || Ok(response::search(&found, style))).await
}

async fn count(mut call: Call) -> Result<Reply> {
    let mut body = query_only(&mut call)?;
    body.insert("size".to_owned(), 0.into());
    request::copy_params(&mut call.params, &["min_score", "terminate_after"], &mut body);
    let action = Search {
        targets: targets_in_path(&mut call)?.across_clusters(),
        search: request::shard_search(body)?,
        keep_alive: None,
        tuning: Tuning::default(),
    };
    Ok(match call.run(action).await? {
        Ok(found) => response::count(&found),
        Err(failure) => response::failure(&failure),
    })
}

/// The body of an API that takes nothing but a query, there or in the URL.
fn query_only(call: &mut Call) -> Result<Map<String, Value>> {
    let mut body: Map<String, Value> = call.json()?.unwrap_or_default();
    if let Some(other) = body.keys().find(|key| *key != "query") {
        return Err(ErrorKind::QueryParsing.because(format!("request does not support [{other}]")));
    }
    request::add_url_query(&mut call.params, &mut body);
    Ok(body)
}

fn index_list(call: &Call) -> String {
    call.path("index").unwrap_or_default().to_owned()
}

fn types(call: &Call) -> Vec<String> {
    call.mapping_type().into_iter().flat_map(|list| list.split(',')).map(str::to_owned).collect()
}

pub(super) fn targets_in_path(call: &mut Call) -> Result<Targets> {
    Ok(Targets { types: types(call), ..targets(&index_list(call), &mut call.params)? })
}

pub(super) fn targets(indices: &str, params: &mut Params) -> Result<Targets> {
    let indices = super::indices::expression_in(indices, params, ExpressionOptions::default())?;
    Ok(Targets {
        routing: params.list("routing").unwrap_or_default(),
        preference: params.value("preference")?.unwrap_or_default(),
        ..Targets::of(indices)
    })
}
