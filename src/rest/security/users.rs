//! `_security/user`.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use super::{WRITE, deleted, ignore_refresh, listing, name_in_path};
use crate::action::security::{DeleteUser, PutUser, ReadAccounts, SetEnabled, SetPassword};
use crate::error::{Error, Result};
use crate::json::strings;
use crate::rest::{Call, Reply, Routes};
use crate::security::{BUILT_IN_USER, Profile, User};

pub(super) fn add_routes(routes: &mut Routes) {
    let one = "/_security/user/{name}";
    routes.add(WRITE, &[one], put);
    routes.add(&["GET"], &["/_security/user", one], get);
    routes.add(&["DELETE"], &[one], delete);
    let passwords = ["/_security/user/_password", "/_security/user/{name}/_password"];
    routes.add(WRITE, &passwords, set_password);
    routes.add(WRITE, &["/_security/user/{name}/_enable"], |call| set_enabled(call, true));
    routes.add(WRITE, &["/_security/user/{name}/_disable"], |call| set_enabled(call, false));
}

/// Unlike a `String`'s, its refusal does not repeat what was sent.
struct Password(String);

impl<'de> Deserialize<'de> for Password {
    fn deserialize<D: Deserializer<'de>>(given: D) -> Result<Password, D::Error> {
        let text = String::deserialize(given);
        text.map(Password).map_err(|_| D::Error::custom("[password] must be a string"))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body {
    username: Option<String>,
    password: Option<Password>,
    #[serde(deserialize_with = "strings")]
    roles: Vec<String>,
    full_name: Option<String>,
    email: Option<String>,
    #[serde(default)]
    metadata: Map<String, Value>,
    enabled: Option<bool>,
}

async fn put(mut call: Call) -> Result<Reply> {
    let name = name_in_path(&mut call);
    let Body { username, password, roles, full_name, email, metadata, enabled } =
        call.required_json()?;
    if username.is_some_and(|in_body| in_body != name) {
        return Err(Error::validation("[username] differs from the name in the path"));
    }
    let profile = Profile { roles, full_name, email, metadata, enabled: enabled.unwrap_or(true) };
    let password = password.map(|Password(text)| text);
    let is_new = call.run(PutUser { name, password, profile }).await?;
    Ok(Reply::json(&json!({"created": is_new})))
}

async fn get(call: Call) -> Result<Reply> {
    let state = call.run(ReadAccounts("cluster:admin/xpack/security/user/get")).await?;
    let stored = state.definitions.all::<User>().map(|(name, _)| name);
    let show = |name: &str| Some(user_json(name, &state.user(name)?.profile));
    Ok(listing(&call, [BUILT_IN_USER].into_iter().chain(stored), show))
}

pub(super) fn user_json(name: &str, profile: &Profile) -> Value {
    let Profile { roles, full_name, email, metadata, enabled } = profile;
    json!({
        "username": name,
        "roles": roles,
        "full_name": full_name,
        "email": email,
        "metadata": metadata,
        "enabled": enabled,
    })
}

async fn delete(mut call: Call) -> Result<Reply> {
    let name = name_in_path(&mut call);
    call.run(DeleteUser(name)).await.map(deleted)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewPassword {
    password: Password,
}

async fn set_password(mut call: Call) -> Result<Reply> {
    ignore_refresh(&mut call);
    let NewPassword { password: Password(password) } = call.required_json()?;
    call.run(SetPassword { name: call.path("name").map(str::to_owned), password }).await?;
    Ok(Reply::json(&json!({})))
}

async fn set_enabled(mut call: Call, enabled: bool) -> Result<Reply> {
    let name = name_in_path(&mut call);
    call.run(SetEnabled { name, enabled }).await?;
    Ok(Reply::json(&json!({})))
}
