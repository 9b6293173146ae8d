//! The tasks that run on this node.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::TaskId;
use crate::action::by_query::{Progress, Status};
use crate::error::{ErrorKind, Result};
use crate::platform::clock::{self, Instant};
use crate::platform::random;
use crate::security::Owner;
use crate::transport::NodeId;

/// Where a task comes from.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Lineage {
    pub parent: Option<TaskId>,
    /// The `X-Opaque-Id` of the client's request.
    pub opaque_id: Option<Arc<str>>,
    pub owner: Option<Owner>,
    pub is_cancellable: bool,
}

/// A task at one moment.
#[derive(Serialize, Deserialize)]
pub(crate) struct TaskInfo {
    pub id: TaskId,
    pub action: String,
    pub description: String,
    pub lineage: Lineage,
    pub started_millis: i64,
    pub running_time: Duration,
    pub is_cancelled: bool,
    pub has_ended: bool,
    pub status: Option<Status>,
}

pub(in crate::action) struct Task {
    pub id: TaskId,
    pub action: &'static str,
    pub lineage: Lineage,
    pub progress: Option<Arc<Progress>>,
    description: String,
    started_millis: i64,
    started: Instant,
    cancelled: CancellationToken,
    ended: CancellationToken,
}

impl Task {
    pub fn info(&self) -> TaskInfo {
        TaskInfo {
            id: self.id.clone(),
            action: self.action.to_owned(),
            description: self.description.clone(),
            lineage: self.lineage.clone(),
            started_millis: self.started_millis,
            running_time: self.started.elapsed(),
            is_cancelled: self.cancelled.is_cancelled(),
            has_ended: self.ended.is_cancelled(),
            status: self.progress.as_ref().map(|progress| progress.status()),
        }
    }

    pub fn cancel(&self) {
        assert!(self.lineage.is_cancellable, "[{}] must run to its end", self.action);
        self.cancelled.cancel();
        self.progress.iter().for_each(|progress| progress.cancel());
    }

    pub async fn ended(&self) {
        self.ended.cancelled().await;
    }
}

pub(in crate::action) struct Registry {
    node: NodeId,
    table: Mutex<Table>,
}

struct Table {
    last_number: u64,
    running: BTreeMap<u64, Arc<Task>>,
}

impl Registry {
    pub fn new(node: NodeId) -> Registry {
        // Results are stored by these numbers, so a node's next start must not use them again.
        let table = Table { last_number: random::below(1 << 40), running: BTreeMap::new() };
        Registry { node, table: Mutex::new(table) }
    }

    pub fn start(
        &self,
        action: &'static str,
        description: String,
        lineage: Lineage,
        progress: Option<Arc<Progress>>,
    ) -> Running<'_> {
        let (started_millis, started) = (clock::now_millis(), Instant::now());
        let (cancelled, ended) = (CancellationToken::new(), CancellationToken::new());
        let mut table = self.table();
        table.last_number += 1;
        let id = TaskId { node: self.node.clone(), number: table.last_number };
        let task = Arc::new(Task {
            id,
            action,
            lineage,
            progress,
            description,
            started_millis,
            started,
            cancelled,
            ended,
        });
        table.running.insert(task.id.number, task.clone());
        Running { registry: self, task }
    }

    /// Oldest first.
    pub fn running(&self) -> Vec<Arc<Task>> {
        self.table().running.values().cloned().collect()
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().expect("no holder panics")
    }
}

/// Keeps a task listed until it is dropped.
pub(in crate::action) struct Running<'a> {
    registry: &'a Registry,
    task: Arc<Task>,
}

impl Running<'_> {
    /// For the tasks that this one starts.
    pub fn lineage_of_children(&self) -> Lineage {
        Lineage { parent: Some(self.task.id.clone()), ..self.task.lineage.clone() }
    }

    /// Work that reports its progress is left to stop by itself.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.task.cancelled.cancelled(), if self.progress.is_none() => {
                Err(ErrorKind::TaskCancelled.because("task cancelled [by user request]"))
            }
            outcome = work => outcome,
        }
    }
}

impl Deref for Running<'_> {
    type Target = Task;

    fn deref(&self) -> &Task {
        &self.task
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.registry.table().running.remove(&self.task.id.number);
        self.task.ended.cancel();
    }
}

#[cfg(all(test, not(madsim)))]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_cancelled_task_drops_its_work_and_with_it_its_children() {
        let registry = Registry::new(NodeId::generate());
        let lineage = Lineage { is_cancellable: true, ..Lineage::default() };
        let mut search = Box::pin(async {
            let parent = registry.start("search", String::new(), lineage, None);
            let work = async {
                let _child =
                    registry.start("query", String::new(), parent.lineage_of_children(), None);
                std::future::pending::<Result<()>>().await
            };
            parent.unless_cancelled(work).await
        });
        assert!(search.as_mut().now_or_never().is_none());
        let tasks = registry.running();
        assert_eq!(tasks[1].lineage.parent.as_ref(), Some(&tasks[0].id));
        assert!(tasks[1].ended().now_or_never().is_none());

        tasks[0].cancel();
        let outcome = search.now_or_never().expect("it ends at once");
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::TaskCancelled);
        assert!(tasks[1].ended().now_or_never().is_some());
        assert!(registry.running().is_empty());
    }
}
