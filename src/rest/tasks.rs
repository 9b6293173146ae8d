//! `/_tasks`: listing, getting, throttling and cancelling.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::cat::format_duration;
use super::cluster::format_time;
use super::indices::parse_timeout;
use super::{Call, ErrorJson, Params, Reply, Routes, by_query};
use crate::action::tasks::{
    CancelTasks, FoundTask, GetTask, ListTasks, Rethrottle, TaskFilter, TaskId, TaskInfo, TaskList,
};
use crate::error::{Error, Result};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn add_routes(routes: &mut Routes) {
    routes.add(&["GET"], &["/_tasks"], list);
    routes.add(&["GET"], &["/_tasks/{task_id}"], get);
    routes.add(&["POST"], &["/_tasks/_cancel", "/_tasks/{task_id}/_cancel"], cancel);
    let paths = [
        "/_reindex/{task_id}/_rethrottle",
        "/_update_by_query/{task_id}/_rethrottle",
        "/_delete_by_query/{task_id}/_rethrottle",
    ];
    routes.add(&["POST"], &paths, rethrottle);
}

#[derive(Clone, Copy)]
enum Grouping {
    Nodes,
    Parents,
    None,
}

#[derive(Clone, Copy)]
struct Style {
    detailed: bool,
    human: bool,
}

async fn list(mut call: Call) -> Result<Reply> {
    let action = list_request(&mut call.params)?;
    let (style, grouping) = (Style::take(&mut call.params)?, grouping(&mut call.params)?);
    Ok(Reply::json(&style.list(&call.run(action).await?, grouping)))
}

async fn get(mut call: Call) -> Result<Reply> {
    let id = call.required_path("task_id").parse()?;
    let params = &mut call.params;
    let action = GetTask { id, waits: waits(params)?, timeout: timeout(params)? };
    let style = Style { detailed: true, human: params.flag("human")?.unwrap_or(false) };
    Ok(match call.run(action).await? {
        FoundTask::Live(task) => {
            Reply::json(&json!({"completed": task.has_ended, "task": style.task(&task)}))
        }
        FoundTask::Stored(result) => Reply::raw_json(result.into()),
    })
}

/// What is kept of a task that has ended, but for its `response` or `error`.
pub(super) fn record(task: &TaskInfo) -> Value {
    json!({"completed": true, "task": Style { detailed: true, human: false }.task(task)})
}

async fn rethrottle(mut call: Call) -> Result<Reply> {
    let id = call.required_path("task_id").parse()?;
    let rate = by_query::rate(&mut call.params)?;
    let rate = rate.ok_or_else(|| Error::validation("[requests_per_second] is required"))?;
    let style = Style { detailed: true, ..Style::take(&mut call.params)? };
    let (grouping, timeout) = (grouping(&mut call.params)?, timeout(&mut call.params)?);
    Ok(Reply::json(&style.list(&call.run(Rethrottle { id, rate, timeout }).await?, grouping)))
}

async fn cancel(mut call: Call) -> Result<Reply> {
    let id = call.path("task_id").map(str::parse).transpose()?;
    let ListTasks { nodes, filter, waits, timeout } = list_request(&mut call.params)?;
    let (style, grouping) = (Style::take(&mut call.params)?, grouping(&mut call.params)?);
    let action = CancelTasks { nodes, filter: TaskFilter { id, ..filter }, waits, timeout };
    Ok(Reply::json(&style.list(&call.run(action).await?, grouping)))
}

pub(super) fn list_request(params: &mut Params) -> Result<ListTasks> {
    let filter = TaskFilter {
        id: None,
        actions: params.list("actions").unwrap_or_default(),
        parents: params.value("parent_task_id")?.into_iter().collect(),
        owner: None,
    };
    let nodes = params.value("nodes")?.unwrap_or_default();
    Ok(ListTasks { nodes, filter, waits: waits(params)?, timeout: timeout(params)? })
}

fn waits(params: &mut Params) -> Result<bool> {
    Ok(params.flag("wait_for_completion")?.unwrap_or(false))
}

fn timeout(params: &mut Params) -> Result<Duration> {
    Ok(params.convert("timeout", parse_timeout)?.unwrap_or(DEFAULT_TIMEOUT))
}

