//! A coordinator's duty to close the contexts that it has opened.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::Notify;

use super::contexts::ContextId;
use super::shard_requests::CloseContexts;
use crate::action::Context;
use crate::error::Result;
use crate::platform::clock::timeout;
use crate::security::Owner;
use crate::transport::NodeId;

/// Abandoned contexts are closed together, at this interval or when there are this many.
const CLOSE_INTERVAL: Duration = Duration::from_secs(1);
const CLOSE_BATCH: usize = 256;

/// Any more are left to expire.
const MAX_ABANDONED: usize = 100_000;

/// Has a context closed when it is dropped.
pub(super) struct Lease {
    pub node: NodeId,
    pub id: ContextId,
    owner: Option<Context>,
}

impl Lease {
    pub fn new(owner: &Context, node: NodeId, id: ContextId) -> Lease {
        Lease { node, id, owner: Some(owner.clone()) }
    }

    /// For a context that is the client's to close.
    pub fn disowned(node: NodeId, id: ContextId) -> Lease {
        Lease { node, id, owner: None }
    }

    pub fn disown(&mut self) {
        self.owner = None;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(owner) = &self.owner else { return };
        let Abandoned { contexts, piling_up } = &owner.abandoned_searches;
        let mut contexts = contexts.lock().expect("no holder panics");
        if contexts.len() < MAX_ABANDONED {
            contexts.push((self.node.clone(), self.id));
        }
        if contexts.len() == CLOSE_BATCH {
            piling_up.notify_one();
        }
    }
}

/// A destructor can't send a request, so it leaves the work here.
#[derive(Default)]
pub(crate) struct Abandoned {
    contexts: Mutex<Vec<(NodeId, ContextId)>>,
    piling_up: Notify,
}

pub(super) async fn close_abandoned(context: Context) {
    let Abandoned { contexts, piling_up } = &context.abandoned_searches;
    loop {
        let _ = timeout(CLOSE_INTERVAL, piling_up.notified()).await;
        let abandoned = std::mem::take(&mut *contexts.lock().expect("no holder panics"));
        // What can't be closed now expires on its node.
        let _ = timeout(CLOSE_INTERVAL, close(&context, abandoned, None)).await;
    }
}

/// Sends one request to each node, and returns their answers.
pub(super) async fn close(
    context: &Context,
    contexts: Vec<(NodeId, ContextId)>,
    owner: Option<Owner>,
) -> Vec<Result<usize>> {
    let mut by_node: BTreeMap<NodeId, Vec<ContextId>> = BTreeMap::new();
    for (node, id) in contexts {
        by_node.entry(node).or_default().push(id);
    }
    let send = |(node, ids)| {
        let request = CloseContexts::These(ids, owner.clone());
        async move { context.cluster.call(&node, request).await }
    };
    join_all(by_node.into_iter().map(send)).await
}
