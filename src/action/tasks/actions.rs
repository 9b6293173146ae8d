//! Listing, awaiting, throttling and cancelling the tasks of the whole cluster.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::results::stored_result;
use super::{Task, TaskId, TaskInfo};
use crate::action::by_query::Rate;
use crate::action::documents::Bulk;
use crate::action::{Access, Action, Context, Guard, NodeFilter};
use crate::cluster::{ClusterState, NodeInfo};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock;
use crate::security::Owner;
use crate::security::pseudo_actions::OVERSEE;
use crate::transport::{NodeId, Request};
use crate::wildcard;

const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// The tasks that watch others. None waits for one of these, which may be waiting for it.
const WATCHERS: &str = "cluster:monitor/task";

/// An empty part lets every task pass.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct TaskFilter {
    pub id: Option<TaskId>,
    /// Patterns.
    pub actions: Vec<String>,
    pub parents: Vec<TaskId>,
    pub owner: Option<Owner>,
}

impl TaskFilter {
    fn only(id: &TaskId, owner: Option<Owner>) -> TaskFilter {
        TaskFilter { id: Some(id.clone()), owner, ..TaskFilter::default() }
    }

    fn select(&self, context: &Context) -> Vec<Arc<Task>> {
        let mut tasks = context.tasks.running();
        tasks.retain(|task| self.accepts(task));
        tasks
    }

    fn accepts(&self, task: &Task) -> bool {
        let is_action = |pattern: &String| wildcard::matches(pattern, task.action);
        let is_parent = |parent| task.lineage.parent.as_ref() == Some(parent);
        self.id.as_ref().is_none_or(|id| *id == task.id)
            && (self.actions.is_empty() || self.actions.iter().any(is_action))
            && (self.parents.is_empty() || self.parents.iter().any(is_parent))
            && (self.owner.is_none() || self.owner == task.lineage.owner)
    }
}

#[derive(Default)]
pub(crate) struct TaskList {
    /// Those that have a task to show.
    pub nodes: Vec<(NodeId, NodeInfo, Vec<TaskInfo>)>,
    pub failures: Vec<(NodeId, Error)>,
}

impl TaskList {
    pub fn tasks(&self) -> impl Iterator<Item = &TaskInfo> {
        self.nodes.iter().flat_map(|(_, _, tasks)| tasks)
    }
}

pub(crate) struct ListTasks {
    pub nodes: NodeFilter,
    pub filter: TaskFilter,
    pub waits: bool,
    pub timeout: Duration,
}

impl Action for ListTasks {
    const NAME: &'static str = "cluster:monitor/tasks/lists";
    const ACCESS: Access = Access::Monitor;
    type Response = TaskList;

    async fn run(self, context: &Context) -> Result<TaskList> {
        let state = context.cluster.ready_state(self.timeout).await?;
        let request = ListOnNode { filter: self.filter, waits: self.waits };
        let mut list = ask_nodes(context, &state, &self.nodes, request, self.timeout).await;
        if let Some(caller) = confined_to(context, OVERSEE) {
            let tasks = list.nodes.iter_mut().flat_map(|(_, _, tasks)| tasks);
            for other in tasks.filter(|task| task.lineage.owner.as_ref() != Some(&caller)) {
                (other.description, other.lineage.opaque_id) = (String::new(), None);
            }
        }
        Ok(list)
    }
}

pub(crate) struct GetTask {
    pub id: TaskId,
    pub waits: bool,
    pub timeout: Duration,
}

pub(crate) enum FoundTask {
    Live(Box<TaskInfo>),
    /// JSON.
    Stored(Bytes),
}

impl Action for GetTask {
    const NAME: &'static str = "cluster:monitor/task/get";
    const ACCESS: Access = Access::Monitor;
    type Response = FoundTask;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        authorize_own(guard)
    }

    async fn run(self, context: &Context) -> Result<FoundTask> {
        let (GetTask { id, waits, timeout }, owner) = (self, confined_to(context, OVERSEE));
        let live = async {
            require_member(&*context.cluster.ready_state(timeout).await?, &id)?;
            let request = ListOnNode { filter: TaskFilter::only(&id, owner.clone()), waits };
            keep_asking(context, &id.node, request, timeout).await?.pop().ok_or_else(|| {
                let reason = format!("task [{id}] isn't running and hasn't stored its results");
                ErrorKind::ResourceNotFound.because(reason)
            })
        };
        let live = live.await;
        if !live.as_ref().is_ok_and(|task| !task.has_ended)
            && let Some(result) = stored_result(&context.unrestricted(), &id, owner).await?
        {
            return Ok(FoundTask::Stored(result));
        }
        live.map(|task| FoundTask::Live(task.into()))
    }
}

