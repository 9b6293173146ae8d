//! Reading from one copy of a shard, and from the next where that fails.
//!
//! The coordinator and a copy's node may have different cluster states. So a request names the
//! very copy that the coordinator has seen as started, and no other one answers it: a later copy
//! on the same node may still be recovering.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Context, Preference};
use crate::cluster::{ClusterState, IndexState, Placement, ShardRouting};
use crate::error::{Error, ErrorKind, Result};
use crate::shard::{CopyId, Shard, ShardId};
use crate::transport::NodeId;

/// How long to wait for the cluster state that explains why a copy is not where it was.
pub(super) const NEWS_PATIENCE: Duration = Duration::from_secs(1);
/// Ends a read whose shard gets new copies as fast as they fail.
const MAX_ATTEMPTS: usize = 16;
const TURN_COUNTERS: usize = 4096;

/// One copy of a shard, as a coordinator names it to the copy's node.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CopyAddress {
    pub shard: ShardId,
    copy: CopyId,
    state_version: u64,
}

impl CopyAddress {
    pub fn new(state: &ClusterState, shard: ShardId, placement: &Placement) -> CopyAddress {
        CopyAddress { shard, copy: placement.copy.clone(), state_version: state.version }
    }

    /// The copy, on its own node.
    pub async fn find(&self, context: &Context) -> Result<Arc<Shard>> {
        let cluster = &context.cluster;
        // For the mapping that the coordinator knows. Without a master, none is on its way.
        if cluster.state().master.is_some() {
            cluster.wait_for_version(self.state_version).await;
        }
        let shard = cluster.local_shard(&self.shard)?;
        let (state, name) = (cluster.state(), shard.config().index_name.clone());
        let routing = state.indices.get(&name).and_then(|index| index.shards.get(self.number()));
        if routing.is_some_and(|routing| self.is_among(routing)) {
            return Ok(shard);
        }
        let reason = format!("this node holds another copy of [{name}][{}] now", self.number());
        Err(ErrorKind::ShardUnavailable.because(reason))
    }

    pub fn is_among(&self, routing: &ShardRouting) -> bool {
        routing.copies().filter_map(|copy| copy.placement()).any(|placed| placed.copy == self.copy)
    }

    fn number(&self) -> usize {
        self.shard.number as usize
    }
}

/// Whose turn it is among the copies of each shard. Now and then two shards share a counter, and in
/// return none has to be made or removed.
pub(super) struct Turns(Vec<AtomicU64>);

impl Default for Turns {
    fn default() -> Turns {
        Turns((0..TURN_COUNTERS).map(|_| AtomicU64::default()).collect())
    }
}

impl Turns {
    fn next(&self, index_uuid: &str, number: u32) -> u64 {
        let slot = xxh3_64(index_uuid.as_bytes()).wrapping_add(number.into()) as usize;
        self.0[slot % TURN_COUNTERS].fetch_add(1, Ordering::Relaxed)
    }
}

pub(super) struct ShardRead<'a> {
    pub index: &'a IndexState,
    pub number: u32,
    pub preference: &'a Preference,
}

pub(super) struct ReadFailure {
    /// The last that failed. `None` if there was none to ask.
    pub node: Option<NodeId>,
    pub error: Error,
}

impl ShardRead<'_> {
    /// Asks one copy after the other, until one answers or refuses in a way that all would.
    ///
    /// A copy whose node falls silent may yet answer, but the next is asked alongside it. One that
    /// is merely slow is left to it, or a hard search would occupy every copy.
    pub async fn run<T, F: Future<Output = Result<T>>>(
        &self,
        context: &Context,
        ask: impl Fn(NodeId, CopyAddress) -> F,
    ) -> Result<T, ReadFailure> {
        let turn = context.turns.next(&self.index.uuid, self.number);
        let mut asked: Vec<CopyId> = Vec::new();
        let mut pending = FuturesUnordered::new();
        let mut failure: Option<ReadFailure> = None;
        loop {
            let state = context.cluster.state();
            let next = match self.next_copy(context, &state, turn, &asked) {
                Err(error) if asked.is_empty() => return Err(ReadFailure { node: None, error }),
                next => next.ok().flatten(),
            };
            if let Some(placement) = next {
                let address = CopyAddress::new(&state, self.index.shard_id(self.number), placement);
                let node = placement.node.clone();
                let answer = ask(node.clone(), address);
                pending.push(async move { (node, answer.await) });
                asked.push(placement.copy.clone());
            } else if pending.is_empty() {
                let may_have_moved = failure.as_ref().is_some_and(|last| last.error.may_pass());
                if may_have_moved && self.another_appears(context, &asked).await {
                    continue;
                }
                return Err(failure.unwrap_or_else(|| self.no_active_copy()));
            }

            let silence = async {
                match next {
                    Some(placement) => context.transport.falls_silent(&placement.node).await,
                    None => std::future::pending().await,
                }
            };
            let (node, answer) = tokio::select! {
                biased;
                Some(answered) = pending.next() => answered,
                () = silence => continue,
            };
            match answer {
                Ok(answer) => return Ok(answer),
                Err(error) if is_shared(&error) => {
                    return Err(ReadFailure { node: Some(node), error });
                }
                Err(error) => failure = Some(ReadFailure { node: Some(node), error }),
            }
        }
    }

    fn next_copy<'s>(
        &self,
        context: &Context,
        state: &'s ClusterState,
        turn: u64,
        asked: &[CopyId],
    ) -> Result<Option<&'s Placement>> {
        let shard = routing(state, self.index, self.number)
            .ok_or_else(|| Error::index_not_found(&self.index.name))?;
        let copies = self.preference.copies(state, shard, context.cluster.local_node(), turn)?;
        let next = copies.into_iter().find(|placement| !asked.contains(&placement.copy));
        Ok(next.filter(|_| asked.len() < MAX_ATTEMPTS))
    }

    /// The end of a relocation may reach its source before it reaches this node.
    async fn another_appears(&self, context: &Context, asked: &[CopyId]) -> bool {
        let verdict = context.cluster.wait_for(NEWS_PATIENCE, |state| {
            if let Ok(Some(_)) = self.next_copy(context, state, 0, asked) {
                return Some(true);
            }
            let shard = routing(state, self.index, self.number);
            let is_gone = shard.is_none_or(|shard| shard.active_copies().next().is_none());
            (is_gone || state.master.is_none()).then_some(false)
        });
        verdict.await.unwrap_or(false)
    }

    fn no_active_copy(&self) -> ReadFailure {
        let (index, number) = (&self.index.name, self.number);
        let reason = format!("[{index}][{number}] has no active copy");
        let error = ErrorKind::NoShardAvailable.because(reason).in_shard(index, number);
        ReadFailure { node: None, error }
    }
}

/// Whether the request is at fault, and not the copy or its node.
fn is_shared(error: &Error) -> bool {
    error.kind() == ErrorKind::CircuitBreaking || (error.status() < 500 && error.status() != 429)
}

/// A shard of `index` as `state` has it, unless the index was deleted.
pub(super) fn routing<'a>(
    state: &'a ClusterState,
    index: &IndexState,
    number: u32,
) -> Option<&'a ShardRouting> {
    let now = state.indices.get(&index.name).filter(|now| now.uuid == index.uuid)?;
    Some(&now.shards[number as usize])
}
