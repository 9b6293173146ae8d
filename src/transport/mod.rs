//! Requests between nodes.
//!
//! A part of the node registers a handler for each type of request that it serves, and callers
//! address a node by its id. A request to the local node takes the same way as any other, but is
//! not serialised.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, RwLock};

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{ErrorKind, Result};
use crate::platform::random;

/// Names a node for as long as its data folder lasts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct NodeId(Arc<str>);

impl NodeId {
    pub fn generate() -> NodeId {
        NodeId(random::uuid().into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// A message that one node sends to another, or to itself.
pub(crate) trait Request: Serialize + DeserializeOwned + Send + 'static {
    /// Tells the receiver which handler to call.
    const NAME: &'static str;
    type Response: Serialize + DeserializeOwned + Send + 'static;
}

type Handler<R> =
    Box<dyn Fn(R) -> BoxFuture<'static, Result<<R as Request>::Response>> + Send + Sync>;

pub(crate) struct Transport {
    local: NodeId,
    /// Each value is the [`Handler`] of the request type with that name.
    handlers: RwLock<BTreeMap<&'static str, Arc<dyn Any + Send + Sync>>>,
}

impl Transport {
    pub fn new(local: NodeId) -> Transport {
        Transport { local, handlers: RwLock::default() }
    }

    pub fn local_node(&self) -> &NodeId {
        &self.local
    }

    /// Serves requests of type `R` with `handler`, which also gets a clone of `state`.
    pub fn register<R, S, F>(&self, state: &S, handler: impl Fn(S, R) -> F + Send + Sync + 'static)
    where
        R: Request,
        S: Clone + Send + Sync + 'static,
        F: Future<Output = Result<R::Response>> + Send + 'static,
    {
        let state = state.clone();
        let handler: Handler<R> = Box::new(move |request| handler(state.clone(), request).boxed());
        let mut handlers = self.handlers.write().expect("no holder panics");
        let replaced = handlers.insert(R::NAME, Arc::new(handler));
        assert!(replaced.is_none(), "two requests are called {}", R::NAME);
    }

    /// Dropping the future cancels the handler at its next `await`.
    pub async fn send<R: Request>(&self, to: &NodeId, request: R) -> Result<R::Response> {
        if *to != self.local {
            return Err(ErrorKind::NodeUnreachable.because(format!("no connection to node [{to}]")));
        }
        let handler = self.handlers.read().expect("no holder panics").get(R::NAME).cloned();
        match handler.and_then(|handler| handler.downcast::<Handler<R>>().ok()) {
            Some(handler) => handler(request).await,
            None => Err(ErrorKind::NodeClosed
                .because(format!("node [{to}] does not serve [{}] now", R::NAME))),
        }
    }

    /// Drops the handlers, and with them their hold on the rest of the node.
    pub fn close(&self) {
        let handlers = std::mem::take(&mut *self.handlers.write().expect("no holder panics"));
        drop(handlers);
    }
}
