//! The one task that changes the cluster state.
//!
//! While its node leads Raft, it takes all the tasks that are waiting, applies them to a copy of
//! the state, allocates shards, and commits the difference. Only then are the tasks answered.
//!
//! A disk error ends Raft for good, as what it holds in memory may not be what is stored. The
//! master then refuses tasks, and opens Raft anew from the disk until that works.

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::allocation::{self, Retries};
use super::diff::Diff;
use super::raft::{Raft, RaftSetup};
use super::{ClusterSetup, ClusterState, NodeInfo, backoff, tasks};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::Background;
use crate::transport::Request;

const MAX_WAITING_TASKS: usize = 10_000;
const MAX_BATCH: usize = 256;
const LONGEST_REOPEN_PAUSE: Duration = Duration::from_secs(5);

/// A change to the cluster state. Each type must be passed to [`super::Cluster::register`].
pub(crate) trait MasterTask: Serialize + DeserializeOwned + Send + 'static {
    const NAME: &'static str;

    /// Runs on the master. After an error, whatever it did to `state` is discarded.
    fn apply(self, state: &mut ClusterState) -> Result<()>;
}

/// A task on its way to the master. The answer is a version of the state that shows its result.
#[derive(Serialize, Deserialize)]
pub(super) struct Submit<T>(pub T);

impl<T: MasterTask> Request for Submit<T> {
    const NAME: &'static str = T::NAME;
    type Response = u64;
}

pub(super) type Change = Box<dyn FnOnce(&mut ClusterState) -> Result<()> + Send>;

struct WaitingTask {
    change: Change,
    answer: oneshot::Sender<Result<u64>>,
}

#[derive(Clone)]
pub(super) struct TaskQueue {
    sender: mpsc::Sender<WaitingTask>,
    last_empty: watch::Sender<Instant>,
}

pub(crate) struct Backlog {
    pub tasks: usize,
    /// No task has waited for longer.
    pub age: Duration,
}

impl TaskQueue {
    /// Dropping the future withdraws a task that the master has not begun.
    pub async fn run(self, task: impl MasterTask) -> Result<u64> {
        let stopping = || ErrorKind::NodeClosed.because("the master is stopping");
        let (answer, answered) = oneshot::channel();
        let change = Box::new(|state: &mut ClusterState| task.apply(state));
        if self.backlog().tasks == 0 {
            self.last_empty.send_replace(Instant::now());
        }
        self.sender.try_send(WaitingTask { change, answer }).map_err(|error| match error {
            mpsc::error::TrySendError::Closed(_) => stopping(),
            mpsc::error::TrySendError::Full(_) => ErrorKind::Overloaded
                .because(format!("{MAX_WAITING_TASKS} tasks are waiting for the master")),
        })?;
        answered.await.map_err(|_| stopping())?
    }

    pub fn backlog(&self) -> Backlog {
        let tasks = self.sender.max_capacity() - self.sender.capacity();
        let age = if tasks == 0 { Duration::ZERO } else { self.last_empty.borrow().elapsed() };
        Backlog { tasks, age }
    }
}

/// The handle of the master's task.
pub(super) struct Master {
    storage_failure: watch::Receiver<Option<Error>>,
    stopping: CancellationToken,
    background: Background,
}

impl Master {
    pub async fn start(
        setup: &ClusterSetup,
        committed: watch::Sender<Arc<ClusterState>>,
    ) -> Result<(Master, TaskQueue)> {
        let raft_setup = RaftSetup {
            node: setup.transport.local_node().clone(),
            folder: setup.state_folder.clone(),
            pool: setup.pools.disk.clone(),
            committed,
        };
        let raft = Raft::open(&raft_setup).await?;
        let (sender, queue) = mpsc::channel(MAX_WAITING_TASKS);
        let worker = Worker {
            local: setup.local.clone(),
            raft_setup,
            queue,
            storage_failure: watch::Sender::default(),
        };
        let master = Master {
            storage_failure: worker.storage_failure.subscribe(),
            stopping: CancellationToken::new(),
            background: Background::default(),
        };
        master.background.spawn(worker.run(raft, master.stopping.clone()));
        Ok((master, TaskQueue { sender, last_empty: watch::Sender::new(Instant::now()) }))
    }

