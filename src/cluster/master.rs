//! The one task that changes the cluster state.
//!
//! While its node leads Raft, it takes all the tasks that are waiting, applies them to a copy of
//! the state, allocates shards, and commits the difference. Only then are the tasks answered.
//! A batch that changes nothing still asks a quorum whether this node leads, since its answers
//! rest on the state being the latest.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot, watch};

use super::ClusterState;
use super::allocation::{self, Retries};
use super::diff::Diff;
use super::raft::{Raft, RaftSetup};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock::Instant;
use crate::platform::{Pool, clock};

const MAX_WAITING_TASKS: usize = 10_000;
const MAX_BATCH: usize = 256;

/// A change to the cluster state. Each type must be passed to [`super::Cluster::register`].
pub(crate) trait MasterTask: Clone + Serialize + DeserializeOwned + Send + 'static {
    const NAME: &'static str;

    /// Runs on the master. After an error, whatever it did to `state` is discarded.
    fn apply(self, state: &mut ClusterState) -> Result<()>;
}

pub(super) type Change = Box<dyn FnOnce(&mut ClusterState) -> Result<()> + Send>;

struct WaitingTask {
    change: Change,
    answer: Option<oneshot::Sender<Result<u64>>>,
    _listing: Listing,
}

/// The name and arrival of each waiting task, by its number.
type List = Arc<Mutex<(u64, BTreeMap<u64, (&'static str, Instant)>)>>;

/// Keeps a task on the [`List`].
struct Listing(List, u64);

impl Drop for Listing {
    fn drop(&mut self) {
        self.0.lock().expect("no holder panics").1.remove(&self.1);
    }
}

impl WaitingTask {
    fn is_withdrawn(&self) -> bool {
        self.answer.as_ref().is_some_and(oneshot::Sender::is_closed)
    }
}

#[derive(Clone)]
pub(super) struct TaskQueue {
    sender: mpsc::Sender<WaitingTask>,
    list: List,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PendingTask {
    pub number: u64,
    pub name: String,
    pub age: Duration,
}

impl TaskQueue {
    /// Returns a version of the state that shows the change. Dropping the future withdraws a change
    /// that the master has not begun.
    pub async fn run(&self, name: &'static str, change: Change) -> Result<u64> {
        let (answer, answered) = oneshot::channel();
        self.push(name, change, Some(answer))?;
        answered.await.map_err(|_| ErrorKind::NoMaster.because("the master has stepped down"))?
    }

    /// For a caller that will ask again if nothing comes of it.
    pub fn post(&self, name: &'static str, change: Change) {
        let _ = self.push(name, change, None);
    }

    fn push(
        &self,
        name: &'static str,
        change: Change,
        answer: Option<oneshot::Sender<Result<u64>>>,
    ) -> Result<()> {
        let number = {
            let (count, waiting) = &mut *self.list.lock().expect("no holder panics");
            *count += 1;
            waiting.insert(*count, (name, Instant::now()));
            *count
        };
        let task = WaitingTask { change, answer, _listing: Listing(self.list.clone(), number) };
        self.sender.try_send(task).map_err(|error| match error {
            mpsc::error::TrySendError::Closed(_) => {
                ErrorKind::NodeClosed.because("the master is stopping")
            }
            mpsc::error::TrySendError::Full(_) => ErrorKind::Overloaded
                .because(format!("{MAX_WAITING_TASKS} tasks are waiting for the master")),
        })
    }

    /// Oldest first.
    pub fn backlog(&self) -> Vec<PendingTask> {
        let (_, waiting) = &*self.list.lock().expect("no holder panics");
        let tasks = waiting.iter().map(|(&number, &(name, since))| PendingTask {
            number,
            name: name.to_owned(),
            age: since.elapsed(),
        });
        tasks.collect()
    }
}

/// The other end of the [`TaskQueue`].
pub(super) struct Master {
    queue: mpsc::Receiver<WaitingTask>,
    committed: watch::Receiver<Arc<ClusterState>>,
    pool: Pool,
}

impl Master {
    pub fn new(setup: &RaftSetup) -> (Master, TaskQueue) {
        let (sender, queue) = mpsc::channel(MAX_WAITING_TASKS);
        let master =
            Master { queue, committed: setup.committed.subscribe(), pool: setup.pool.clone() };
        (master, TaskQueue { sender, list: List::default() })
    }

    /// Answers every task with `refusal`, and never returns.
    pub async fn refuse_tasks(&mut self, refusal: Error) {
        while let Some(task) = self.queue.recv().await {
            if let Some(answer) = task.answer {
                let _ = answer.send(Err(refusal.clone()));
            }
        }
        std::future::pending().await
    }

    /// Commits `take_office`, and then tasks until a commit fails.
    pub async fn serve(&mut self, raft: &Raft, take_office: Change) -> Result<Infallible> {
        let mut retries = Retries::default();
        let mut allocated_at = Instant::now();
        self.commit(raft, vec![take_office], &retries, allocated_at).await?;
        loop {
            retries.update(&self.committed(), Instant::now());
            let mut batch = Vec::new();
            tokio::select! {
                biased;
                1.. = self.queue.recv_many(&mut batch, MAX_BATCH) => {}
                () = sleep_until(retries.next_due(allocated_at)) => {}
            }
            let wanted = batch.into_iter().filter(|task| !task.is_withdrawn());
            let (changes, answers): (Vec<_>, Vec<_>) =
                wanted.map(|task| (task.change, task.answer)).unzip();
            allocated_at = Instant::now();
            let outcomes = self.commit(raft, changes, &retries, allocated_at).await;
            let version = self.committed().version;
            for (position, answer) in answers.into_iter().enumerate() {
                let Some(answer) = answer else { continue };
                // Even a refusal may rest on an earlier task of the batch, so it stands or falls with it.
                let outcome = outcomes.as_ref().map_err(Error::clone);
                let outcome = outcome.and_then(|outcomes| outcomes[position].clone());
                let _ = answer.send(outcome.map(|()| version));
            }
            outcomes?;
        }
    }

    /// Makes the changes and commits their result. Returns the outcome of each.
    async fn commit(
        &self,
        raft: &Raft,
        changes: Vec<Change>,
        retries: &Retries,
        now: Instant,
    ) -> Result<Vec<Result<()>>> {
        let (base, retries) = (self.committed(), retries.clone());
        let base_version = base.version;
        // Not on a pool for computing, where a full load of writes or searches would hold it up.
        let planned = self.pool.run(move || Ok(plan(&base, changes, &retries, now)));
        let (diff, outcomes) = planned.await?;
        if !diff.is_empty() {
            raft.commit(diff).await?;
            return Ok(outcomes);
        }
        raft.confirm_lead().await?;
        if self.committed().version != base_version {
            return Err(ErrorKind::NoMaster.because("the cluster state has changed meanwhile"));
        }
        Ok(outcomes)
    }

    fn committed(&self) -> Arc<ClusterState> {
        self.committed.borrow().clone()
    }
}

/// What `changes` and allocation make of `base`, and the outcome of each change.
pub(super) fn plan(
    base: &ClusterState,
    changes: Vec<Change>,
    retries: &Retries,
    now: Instant,
) -> (Diff, Vec<Result<()>>) {
    let mut state = base.clone();
    let attempt = |change: Change| {
        let mut changed = state.clone();
        change(&mut changed)?;
        Diff::between(&state, &changed).check_readable()?;
        state = changed;
        Ok(())
    };
    let outcomes = changes.into_iter().map(attempt).collect();
    allocation::allocate(&mut state, retries, now);
    (Diff::between(base, &state), outcomes)
}

async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => clock::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
