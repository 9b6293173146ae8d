//! Scrolls and points in time. A scroll's id may be in the path, a parameter or the body, and the
//! body counts most.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::response::{self, Style};
use crate::action::search::{Clear, HeldId, HeldKind, OpenPointInTime, Scroll};
use crate::error::{Error, Result};
use crate::platform::clock;
use crate::rest::{Call, Reply};
use crate::settings::units;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct NextPageBody {
    scroll_id: Option<String>,
    scroll: Option<String>,
}

pub(super) async fn next_page(mut call: Call) -> Result<Reply> {
    let body: NextPageBody = call.json()?.unwrap_or_default();
    let style = Style::take(&mut call.params)?;
    let id = body.scroll_id.or(scroll_id_in_url(&mut call));
    let id = HeldId::parse(
        HeldKind::Scroll,
        &id.ok_or_else(|| Error::validation("scrollId is missing"))?,
    )?;
    let keep_alive = keep_alive("scroll", body.scroll.or(call.params.text("scroll")))?;
    let outcome = call.run(Scroll { id, keep_alive }).await?;
    super::reply(&call, outcome, style).await
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct ClearBody {
    #[serde(alias = "id", alias = "pit_id")]
    scroll_id: Option<Ids>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "an id is a string, or an array of strings")]
enum Ids {
    One(String),
    Many(Vec<String>),
}

fn ids_in_body(call: &mut Call) -> Result<Option<Vec<String>>> {
    Ok(call.json::<ClearBody>()?.unwrap_or_default().scroll_id.map(|ids| match ids {
        Ids::One(id) => vec![id],
        Ids::Many(ids) => ids,
    }))
}

fn clearing(kind: HeldKind, ids: &[String]) -> Result<Clear> {
    let ids = match ids {
        [] => return Err(Error::validation(format!("no {} ids specified", kind.name()))),
        [all] if all == "_all" => None,
        ids => Some(ids.iter().map(|id| HeldId::parse(kind, id)).collect::<Result<_>>()?),
    };
    Ok(Clear::new(kind, ids))
}

async fn clear(call: &Call, kind: HeldKind, ids: &[String]) -> Result<Reply> {
    let cleared = call.run(clearing(kind, ids)?).await?;
    let answer = json!({"succeeded": cleared.reached_every_node, "num_freed": cleared.contexts});
    Ok(Reply::json(&answer).with_status(if cleared.contexts == 0 { 404 } else { 200 }))
}

pub(super) async fn clear_scrolls(mut call: Call) -> Result<Reply> {
    let in_url = scroll_id_in_url(&mut call).unwrap_or_default();
    let in_url = || in_url.split_terminator(',').map(str::to_owned).collect();
    let ids = ids_in_body(&mut call)?.unwrap_or_else(in_url);
    clear(&call, HeldKind::Scroll, &ids).await
}

pub(super) async fn open_point_in_time(call: Call) -> Result<Reply> {
    open(call, |id| json!({"id": id})).await
}

pub(super) async fn create_opensearch_pit(call: Call) -> Result<Reply> {
    open(call, |id| json!({"pit_id": id, "creation_time": clock::now_millis()})).await
}

async fn open(mut call: Call, answer: fn(String) -> Value) -> Result<Reply> {
    let targets = super::targets(&super::index_list(&call), &mut call.params)?;
    let keep_alive = keep_alive("keep_alive", call.params.text("keep_alive"))?;
    let keep_alive =
        keep_alive.ok_or_else(|| Error::validation("[keep_alive] is not specified"))?;
    // A point in time has every shard, or is not opened.
    call.params.ignore(&["allow_partial_search_results", "allow_partial_pit_creation"]);
    Ok(match call.run(OpenPointInTime { targets, keep_alive }).await? {
        Ok((id, count)) => {
            let mut answer = answer(id.to_string());
            answer["_shards"] =
                json!({"total": count, "successful": count, "skipped": 0, "failed": 0});
            Reply::json(&answer)
        }
        Err(failure) => response::failure(&failure),
    })
}

pub(super) async fn close_point_in_time(mut call: Call) -> Result<Reply> {
    let ids = ids_in_body(&mut call)?.unwrap_or_default();
    clear(&call, HeldKind::PointInTime, &ids).await
}

pub(super) async fn delete_opensearch_pits(mut call: Call) -> Result<Reply> {
    let in_url = Vec::from_iter(call.path("all").map(str::to_owned));
    let ids = ids_in_body(&mut call)?.unwrap_or(in_url);
    let successful = call.run(clearing(HeldKind::PointInTime, &ids)?).await?.reached_every_node;
    let pits = ids.iter().map(|id| json!({"successful": successful, "pit_id": id}));
    Ok(Reply::json(&json!({"pits": pits.collect::<Value>()})))
}

fn scroll_id_in_url(call: &mut Call) -> Option<String> {
    let parameter = call.params.text("scroll_id");
    call.path("scroll_id").map(str::to_owned).or(parameter)
}

pub(super) fn keep_alive(name: &str, text: Option<String>) -> Result<Option<Duration>> {
    let parse = |text: String| {
        units::parse_duration(&text).map_err(|why| {
            Error::illegal_argument(format!("failed to parse [{name}] with value [{text}]: {why}"))
        })
    };
    text.map(parse).transpose()
}
