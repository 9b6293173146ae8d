//! The task that writes a copy's translog.
//!
//! Whatever arrives while it waits for the disk is written together and shares the next sync.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot, watch};

use super::buffer::Charge;
use super::{Shard, ShardId};
use crate::engine::{Operation, SeqNo, Translog};
use crate::error::Result;
use crate::platform::{CopyFact, fault_point};

const REQUESTS_PER_TURN: usize = 1024;

#[derive(Clone)]
pub(super) struct Log {
    /// Bounded by the indexing buffer, and by the callers that wait.
    requests: mpsc::UnboundedSender<LogRequest>,
    pub progress: watch::Sender<LogProgress>,
}

#[derive(Clone, Copy)]
pub(super) struct LogProgress {
    pub written: SeqNo,
    pub synced: SeqNo,
    /// Written since the last flush began.
    pub bytes: u64,
}

pub(super) enum LogRequest {
    Append {
        operations: Vec<Operation>,
        _charge: Arc<Charge>,
        sync: bool,
    },
    Sync(SeqNo),
    /// Answered with the new generation.
    Roll(oneshot::Sender<u64>),
}

impl Log {
    pub fn new(end: SeqNo) -> (Log, mpsc::UnboundedReceiver<LogRequest>) {
        let (requests, receiver) = mpsc::unbounded_channel();
        let progress = watch::Sender::new(LogProgress { written: end, synced: end, bytes: 0 });
        (Log { requests, progress }, receiver)
    }

    pub fn append(&self, operations: Vec<Operation>, charge: Arc<Charge>, sync: bool) {
        // Whoever needs the sync asks for it too. This lets replicas get ahead of it, as they do
        // where an append and its sync take time.
        let sync = sync && !fault_point("late sync");
        self.send(LogRequest::Append { operations, _charge: charge, sync });
    }

    /// Without a receiver the copy has ended, which whoever waits learns from the shard.
    fn send(&self, request: LogRequest) {
        self.requests.send(request).ok();
    }
}

impl Shard {
    /// Waits until the history up to `seq_no`, which the owner has applied, is written to the
    /// translog, and with `sync` until it is durable.
    pub(super) async fn log_up_to(&self, seq_no: SeqNo, sync: bool) -> Result<()> {
        if sync && self.log.progress.borrow().synced < seq_no {
            self.log.send(LogRequest::Sync(seq_no));
        }
        let reached =
            |progress: &LogProgress| if sync { progress.synced } else { progress.written };
        self.until(&self.log.progress, |progress| reached(progress) >= seq_no).await
    }

    /// Makes every operation that has been applied durable.
    pub async fn sync(&self) -> Result<()> {
        self.log_up_to(self.inspect(|core| core.engine.max_seq_no()).await?, true).await
    }

    /// Starts a new generation of the translog, and returns its number.
    pub(super) async fn roll_log(&self) -> Result<u64> {
        let (reply, generation) = oneshot::channel();
        self.log.send(LogRequest::Roll(reply));
        self.unless_ended(generation).await
    }

    pub(super) async fn run_log(
        self: Arc<Shard>,
        mut translog: Translog,
        mut queue: mpsc::UnboundedReceiver<LogRequest>,
    ) -> Result<()> {
        loop {
            let mut requests = Vec::new();
            queue.recv_many(&mut requests, REQUESTS_PER_TURN).await;
            let (id, progress) = (self.id.clone(), self.log.progress.clone());
            let synced = progress.borrow().synced;
            requests.retain(
                |request| !matches!(request, LogRequest::Sync(seq_no) if *seq_no <= synced),
            );
            if !requests.is_empty() {
                let turn =
                    move || serve(&id, &mut translog, requests, &progress).map(|()| translog);
                translog = self.background.run(&self.resources.pools.disk, turn).await?;
            }
        }
    }
}

fn serve(
    id: &ShardId,
    translog: &mut Translog,
    requests: Vec<LogRequest>,
    progress: &watch::Sender<LogProgress>,
) -> Result<()> {
    let mut written = progress.borrow().written;
    let operations = requests.iter().flat_map(|request| match request {
        LogRequest::Append { operations, .. } => operations.as_slice(),
        _ => &[],
    });
    translog.append(operations.inspect(|operation| written = operation.stamp.seq_no))?;
    // Replicas get the operations while this copy syncs them.
    progress
        .send_modify(|progress| (progress.written, progress.bytes) = (written, translog.bytes()));

    if requests.iter().any(|request| !matches!(request, LogRequest::Append { sync: false, .. })) {
        translog.sync()?;
        id.observe(|| CopyFact::Synced(written.0));
        progress.send_modify(|progress| progress.synced = written);
    }

    for request in requests {
        if let LogRequest::Roll(reply) = request {
            translog.roll()?;
            progress.send_modify(|progress| progress.bytes = 0);
            reply.send(translog.generation()).ok();
        }
    }
    Ok(())
}
