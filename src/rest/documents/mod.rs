//! The APIs that write and read documents by id.

mod bulk;
mod get;
mod metadata;
mod response;
mod single;
mod update_body;

use super::Routes;

pub(super) fn add_routes(routes: &mut Routes) {
    routes.add(&["PUT", "POST"], &["/{index}/_doc/{id}"], single::index);
    routes.add(&["POST"], &["/{index}/_doc"], single::index);
    routes.add(&["PUT", "POST"], &["/{index}/_create/{id}"], single::create);
    routes.add(&["POST"], &["/{index}/_update/{id}"], single::update);
    routes.add(&["DELETE"], &["/{index}/_doc/{id}"], single::delete);
    routes.add(&["PUT", "POST"], &["/_bulk", "/{index}/_bulk"], bulk::bulk);

    routes.add(&["GET", "HEAD"], &["/{index}/_doc/{id}"], get::get);
    routes.add(&["GET", "HEAD"], &["/{index}/_source/{id}"], get::get_source);
    routes.add(&["GET", "POST"], &["/_mget", "/{index}/_mget"], get::multi_get);
}