pub(crate) struct Rethrottle {
    pub id: TaskId,
    pub rate: Rate,
    pub timeout: Duration,
}

impl Action for Rethrottle {
    const NAME: &'static str = "cluster:admin/reindex/rethrottle";
    const ACCESS: Access = Access::Monitor;
    type Response = TaskList;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        authorize_own(guard)
    }

    async fn run(self, context: &Context) -> Result<TaskList> {
        let Rethrottle { id, rate, timeout } = self;
        let (state, node) = (context.cluster.ready_state(timeout).await?, id.node.clone());
        if !state.nodes.contains_key(&node) {
            let error = ErrorKind::NoSuchNode.because(format!("No such node [{node}]"));
            return Ok(TaskList { nodes: Vec::new(), failures: vec![(node, error)] });
        }
        let request = RethrottleOnNode { id, rate, owner: confined_to(context, Self::NAME) };
        Ok(ask_nodes(context, &state, &NodeFilter::only(&node), request, timeout).await)
    }
}

pub(crate) struct CancelTasks {
    pub nodes: NodeFilter,
    pub filter: TaskFilter,
    /// For the cancelled tasks and their children to end.
    pub waits: bool,
    pub timeout: Duration,
}

impl Action for CancelTasks {
    const NAME: &'static str = "cluster:admin/tasks/cancel";
    const ACCESS: Access = Access::Monitor;
    type Response = TaskList;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        authorize_own(guard)
    }

    async fn run(self, context: &Context) -> Result<TaskList> {
        let CancelTasks { mut nodes, mut filter, waits, timeout } = self;
        filter.owner = confined_to(context, Self::NAME);
        let state = context.cluster.ready_state(timeout).await?;
        if let Some(id) = &filter.id {
            require_member(&state, id)?;
            nodes = NodeFilter::only(&id.node);
        }
        let request = CancelOnNode { filter, waits };
        let mut cancelled = ask_nodes(context, &state, &nodes, request, timeout).await;
        let parents: Vec<TaskId> = cancelled.tasks().map(|task| task.id.clone()).collect();
        if waits && !parents.is_empty() {
            let children =
                ListOnNode { filter: TaskFilter { parents, ..Default::default() }, waits };
            let ended = ask_nodes(context, &state, &NodeFilter::default(), children, timeout).await;
            cancelled.failures.extend(ended.failures);
        }
        Ok(cancelled)
    }
}

/// Who may write may start a reindex, and has to be able to follow and to stop it.
fn authorize_own(guard: &Guard) -> Result<()> {
    guard.cluster().or_else(|refusal| guard.about(Bulk::NAME).some_index().map_err(|_| refusal))
}

/// The caller, unless they may do `action` to the tasks of others too.
fn confined_to(context: &Context, action: &str) -> Option<Owner> {
    context.principal().filter(|caller| !caller.may_on_cluster(action)).map(|it| it.owner())
}

fn require_member(state: &ClusterState, id: &TaskId) -> Result<()> {
    if state.nodes.contains_key(&id.node) {
        return Ok(());
    }
    Err(ErrorKind::ResourceNotFound.because(format!(
        "task [{id}] belongs to the node [{}] which isn't part of the cluster and there is no \
         record of the task",
        id.node
    )))
}

async fn ask_nodes(
    context: &Context,
    state: &ClusterState,
    nodes: &NodeFilter,
    request: impl Request<Response = Vec<TaskInfo>> + Clone,
    timeout: Duration,
) -> TaskList {
    let mut asked = Vec::new();
    for (id, node) in &state.nodes {
        if nodes.includes(id, state, context.cluster.local_node()) {
            let answer = ask_node(context, id, request.clone(), timeout);
            asked.push(async move { (id.clone(), node.clone(), answer.await) });
        }
    }
    let mut list = TaskList::default();
    for (id, node, answer) in join_all(asked).await {
        match answer {
            Ok(tasks) if tasks.is_empty() => {}
            Ok(tasks) => list.nodes.push((id, node, tasks)),
            Err(error) => list.failures.push((id, error)),
        }
    }
    list
}

