//! One shard's part of a bulk: the coordinator's side, and the primary's.
//!
//! The coordinator sends the request again for as long as the shard is unavailable, across
//! failovers. That is safe even if an attempt got half-way, because the shard's history knows the request's id.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::{Refresh, WriteOptions};
use crate::action::Context;
use crate::action::slow_log::{Stopwatch, Subject};
use crate::cluster::{ClusterState, IndexState, ShardRouting};
use crate::engine::SeqNo;
use crate::error::{Error, ErrorKind, Result};
use crate::platform::clock::Instant;
use crate::search::visible_source;
use crate::settings::Level;
use crate::shard::{Attempt, Outcome, Progress, ShardId, Write, Written};
use crate::transport::{Lane, NodeId, Request};

/// How long to wait for a newer cluster state before trying the same node again.
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// A document needs one, or a few where others race it to the same fields.
const MAPPING_UPDATES_PER_WRITE: u32 = 32;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct WriteShard {
    shard: ShardId,
    attempt: Attempt,
    writes: Arc<Vec<Write>>,
    /// The primary must know at least the mapping that the coordinator knows.
    state_version: u64,
    mapping_timeout: Duration,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ShardAnswer {
    /// One for each write.
    pub results: Vec<Result<Written>>,
    pub copies: CopyCounts,
    /// A search that sees the history up to here agrees with the results.
    seen: SeqNo,
    /// Those whose copies have the writes.
    nodes: Vec<NodeId>,
}

impl Request for WriteShard {
    const NAME: &'static str = "indices:data/write/bulk[s]";
    const LANE: Lane = Lane::Bulk;
    type Response = ShardAnswer;
}

/// The `_shards` of a write's response.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct CopyCounts {
    total: usize,
    successful: usize,
    failed: usize,
}

pub(super) async fn send(
    context: &Context,
    index: &IndexState,
    number: u32,
    writes: Vec<Write>,
    options: WriteOptions,
) -> Result<ShardAnswer> {
    let sender = Sender { context, index, number, options, started: Instant::now() };
    let answer = sender.send_until_answered(writes).await?;
    let changed = answer.results.iter().flatten().any(|written| written.outcome != Outcome::Noop);
    if options.refresh == Refresh::Now || (options.refresh == Refresh::WaitFor && changed) {
        let request = Reveal {
            shard: index.shard_id(number),
            seq_no: answer.seen,
            force: options.refresh == Refresh::Now,
        };
        join_all(answer.nodes.iter().map(|node| sender.reveal_on(node, request.clone()))).await;
    }
    Ok(answer)
}

pub(super) fn no_master_block() -> Error {
    ErrorKind::ClusterBlock.because("blocked by: [SERVICE_UNAVAILABLE/2/no master];")
}

struct Sender<'a> {
    context: &'a Context,
    index: &'a IndexState,
    number: u32,
    options: WriteOptions,
    started: Instant,
}

#[derive(PartialEq)]
struct Primary {
    node: NodeId,
    term: u64,
}

