//! The `_cat` APIs: tables for people at a terminal.

mod aliases;
mod allocation;
mod count;
mod health;
mod indices;
mod nodes;
mod pools;
mod recovery;
mod segments;
mod shards;
mod snapshots;
mod table;
mod tasks;
mod templates;

pub(super) use self::table::format_duration;
use super::indices::{expression, master_timeout};
use super::{Call, Reply, Routes};
use crate::action::cluster::{GetState, GetStats};
use crate::cluster::ExpressionOptions;
use crate::error::Result;

pub(super) fn add_routes(routes: &mut Routes) {
    let get = &["GET"];
    routes.add(get, &["/_cat/aliases", "/_cat/aliases/{name}"], aliases::get);
    routes.add(get, &["/_cat/allocation", "/_cat/allocation/{node_id}"], allocation::get);
    routes.add(
        get,
        &["/_cat/component_templates", "/_cat/component_templates/{name}"],
        templates::components,
    );
    routes.add(get, &["/_cat/count", "/_cat/count/{index}"], count::get);
    routes.add(get, &["/_cat/health"], health::get);
    routes.add(get, &["/_cat/indices", "/_cat/indices/{index}"], indices::get);
    routes.add(get, &["/_cat/master", "/_cat/cluster_manager"], nodes::master);
    routes.add(get, &["/_cat/nodeattrs"], nodes::attributes);
    routes.add(get, &["/_cat/nodes"], nodes::all);
    routes.add(get, &["/_cat/pending_tasks"], pools::pending_tasks);
    routes.add(get, &["/_cat/plugins"], nodes::plugins);
    routes.add(get, &["/_cat/recovery", "/_cat/recovery/{index}"], recovery::get);
    routes.add(get, &["/_cat/repositories"], snapshots::repositories);
    routes.add(get, &["/_cat/segments", "/_cat/segments/{index}"], segments::get);
    routes.add(get, &["/_cat/shards", "/_cat/shards/{index}"], shards::get);
    routes.add(get, &["/_cat/snapshots", "/_cat/snapshots/{repository}"], snapshots::snapshots);
    routes.add(get, &["/_cat/tasks"], tasks::get);
    routes.add(get, &["/_cat/templates", "/_cat/templates/{name}"], templates::get);
    routes.add(get, &["/_cat/thread_pool", "/_cat/thread_pool/{name}"], pools::get);

    let listing: String = routes
        .paths()
        .filter(|path| path.starts_with("/_cat/"))
        .flat_map(|path| [path, "\n"])
        .collect();
    routes.add(get, &["/_cat"], move |call| {
        let reply = Reply::text(format!("=^.^=\n{listing}"));
        async move { call.refuse_leftovers().map(|()| reply) }
    });
}

fn stats_request(call: &mut Call, defaults: ExpressionOptions) -> Result<GetStats> {
    let local = call.params.flag("local")?.unwrap_or(false);
    let master_timeout = master_timeout(&mut call.params)?;
    Ok(GetStats(GetState { indices: expression(call, defaults)?, local, master_timeout }))
}
