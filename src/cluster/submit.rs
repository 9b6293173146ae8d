//! A node's dealings with the master, whichever node that is.
//!
//! A task whose answer is lost is sent again, to the same master or the next. It carries an id,
//! and the state remembers the ids of the last tasks that changed it, so it takes effect once.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::diff::Diff;
use super::master::Change;
use super::membership::RemoveNode;
use super::{Cluster, ClusterState, MasterTask};
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock::{sleep, timeout};
use crate::platform::random;
use crate::platform::{Moment, reach};
use crate::transport::{Lane, NodeId, Request};

const RETRY_PAUSE: Duration = Duration::from_millis(25);
/// However impatient a caller is, a master that is known gets this long to answer.
const LEAST_MASTER_TIME: Duration = Duration::from_secs(1);
const LEAVE_TIMEOUT: Duration = Duration::from_secs(5);
/// A node that is stopping does not wait for the quorum to come back.
const STOPPING_PATIENCE: Duration = Duration::from_secs(1);

/// The answer is a version of the state that shows the task's result.
#[derive(Clone, Serialize, Deserialize)]
struct Submit<T> {
    id: u64,
    task: T,
}

impl<T: MasterTask> Request for Submit<T> {
    const NAME: &'static str = T::NAME;
    const LANE: Lane = Lane::Control;
    type Response = u64;
}

/// Carries out `task`, unless the one with this `id` has been.
pub(super) fn once(id: u64, task: impl MasterTask) -> Change {
    Box::new(move |state| {
        if state.recent_tasks.contains(&id) {
            return Ok(());
        }
        let before = state.clone();
        task.apply(state)?;
        if !Diff::between(&before, state).is_empty() {
            Arc::make_mut(&mut state.recent_tasks).push_back(id);
        }
        Ok(())
    })
}

#[derive(Clone, Serialize, Deserialize)]
struct LatestVersion;

impl Request for LatestVersion {
    const NAME: &'static str = "cluster/latest_version";
    const LANE: Lane = Lane::Control;
    type Response = u64;
}

/// Answered once the node shows this version of the state.
#[derive(Serialize, Deserialize)]
struct AwaitVersion(u64);

impl Request for AwaitVersion {
    const NAME: &'static str = "cluster/await_version";
    const LANE: Lane = Lane::Control;
    type Response = ();
}

impl Cluster {
    /// Lets this node, as master, take tasks of type `T`.
    pub(super) fn register<T: MasterTask>(&self) {
        self.transport
            .register(self.member.tasks(), |tasks, Submit::<T> { id, task }| async move {
                tasks.run(T::NAME, once(id, task)).await
            });
    }

    pub(super) fn register_version_requests(self: &Arc<Self>) {
        self.transport.register(&self.member, |member, LatestVersion| async move {
            member.latest_version().await
        });
        self.transport.register(self, |cluster, AwaitVersion(version)| async move {
            cluster.until(|state| state.version >= version).await;
            Ok(())
        });
    }

    /// Has the master carry out `task`, and returns once [`Cluster::state`] shows the result. Waits
    /// for a master if there is none, and follows a change of master.
    pub async fn submit(&self, task: impl MasterTask, limit: Duration) -> Result<()> {
        let submit = Submit { id: random::below(u64::MAX), task };
        let mut was_sent = false;
        let outcome = timeout(limit, self.ask_master(submit, &mut was_sent)).await;
        outcome.unwrap_or_else(|_| match was_sent {
            true => Err(ErrorKind::MasterTimeout.because(format!(
                "the master did not confirm the change within {limit:?}; it may still take effect"
            ))),
            false => Err(self.no_master()),
        })
    }

