//! `_security/api_key`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::identity::realm_of;
use super::{WRITE, ignore_refresh};
use crate::action::security::{CreateApiKey, GetApiKeys, InvalidateKeys, KeyFilter};
use crate::error::{Error, Result};
use crate::json::{strings, without_nulls};
use crate::rest::{Call, Reply, Routes};
use crate::search::Loose;
use crate::security::{ApiKey, Roles};
use crate::settings::units::parse_duration;

pub(super) fn add_routes(routes: &mut Routes) {
    let path = ["/_security/api_key"];
    routes.add(WRITE, &path, create);
    routes.add(&["GET"], &path, get);
    routes.add(&["DELETE"], &path, invalidate);
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    name: String,
    expiration: Option<String>,
    #[serde(default)]
    role_descriptors: Roles,
    #[serde(default)]
    metadata: Map<String, Value>,
}

async fn create(mut call: Call) -> Result<Reply> {
    ignore_refresh(&mut call);
    let Wanted { name, expiration, role_descriptors, metadata } = call.required_json()?;
    let lifetime = expiration.as_deref().map(parse_duration).transpose()?;
    let made = call.run(CreateApiKey { name, lifetime, role_descriptors, metadata }).await?;
    Ok(Reply::json(&without_nulls(json!({
        "id": made.id,
        "name": made.key.name,
        "expiration": made.key.expires_millis,
        "api_key": made.secret,
        "encoded": STANDARD.encode(format!("{}:{}", made.id, made.secret)),
    }))))
}

async fn get(mut call: Call) -> Result<Reply> {
    let params = &mut call.params;
    let filter = KeyFilter {
        ids: Vec::from_iter(params.text("id")),
        name: params.text("name"),
        user: params.text("username"),
        only_own: params.flag("owner")?.unwrap_or(false),
        only_active: params.flag("active_only")?.unwrap_or(false),
    };
    let with_limits = params.flag("with_limited_by")?.unwrap_or(false);
    let is_by_id = !filter.ids.is_empty();
    let keys = call.run(GetApiKeys(filter)).await?;
    let shown = Vec::from_iter(keys.iter().map(|(id, key)| key_json(id, key, with_limits)));
    let status = if is_by_id && keys.is_empty() { 404 } else { 200 };
    Ok(Reply::json(&json!({"api_keys": shown})).with_status(status))
}

fn key_json(id: &str, key: &ApiKey, with_limits: bool) -> Value {
    without_nulls(json!({
        "id": id,
        "name": key.name,
        "type": "rest",
        "creation": key.created_millis,
        "expiration": key.expires_millis,
        "invalidated": key.invalidated_millis.is_some(),
        "invalidation": key.invalidated_millis,
        "username": key.user,
        "realm": realm_of(&key.user),
        "realm_type": realm_of(&key.user),
        "metadata": key.metadata,
        "role_descriptors": key.role_descriptors,
        "limited_by": with_limits.then_some([&key.limited_by]),
    }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unwanted {
    #[serde(default, alias = "id", deserialize_with = "strings")]
    ids: Vec<String>,
    name: Option<String>,
    username: Option<String>,
    owner: Option<Loose<bool>>,
}

async fn invalidate(mut call: Call) -> Result<Reply> {
    let Unwanted { ids, name, username: user, owner } = call.required_json()?;
    let only_own = owner.is_some_and(|Loose(flag)| flag);
    if ids.is_empty() && name.is_none() && user.is_none() && !only_own {
        return Err(Error::validation("give one of [ids], [name], [username] and [owner]"));
    }
    let filter = KeyFilter { ids, name, user, only_own, only_active: false };
    let keys = call.run(InvalidateKeys(filter)).await?;
    let ids_of = |earlier: bool| {
        let keys = keys.iter().filter(|(_, key)| key.invalidated_millis.is_some() == earlier);
        Vec::from_iter(keys.map(|(id, _)| id))
    };
    Ok(Reply::json(&json!({
        "invalidated_api_keys": ids_of(false),
        "previously_invalidated_api_keys": ids_of(true),
        "error_count": 0,
    })))
}
