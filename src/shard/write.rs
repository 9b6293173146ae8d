//! A request's writes on their way through a primary.
//!
//! They go in chunks, so that a huge request holds little parsed data, and lets others in between.
//! A chunk is parsed outside the owner, and then decided inside it.

use std::sync::Arc;

use bytes::Bytes;
use compact_str::CompactString;
use futures::FutureExt;
use serde::{Deserialize, Serialize};

use super::primary::Primary;
use super::{Activity, Shard, ShardConfig, Update};
use crate::engine::{RequestId, SeqNo, Stamp};
use crate::error::Result;
use crate::mapping::{Document, MappingUpdate, Parsed};
use crate::platform::{CopyFact, fault_point};
use crate::settings::Durability;
use crate::transport::NodeId;

pub(super) const CHUNK_BYTES: usize = 1 << 20;
const CHUNK_WRITES: usize = 2048;
/// Parsing this much takes less time than handing it to a worker.
const INLINE_PARSE_BYTES: usize = 2 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Write {
    pub id: CompactString,
    pub routing: Option<CompactString>,
    /// The mapping type that the request names.
    pub label: Option<CompactString>,
    pub change: Change,
    pub condition: Condition,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Change {
    Index(Bytes),
    Update(Box<Update>),
    Delete,
}

/// What must hold of the id for a write to happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Condition {
    None,
    Absent,
    Unchanged {
        seq_no: SeqNo,
        primary_term: u64,
    },
    /// The write sets this version, which must be higher than the present one.
    External(u64),
    /// As `External`, but the versions may be equal.
    ExternalOrSame(u64),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Written {
    pub stamp: Stamp,
    pub outcome: Outcome,
    /// The document after an update that asked for it.
    pub source: Option<Bytes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    Created,
    Updated,
    Deleted,
    NotFound,
    Noop,
}

/// One sending of a request.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub request: RequestId,
    /// Counted from 0.
    pub number: u32,
    /// Of the primary that it is meant for.
    pub term: u64,
}

/// How far a request has come.
pub(crate) struct Progress {
    pub(super) attempt: Attempt,
    pub(super) writes: Arc<Vec<Write>>,
    /// One for each write that has been decided.
    pub results: Vec<Result<Written>>,
    /// The end of the history that the results rest on, even those that changed nothing.
    pub(super) seen: SeqNo,
    pub(super) has_applied: bool,
}

impl Progress {
    pub fn new(attempt: Attempt, writes: Arc<Vec<Write>>) -> Progress {
        Progress {
            attempt,
            has_applied: false,
            results: Vec::with_capacity(writes.len()),
            writes,
            seen: SeqNo::NONE,
        }
    }

    pub fn seen(&self) -> SeqNo {
        self.seen
    }

    pub fn is_done(&self) -> bool {
        self.results.len() == self.writes.len()
    }
}

/// A write with as much done as can be without the engine.
pub(super) enum Prepared {
    Index(Result<Document>),
    Other,
}

impl Write {
    fn size(&self) -> usize {
        match &self.change {
            Change::Index(source) => source.len(),
            Change::Update(_) | Change::Delete => 0,
        }
    }
}

impl Shard {
    /// Decides and applies the next writes. A mapping update in the answer must be committed before
    /// the next write can be decided.
    pub async fn write_next(
        &self,
        mut progress: Progress,
    ) -> Result<(Progress, Option<MappingUpdate>)> {
        self.wait_for_buffer().await?;
        let (config, meter) = (self.config(), self.meter.clone());
        let _timer = meter.start(Activity::Write);
        let (prepared, unmapped) = self.prepare_chunk(&progress, &config).await?;
        if prepared.is_empty() {
            return Ok((progress, unmapped));
        }
        self.work(move |core| {
            let start = progress.results.len();
            let end = start + prepared.len();
            let needed = Primary::new(core, &config, progress.attempt.term)
                .write(&mut progress, prepared)?;
            core.log_applied(config.settings.durability == Durability::Request);
            for result in &progress.results[start..] {
                match result {
                    Ok(Written { outcome: Outcome::Noop, .. }) => meter.count(Activity::Noop, 1),
                    Ok(_) => {}
                    Err(_) => meter.count(Activity::FailedWrite, 1),
                }
            }
            progress.seen = core.engine.max_seq_no();
            let unmapped = if progress.results.len() == end { unmapped } else { needed };
            Ok((progress, unmapped))
        })
        .await
    }

    /// Waits until the results may be told to the client, and returns the replicas that have them.
    pub async fn settle(&self, progress: &Progress) -> Result<Vec<NodeId>> {
        self.log_up_to(progress.seen, self.config().settings.durability == Durability::Request)
            .await?;
        // A deposed primary would else answer a no-op, or a conflict, from a history that is stale.
        let replicas = self.replicate_up_to(progress.seen, !progress.has_applied).await?;
        self.id.observe(|| CopyFact::Answering(progress.seen.0));
        Ok(replicas)
    }

    pub(super) async fn wait_for_buffer(&self) -> Result<()> {
        self.unless_ended(self.resources.buffer.has_room().map(Ok::<(), ()>)).await
    }

    async fn prepare_chunk(
        &self,
        progress: &Progress,
        config: &Arc<ShardConfig>,
    ) -> Result<(Vec<Prepared>, Option<MappingUpdate>)> {
        let (writes, start, config) =
            (progress.writes.clone(), progress.results.len(), config.clone());
        let most = if fault_point("chunk of one write") { 1 } else { CHUNK_WRITES };
        let (mut end, mut bytes) = (start, 0);
        while end < writes.len() && end - start < most && bytes < CHUNK_BYTES {
            bytes += writes[end].size();
            end += 1;
        }
        let pool = self.resources.pools.for_write(&config.index_name);
        let prepare = move || Ok(prepare(&writes[start..end], &config));
        pool.run_unless(bytes <= INLINE_PARSE_BYTES, prepare).await
    }
}

/// Stops before the first document with a field that the mapping lacks.
fn prepare(writes: &[Write], config: &ShardConfig) -> (Vec<Prepared>, Option<MappingUpdate>) {
    let mut prepared = Vec::with_capacity(writes.len());
    for write in writes {
        let Change::Index(source) = &write.change else {
            prepared.push(Prepared::Other);
            continue;
        };
        match config.mapping.parse(source.clone(), &config.settings) {
            // The buffer outlives the request, and must not keep all of its body alive.
            Ok(Parsed::Document(document)) => prepared.push(Prepared::Index(Ok(document.detach()))),
            Ok(Parsed::NeedsMapping(update)) => return (prepared, Some(update)),
            Err(error) => prepared.push(Prepared::Index(Err(error))),
        }
    }
    (prepared, None)
}
