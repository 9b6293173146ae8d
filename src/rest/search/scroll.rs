//! `_search/scroll`. The id may be in the path, a parameter or the body, and the body counts most.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::response::{self, Style};
use crate::action::search::{ClearScroll, Scroll};
use crate::error::{Error, Result};
use crate::rest::{Call, Reply};
use crate::settings::units;

const MAX_KEEP_ALIVE: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct NextPageBody {
    scroll_id: Option<String>,
    scroll: Option<String>,
}

pub(super) async fn next_page(mut call: Call) -> Result<Reply> {
    let body: NextPageBody = call.json()?.unwrap_or_default();
    let style = Style::take(&mut call.params)?;
    let id = body
        .scroll_id
        .or(id_in_url(&mut call))
        .ok_or_else(|| Error::validation("scrollId is missing"))?;
    let keep_alive = keep_alive(body.scroll.or(call.params.text("scroll")))?;
    Ok(match call.run(Scroll { id: id.parse()?, keep_alive }).await? {
        Ok(found) => response::hits(&found, style),
        Err(failure) => response::failure(&failure),
    })
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct ClearBody {
    scroll_id: Option<Ids>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "[scroll_id] takes a string or an array of strings")]
enum Ids {
    One(String),
    Many(Vec<String>),
}

pub(super) async fn clear(mut call: Call) -> Result<Reply> {
    let body: ClearBody = call.json()?.unwrap_or_default();
    let ids = match (body.scroll_id, id_in_url(&mut call)) {
        (Some(Ids::One(id)), _) => vec![id],
        (Some(Ids::Many(ids)), _) => ids,
        (None, list) => list.unwrap_or_default().split_terminator(',').map(str::to_owned).collect(),
    };
    let action = match &ids[..] {
        [] => return Err(Error::validation("no scroll ids specified")),
        [all] if all == "_all" => ClearScroll::All,
        ids => ClearScroll::These(ids.iter().map(|id| id.parse()).collect::<Result<_>>()?),
    };
    let cleared = call.run(action).await?;
    let reply = Reply::json(
        &json!({"succeeded": cleared.reached_every_node, "num_freed": cleared.contexts}),
    );
    Ok(reply.with_status(if cleared.contexts == 0 { 404 } else { 200 }))
}

fn id_in_url(call: &mut Call) -> Option<String> {
    let parameter = call.params.text("scroll_id");
    call.path("scroll_id").map(str::to_owned).or(parameter)
}

pub(super) fn keep_alive(text: Option<String>) -> Result<Option<Duration>> {
    let Some(text) = text else {
        return Ok(None);
    };
    match units::parse_duration(&text) {
        Ok(keep_alive) if keep_alive <= MAX_KEEP_ALIVE => Ok(Some(keep_alive)),
        Ok(_) => Err(Error::illegal_argument(format!(
            "Keep alive for request ({text}) is too large: the limit is 1d"
        ))),
        Err(why) => Err(Error::illegal_argument(format!(
            "failed to parse [scroll] with value [{text}]: {why}"
        ))),
    }
}
