//! One shard's part of a bulk: the coordinator's side, and the primary's.
//!
//! The coordinator sends the request again for as long as the shard is unavailable. That is safe
//! even if an attempt got half-way, because the shard's history knows the request's id.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Refresh, WriteOptions};
use crate::action::Context;
use crate::cluster::{ClusterState, IndexState, ShardRouting};
use crate::engine::{RequestId, SeqNo};
use crate::error::{Error, ErrorKind, Result};
use crate::shard::{Outcome, Progress, ShardId, Write, Written};
use crate::transport::{Lane, NodeId, Request};

/// How long to wait for a newer cluster state before trying the same node again.
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// A document needs one, or a few where others race it to the same fields.
const MAPPING_UPDATES_PER_WRITE: u32 = 32;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct WriteShard {
    shard: ShardId,
    request: RequestId,
    writes: Arc<Vec<Write>>,
    mapping_timeout: Duration,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ShardAnswer {
    /// One for each write.
    pub results: Vec<Result<Written>>,
    pub copies: CopyCounts,
    /// A search that sees the history up to here agrees with the results.
    seen: SeqNo,
}

impl Request for WriteShard {
    const NAME: &'static str = "documents/write_shard";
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
    let answer = send_until_answered(context, index, number, writes, options).await?;
    let changed = answer.results.iter().flatten().any(|written| written.outcome != Outcome::Noop);
    if options.refresh == Refresh::Now || (options.refresh == Refresh::WaitFor && changed) {
        let state = context.cluster.state();
        let request = Reveal {
            shard: index.shard_id(number),
            seq_no: answer.seen,
            force: options.refresh == Refresh::Now,
        };
        let copies =
            routing(&state, index, number).into_iter().flat_map(ShardRouting::active_copies);
        // A copy that fails here serves no search until it has recovered, with all of its history.
        join_all(copies.map(|node| context.transport.send(node, request.clone()))).await;
    }
    Ok(answer)
}

async fn send_until_answered(
    context: &Context,
    index: &IndexState,
    number: u32,
    writes: Vec<Write>,
    options: WriteOptions,
) -> Result<ShardAnswer> {
    let started = Instant::now();
    let shard = index.shard_id(number);
    let unsettled = context.ids.request(&shard);
    let request = WriteShard {
        shard,
        request: unsettled.id,
        writes: Arc::new(writes),
        mapping_timeout: options.timeout,
    };
    let mut last_error = None;
    loop {
        let patience = options.timeout.saturating_sub(started.elapsed());
        let found = context.cluster.wait_for(patience, |state| {
            let primary = ready_primary(state, index, number, options).transpose()?;
            Some(primary.map(|node| (node, state.version)))
        });
        let Some((node, version)) = found.await.transpose()? else {
            return Err(timed_out(&context.cluster.state(), index, number, options, last_error));
        };
        match context.transport.send(&node, request.clone()).await {
            Err(error) if error.may_pass() && started.elapsed() < options.timeout => {
                last_error = Some(error)
            }
            answer => return answer,
        }
        context
            .cluster
            .wait_for(RETRY_PAUSE, |state| (state.version > version).then_some(()))
            .await;
    }
}

fn routing<'a>(
    state: &'a ClusterState,
    index: &IndexState,
    number: u32,
) -> Option<&'a ShardRouting> {
    let now = state.indices.get(&index.name).filter(|now| now.uuid == index.uuid)?;
    Some(&now.shards[number as usize])
}

/// The primary's node, once enough copies are active.
fn ready_primary(
    state: &ClusterState,
    index: &IndexState,
    number: u32,
    options: WriteOptions,
) -> Result<Option<NodeId>> {
    let shard = routing(state, index, number).ok_or_else(|| Error::index_not_found(&index.name))?;
    let needed = options.wait_for.out_of(shard.wanted_copies())?;
    Ok(shard.active_primary().filter(|_| shard.active_copies().count() >= needed).cloned())
}

fn timed_out(
    state: &ClusterState,
    index: &IndexState,
    number: u32,
    options: WriteOptions,
    cause: Option<Error>,
) -> Error {
    let shard = routing(state, index, number);
    let problem = match shard.filter(|shard| shard.active_primary().is_some()) {
        Some(shard) => {
            format!("not enough active copies: there are {}", shard.active_copies().count())
        }
        None => match shard.and_then(|shard| shard.primary.vacancy()?.details.as_ref()) {
            Some(details) => format!("primary shard is not active: {details}"),
            None => "primary shard is not active".to_owned(),
        },
    };
    let error = ErrorKind::ShardUnavailable
        .because(format!("[{}][{number}] {problem}. Timeout: [{:?}]", index.name, options.timeout))
        .in_shard(&index.name, number);
    cause.into_iter().fold(error, Error::caused_by)
}

pub(super) async fn write_shard(context: Context, request: WriteShard) -> Result<ShardAnswer> {
    let shard = context.cluster.local_shard(&request.shard)?;
    let mut progress = Progress::new(request.request, request.writes);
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
    shard.settle(&progress).await?;
    let total = 1 + shard.config().settings.number_of_replicas as usize;
    Ok(ShardAnswer {
        seen: progress.seen(),
        results: progress.results,
        copies: CopyCounts { total, successful: 1, failed: 0 },
    })
}

/// Has a copy show its history up to `seq_no` to searches.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Reveal {
    shard: ShardId,
    seq_no: SeqNo,
    force: bool,
}

impl Request for Reveal {
    const NAME: &'static str = "documents/reveal";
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