impl Sender<'_> {
    async fn send_until_answered(&self, writes: Vec<Write>) -> Result<ShardAnswer> {
        let Sender { context, options, .. } = *self;
        let (shard, writes) = (self.index.shard_id(self.number), Arc::new(writes));
        let unsettled = context.ids.request(&shard);
        let mut last_error = None;
        for number in 0.. {
            // Too few copies keep a write from starting, but one that may have begun is seen through.
            let found = context.cluster.wait_for(self.patience(), |state| {
                Some(
                    self.ready_primary(state, number == 0)
                        .transpose()?
                        .map(|primary| (primary, state.version)),
                )
            });
            let Some((primary, state_version)) = found.await.transpose()? else {
                break;
            };
            let request = WriteShard {
                shard: shard.clone(),
                attempt: Attempt { request: unsettled.id, number, term: primary.term },
                writes: writes.clone(),
                state_version,
                mapping_timeout: options.timeout,
            };
            tokio::select! {
                biased;
                answer = context.transport.send(&primary.node, context.child(request)) => match answer {
                    // Once an attempt is in doubt, no refusal can say that nothing was written.
                    Err(error) if error.may_pass() || number > 0 => last_error = Some(error),
                    answer => return answer,
                },
                () = self.lose_hope_in(&primary) => {}
            }
            if self.patience().is_zero() {
                break;
            }
            context
                .cluster
                .wait_for(RETRY_PAUSE, |state| (state.version > state_version).then_some(()))
                .await;
        }
        Err(last_error.into_iter().fold(self.timed_out(&context.cluster.state()), Error::caused_by))
    }

    /// The time-out bounds the wait for a shard, not the work. But a primary that has been replaced
    /// will never answer, and without a master it may not be able to.
    async fn lose_hope_in(&self, primary: &Primary) {
        loop {
            let is_replaced =
                |state: &Arc<ClusterState>| self.primary(state).as_ref() != Some(primary);
            let replaced =
                self.context.cluster.wait_for(self.patience().max(RETRY_PAUSE), |state| {
                    is_replaced(state).then_some(())
                });
            if replaced.await.is_some() || self.context.cluster.state().master.is_none() {
                return;
            }
        }
    }

    /// A copy that is closed serves no search until it shows all of its history, so only a copy that
    /// can't be reached has to be asked again.
    async fn reveal_on(&self, node: &NodeId, request: Reveal) {
        let Sender { context, .. } = *self;
        while let Err(error) = context.transport.send(node, context.child(request.clone())).await {
            if error.kind() != ErrorKind::NodeUnreachable || self.patience().is_zero() {
                return;
            }
            let has_copy = |state: &ClusterState| {
                self.routing(state)
                    .is_some_and(|shard| shard.in_sync.values().any(|holder| holder == node))
            };
            let is_gone = |state: &Arc<ClusterState>| {
                (!state.nodes.contains_key(node) || !has_copy(state)).then_some(())
            };
            if context.cluster.wait_for(RETRY_PAUSE, is_gone).await.is_some() {
                return;
            }
        }
    }

    fn patience(&self) -> Duration {
        self.options.timeout.saturating_sub(self.started.elapsed())
    }

    fn routing<'a>(&self, state: &'a ClusterState) -> Option<&'a ShardRouting> {
        Some(&self.index_in(state)?.shards[self.number as usize])
    }

    fn index_in<'a>(&self, state: &'a ClusterState) -> Option<&'a Arc<IndexState>> {
        state.indices.get(&self.index.name).filter(|now| now.uuid == self.index.uuid)
    }

    fn primary(&self, state: &ClusterState) -> Option<Primary> {
        let shard = self.routing(state)?;
        Some(Primary { node: shard.active_primary()?.clone(), term: shard.primary_term })
    }

    fn ready_primary(&self, state: &ClusterState, counts_copies: bool) -> Result<Option<Primary>> {
        let index = self.index_in(state).ok_or_else(|| Error::index_not_found(&self.index.name))?;
        let needed = if counts_copies { self.options.wait_for.of(index)? } else { 0 };
        let has_enough = index.shards[self.number as usize].active_copies().count() >= needed;
        Ok(self.primary(state).filter(|_| state.master.is_some() && has_enough))
    }

    fn timed_out(&self, state: &ClusterState) -> Error {
        if state.master.is_none() {
            return no_master_block();
        }
        let shard = self.routing(state);
        let failure = shard.and_then(|shard| shard.primary.vacancy()?.details.as_ref());
        let problem = match (shard.filter(|shard| shard.active_primary().is_some()), failure) {
            (Some(shard), _) => format!(
                "too few copies are active, or they don't answer: it has {}",
                shard.active_copies().count()
            ),
            (None, Some(failure)) => format!("primary shard is not active: {failure}"),
            (None, None) => "primary shard is not active".to_owned(),
        };
        let (name, number, timeout) = (&self.index.name, self.number, self.options.timeout);
        ErrorKind::ShardUnavailable
            .because(format!("[{name}][{number}] {problem}. Timeout: [{timeout:?}]"))
            .in_shard(name, number)
    }
}

pub(super) async fn write_shard(context: Context, request: WriteShard) -> Result<ShardAnswer> {
    let state = context.cluster.wait_for_version(request.state_version).await;
    let shard = context.cluster.local_shard(&request.shard)?;
    // A write that may have begun is seen through.
    if let Some(index) = state.indices.get(&shard.config().index_name)
        && request.attempt.number == 0
    {
        state.admit(Level::Write, index)?;
    }
    shard.require_term(request.attempt.term).await?;
    let subject = Subject::Writes(request.writes.clone());
    let _stopwatch = Stopwatch::start(&context, shard.config(), request.shard.number, subject);
    let mut progress = Progress::new(request.attempt, request.writes);
    let (mut updates, mut master_failure) = (0, None);
    while !progress.is_done() {
        let decided = progress.results.len();
        let unmapped;
        (progress, unmapped) = shard.write_next(progress).await?;
        updates = if progress.results.len() > decided { 0 } else { updates + 1 };
        let Some(update) = unmapped else {
            continue;
        };
        let updated = match master_failure.clone() {
            // Else each further document with a new field would wait out the same time-out.
            Some(failure) => Err(failure),
            None if updates > MAPPING_UPDATES_PER_WRITE => {
                Err(ErrorKind::Internal.because("the mapping does not take the document's fields"))
            }
            None => {
                context
                    .cluster
                    .update_mapping(&request.shard.index, update, request.mapping_timeout)
                    .await
            }
        };
        if let Err(error) = updated {
            master_failure = Some(error.clone()).filter(|error| error.status() == 503);
            progress.results.push(Err(error));
        }
    }
    let mut nodes = shard.settle(&progress).await?;
    nodes.push(context.cluster.local_node().clone());
    let config = shard.config();
    for written in progress.results.iter_mut().flatten() {
        // The write has happened, so a source too deep to filter is left out rather than reported.
        let source = written.source.take();
        written.source = source.and_then(|source| visible_source(&config.mapping, &source).ok()?);
    }
    let total = nodes.len().max(1 + config.settings.number_of_replicas as usize);
    let copies = CopyCounts { total, successful: nodes.len(), failed: 0 };
    Ok(ShardAnswer { seen: progress.seen(), results: progress.results, copies, nodes })
}

/// Has a copy show its history up to `seq_no` to searches.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Reveal {
    shard: ShardId,
    seq_no: SeqNo,
    force: bool,
}

impl Request for Reveal {
    const NAME: &'static str = "indices:data/write/bulk[s][refresh]";
    type Response = ();
}

pub(super) async fn reveal(context: Context, request: Reveal) -> Result<()> {
    let shard = context.cluster.local_shard(&request.shard)?;
    if request.force {
        shard.refresh().await
    } else {
        shard.wait_until_visible(request.seq_no).await
    }
}
