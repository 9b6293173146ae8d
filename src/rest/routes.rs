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

use super::body::Bodies;
use super::output::Output;
use super::reply::Dialect;
use super::{Call, Params, Reply};
use crate::action::Context;
use crate::error::{Error, ErrorKind, Result};

/// A client's own name for its request, which is shown in its tasks and returned in the response.
const OPAQUE_ID: &str = "x-opaque-id";

pub(super) fn router(context: Context) -> Router {
    let mut routes = Routes::default();
    super::cat::add_routes(&mut routes);
    super::cluster::add_routes(&mut routes);
    super::documents::add_routes(&mut routes);
    super::fields::add_routes(&mut routes);
    super::indices::add_routes(&mut routes);
    super::search::add_routes(&mut routes);
    super::tasks::add_routes(&mut routes);
    routes.into_router(context)
}

type Handler = Arc<dyn Fn(Call) -> BoxFuture<'static, Result<Reply>> + Send + Sync>;
type Handlers = BTreeMap<&'static str, Handler>;

#[derive(Default)]
pub(super) struct Routes {
    by_path: BTreeMap<&'static str, Handlers>,
}

impl Routes {
    /// Serves each of `methods` on each of `paths`, in which `{name}` stands for one segment.
    pub fn add<F>(
        &mut self,
        methods: &[&'static str],
        paths: &[&'static str],
        handler: fn(Call) -> F,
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

    fn into_router(self, context: Context) -> Router {
        let bodies = Bodies::new(context.pools.write.clone());
        let service = |handlers| {
            let route =
                Arc::new(Route { handlers, context: context.clone(), bodies: bodies.clone() });
            move |request: Request| async move { route.respond(request).await }
        };
        let mut router = Router::new().fallback(service(Handlers::new()));
        for (path, handlers) in self.by_path {
            if path != "/" {
                router = router
                    .route(&format!("{path}/"), axum::routing::any(service(handlers.clone())));
            }
            router = router.route(path, axum::routing::any(service(handlers)));
        }
        router
    }
}

/// All that is served on one path.
struct Route {
    handlers: Handlers,
    context: Context,
    bodies: Bodies,
}

impl Route {
    async fn respond(&self, request: Request) -> Response {
        let opaque_id = request.headers().get(OPAQUE_ID).cloned();
        let mut response = self.answer(request).await;
        if let Some(opaque_id) = opaque_id {
            response.headers_mut().insert(OPAQUE_ID, opaque_id);
        }
        response
    }

    async fn answer(&self, request: Request) -> Response {
        let dialect = Dialect::of(request.headers());
        let mut params = Params::parse(request.uri().query().unwrap_or(""));
        let output = match Output::take(&mut params) {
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
        // Read first, even for a request that is refused, so that its connection stays usable.
        let body = self.bodies.read(&head.headers, body).await?;
        if self.handlers.is_empty() {
            return Err(no_handler(&head));
        }
        let path = RawPathParams::from_request_parts(&mut head, &()).await.map_err(|_| {
            Error::illegal_argument("the path is not UTF-8 once its escapes are decoded")
        })?;
        // Other APIs' names fit where an index is expected, but no index starts with an underscore.
        let names_an_api = |index: &str| index.starts_with('_') && !index.starts_with("_all");
        if head.method != Method::PUT
            && path.iter().any(|(name, value)| name == "index" && names_an_api(value))
        {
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
        handler(Call::new(self.context.for_client(opaque_id), head, path, params, body)).await
    }
}

fn no_handler(head: &Parts) -> Error {
    Error::illegal_argument(format!(
        "no handler found for uri [{}] and method [{}]: Keelson does not support this API",
        head.uri.path(),
        head.method
    ))
}
