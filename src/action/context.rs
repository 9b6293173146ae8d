//! What an action has at hand, and the steps that every action goes through.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tracing::Instrument;

use super::copies::Turns;
use super::documents::Ids;
use super::search::{Abandoned, OpenContexts, RequestCache};
use super::security::KnownPasswords;
use super::snapshots::Snapshots;
use super::tasks::{self, Lineage, Registry, Running, TaskId, TaskInfo};
use super::{Access, Action, Guard};
use crate::cluster::Cluster;
use crate::error::{ErrorKind, Result};
use crate::platform::{Background, Pools};
use crate::security::{Owner, Principal};
use crate::settings::NodeSettings;
use crate::transport::{Lane, NodeId, Request, Transport};

/// For each kind of [`Access`], so that a flood of one leaves room for the others. Bounds every
/// queue that holds a request, the worker pools' among them.
const MAX_ACTIONS: usize = 10_000;
pub(super) const JOIN_TIMEOUT: Duration = Duration::from_secs(30);

/// The node's services, as one task sees them.
#[derive(Clone)]
pub(crate) struct Context {
    services: Arc<Services>,
    /// Of the tasks that are started from here.
    lineage: Lineage,
    /// `None` may do anything: it is the node itself, or a client of one that does not authenticate.
    principal: Option<Arc<Principal>>,
}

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
    pub(super) request_cache: RequestCache,
    pub(super) tasks: Registry,
    pub(super) known_passwords: KnownPasswords,
    pub(super) snapshots: Snapshots,
    /// By [`Access`].
    slots: [Arc<Semaphore>; Access::COUNT],
}

/// A request on behalf of a task.
#[derive(Serialize, Deserialize)]
pub(super) struct Child<R> {
    lineage: Lineage,
    request: R,
}

impl<R: Request> Request for Child<R> {
    const NAME: &'static str = R::NAME;
    const LANE: Lane = R::LANE;
    type Response = R::Response;
}

impl Deref for Context {
    type Target = Services;

    fn deref(&self) -> &Services {
        &self.services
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
        let services = Arc::new(Services {
            ids: Ids::new(),
            turns: Turns::default(),
            open_searches: OpenContexts::default(),
            abandoned_searches: Abandoned::default(),
            request_cache: RequestCache::new(settings.request_cache_bytes),
            tasks: Registry::new(transport.local_node().clone()),
            known_passwords: KnownPasswords::default(),
            snapshots: Snapshots::default(),
            slots: std::array::from_fn(|_| Arc::new(Semaphore::new(MAX_ACTIONS))),
            cluster,
            transport,
            pools,
            settings,
            background,
        });
        let context = Context { services, lineage: Lineage::default(), principal: None };
        super::register_handlers(&context);
        context
    }

    /// For a client's request, whose tasks all show its `X-Opaque-Id`.
    pub fn for_client(&self, opaque_id: Option<Arc<str>>, principal: Option<Principal>) -> Context {
        let owner = principal.as_ref().map(Principal::owner);
        Context {
            services: self.services.clone(),
            lineage: Lineage { opaque_id, owner, ..Lineage::default() },
            principal: principal.map(Arc::new),
        }
    }

    /// For a step that an action takes by itself, and whose result the caller does not see.
    pub(super) fn unrestricted(&self) -> Context {
        Context { principal: None, ..self.clone() }
    }

    pub(super) fn principal(&self) -> Option<&Arc<Principal>> {
        self.principal.as_ref()
    }

    /// Known also on the nodes that serve the caller's task.
    pub(super) fn owner(&self) -> Option<&Owner> {
        self.lineage.owner.as_ref()
    }

