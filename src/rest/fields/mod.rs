//! The APIs that tell about fields and their analysis.

mod analyze;
mod capabilities;

use super::Routes;

pub(super) fn add_routes(routes: &mut Routes) {
    routes.add(&["GET", "POST"], &["/_analyze", "/{index}/_analyze"], analyze::analyze);
    routes.add(&["GET", "POST"], &["/_field_caps", "/{index}/_field_caps"], capabilities::get);
}
