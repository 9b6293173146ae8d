//! `_snapshot`.

mod changes;
mod listing;
mod repositories;
mod status;

pub(super) use self::listing::selection;
use super::indices::master_timeout;
use super::{Call, Routes};
use crate::error::Result;

pub(super) fn add_routes(routes: &mut Routes) {
    let (write, repository) = (&["PUT", "POST"], "/_snapshot/{repository}");
    routes.add(write, &[repository], repositories::put);
    routes.add(&["GET"], &["/_snapshot", repository], repositories::get);
    routes.add(&["DELETE"], &[repository], repositories::delete);
    routes.add(&["POST"], &["/_snapshot/{repository}/_verify"], repositories::verify);
    routes.add(&["POST"], &["/_snapshot/{repository}/_cleanup"], repositories::clean_up);

    let snapshot = ["/_snapshot/{repository}/{snapshot}"];
    routes.add(write, &snapshot, changes::create);
    routes.add(&["GET"], &snapshot, listing::get);
    routes.add(&["DELETE"], &snapshot, changes::delete);
    routes.add(&["POST"], &["/_snapshot/{repository}/{snapshot}/_restore"], changes::restore);
    routes.add(&["PUT"], &["/_snapshot/{repository}/{snapshot}/_clone/{target}"], changes::clone);
    let status = [
        "/_snapshot/_status",
        "/_snapshot/{repository}/_status",
        "/_snapshot/{repository}/{snapshot}/_status",
    ];
    routes.add(&["GET"], &status, status::get);
}

/// For an action that has no change to submit, and so waits for no master for long.
fn repository_in_path(call: &mut Call) -> Result<String> {
    master_timeout(&mut call.params)?;
    Ok(call.required_path("repository").to_owned())
}

fn repository_patterns(call: &Call) -> Vec<String> {
    call.path_list("repository").unwrap_or_else(|| vec!["*".to_owned()])
}
