//! The `_cat` APIs: tables for people at a terminal.

mod allocation;
mod health;
mod indices;
mod nodes;
mod recovery;
mod shards;
mod table;
mod tasks;

pub(super) use self::table::format_duration;
use super::indices::{expression, master_timeout};
use super::{Call, Routes};
use crate::action::cluster::{GetState, GetStats};
use crate::cluster::ExpressionOptions;
use crate::error::Result;

pub(super) fn add_routes(routes: &mut Routes) {
    routes.add(&["GET"], &["/_cat/allocation", "/_cat/allocation/{node_id}"], allocation::get);
    routes.add(&["GET"], &["/_cat/indices", "/_cat/indices/{index}"], indices::get);
    routes.add(&["GET"], &["/_cat/health"], health::get);
    routes.add(&["GET"], &["/_cat/master", "/_cat/cluster_manager"], nodes::master);
    routes.add(&["GET"], &["/_cat/nodes"], nodes::all);
    routes.add(&["GET"], &["/_cat/shards", "/_cat/shards/{index}"], shards::get);
    routes.add(&["GET"], &["/_cat/recovery", "/_cat/recovery/{index}"], recovery::get);
    routes.add(&["GET"], &["/_cat/tasks"], tasks::get);
}

fn stats_request(call: &mut Call, defaults: ExpressionOptions) -> Result<GetStats> {
    let local = call.params.flag("local")?.unwrap_or(false);
    let master_timeout = master_timeout(&mut call.params)?;
    Ok(GetStats(GetState { indices: expression(call, defaults)?, local, master_timeout }))
}
