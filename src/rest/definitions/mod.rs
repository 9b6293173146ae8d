//! The APIs for what users store by name: templates, pipelines and scripts.

mod pipelines;
mod scripts;
mod templates;

use std::sync::Arc;

pub(super) use self::templates::legacy_json;
use super::indices::{acknowledged, change_timeouts, ignore_where_to_read};
use super::{Call, Reply, Routes};
use crate::action::indices::{ChangeState, ReadState};
use crate::cluster::{ClusterState, Define, Defined, Definition, Kind, Undefine};
use crate::error::Result;
use crate::wildcard;

pub(super) fn add_routes(routes: &mut Routes) {
    pipelines::add_routes(routes);
    scripts::add_routes(routes);
    templates::add_routes(routes);
}

/// The names of the actions that put, get and delete one.
fn action_names(kind: Kind) -> [&'static str; 3] {
    macro_rules! under {
        ($stem:literal) => {
            [concat!($stem, "/put"), concat!($stem, "/get"), concat!($stem, "/delete")]
        };
    }
    match kind {
        Kind::LegacyTemplate => under!("indices:admin/template"),
        Kind::IndexTemplate => under!("indices:admin/index_template"),
        Kind::ComponentTemplate => under!("cluster:admin/component_template"),
        Kind::Pipeline => under!("cluster:admin/ingest/pipeline"),
        Kind::Script => under!("cluster:admin/script"),
        Kind::Repository | Kind::User | Kind::Role | Kind::ApiKey => {
            unreachable!("these have APIs of their own")
        }
    }
}

async fn define(mut call: Call, definition: Definition) -> Result<Reply> {
    let [name, ..] = action_names(definition.kind());
    // It only ever went to Elasticsearch's log.
    call.params.ignore(&["cause"]);
    let must_be_new = call.params.flag("create")?.unwrap_or(false);
    let task = Define { name: call.required_path("name").to_owned(), definition, must_be_new };
    let timeouts = change_timeouts(&mut call.params)?;
    call.run(ChangeState { name, task, timeouts }).await.map(acknowledged)
}

async fn undefine<T: Defined>(mut call: Call) -> Result<Reply> {
    let [.., name] = action_names(T::KIND);
    let task = Undefine { kind: T::KIND, patterns: patterns(&call) };
    let timeouts = change_timeouts(&mut call.params)?;
    call.run(ChangeState { name, task, timeouts }).await.map(acknowledged)
}

async fn read<T: Defined>(call: &mut Call) -> Result<Arc<ClusterState>> {
    ignore_where_to_read(&mut call.params)?;
    call.run(ReadState(action_names(T::KIND)[1])).await
}

/// Those that the path's `{name}` asks for, or all.
pub(super) fn matching<'a, T: Defined>(
    call: &Call,
    state: &'a ClusterState,
) -> Vec<(&'a str, &'a T)> {
    let patterns = patterns(call);
    let is_wanted = |name: &str| patterns.iter().any(|pattern| wildcard::matches(pattern, name));
    state.definitions.all().filter(|(name, _)| is_wanted(name)).collect()
}

fn patterns(call: &Call) -> Vec<String> {
    call.path_list("name").unwrap_or_else(|| vec!["*".to_owned()])
}
