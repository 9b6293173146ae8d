//! Search, count and scroll.

mod request;
mod response;
mod scroll;
mod source;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use self::response::Style;
pub(super) use self::source::source_filter;
use super::{Call, Reply, Routes};
use crate::action::search::{Search, Targets};
use crate::cluster::ExpressionOptions;
use crate::error::Result;
use crate::platform::clock;
use crate::search::{Query, ShardSearch};

pub(super) fn add_routes(routes: &mut Routes) {
    let scroll_paths = ["/_search/scroll", "/_search/scroll/{scroll_id}"];
    routes.add(&["GET", "POST"], &["/_search", "/{index}/_search"], search);
    routes.add(&["GET", "POST"], &["/_count", "/{index}/_count"], count);
    routes.add(&["GET", "POST"], &scroll_paths, scroll::next_page);
    routes.add(&["DELETE"], &scroll_paths, scroll::clear);
}

async fn search(mut call: Call) -> Result<Reply> {
    let style = Style::take(&mut call.params)?;
    let action = request::search(&mut call, style)?;
    Ok(match call.run(action).await? {
        Ok(found) => response::hits(&found, style),
        Err(failure) => response::failure(&failure),
    })
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct CountBody {
    #[serde(default, deserialize_with = "even_null")]
    query: Option<Box<RawValue>>,
}

async fn count(mut call: Call) -> Result<Reply> {
    let body: CountBody = call.json()?.unwrap_or_default();
    let search = ShardSearch::count(query(body.query)?, clock::now_millis());
    let action = Search { targets: targets(&mut call)?, search, keep_alive: None };
    Ok(match call.run(action).await? {
        Ok(found) => response::count(&found),
        Err(failure) => response::failure(&failure),
    })
}

/// A `null` query is a client's mistake, which must not pass for "everything".
fn even_null<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Box::deserialize(json).map(Some)
}

fn query(json: Option<Box<RawValue>>) -> Result<Query> {
    json.map_or_else(|| Ok(Query::default()), |json| Query::parse(json.get()))
}

fn targets(call: &mut Call) -> Result<Targets> {
    Ok(Targets {
        indices: super::indices::expression(call, ExpressionOptions::default())?,
        routing: call.params.list("routing").unwrap_or_default(),
        preference: call.params.value("preference")?.unwrap_or_default(),
    })
}
