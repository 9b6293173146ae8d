//! Which handler serves which method and path, and the steps around every handler.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::response::Response;
use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::Method;
use hyper::http::request::Parts;

use super::body::{self, Bodies};
use super::output::Output;
use super::reply::Dialect;
use super::stats::RequestTimes;
use super::{Call, Params, Reply, compression, gate};
use crate::action::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::NO_TYPE;
use crate::platform::clock::Instant;

/// A client's own name for its request, which is shown in its tasks and returned in the response.
const OPAQUE_ID: &str = "x-opaque-id";

pub(super) fn router(context: Context) -> Router {
    all_routes().into_router(context)
}

/// Each method, with each of its paths.
#[cfg(all(test, not(madsim)))]
pub(crate) fn served() -> Vec<(&'static str, &'static str)> {
    let by_path = all_routes().by_path.into_iter();
    by_path.flat_map(|(path, all)| all.into_keys().map(move |method| (method, path))).collect()
}

fn all_routes() -> Routes {
    let mut routes = Routes::default();
    super::by_query::add_routes(&mut routes);
    super::definitions::add_routes(&mut routes);
    super::stats::add_routes(&mut routes);
    super::cat::add_routes(&mut routes);
    super::cluster::add_routes(&mut routes);
    super::console::add_routes(&mut routes);
    super::documents::add_routes(&mut routes);
    super::fields::add_routes(&mut routes);
    super::indices::add_routes(&mut routes);
    super::search::add_routes(&mut routes);
    super::security::add_routes(&mut routes);
    super::snapshots::add_routes(&mut routes);
    super::tasks::add_routes(&mut routes);
    routes
}

type Handler = Arc<dyn Fn(Call) -> BoxFuture<'static, Result<Reply>> + Send + Sync>;
type Handlers = BTreeMap<&'static str, Handler>;

#[derive(Default)]
pub(super) struct Routes {
    by_path: BTreeMap<&'static str, Handlers>,
    pub times: RequestTimes,
}

impl Routes {
    /// Serves each of `methods` on each of `paths`, in which `{name}` stands for one segment.
    pub fn add<F>(
        &mut self,
        methods: &[&'static str],
        paths: &[&'static str],
        handler: impl Fn(Call) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<Reply>> + Send + 'static,
    {
        let handler: Handler = Arc::new(move |call| handler(call).boxed());
        for path in paths {
            for method in methods {
                let replaced =
                    self.by_path.entry(path).or_default().insert(method, handler.clone());
                assert!(replaced.is_none(), "{method} {path} has two handlers");
            }
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &'static str> {
        self.by_path.keys().copied()
    }

    fn into_router(self, context: Context) -> Router {
        let bodies = Bodies::new(context.pools.write.clone());
        let service = |pattern, handlers| {
            let (context, bodies, times) = (context.clone(), bodies.clone(), self.times.clone());
            let route = Arc::new(Route { pattern, handlers, context, bodies, times });
            move |request: Request| async move { route.respond(request).await }
        };
        let mut router = Router::new().fallback(service("unknown", Handlers::new()));
        for (path, handlers) in self.by_path {
            if path != "/" {
                router = router.route(
                    &format!("{path}/"),
                    axum::routing::any(service(path, handlers.clone())),
                );
            }
            router = router.route(path, axum::routing::any(service(path, handlers)));
        }
        router
    }
}

/// All that is served on one path.
struct Route {
    pattern: &'static str,
    handlers: Handlers,
    context: Context,
    bodies: Bodies,
    times: RequestTimes,
}

impl Route {
    async fn respond(&self, request: Request) -> Response {
        let (started, opaque_id) = (Instant::now(), request.headers().get(OPAQUE_ID).cloned());
        // Some clients would try to unpack the body that a `HEAD` lacks.
        let takes_gzip =
            request.method() != Method::HEAD && compression::is_accepted(request.headers());
        let mut response = self.answer(request).await;
        if takes_gzip {
            response = compression::apply(response, &self.context.pools.write).await;
        }
        if let Some(opaque_id) = opaque_id {
            response.headers_mut().insert(OPAQUE_ID, opaque_id);
        }
        self.times.note(self.pattern, response.status(), started.elapsed());
        response.map(Into::into)
    }

    async fn answer(&self, request: Request) -> Response<Vec<u8>> {
        let dialect = Dialect::of(request.headers());
        let mut params = Params::parse(request.uri().query().unwrap_or(""));
        let output = match Output::take(&mut params, request.headers()) {
            Ok(output) => output,
            Err(error) => return Reply::error(&error).into_response(&Output::default(), dialect),
        };
        let handled = AssertUnwindSafe(self.handle(request, params)).catch_unwind().await;
        let reply = handled
            .unwrap_or_else(|_| Err(ErrorKind::Internal.because("a handler panicked: see the log")))
            .unwrap_or_else(|error| Reply::error(&error));
        reply.into_response(&output, dialect)
    }

    async fn handle(&self, request: Request, params: Params) -> Result<Reply> {
        let (mut head, body) = request.into_parts();
        let principal = match gate::admit(&self.context, &head.headers).await {
            Ok(principal) => principal,
            Err(refusal) => return Err(body::discard(body, refusal).await),
        };
        // Read first, even for a request that is refused, so that its connection stays usable.
        let body = self.bodies.read(&head.headers, body).await?;
        if self.handlers.is_empty() {
            return Err(no_handler(&head));
        }
        let path = RawPathParams::from_request_parts(&mut head, &()).await.map_err(|_| {
            Error::illegal_argument("the path is not UTF-8 once its escapes are decoded")
        })?;
        if names_an_api(&head.method, &path) {
            return Err(no_handler(&head));
        }
        let Some(handler) = self.handlers.get(head.method.as_str()) else {
            let allowed: Vec<&str> = self.handlers.keys().copied().collect();
            let error = ErrorKind::MethodNotAllowed.because(format!(
                "Incorrect HTTP method for uri [{}] and method [{}], allowed: [{}]",
                head.uri.path(),
                head.method,
                allowed.join(", ")
            ));
            return Ok(Reply::error(&error).allowing(&allowed));
        };
        let opaque_id = head.headers.get(OPAQUE_ID);
        let opaque_id = opaque_id.map(|value| String::from_utf8_lossy(value.as_bytes()).into());
        handler(Call::new(self.context.for_client(opaque_id, principal), head, path, params, body))
            .await
    }
}

/// The names of APIs fit where an index, a type or a typed id is expected, but none of those starts
/// with an underscore.
fn names_an_api(method: &Method, path: &RawPathParams) -> bool {
    let is_typed = path.iter().any(|(name, _)| name == "type");
    path.iter().any(|(name, value)| {
        let is_exempt = match name {
            "index" => value.starts_with("_all") || (method == Method::PUT && !is_typed),
            "type" => value.starts_with(NO_TYPE),
            // Generated ids may start so too, but are longer than any API's name.
            _ => {
                !is_typed
                    || value.len() >= 20
                    || value.contains(|c: char| !c.is_ascii_lowercase() && c != '_')
            }
        };
        value.starts_with('_') && !is_exempt
    })
}

fn no_handler(head: &Parts) -> Error {
    Error::illegal_argument(format!(
        "no handler found for uri [{}] and method [{}]: Keelson does not support this API",
        head.uri.path(),
        head.method
    ))
}