fn grouping(params: &mut Params) -> Result<Grouping> {
    let grouping = params.convert("group_by", |name| match name {
        "nodes" => Ok(Grouping::Nodes),
        "parents" => Ok(Grouping::Parents),
        "none" => Ok(Grouping::None),
        _ => Err("it must be one of [nodes], [parents] or [none]"),
    });
    Ok(grouping?.unwrap_or(Grouping::Nodes))
}

/// `direct` for a child on its parent's node.
pub(super) fn task_type(task: &TaskInfo) -> &'static str {
    let is_local = task.lineage.parent.as_ref().is_some_and(|parent| parent.node == task.id.node);
    if is_local { "direct" } else { "transport" }
}

/// The listed tasks by their parent, and under `None` those whose parent is not listed.
type Families<'a> = BTreeMap<Option<&'a TaskId>, Vec<&'a TaskInfo>>;

impl Style {
    fn take(params: &mut Params) -> Result<Style> {
        Ok(Style {
            detailed: params.flag("detailed")?.unwrap_or(false),
            human: params.flag("human")?.unwrap_or(false),
        })
    }

    fn list(self, list: &TaskList, grouping: Grouping) -> Value {
        let mut answer = json!({});
        if !list.failures.is_empty() {
            let failures = list.failures.iter().map(|(node, error)| {
                json!({
                    "type": "failed_node_exception",
                    "reason": format!("Failed node [{node}]"),
                    "node_id": node,
                    "caused_by": ErrorJson::new(error),
                })
            });
            answer["node_failures"] = failures.collect();
        }
        match grouping {
            Grouping::Nodes => answer["nodes"] = self.by_node(list),
            Grouping::Parents => answer["tasks"] = self.by_parent(list),
            Grouping::None => answer["tasks"] = list.tasks().map(|task| self.task(task)).collect(),
        }
        answer
    }

    fn by_node(self, list: &TaskList) -> Value {
        let nodes = list.nodes.iter().map(|(id, node, tasks)| {
            let tasks = tasks.iter().map(|task| (task.id.to_string(), self.task(task)));
            let json = json!({
                "name": node.name,
                "transport_address": node.transport_address,
                "host": node.transport_address.ip(),
                "ip": node.transport_address,
                "roles": node.roles.names(),
                "attributes": node.attributes,
                "tasks": tasks.collect::<Value>(),
            });
            (id.as_str(), json)
        });
        nodes.collect()
    }

    fn by_parent(self, list: &TaskList) -> Value {
        let listed: BTreeSet<&TaskId> = list.tasks().map(|task| &task.id).collect();
        let mut families = Families::new();
        for task in list.tasks() {
            let parent = task.lineage.parent.as_ref().filter(|parent| listed.contains(parent));
            families.entry(parent).or_default().push(task);
        }
        let roots = families.remove(&None).unwrap_or_default();
        roots.iter().map(|task| (task.id.to_string(), self.tree(task, &mut families))).collect()
    }

    /// Actions nest a few levels at most, which bounds the recursion.
    fn tree<'a>(self, task: &'a TaskInfo, families: &mut Families<'a>) -> Value {
        let mut json = self.task(task);
        if let Some(children) = families.remove(&Some(&task.id)) {
            json["children"] = children.iter().map(|child| self.tree(child, families)).collect();
        }
        json
    }

    fn task(self, task: &TaskInfo) -> Value {
        let mut json = json!({
            "node": task.id.node,
            "id": task.id.number,
            "type": task_type(task),
            "action": task.action,
        });
        if self.detailed {
            if let Some(status) = &task.status {
                json["status"] = by_query::status_json(status);
            }
            json["description"] = task.description.as_str().into();
        }
        if self.human {
            json["start_time"] = format_time(task.started_millis).into();
            json["running_time"] = format_duration(task.running_time).into();
        }
        json["start_time_in_millis"] = task.started_millis.into();
        json["running_time_in_nanos"] = (task.running_time.as_nanos() as u64).into();
        json["cancellable"] = task.lineage.is_cancellable.into();
        if task.lineage.is_cancellable {
            json["cancelled"] = task.is_cancelled.into();
        }
        if let Some(parent) = &task.lineage.parent {
            json["parent_task_id"] = parent.to_string().into();
        }
        let headers = task.lineage.opaque_id.iter().map(|id| ("X-Opaque-Id".to_owned(), json!(id)));
        json["headers"] = Map::from_iter(headers).into();
        json
    }
}