async fn ask_node(
    context: &Context,
    node: &NodeId,
    request: impl Request<Response = Vec<TaskInfo>>,
    timeout: Duration,
) -> Result<Vec<TaskInfo>> {
    clock::timeout(timeout, context.ask(node, request)).await.map_err(|_| {
        ErrorKind::WaitTimeout.because(format!("Timed out waiting for the tasks of node [{node}]"))
    })?
}

/// As [`ask_node`]. A wait for a task may be long, and should outlast a lost connection.
async fn keep_asking(
    context: &Context,
    node: &NodeId,
    request: ListOnNode,
    timeout: Duration,
) -> Result<Vec<TaskInfo>> {
    let started = clock::Instant::now();
    loop {
        let time_left = timeout.saturating_sub(started.elapsed());
        let answer = ask_node(context, node, request.clone(), time_left).await;
        let is_lost =
            answer.as_ref().is_err_and(|error| error.kind() == ErrorKind::NodeUnreachable);
        if !is_lost || time_left < RETRY_PAUSE || !context.cluster.state().nodes.contains_key(node)
        {
            return answer;
        }
        clock::sleep(RETRY_PAUSE).await;
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct ListOnNode {
    filter: TaskFilter,
    waits: bool,
}

impl Request for ListOnNode {
    const NAME: &'static str = "cluster:monitor/tasks/lists[n]";
    type Response = Vec<TaskInfo>;
}

#[derive(Clone, Serialize, Deserialize)]
struct CancelOnNode {
    filter: TaskFilter,
    waits: bool,
}

impl Request for CancelOnNode {
    const NAME: &'static str = "cluster:admin/tasks/cancel[n]";
    type Response = Vec<TaskInfo>;
}

#[derive(Clone, Serialize, Deserialize)]
struct RethrottleOnNode {
    id: TaskId,
    rate: Rate,
    owner: Option<Owner>,
}

impl Request for RethrottleOnNode {
    const NAME: &'static str = "cluster:admin/reindex/rethrottle[n]";
    type Response = Vec<TaskInfo>;
}

pub(in crate::action) fn register_handlers(context: &Context) {
    context.serve(rethrottle_on_node);
    context.serve(list_on_node);
    context.serve(cancel_on_node);
}

async fn list_on_node(context: Context, request: ListOnNode) -> Result<Vec<TaskInfo>> {
    Ok(describe(request.filter.select(&context), request.waits).await)
}

async fn rethrottle_on_node(context: Context, request: RethrottleOnNode) -> Result<Vec<TaskInfo>> {
    let RethrottleOnNode { id, rate, owner } = request;
    let tasks = TaskFilter::only(&id, owner).select(&context);
    let Some(progress) = tasks.first().and_then(|task| task.progress.as_ref()) else {
        let reason = format!("task [{id}] is missing, or is not one that can be throttled");
        return Err(ErrorKind::ResourceNotFound.because(reason));
    };
    progress.set_rate(rate);
    Ok(describe(tasks, false).await)
}

async fn cancel_on_node(context: Context, request: CancelOnNode) -> Result<Vec<TaskInfo>> {
    let mut tasks = request.filter.select(&context);
    let is_running = !tasks.is_empty();
    tasks.retain(|task| task.lineage.is_cancellable);
    if let Some(id) = request.filter.id.filter(|_| tasks.is_empty()) {
        return Err(match is_running {
            true => Error::illegal_argument(format!("task [{id}] doesn't support cancellation")),
            false => ErrorKind::ResourceNotFound.because(format!("task [{id}] is not found")),
        });
    }
    tasks.iter().for_each(|task| task.cancel());
    Ok(describe(tasks, request.waits).await)
}

async fn describe(tasks: Vec<Arc<Task>>, waits: bool) -> Vec<TaskInfo> {
    let described = tasks.iter().map(|task| async move {
        if waits && !task.action.starts_with(WATCHERS) {
            task.ended().await;
        }
        task.info()
    });
    join_all(described).await
}
