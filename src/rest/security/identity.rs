//! `_security/_authenticate` and `_has_privileges`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::users::user_json;
use crate::action::security::{HasPrivileges, WhoAmI};
use crate::error::{Error, Result};
use crate::json::strings;
use crate::rest::{Call, Reply, Routes};
use crate::security::BUILT_IN_USER;

pub(super) fn add_routes(routes: &mut Routes) {
    routes.add(&["GET"], &["/_security/_authenticate"], who_am_i);
    routes.add(&["GET", "POST"], &["/_security/user/_has_privileges"], has_privileges);
}

/// Elasticsearch's name for where such a user is kept.
pub(super) fn realm_of(user: &str) -> &'static str {
    if user == BUILT_IN_USER { "reserved" } else { "native" }
}

async fn who_am_i(call: Call) -> Result<Reply> {
    let caller = call.run(WhoAmI).await?;
    let mut answer = user_json(&caller.user, &caller.profile);
    let (realm, kind) = match &caller.key {
        Some((id, name)) => {
            answer["roles"] = json!([]);
            answer["api_key"] = json!({"id": id, "name": name});
            ("_es_api_key", "api_key")
        }
        None => (realm_of(&caller.user), "realm"),
    };
    answer["authentication_realm"] = json!({"name": realm, "type": realm});
    answer["lookup_realm"] = json!({"name": realm, "type": realm});
    answer["authentication_type"] = kind.into();
    Ok(Reply::json(&answer))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Questions {
    cluster: Vec<String>,
    index: Vec<IndexQuestion>,
    application: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IndexQuestion {
    #[serde(deserialize_with = "strings")]
    names: Vec<String>,
    privileges: Vec<String>,
}

async fn has_privileges(mut call: Call) -> Result<Reply> {
    let Questions { cluster, index, application } = call.required_json()?;
    if !application.is_empty() {
        return Err(Error::unsupported("[application] privileges"));
    }
    let indices = index.into_iter().map(|it| (it.names, it.privileges)).collect();
    let held = call.run(HasPrivileges { cluster, indices }).await?;
    let mut answers = held.cluster.values().chain(held.indices.values().flat_map(|it| it.values()));
    Ok(Reply::json(&json!({
        "username": held.user,
        "has_all_requested": answers.all(|is_held| *is_held),
        "cluster": held.cluster,
        "index": held.indices,
        "application": {},
    })))
}