    /// `None` if there is nobody to refuse.
    pub(super) fn guard(&self, action: &'static str) -> Option<Guard<'_>> {
        Some(Guard::new(self.principal.as_ref()?, self.cluster.state(), action))
    }

    pub(super) fn opaque_id(&self) -> Option<Arc<str>> {
        self.lineage.opaque_id.clone()
    }

    /// Runs `action` as a task, which is a child of this context's task if it has one.
    pub async fn execute<A: Action>(&self, mut action: A) -> Result<A::Response> {
        let (slot, name, parent) = (self.admit(&mut action)?, action.name(), self.clone());
        let task = async move {
            let _slot = slot;
            let task = parent.start_task(&action);
            parent.perform(action, &task).await
        }
        .instrument(tracing::debug_span!("task", action = name));
        match A::ACCESS {
            Access::Monitor | Access::Read => task.await,
            Access::Write | Access::Batch => self.background.finish(task).await?,
        }
    }

    /// Starts `action` and leaves it running. What `record` makes of its outcome is stored under
    /// the task's id before the task ends.
    pub async fn launch<A: Action>(
        &self,
        mut action: A,
        record: fn(&TaskInfo, Result<A::Response>) -> Value,
    ) -> Result<TaskId> {
        let (slot, parent) = (self.admit(&mut action)?, self.clone());
        let (started, id) = oneshot::channel();
        self.background.spawn(async move {
            let _slot = slot;
            let task = parent.start_task(&action);
            let _ = started.send(task.id.clone());
            let outcome = parent.perform(action, &task).await;
            tasks::store_result(&parent.unrestricted(), &task.id, record(&task.info(), outcome))
                .await;
        });
        id.await.map_err(|_| ErrorKind::NodeClosed.because("the node is stopping"))
    }

    fn start_task<A: Action>(&self, action: &A) -> Running<'_> {
        let is_cancellable = matches!(A::ACCESS, Access::Read | Access::Batch);
        let lineage = Lineage { is_cancellable, ..self.lineage.clone() };
        self.tasks.start(action.name(), action.description(), lineage, action.progress())
    }

    async fn perform<A: Action>(&self, action: A, task: &Running<'_>) -> Result<A::Response> {
        let context = self.with(task.lineage_of_children());
        // Boxed, or each layer around it would hold a copy of the action's whole state.
        let work: BoxFuture<_> = Box::pin(async {
            if A::ACCESS != Access::Monitor {
                // Until then, the state that this node knows may lack indices that exist.
                context.cluster.ready_state(JOIN_TIMEOUT).await?;
            }
            action.claim().map_or(Ok(()), |claim| claim.check(&context.cluster.state()))?;
            action.run(&context).await
        });
        task.unless_cancelled(work).await
    }

    /// [`Cluster::call`] as a child task. Dropping the future ends that task.
    pub(super) async fn ask<R: Request>(&self, node: &NodeId, request: R) -> Result<R::Response> {
        self.cluster.call(node, self.child(request)).await
    }

    pub(super) fn child<R: Request>(&self, request: R) -> Child<R> {
        Child { lineage: self.lineage.clone(), request }
    }

    /// Answers what [`Context::ask`] sends. Each request is a task, under the name of its type.
    pub(super) fn serve<R: Request, F>(&self, handler: fn(Context, R) -> F)
    where
        F: Future<Output = Result<R::Response>> + Send + 'static,
    {
        self.transport.register(self, move |node: Context, child: Child<R>| async move {
            let task = node.tasks.start(R::NAME, String::new(), child.lineage, None);
            let work = Box::pin(handler(node.with(task.lineage_of_children()), child.request));
            task.unless_cancelled(work).await
        });
    }

    fn with(&self, lineage: Lineage) -> Context {
        Context { services: self.services.clone(), lineage, principal: self.principal.clone() }
    }

    fn admit<A: Action>(&self, action: &mut A) -> Result<OwnedSemaphorePermit> {
        if let Some(guard) = self.guard(action.name()) {
            action.authorize(&guard)?;
        }
        self.slots[A::ACCESS as usize].clone().try_acquire_owned().map_err(|_| {
            ErrorKind::Overloaded
                .because(format!("this node is already running {MAX_ACTIONS} such requests"))
        })
    }
}
