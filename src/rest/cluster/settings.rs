//! `GET` and `PUT /_cluster/settings`.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::action::cluster::{GetClusterSettings, PutClusterSettings};
use crate::cluster::ChangeClusterSettings;
use crate::error::Result;
use crate::rest::indices::{change_timeouts, settings_json};
use crate::rest::{Call, Reply};
use crate::settings::{ClusterSettingsUpdate, Layers};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with [persistent] or [transient]")]
struct Body {
    #[serde(default)]
    persistent: Map<String, Value>,
    #[serde(default)]
    transient: Map<String, Value>,
}

pub(super) async fn get(mut call: Call) -> Result<Reply> {
    let flat = call.params.flag("flat_settings")?.unwrap_or(false);
    let include_defaults = call.params.flag("include_defaults")?.unwrap_or(false);
    let master_timeout = change_timeouts(&mut call.params)?.master;
    let shown = call.run(GetClusterSettings { master_timeout }).await?;
    let mut answer = json!({
        "persistent": settings_json(shown.given.persistent, flat),
        "transient": settings_json(shown.given.transient, flat),
    });
    if include_defaults {
        answer["defaults"] = settings_json(shown.defaults, flat);
    }
    Ok(Reply::json(&answer))
}

pub(super) async fn put(mut call: Call) -> Result<Reply> {
    let Body { persistent, transient } = call.required_json()?;
    let update = ClusterSettingsUpdate::from_json(Layers { persistent, transient })?;
    let assigned = update.assigned();
    let flat = call.params.flag("flat_settings")?.unwrap_or(false);
    let timeouts = change_timeouts(&mut call.params)?;
    let acknowledged =
        call.run(PutClusterSettings { change: ChangeClusterSettings(update), timeouts }).await?;
    Ok(Reply::json(&json!({
        "acknowledged": acknowledged,
        "persistent": settings_json(assigned.persistent, flat),
        "transient": settings_json(assigned.transient, flat),
    })))
}
