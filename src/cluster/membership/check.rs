//! Whether another node is alive.
//!
//! A process that has died refuses connections, which is known within milliseconds. One that is
//! frozen or cut off is merely silent, like one that is busy, and gets seconds. The answer to a
//! check waits for no disk and no worker pool.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Member;
use crate::error::{ErrorKind, Result};
use crate::platform::clock;
use crate::transport::{Lane, NodeId, Request};

const CHECK_INTERVAL: Duration = Duration::from_millis(200);
/// Well above the pauses of a saturated machine, and short enough for a failover within 5 s.
pub(super) const SILENCE_LIMIT: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_millis(100);
/// A broken connection alone proves nothing: the node has to fail on new ones too.
const ATTEMPTS: u32 = 3;
const ATTEMPT_PAUSE: Duration = Duration::from_millis(15);

#[derive(Serialize, Deserialize)]
pub(super) struct Check {
    from: NodeId,
    incarnation: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Pulse {
    pub incarnation: String,
    pub leads: bool,
    pub is_leaving: bool,
    /// Whether its state has this run of the node that asks.
    pub counts_you: bool,
}

impl Request for Check {
    const NAME: &'static str = "cluster/check";
    const LANE: Lane = Lane::Control;
    type Response = Pulse;
}

impl Member {
    /// Fails while this node cannot store the cluster state, which makes it unfit for any role.
    pub(super) async fn answer_check(self: Arc<Self>, check: Check) -> Result<Pulse> {
        // Without a failure, Raft is closed only for the moment that stepping down takes.
        let leads = self.raft.get()?.claims_lead().await.unwrap_or(false);
        let counts_you = self.committed().has_run(&check.from, &check.incarnation);
        if leads {
            self.followers.note(check.from);
        }
        let incarnation = self.info.incarnation.clone();
        Ok(Pulse { incarnation, leads, is_leaving: self.is_leaving(), counts_you })
    }

    /// An error means that `node` has failed.
    pub(super) async fn check(&self, node: &NodeId) -> Result<Pulse> {
        let silent = || ErrorKind::NodeUnreachable.because(format!("silent for {SILENCE_LIMIT:?}"));
        within(SILENCE_LIMIT, self.ask(node)).await.unwrap_or_else(|| Err(silent()))
    }

    /// [`Member::check`] without a limit on silence.
    pub(super) async fn ask(&self, node: &NodeId) -> Result<Pulse> {
        let mut attempts = 1;
        loop {
            let check = Check { from: self.id.clone(), incarnation: self.info.incarnation.clone() };
            match self.transport.send(node, check).await {
                Err(_) if attempts < ATTEMPTS => attempts += 1,
                outcome => return outcome,
            }
            clock::sleep(ATTEMPT_PAUSE).await;
        }
    }

    /// Waits until the next check of `node` is due, which is at once if its connection breaks.
    pub(super) async fn rest(&self, node: &NodeId, was_alive: bool) {
        if was_alive {
            let _ = clock::timeout(CHECK_INTERVAL, self.transport.connection_lost(node)).await;
        } else {
            clock::sleep(CHECK_INTERVAL).await;
        }
    }
}

/// A time-out that counts only the time in which this node itself was running. However long it
/// was frozen or starved, that is one tick, so it does not wake up to accuse the others.
pub(super) async fn within<T>(limit: Duration, answer: impl Future<Output = T>) -> Option<T> {
    let ticks = async {
        for _ in 0..limit.as_millis().div_ceil(TICK.as_millis()) {
            clock::sleep(TICK).await;
        }
    };
    tokio::select! {
        biased;
        answer = answer => Some(answer),
        () = ticks => None,
    }
}
