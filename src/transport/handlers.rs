//! The handlers that a node has registered, by the name of their request.

use std::any::Any;
use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, RwLock};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::codec::Codec;
use super::frame::Payload;
use super::{Lane, Request};
use crate::error::{ErrorKind, Result};

type Function<R> =
    Box<dyn Fn(R) -> BoxFuture<'static, Result<<R as Request>::Response>> + Send + Sync>;

pub(super) struct Handler<R: Request>(Function<R>);

impl<R: Request> Handler<R> {
    pub fn call(&self, request: R) -> BoxFuture<'static, Result<R::Response>> {
        (self.0)(request)
    }
}

/// A [`Handler`] as a connection sees it: from bytes to bytes.
pub(super) trait WireHandler: Any + Send + Sync {
    fn lane(&self) -> Lane;

    fn answer<'a>(&'a self, request: Bytes, codec: &'a Codec) -> BoxFuture<'a, Payload>;
}

impl<R: Request> WireHandler for Handler<R> {
    fn lane(&self) -> Lane {
        R::LANE
    }

    fn answer<'a>(&'a self, request: Bytes, codec: &'a Codec) -> BoxFuture<'a, Payload> {
        Box::pin(async move {
            // The connection would outlive a panic, and so the caller would wait for ever.
            let handled = async { self.call(codec.decode(request).await?).await };
            let reply = AssertUnwindSafe(handled).catch_unwind().await.unwrap_or_else(|_| {
                Err(ErrorKind::Internal.because("a handler panicked: see its node's log"))
            });
            codec.encode_reply(reply).await
        })
    }
}

#[derive(Default)]
pub(super) struct Handlers(RwLock<BTreeMap<&'static str, Arc<dyn WireHandler>>>);

impl Handlers {
    pub fn insert<R: Request>(&self, function: Function<R>) {
        let handler = Arc::new(Handler::<R>(function));
        let replaced = self.0.write().expect("no holder panics").insert(R::NAME, handler);
        assert!(replaced.is_none(), "two requests are called {}", R::NAME);
    }

    pub fn named(&self, name: &str) -> Option<Arc<dyn WireHandler>> {
        self.0.read().expect("no holder panics").get(name).cloned()
    }

    pub fn local<R: Request>(&self) -> Option<Arc<Handler<R>>> {
        let handler: Arc<dyn Any + Send + Sync> = self.named(R::NAME)?;
        handler.downcast().ok()
    }

    pub fn clear(&self) {
        // Dropping a handler drops what it holds, which must not happen under the lock.
        let handlers = std::mem::take(&mut *self.0.write().expect("no holder panics"));
        drop(handlers);
    }
}
