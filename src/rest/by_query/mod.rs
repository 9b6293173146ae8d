//! `_delete_by_query`, `_update_by_query` and `_reindex`.

mod reindex;
mod response;

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};

pub(super) use self::response::status_json;
use super::documents::write_options;
use super::search::{add_url_query, shard_search, targets_in_path};
use super::{Call, Params, Reply, Routes};
use crate::action::by_query::{ByQuery, Progress, Rate, Work};
use crate::action::search::Targets;
use crate::error::{Error, ErrorKind, Result};
use crate::script::Script;
use crate::search::Loose;
use crate::settings::units::parse_duration;

const DEFAULT_PAGE_SIZE: usize = 1000;
const DEFAULT_KEEP_ALIVE: Duration = Duration::from_secs(300);
/// The keys of a search that decide which documents it finds.
const SEARCH_KEYS: [&str; 5] = ["query", "sort", "slice", "min_score", "stats"];

type Body = Map<String, Value>;

pub(super) fn add_routes(routes: &mut Routes) {
    let paths = ["/{index}/_delete_by_query", "/{index}/{type}/_delete_by_query"];
    routes.add(&["POST"], &paths, delete);
    routes.add(&["POST"], &["/{index}/_doc/_delete_by_query"], delete);
    let paths = ["/{index}/_update_by_query", "/{index}/{type}/_update_by_query"];
    routes.add(&["POST"], &paths, update);
    routes.add(&["POST"], &["/{index}/_doc/_update_by_query"], update);
    routes.add(&["POST"], &["/_reindex"], reindex::reindex);
}

async fn delete(mut call: Call) -> Result<Reply> {
    let action = in_place(&mut call, Work::Delete)?;
    if !action.search.contains_key("query") {
        return Err(Error::validation("query is missing"));
    }
    if action.script.is_some() {
        return Err(Error::validation("a delete by query takes no [script]"));
    }
    perform(call, action).await
}

async fn update(mut call: Call) -> Result<Reply> {
    let mut action = in_place(&mut call, Work::Update)?;
    action.pipeline = call.params.text("pipeline").map(Into::into);
    perform(call, action).await
}

fn in_place(call: &mut Call, work: Work) -> Result<ByQuery> {
    let mut body: Body = call.json()?.unwrap_or_default();
    let (targets, params) = (targets_in_path(call)?, &mut call.params);
    let mut action = request(targets, work, &mut body, params)?;
    if let Some(size) = params.text("scroll_size") {
        action.page_size = size.parse().ok().filter(|size| *size > 0).ok_or_else(|| {
            let reason = format!("Failed to parse int parameter [scroll_size] with value [{size}]");
            Error::illegal_argument(reason)
        })?;
    }
    add_url_query(params, &mut body);
    body.extend(params.list("stats").map(|groups| ("stats".to_owned(), groups.into())));
    params.ignore(&["request_cache", "version", "search_type"]);
    action.search = search(body, &[])?;
    action.search.extend(params.text("search_timeout").map(|it| ("timeout".to_owned(), it.into())));
    Ok(action)
}

/// Takes what all three APIs have in common out of `body` and `params`.
fn request(targets: Targets, work: Work, body: &mut Body, params: &mut Params) -> Result<ByQuery> {
    let conflicts = take::<String>(body, "conflicts")?;
    let stops_at_conflict = match params.text("conflicts").or(conflicts).as_deref() {
        None | Some("abort") => true,
        Some("proceed") => false,
        Some(other) => {
            return Err(Error::illegal_argument(format!(
                r#"conflicts may only be "proceed" or "abort" but was [{other}]"#
            )));
        }
    };
    let slices = params.convert("slices", |text| match text.parse() {
        _ if text == "auto" => Ok(None),
        Ok(count @ 1..) => Ok(Some(count)),
        _ => Err(r#"[slices] must be a positive integer or the string "auto""#),
    })?;
    Ok(ByQuery {
        targets,
        work,
        search: Body::new(),
        script: take::<Value>(body, "script")?.map(Script::try_from).transpose()?,
        pipeline: None,
        page_size: DEFAULT_PAGE_SIZE,
        keep_alive: params.convert("scroll", parse_duration)?.unwrap_or(DEFAULT_KEEP_ALIVE),
        slices: slices.unwrap_or(Some(1)),
        max_docs: max_docs(body, params)?,
        stops_at_conflict,
        options: write_options(params)?,
        progress: Arc::new(Progress::new(rate(params)?.flatten())),
    })
}

fn max_docs(body: &mut Body, params: &mut Params) -> Result<Option<u64>> {
    let in_body = [take(body, "max_docs")?, take(body, "size")?].into_iter().flatten();
    let in_body = in_body.map(|Loose::<i64>(count)| count);
    let mut given = in_body.chain(params.value("max_docs")?).chain(params.value("size")?);
    let Some(count) = given.next().filter(|count| *count != -1) else { return Ok(None) };
    let problem = match given.find(|other| *other != count) {
        Some(other) => format!("[max_docs] set to two different values [{count}] and [{other}]"),
        None if count < 0 => format!("[max_docs] parameter cannot be negative, found [{count}]"),
        None => return Ok(Some(count as u64)),
    };
    Err(Error::illegal_argument(problem))
}

pub(super) fn rate(params: &mut Params) -> Result<Option<Rate>> {
    params.convert("requests_per_second", |text| match text.parse::<f32>() {
        Ok(-1.0 | f32::INFINITY) => Ok(None),
        Ok(rate) if rate > 0.0 => Ok(Some(rate)),
        _ => Err(
            "[requests_per_second] must be a float greater than 0. Use -1 to disable throttling.",
        ),
    })
}

/// What is left of a body, if it is a search with no more than the usual keys and `others`.
fn search(body: Body, others: &[&str]) -> Result<Body> {
    let is_taken = |key: &&String| SEARCH_KEYS.iter().chain(others).any(|known| known == key);
    if let Some(key) = body.keys().find(|key| !is_taken(key)) {
        return Err(Error::illegal_argument(format!("{key} is not supported in this context")));
    }
    shard_search(body.clone()).map(|_| body)
}

fn take<T: for<'a> Deserialize<'a>>(body: &mut Body, key: &str) -> Result<Option<T>> {
    let value = body.shift_remove(key).unwrap_or_default();
    serde_json::from_value(value)
        .map_err(|why| ErrorKind::Parse.because(format!("failed to parse [{key}]: {why}")))
}

async fn perform(mut call: Call, action: ByQuery) -> Result<Reply> {
    if call.params.flag("wait_for_completion")? == Some(false) {
        let id = call.launch(action, response::record).await?;
        return Ok(Reply::json(&json!({"task": id.to_string()})));
    }
    Ok(response::reply(&call.run(action).await?))
}
