//! The APIs that describe the node and its cluster.

mod explain;
mod health;
mod nodes;
mod reroute;
mod root;
mod settings;
mod state;
mod voting;

use jiff::Timestamp;

pub(super) use self::nodes::node_json;
pub(super) use self::root::API_VERSION;
use super::Routes;

pub(super) fn add_routes(routes: &mut Routes) {
    routes.add(&["GET", "HEAD"], &["/"], root::get);
    routes.add(&["GET"], &["/_license"], root::license);
    routes.add(&["GET"], &["/_xpack"], root::xpack);
    routes.add(&["GET"], &["/_nodes", "/_nodes/{nodes}", "/_nodes/{nodes}/{metric}"], nodes::get);
    routes.add(&["GET"], &["/_cluster/health", "/_cluster/health/{index}"], health::get);
    let state = ["/_cluster/state", "/_cluster/state/{metric}", "/_cluster/state/{metric}/{index}"];
    routes.add(&["GET"], &state, state::get);
    routes.add(&["POST"], &["/_cluster/voting_config_exclusions"], voting::add);
    routes.add(&["DELETE"], &["/_cluster/voting_config_exclusions"], voting::clear);
    routes.add(&["GET"], &["/_cluster/settings"], settings::get);
    routes.add(&["PUT"], &["/_cluster/settings"], settings::put);
    routes.add(&["POST"], &["/_cluster/reroute"], reroute::post);
    routes.add(&["GET", "POST"], &["/_cluster/allocation/explain"], explain::get);
}

/// As in `2024-05-01T12:00:00.000Z`.
pub(super) fn format_time(millis: i64) -> String {
    format!("{:.3}", Timestamp::from_millisecond(millis).unwrap_or_default())
}
