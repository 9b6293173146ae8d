//! The APIs that write and read documents by id.

mod bulk;
mod get;
mod metadata;
mod response;
mod single;
mod update_body;

pub(super) use self::metadata::{VersionType, write_options};
use super::Routes;

pub(super) fn add_routes(routes: &mut Routes) {
    let (write, read) = (&["PUT", "POST"], &["GET", "HEAD"]);
    let document = ["/{index}/_doc/{id}", "/{index}/{type}/{id}"];
    routes.add(write, &document, single::index);
    routes.add(&["POST"], &["/{index}/_doc", "/{index}/{type}"], single::index);
    routes.add(write, &["/{index}/_create/{id}", "/{index}/{type}/{id}/_create"], single::create);
    routes.add(
        &["POST"],
        &["/{index}/_update/{id}", "/{index}/{type}/{id}/_update"],
        single::update,
    );
    routes.add(&["DELETE"], &document, single::delete);
    let bulk = ["/_bulk", "/{index}/_bulk", "/{index}/_doc/_bulk", "/{index}/{type}/_bulk"];
    routes.add(write, &bulk, bulk::bulk);

    routes.add(read, &document, get::get);
    routes.add(read, &["/{index}/_source/{id}", "/{index}/{type}/{id}/_source"], get::get_source);
    let multi_get = ["/_mget", "/{index}/_mget", "/{index}/_doc/_mget", "/{index}/{type}/_mget"];
    routes.add(&["GET", "POST"], &multi_get, get::multi_get);
}