    /// A state that has a master, and is no older than any that a node showed before this call.
    pub async fn latest_state(&self, limit: Duration) -> Result<Arc<ClusterState>> {
        let state = self.state();
        // Nobody can have overtaken a master that is the only voter, even while its disk fails.
        if state.master.as_ref() == Some(self.local_node()) && state.voting.voters.len() == 1 {
            return Ok(state);
        }
        let limit = if state.master.is_some() { limit.max(LEAST_MASTER_TIME) } else { limit };
        let outcome = timeout(limit, self.ask_master(LatestVersion, &mut false)).await;
        outcome.unwrap_or_else(|_| Err(self.no_master())).map(|()| self.state())
    }

    /// What a monitoring request should see: the latest state, or with `local` whatever is here.
    pub async fn state_to_report(&self, local: bool, limit: Duration) -> Result<Arc<ClusterState>> {
        if local { self.ready_state(limit).await } else { self.latest_state(limit).await }
    }

    /// Whether, within `limit`, every other node has come to show the state that this one shows
    /// now, or has left.
    pub async fn wait_until_acknowledged(&self, limit: Duration) -> bool {
        let state = self.state();
        let others = state.nodes.keys().filter(|node| *node != self.local_node());
        let acknowledgements: Vec<_> =
            others.map(|node| self.acknowledgement(node, state.version)).collect();
        acknowledgements.is_empty() || timeout(limit, join_all(acknowledgements)).await.is_ok()
    }

    async fn acknowledgement(&self, node: &NodeId, version: u64) {
        let answered = async {
            while self.transport.send(node, AwaitVersion(version)).await.is_err() {
                sleep(RETRY_PAUSE).await;
            }
        };
        tokio::select! {
            biased;
            _ = self.until(|state| !state.nodes.contains_key(node)) => {}
            () = answered => {}
        }
    }

    /// Hands over the master's role, and has the master remove this node, which promotes the
    /// replicas of its primaries. The node goes on following the state, so its requests can finish.
    pub async fn leave(&self) {
        reach(Moment::HandOver);
        let local = self.local_node();
        let removed = async {
            if self.state().nodes.len() <= 1 {
                return;
            }
            let removal =
                RemoveNode { node: local.clone(), incarnation: self.local.incarnation.clone() };
            while self.state().nodes.contains_key(local) {
                self.until(|state| state.master.as_ref().is_some_and(|master| master != local))
                    .await;
                if self.submit(removal.clone(), LEAVE_TIMEOUT).await.is_err() {
                    sleep(RETRY_PAUSE).await;
                }
            }
            tracing::info!("left the cluster");
        };
        let reason = tokio::select! {
            biased;
            () = self.member.retire() => "no other node can be the master",
            () = removed => return,
            () = self.wait_until_abandoned() => "there is no master",
            () = sleep(LEAVE_TIMEOUT) => "the master does not answer",
        };
        tracing::info!(reason, "stopping without a hand-over");
    }

    /// Returns once this node has been without a master for longer than a change of master takes.
    pub async fn wait_until_abandoned(&self) {
        loop {
            self.until(|state| state.master.is_none()).await;
            if timeout(STOPPING_PATIENCE, self.until(|state| state.master.is_some())).await.is_err()
            {
                return;
            }
        }
    }

    /// Sends `request` until a master answers it with a version, and waits for that version.
    async fn ask_master<R>(&self, request: R, was_sent: &mut bool) -> Result<()>
    where
        R: Request<Response = u64> + Clone,
    {
        loop {
            let state = self.until(|state| state.master.is_some()).await;
            let master = state.master.as_ref().expect("it was waited for");
            *was_sent = true;
            let sending = self.transport.send(master, request.clone());
            let answer = tokio::select! {
                biased;
                answer = sending => answer,
                _ = self.until(|later| later.master != state.master) => continue,
            };
            match answer {
                Ok(version) => {
                    self.until(|state| state.version >= version).await;
                    return Ok(());
                }
                Err(error) if is_passing(&error) => sleep(RETRY_PAUSE).await,
                Err(error) => return Err(error),
            }
        }
    }
}

/// Whether `error` is about the way to the master, and not about the task.
fn is_passing(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::NoMaster | ErrorKind::NodeUnreachable | ErrorKind::NodeClosed)
}
