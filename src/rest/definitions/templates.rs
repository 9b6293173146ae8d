//! `_template`, `_index_template` and `_component_template`.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{define, matching, read, undefine};
use crate::cluster::{
    Blueprint, ClusterState, ComponentTemplate, Define, Defined, IndexTemplate, LegacyTemplate,
    MasterTask, resolve_date_math,
};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::random;
use crate::rest::{Call, Reply, Routes};
use crate::settings::settings_json;
use crate::wildcard;

pub(super) fn add_routes(routes: &mut Routes) {
    let (get, put) = (&["GET", "HEAD"], &["PUT", "POST"]);
    routes.add(get, &["/_template", "/_template/{name}"], get_legacy);
    routes.add(put, &["/_template/{name}"], put_legacy);
    routes.add(&["DELETE"], &["/_template/{name}"], undefine::<LegacyTemplate>);

    let one = "/_index_template/{name}";
    routes
        .add(get, &["/_index_template", one], |call| list::<IndexTemplate>(call, "index_template"));
    routes.add(put, &[one], store::<IndexTemplate>);
    routes.add(&["DELETE"], &[one], undefine::<IndexTemplate>);
    let simulations = ["/_index_template/_simulate", "/_index_template/_simulate/{name}"];
    routes.add(&["POST"], &simulations, simulate_template);
    routes.add(&["POST"], &["/_index_template/_simulate_index/{name}"], simulate_index);

    let one = "/_component_template/{name}";
    routes.add(get, &["/_component_template", one], |call| {
        list::<ComponentTemplate>(call, "component_template")
    });
    routes.add(put, &[one], store::<ComponentTemplate>);
    routes.add(&["DELETE"], &[one], undefine::<ComponentTemplate>);
}

async fn store<T: Defined + DeserializeOwned>(mut call: Call) -> Result<Reply> {
    let definition = call.required_json::<T>()?.into_definition();
    define(call, definition).await
}

async fn put_legacy(mut call: Call) -> Result<Reply> {
    let mut body: Map<String, Value> = call.required_json()?;
    if let Some(order) = call.params.value::<i32>("order")? {
        body.entry("order").or_insert(order.into());
    }
    let template: LegacyTemplate = serde_json::from_value(body.into())
        .map_err(|why| ErrorKind::Parse.because(format!("failed to parse the template: {why}")))?;
    define(call, template.into_definition()).await
}

async fn get_legacy(mut call: Call) -> Result<Reply> {
    let flat = call.params.flag("flat_settings")?.unwrap_or(false);
    let state = read::<LegacyTemplate>(&mut call).await?;
    let found = matching(&call, &state);
    let status = if found.is_empty() && call.path("name").is_some() { 404 } else { 200 };
    let templates = found.into_iter().map(|(name, template)| (name, legacy_json(template, flat)));
    Ok(Reply::json(&templates.collect::<Value>()).with_status(status))
}

pub(in crate::rest) fn legacy_json(template: &LegacyTemplate, flat: bool) -> Value {
    let mut json = json!(template);
    json["settings"] = settings_json(template.blueprint.settings.0.clone(), flat);
    json["mappings"] = json!(template.blueprint.mappings);
    json["aliases"] = json!(template.blueprint.aliases);
    json
}

async fn list<T: Defined + Serialize>(mut call: Call, key: &'static str) -> Result<Reply> {
    // Elasticsearch shows these templates the same whatever they say.
    call.params.ignore(&["flat_settings", "include_defaults"]);
    let state = read::<T>(&mut call).await?;
    let found = matching::<T>(&call, &state);
    let status = match call.path("name").filter(|_| found.is_empty()) {
        None => 200,
        Some(pattern) if wildcard::is_pattern(pattern) => 404,
        Some(name) => {
            let reason = format!("{} matching [{name}] not found", T::KIND.noun());
            return Err(ErrorKind::ResourceNotFound.because(reason));
        }
    };
    let listed = found.into_iter().map(|(name, template)| json!({"name": name, key: template}));
    Ok(Reply::json(&json!({format!("{key}s"): listed.collect::<Value>()})).with_status(status))
}

async fn simulate_template(mut call: Call) -> Result<Reply> {
    let is_given = call.has_body();
    let name = match call.path("name") {
        Some(name) => name.to_owned(),
        None if is_given => passing_name("simulate_template"),
        None => return Err(Error::validation("either a template's name or its body is required")),
    };
    let state = state_with_given(&mut call, &name).await?;
    let template = state.definitions.get::<IndexTemplate>(&name).ok_or_else(|| {
        Error::illegal_argument(format!("unable to simulate template [{name}] that does not exist"))
    })?;
    simulation(&state, (&name, template), template.blueprint(&state))
}

async fn simulate_index(mut call: Call) -> Result<Reply> {
    let state = state_with_given(&mut call, &passing_name("simulate_index_template")).await?;
    let index = resolve_date_math(call.required_path("name"))?;
    match state.template_for(&index) {
        Some(chosen) => simulation(&state, chosen, state.blueprint_for(&index)),
        None => Ok(Reply::json(&json!({}))),
    }
}

fn passing_name(stem: &str) -> String {
    format!("{stem}_{}", random::uuid().to_lowercase())
}

/// As it would be if the template in the body, if there is one, were stored under `name`.
async fn state_with_given(call: &mut Call, name: &str) -> Result<ClusterState> {
    let given: Option<IndexTemplate> = call.json()?;
    let must_be_new = call.params.flag("create")?.unwrap_or(false);
    call.params.ignore(&["cause", "include_defaults"]);
    let mut state = (*read::<IndexTemplate>(call).await?).clone();
    let Some(template) = given else { return Ok(state) };
    let task =
        Define { name: name.to_owned(), definition: template.into_definition(), must_be_new };
    call.pool().run(move || task.apply(&mut state).map(|()| state)).await
}

fn simulation(
    state: &ClusterState,
    (name, template): (&str, &IndexTemplate),
    sum: Blueprint,
) -> Result<Reply> {
    let (_, mapping) = sum.build()?;
    let others = state.templates_overlapping(&template.index_patterns).into_iter();
    let others = others.filter(|(other, _)| *other != name);
    Ok(Reply::json(&json!({
        "template": {"settings": sum.settings, "mappings": mapping.to_json(), "aliases": sum.aliases},
        "overlapping": Value::from_iter(others.map(|(name, patterns)| json!({"name": name, "index_patterns": patterns}))),
    })))
}
