//! What an action has at hand, and the steps that every action goes through.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tracing::Instrument;

use super::copies::Turns;
use super::documents::Ids;
use super::search::{Abandoned, OpenContexts};
use super::{Access, Action};
use crate::cluster::Cluster;
use crate::error::{ErrorKind, Result};
use crate::platform::{Background, Pools};
use crate::settings::NodeSettings;
use crate::transport::Transport;

/// Bounds every queue that holds a request, the worker pools' among them.
const MAX_TASKS: u32 = 10_000;
const JOIN_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(crate) struct Context(Arc<Services>);

pub(crate) struct Services {
    pub cluster: Arc<Cluster>,
    pub transport: Arc<Transport>,
    pub pools: Pools,
    pub settings: Arc<NodeSettings>,
    /// For work that outlives a request, such as expiring scrolls.
    pub background: Background,
    pub(super) ids: Ids,
    pub(super) turns: Turns,
    /// Of this node's shards.
    pub(super) open_searches: OpenContexts,
    /// Of the searches that this node has coordinated.
    pub(super) abandoned_searches: Abandoned,
    tasks: Arc<Semaphore>,
}

impl Deref for Context {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.0
    }
}

impl Context {
    /// Also registers the actions' handlers with `transport`.
    pub fn new(
        cluster: Arc<Cluster>,
        transport: Arc<Transport>,
        pools: Pools,
        settings: Arc<NodeSettings>,
        background: Background,
    ) -> Context {
        let tasks = Arc::new(Semaphore::new(MAX_TASKS as usize));
        let context = Context(Arc::new(Services {
            cluster,
            transport,
            pools,
            settings,
            background,
            ids: Ids::new(),
            turns: Turns::default(),
            open_searches: OpenContexts::default(),
            abandoned_searches: Abandoned::default(),
            tasks,
        }));
        super::register_handlers(&context);
        context
    }

    pub async fn execute<A: Action>(&self, action: A) -> Result<A::Response> {
        let slot = self.tasks.clone().try_acquire_owned().map_err(|_| {
            ErrorKind::Overloaded
                .because(format!("this node is already running {MAX_TASKS} requests"))
        })?;
        let context = self.clone();
        let task = async move {
            let _slot = slot;
            if A::ACCESS != Access::Monitor {
                // Until then, the state that this node knows may lack indices that exist.
                context.cluster.ready_state(JOIN_TIMEOUT).await?;
            }
            action.run(&context).await
        }
        .instrument(tracing::debug_span!("task", action = A::NAME));

        if A::ACCESS != Access::Write {
            return task.await;
        }
        self.background.finish(task).await?
    }
}
