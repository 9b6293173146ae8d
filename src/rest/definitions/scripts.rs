//! `_scripts`.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{define, read, undefine};
use crate::action::indices::ReadState;
use crate::cluster::Defined;
use crate::error::{Error, Result};
use crate::platform::clock;
use crate::rest::{Call, Reply, Routes};
use crate::script::{Heap, Inputs, Script, StoredScript};

pub(super) fn add_routes(routes: &mut Routes) {
    routes.add(&["PUT", "POST"], &["/_scripts/{name}", "/_scripts/{name}/{context}"], put);
    routes.add(&["GET"], &["/_scripts/{name}"], get);
    routes.add(&["DELETE"], &["/_scripts/{name}"], undefine::<StoredScript>);
    routes.add(&["GET", "POST"], &["/_scripts/painless/_execute"], execute);
    routes.add(&["GET"], &["/_script_language"], languages);
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body<T> {
    script: T,
    context: Option<String>,
    context_setup: Option<Value>,
}

async fn put(mut call: Call) -> Result<Reply> {
    let Body::<StoredScript> { script, .. } = call.required_json()?;
    // A script is the same in every context, and finds out what it may see when it runs.
    call.params.ignore(&["context"]);
    let script = call.pool().run(move || script.check().map(|()| script)).await?;
    define(call, script.into_definition()).await
}

async fn get(mut call: Call) -> Result<Reply> {
    let state = read::<StoredScript>(&mut call).await?;
    let id = call.required_path("name");
    Ok(match state.definitions.get::<StoredScript>(id) {
        Some(script) => Reply::json(&json!({"_id": id, "found": true, "script": script})),
        None => Reply::json(&json!({"_id": id, "found": false})).with_status(404),
    })
}

async fn execute(mut call: Call) -> Result<Reply> {
    let Body::<Script> { script, context, context_setup } = call.required_json()?;
    if context.is_some_and(|name| name != "painless_test") || context_setup.is_some() {
        return Err(Error::unsupported("a [context] here other than [painless_test]"));
    }
    let state = call.run(ReadState("cluster:admin/scripts/painless/execute")).await?;
    let run = move || {
        let (mut heap, now_millis) = (Heap::default(), clock::now_millis());
        let result = state
            .filled_in(&script)?
            .run(&mut heap, &Inputs { now_millis, ..Inputs::default() })?;
        Ok(Reply::json(&json!({"result": heap.display(&result)?})))
    };
    call.search_pool().try_run(run).await
}

async fn languages(call: Call) -> Result<Reply> {
    call.refuse_leftovers()?;
    let contexts = [
        "aggregation_selector",
        "aggs",
        "bucket_aggregation",
        "field",
        "filter",
        "ingest",
        "number_sort",
        "processor_conditional",
        "reindex",
        "score",
        "string_sort",
        "update",
        "update_by_query",
    ];
    let languages =
        ["expression", "painless"].map(|name| json!({"language": name, "contexts": contexts}));
    Ok(Reply::json(&json!({"types_allowed": ["inline", "stored"], "language_contexts": languages})))
}
