//! The one task that touches a copy's engine, and so puts all that happens to it in order.

use std::sync::Arc;

use indexmap::IndexMap;
use tokio::sync::{mpsc, oneshot};

use super::buffer::{Charge, IndexingBuffer};
use super::indexing::CutBatch;
use super::log::Log;
use super::{Activity, Meter, Shard, ShardId};
use crate::engine::{Engine, Operation, SeqNo};
use crate::error::Result;
use crate::platform::clock::Instant;

/// Steps that are waiting go to a worker together, up to this many.
const STEPS_PER_TURN: usize = 64;

/// What the owner owns.
pub(super) struct Core {
    pub engine: Engine,
    /// The latest attempt of each recent request that was sent again, by number and coordinator.
    pub retries: IndexMap<(u64, u64), u32>,
    id: ShardId,
    log: Log,
    meter: Meter,
    buffer: IndexingBuffer,
    /// Applied, but not yet handed to the log.
    unlogged: Vec<Operation>,
    /// The open batch's share of the indexing buffer.
    charges: Vec<Arc<Charge>>,
    /// Bounded by the indexing buffer.
    batches: mpsc::UnboundedSender<CutBatch>,
}

impl Core {
    pub fn new(engine: Engine, shard: &Shard) -> (Core, mpsc::UnboundedReceiver<CutBatch>) {
        let (batches, receiver) = mpsc::unbounded_channel();
        let (log, buffer) = (shard.log.clone(), shard.resources.buffer.clone());
        (
            Core {
                engine,
                retries: IndexMap::new(),
                id: shard.id.clone(),
                log,
                meter: shard.meter.clone(),
                buffer,
                unlogged: Vec::new(),
                charges: Vec::new(),
                batches,
            },
            receiver,
        )
    }

    /// The same step must go on to [`Core::log_applied`].
    pub fn apply(&mut self, operation: Operation, now: Instant) {
        self.id.observe(|| operation.as_fact());
        self.unlogged.push(operation.clone());
        self.engine.apply(operation, now);
    }

    pub fn log_applied(&mut self, sync: bool) {
        if self.unlogged.is_empty() {
            return;
        }
        let operations = std::mem::take(&mut self.unlogged);
        let deletes = operations.iter().filter(|operation| operation.document.is_none()).count();
        self.meter.count(Activity::Delete, deletes as u64);
        self.meter.count(Activity::Index, (operations.len() - deletes) as u64);
        // The memory is free once both the log and the segment's builder are done with it.
        let charge = Arc::new(self.buffer.charge(operations.iter().map(Operation::size).sum()));
        self.charges.push(charge.clone());
        self.log.append(operations, charge, sync);
        if self.engine.is_batch_full() {
            self.cut();
        }
    }

    /// Sends the open batch off to be indexed, and returns the last operation that is on its way.
    pub fn cut(&mut self) -> SeqNo {
        if let Some((batch, generation)) = self.engine.cut() {
            let _charges = std::mem::take(&mut self.charges);
            // Without a receiver, the copy has ended.
            self.batches.send(CutBatch { batch, generation, _charges }).ok();
        }
        self.engine.max_seq_no()
    }
}

type StepFn = Box<dyn FnOnce(&mut Core) -> Result<()> + Send>;

pub(super) struct Step {
    blocks: bool,
    run: StepFn,
}

/// Each caller waits for its step, so the callers bound the queue.
pub(super) struct Owner(mpsc::UnboundedSender<Step>);

impl Owner {
    pub fn new() -> (Owner, mpsc::UnboundedReceiver<Step>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Owner(sender), receiver)
    }
}

impl Shard {
    /// Has the owner take a step that is over in microseconds.
    pub(super) async fn inspect<T: Send + 'static>(
        &self,
        step: impl FnOnce(&mut Core) -> T + Send + 'static,
    ) -> Result<T> {
        self.submit(false, |core| Ok(step(core))).await
    }

    /// Has the owner take a step on a worker. Its error fails the copy.
    pub(super) async fn work<T: Send + 'static>(
        &self,
        step: impl FnOnce(&mut Core) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.submit(true, step).await
    }

    async fn submit<T: Send + 'static>(
        &self,
        blocks: bool,
        step: impl FnOnce(&mut Core) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let run = Box::new(move |core: &mut Core| {
            reply.send(step(core)?).ok();
            Ok(())
        });
        self.owner.0.send(Step { blocks, run }).ok();
        self.unless_ended(answer).await
    }

    pub(super) async fn run_owner(
        self: Arc<Shard>,
        mut core: Core,
        mut queue: mpsc::UnboundedReceiver<Step>,
    ) -> Result<()> {
        loop {
            let mut steps = Vec::new();
            queue.recv_many(&mut steps, STEPS_PER_TURN).await;
            let blocks = steps.iter().any(|step| step.blocks);
            let turn =
                move || steps.into_iter().try_for_each(|step| (step.run)(&mut core)).map(|()| core);
            core = if blocks {
                let pool = self.resources.pools.for_write(&self.config().index_name);
                self.background.run(pool, turn).await?
            } else {
                turn()?
            };
        }
    }
}
