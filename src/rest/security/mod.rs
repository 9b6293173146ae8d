//! `_security`.

mod api_keys;
mod identity;
mod roles;
mod users;

use serde_json::Value;

use super::{Call, Reply, Routes};

const WRITE: &[&str] = &["PUT", "POST"];

pub(super) fn add_routes(routes: &mut Routes) {
    api_keys::add_routes(routes);
    identity::add_routes(routes);
    roles::add_routes(routes);
    users::add_routes(routes);
}

/// A change is answered once every node shows it, so there is nothing left to refresh.
fn ignore_refresh(call: &mut Call) {
    call.params.ignore(&["refresh"]);
}

fn name_in_path(call: &mut Call) -> String {
    ignore_refresh(call);
    call.required_path("name").to_owned()
}

/// An object with those that the path names, or with `all`.
fn listing<'a>(
    call: &Call,
    all: impl Iterator<Item = &'a str>,
    show: impl Fn(&str) -> Option<Value>,
) -> Reply {
    let names = call.path_list("name").unwrap_or_else(|| all.map(str::to_owned).collect());
    let found = Value::from_iter(names.iter().filter_map(|name| Some((name, show(name)?))));
    let is_missing = found.as_object().is_some_and(|found| found.is_empty());
    Reply::json(&found).with_status(if is_missing { 404 } else { 200 })
}

fn deleted(was_there: bool) -> Reply {
    Reply::json(&serde_json::json!({"found": was_there})).with_status(if was_there {
        200
    } else {
        404
    })
}
