//! The statistics APIs. Every number in them is measured, and what Keelson doesn't measure is left
//! out.

mod cluster;
mod figures;
mod indices;
mod metrics;
mod nodes;
mod recovery;
mod stores;

use std::time::Duration;

use serde_json::Value;

pub(super) use self::metrics::RequestTimes;
pub(super) use self::recovery::percent;
use super::cat::format_duration;
use super::indices::{DEFAULT_TIMEOUT, expression};
use super::{Call, Reply, Routes};
use crate::action::cluster::GetState;
use crate::cluster::ExpressionOptions;
use crate::error::{Error, Result};
use crate::settings::units;

pub(super) fn add_routes(routes: &mut Routes) {
    let get = &["GET"];
    routes.add(
        get,
        &["/_stats", "/_stats/{metric}", "/{index}/_stats", "/{index}/_stats/{metric}"],
        indices::get,
    );
    routes.add(get, &["/_data_stream/_stats", "/_data_stream/{name}/_stats"], indices::of_streams);
    let nodes = [
        "/_nodes/stats",
        "/_nodes/stats/{metric}",
        "/_nodes/stats/{metric}/{part}",
        "/_nodes/{nodes}/stats",
        "/_nodes/{nodes}/stats/{metric}",
        "/_nodes/{nodes}/stats/{metric}/{part}",
    ];
    routes.add(get, &nodes, nodes::get);
    routes.add(get, &["/_cluster/stats", "/_cluster/stats/nodes/{nodes}"], cluster::get);
    let requests = routes.times.clone();
    routes.add(get, &["/_prometheus/metrics"], move |call| metrics::get(call, requests.clone()));
    routes.add(get, &["/_cluster/pending_tasks"], cluster::pending_tasks);
    routes.add(get, &["/_recovery", "/{index}/_recovery"], recovery::get);
    routes.add(get, &["/_segments", "/{index}/_segments"], stores::segments);
    routes.add(get, &["/_shard_stores", "/{index}/_shard_stores"], stores::copies);
}

fn state_request(call: &mut Call, defaults: ExpressionOptions) -> Result<GetState> {
    Ok(GetState {
        indices: expression(call, defaults)?,
        local: true,
        master_timeout: DEFAULT_TIMEOUT,
    })
}

/// Those of `known` that a segment of the path asks for.
fn chosen(call: &Call, segment: &str, known: &[&'static str]) -> Result<Vec<&'static str>> {
    let asked: Vec<&str> = call.path(segment).unwrap_or("_all").split(',').collect();
    let Some(other) = asked.iter().find(|name| **name != "_all" && !known.contains(name)) else {
        return Ok(known
            .iter()
            .copied()
            .filter(|it| asked.contains(it) || asked.contains(&"_all"))
            .collect());
    };
    let hint = match known.iter().find(|name| strsim::damerau_levenshtein(name, other) <= 1) {
        Some(name) => format!(" -> did you mean [{name}]?"),
        None => format!("; Keelson has [{}]", known.join(", ")),
    };
    let path = call.whole_path();
    Err(Error::illegal_argument(format!(
        "request [{path}] contains unrecognized metric: [{other}]{hint}"
    )))
}

/// With `human`, each size and time has a twin for people.
fn reply(call: &mut Call, mut answer: Value) -> Result<Reply> {
    if call.params.flag("human")?.unwrap_or(false) {
        add_twins(&mut answer);
    }
    Ok(Reply::json(&answer))
}

fn add_twins(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(add_twins),
        Value::Object(members) => {
            members.values_mut().for_each(add_twins);
            let twins = members.iter().filter_map(|(name, value)| {
                let number = value.as_u64()?;
                let (stem, text) = match name.rsplit_once("_in_")? {
                    (stem, "bytes") => (stem, units::format_bytes(number)),
                    (stem @ ("start_time" | "stop_time"), "millis") => {
                        (stem, super::cluster::format_time(number as i64))
                    }
                    (stem, "millis") => (stem, format_duration(Duration::from_millis(number))),
                    _ => return None,
                };
                Some((stem.to_owned(), text.into()))
            });
            for (name, twin) in twins.collect::<Vec<_>>() {
                members.entry(name).or_insert(twin);
            }
        }
        _ => {}
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}