    /// Why this node cannot store the cluster state at present.
    pub fn storage_failure(&self) -> Option<Error> {
        self.storage_failure.borrow().clone()
    }

    pub async fn stop(&self) {
        self.stopping.cancel();
        self.background.join().await;
    }

    pub fn cancel(&self) {
        self.background.cancel();
    }
}

struct Worker {
    local: NodeInfo,
    raft_setup: RaftSetup,
    queue: mpsc::Receiver<WaitingTask>,
    storage_failure: watch::Sender<Option<Error>>,
}

impl Worker {
    async fn run(mut self, raft: Raft, stopping: CancellationToken) {
        let mut opened = Ok(raft);
        let mut failures = 0;
        loop {
            let error = match opened {
                Ok(raft) => {
                    let since = Instant::now();
                    let failure = stopping.run_until_cancelled(self.serve(&raft)).await;
                    raft.close().await;
                    if since.elapsed() > LONGEST_REOPEN_PAUSE {
                        failures = 0;
                    }
                    let Some(error) = failure else { return };
                    error
                }
                Err(error) => error,
            };
            failures += 1;
            let pause = backoff::pause_after(failures, LONGEST_REOPEN_PAUSE);
            tracing::error!(error = ?error.to_string(), retry_in = ?pause, "cannot store the cluster state");
            self.storage_failure.send_replace(Some(error.clone()));
            let refusing = tokio::time::timeout(pause, self.refuse_tasks(error));
            if stopping.run_until_cancelled(refusing).await.is_none() {
                return;
            }
            opened = Raft::open(&self.raft_setup).await;
        }
    }

    async fn refuse_tasks(&mut self, cause: Error) {
        let reason = "the cluster state cannot change until the master is able to store it";
        let refusal = ErrorKind::ClusterBlock.because(reason).caused_by(cause);
        while let Some(task) = self.queue.recv().await {
            let _ = task.answer.send(Err(refusal.clone()));
        }
    }

    /// Acts as master whenever this node leads, until Raft fails.
    async fn serve(&mut self, raft: &Raft) -> Error {
        loop {
            if let Err(failure) = raft.wait_until_leading().await {
                return failure;
            }
            if let Err(error) = self.lead(raft).await {
                tracing::debug!(%error, "no longer the master");
            }
        }
    }

    async fn lead(&mut self, raft: &Raft) -> Result<()> {
        let (id, local) = (self.raft_setup.node.clone(), self.local.clone());
        let take_office: Change = Box::new(move |state| {
            tasks::take_office(state, &id, &local);
            Ok(())
        });
        let mut retries = Retries::default();
        let mut allocated_at = Instant::now();
        self.commit(raft, vec![take_office], &retries, allocated_at).await?;
        if self.storage_failure.send_replace(None).is_some() {
            tracing::info!("the cluster state can be stored again");
        }
        loop {
            retries.update(&self.committed(), Instant::now());
            let mut batch = Vec::new();
            tokio::select! {
                biased;
                () = raft.wait_until_deposed() => return Ok(()),
                1.. = self.queue.recv_many(&mut batch, MAX_BATCH) => {}
                () = sleep_until(retries.next_due(allocated_at)) => {}
            }
            let wanted = batch.into_iter().filter(|task| !task.answer.is_closed());
            let (changes, answers): (Vec<_>, Vec<_>) =
                wanted.map(|task| (task.change, task.answer)).unzip();
            allocated_at = Instant::now();
            let outcomes = self.commit(raft, changes, &retries, allocated_at).await;
            let version = self.committed().version;
            for (position, answer) in answers.into_iter().enumerate() {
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
        // Not on a pool for computing, where a full load of writes or searches would hold it up.
        let planned = self.raft_setup.pool.run(move || Ok(plan(&base, changes, &retries, now)));
        let (diff, outcomes) = planned.await?;
        if !diff.is_empty() {
            raft.commit(diff).await?;
        }
        Ok(outcomes)
    }

    fn committed(&self) -> Arc<ClusterState> {
        self.raft_setup.committed.borrow().clone()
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
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
