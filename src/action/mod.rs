//! The coordinating side of each API.
//!
//! Every request is an [`Action`]. [`Context::execute`] passes it through the filters, which are
//! authorisation, limits and blocks, and runs it as a task. An action reads the cluster state to
//! learn where shards are, and reaches them with [`Context::ask`], even on its own node.

pub(crate) mod by_query;
mod claim;
pub(crate) mod cluster;
mod context;
mod copies;
pub(crate) mod documents;
pub(crate) mod fields;
mod guard;
pub(crate) mod indices;
mod node_filter;
mod preference;
pub(crate) mod search;
pub(crate) mod security;
mod slow_log;
pub(crate) mod snapshots;
pub(crate) mod tasks;

pub(crate) use claim::Claim;
pub(crate) use context::Context;
pub(crate) use guard::Guard;
pub(crate) use node_filter::NodeFilter;
pub(crate) use preference::Preference;

use std::sync::Arc;

use crate::error::Result;

pub(crate) trait Action: Send + 'static {
    /// Names its task, as Elasticsearch does.
    const NAME: &'static str;
    const ACCESS: Access;
    type Response: Send + 'static;

    fn run(self, context: &Context) -> impl Future<Output = Result<Self::Response>> + Send;

    /// Refuses a caller who may not do this, or narrows it to what they may. By default it takes a
    /// privilege on the cluster, and none of those covers an action on indices.
    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.cluster()
    }

    /// What blocks may forbid. An action with many items asks for each of them instead.
    fn claim(&self) -> Option<Claim<'_>> {
        None
    }

    /// For an action of [`Access::Batch`], which learns from this that it has been cancelled.
    fn progress(&self) -> Option<Arc<by_query::Progress>> {
        None
    }

    /// For a type that stands for several of Elasticsearch's actions.
    fn name(&self) -> &'static str {
        Self::NAME
    }

    /// Tells its task from others of the same name.
    fn description(&self) -> String {
        String::new()
    }
}

/// What an action does to the cluster, which decides the filters that it passes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// Runs even before the node has joined its cluster, and has to cope with that.
    Monitor,
    /// Waits until the node has joined. Can be cancelled, and is when its client hangs up.
    Read,
    /// Waits until the node has joined. Runs to its end even when its client hangs up.
    Write,
    /// As `Write`, but when it is cancelled it stops after the writes that are under way.
    Batch,
}

impl Access {
    const COUNT: usize = 4;
}

/// Serves the shard-level requests of every action on this node.
fn register_handlers(context: &Context) {
    cluster::register_handlers(context);
    documents::register_handlers(context);
    indices::register_handlers(context);
    search::register_handlers(context);
    snapshots::register_handlers(context);
    tasks::register_handlers(context);
}
