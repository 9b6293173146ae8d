//! The console at `/_ui`: one page, which gets all that it shows from the REST API.

use super::{Call, Reply, Routes};

/// Whatever a document or a name holds, the page runs no other script and reaches no other host.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const HTML: &str = "text/html; charset=UTF-8";
const CSS: &str = "text/css; charset=UTF-8";
const SCRIPT: &str = "text/javascript; charset=UTF-8";

const FILES: [(&str, &str, &str); 7] = [
    ("/_ui", HTML, include_str!("index.html")),
    ("/_ui/console.css", CSS, include_str!("console.css")),
    ("/_ui/console.js", SCRIPT, include_str!("console.js")),
    ("/_ui/page.js", SCRIPT, include_str!("page.js")),
    ("/_ui/rates.js", SCRIPT, include_str!("rates.js")),
    ("/_ui/request.js", SCRIPT, include_str!("request.js")),
    ("/_ui/shards.js", SCRIPT, include_str!("shards.js")),
];

pub(super) fn add_routes(routes: &mut Routes) {
    for (path, media_type, text) in FILES {
        routes.add(&["GET"], &[path], move |call: Call| async move {
            call.refuse_leftovers().map(|()| Reply::file(media_type, text, POLICY))
        });
    }
}
