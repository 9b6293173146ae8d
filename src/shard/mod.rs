//! One copy of a shard: an engine, and the tasks that keep it moving.
//!
//! ```text
//! write --parse--> owner --+--> log: append --+--> sync ------+--> the answer
//!                          |                  +--> replicas --+
//!                          +--> batch --build--> install --> refresh, merge, flush
//! ```
//!
//! The owner task alone touches the engine, so operations have one order. All that is slow happens
//! beside it, and comes back to it as a short step.
//!
//! A failure that every copy would share, such as a bad document, is an answer. A local one fails
//! this copy for good: nothing is retried in place, and the cluster opens it anew from disk.

mod backup;
mod buffer;
mod copy_id;
mod following;
mod group;
mod indexing;
mod leading;
mod log;
mod merging;
mod meter;
mod owner;
mod primary;
mod read;
mod stats;
mod update;
mod upkeep;
mod write;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, RwLock, Semaphore, watch};

use self::buffer::IndexingBuffer;
pub(crate) use self::copy_id::CopyId;
use self::group::Group;
pub(crate) use self::group::{Leadership, Position};
pub(crate) use self::leading::{Admission, Caller, Delivery, Start};
use self::log::Log;
pub(crate) use self::meter::{Activity, Meter, Readings, Tallies, Timer};
use self::owner::{Core, Owner};
pub(crate) use self::read::Found;
pub(crate) use self::stats::{SegmentStats, ShardStats};
pub(crate) use self::update::{Edit, Update};
pub(crate) use self::write::{Attempt, Change, Condition, Outcome, Progress, Write, Written};
pub(crate) use crate::engine::ForceMerge;
use crate::engine::{Engine, Replay, SeqNo, Snapshot, TranslogReader, Workspace};
use crate::error::{Error, ErrorKind, Result};
use crate::mapping::Mapping;
use crate::platform::{Background, CopyFact, Fact, Folder, Pools, observe};
use crate::settings::IndexSettings;

/// Beyond this many writes that wait for a refresh, one is forced.
const MAX_REFRESH_WAITERS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ShardId {
    /// The index's UUID: its name may come to mean another index.
    pub index: Arc<str>,
    pub number: u32,
}

impl ShardId {
    /// Tells the simulator something about this node's copy of the shard.
    pub fn observe(&self, fact: impl FnOnce() -> CopyFact) {
        observe(|| Fact::Copy((self.index.clone(), self.number), fact()));
    }
}

impl fmt::Display for ShardId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "[{}][{}]", self.index, self.number)
    }
}

/// What a shard needs to know of the cluster state.
pub(crate) struct ShardConfig {
    pub index_name: Arc<str>,
    /// Those of its aliases and its data stream.
    pub other_names: Arc<Vec<Arc<str>>>,
    pub settings: Arc<IndexSettings>,
    pub mapping: Arc<Mapping>,
}

pub(crate) struct ShardSetup {
    pub id: ShardId,
    pub folder: Folder,
    /// For the opening, and then for the copy's tasks. Stopping it frees the folder at any time.
    pub background: Background,
    pub config: ShardConfig,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Wipes the folder.
    Empty,
    /// Opens the last commit and replays the translog. Fails if anything is missing.
    Disk,
    /// As `Disk`, but drops the history after this operation.
    DiskUpTo(SeqNo),
}

/// What a node's shards share.
#[derive(Clone)]
pub(crate) struct Resources {
    pools: Pools,
    buffer: IndexingBuffer,
}

impl Resources {
    pub fn new(pools: Pools) -> Resources {
        Resources { buffer: IndexingBuffer::for_builders(pools.build.size()), pools }
    }
}

pub(crate) struct Shard {
    id: ShardId,
    folder: Folder,
    config: watch::Sender<Arc<ShardConfig>>,
    resources: Resources,
    background: Background,
    /// Why the copy no longer works.
    ended: watch::Sender<Option<Error>>,

    pub replay: Replay,
    meter: Meter,
    owner: Owner,
    log: Log,
    translog: TranslogReader,
    group: watch::Sender<Group>,
    /// The engine's segments, as of its last step.
    indexed: watch::Sender<Arc<Snapshot>>,
    /// What searches see.
    published: watch::Sender<Arc<Snapshot>>,

    refreshing: Mutex<()>,
    refresh_waiters: Semaphore,
    /// Holds the last committed operation, unless that commit had to keep older translogs.
    flushing: Mutex<Option<SeqNo>>,
    /// Shared by background merges, and held alone by a forced one.
    merging: Arc<RwLock<()>>,
}

impl Shard {
    /// The copy is a replica until [`Shard::lead`].
    pub async fn open(setup: ShardSetup, resources: &Resources) -> Result<Arc<Shard>> {
        let ShardSetup { id, folder, background, config, origin } = setup;
        let open = {
            let (folder, background) = (folder.clone(), background.clone());
            move || match origin {
                Origin::Empty => Engine::create(&folder),
                Origin::Disk => Engine::recover(&folder, None, &background),
                Origin::DiskUpTo(limit) => Engine::recover(&folder, Some(limit), &background),
            }
        };
        let (engine, translog) = background.run(&resources.pools.disk, open).await?;
        id.observe(|| CopyFact::Opened(engine.history().outline()));

        let (owner, steps) = Owner::new();
        let (log, log_requests) = Log::new(engine.max_seq_no());
        let shard = Arc::new(Shard {
            id,
            folder,
            config: watch::Sender::new(Arc::new(config)),
            resources: resources.clone(),
            background,
            ended: watch::Sender::new(None),
            replay: engine.replay().clone(),
            meter: Meter::default(),
            owner,
            log,
            translog: translog.reader(),
            group: watch::Sender::default(),
            indexed: watch::Sender::new(engine.indexed().clone()),
            published: watch::Sender::new(engine.indexed().clone()),
            refreshing: Mutex::new(()),
            refresh_waiters: Semaphore::new(MAX_REFRESH_WAITERS),
            flushing: Mutex::new(Some(engine.max_seq_no())),
            merging: Arc::default(),
        });
        let (core, batches) = Core::new(engine, &shard);
        shard.spawn(|shard| shard.run_owner(core, steps));
        shard.spawn(|shard| shard.run_log(translog, log_requests));
        shard.spawn(|shard| shard.run_indexing(batches));
        shard.spawn(Shard::relieve_buffer);
        shard.spawn(Shard::run_merges);
        shard.spawn(Shard::refresh_periodically);
        shard.spawn(Shard::sync_periodically);
        shard.spawn(Shard::flush_when_due);
        Ok(shard)
    }

    pub fn config(&self) -> Arc<ShardConfig> {
        self.config.borrow().clone()
    }

    pub fn configure(&self, config: ShardConfig) {
        self.config.send_replace(Arc::new(config));
    }

    /// The documents as of the last refresh.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        self.check_open()?;
        Ok(self.published.borrow().clone())
    }

    pub fn meter(&self) -> &Meter {
        &self.meter
    }

    /// Waits until the copy has failed or is closed, and says why.
    pub async fn failure(&self) -> Error {
        let mut ended = self.ended.subscribe();
        let reason = ended.wait_for(Option::is_some).await.expect("the shard holds the sender");
        reason.clone().expect("the wait was for it")
    }

    pub fn why_ended(&self) -> Option<Error> {
        self.ended.borrow().clone()
    }

    /// Ends the copy at once, as a crash would.
    pub fn close(&self) {
        self.end(ErrorKind::ShardUnavailable.because("it is closed"));
    }

    fn check_open(&self) -> Result<()> {
        self.ended.borrow().as_ref().map_or(Ok(()), |reason| Err(self.unavailable(reason)))
    }

    /// Cancels the copy's tasks, and fails all that waits for them. The first reason stands.
    fn end(&self, reason: Error) {
        self.ended.send_if_modified(|ended| {
            let is_first = ended.is_none();
            ended.get_or_insert(reason);
            is_first
        });
        self.background.cancel();
    }

    /// Runs one of the copy's tasks, whose error fails the copy.
    fn spawn<F>(self: &Arc<Shard>, task: impl FnOnce(Arc<Shard>) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (shard, task) = (self.clone(), task(self.clone()));
        self.background.spawn(async move {
            if let Err(error) = task.await {
                shard.end(error);
            }
        });
    }

    /// As [`Shard::spawn`], with the outcome. The task goes on if this future is dropped.
    async fn finish<F>(self: &Arc<Shard>, task: impl FnOnce(Arc<Shard>) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (done, outcome) = tokio::sync::oneshot::channel();
        self.spawn(|shard| {
            let task = task(shard);
            async move {
                task.await?;
                done.send(()).ok();
                Ok(())
            }
        });
        self.unless_ended(outcome).await
    }

    /// Waits for something that a task of the copy will send, unless the copy ends first. A dropped
    /// sender means that it is about to.
    async fn unless_ended<T, E>(&self, wait: impl Future<Output = Result<T, E>>) -> Result<T> {
        let wait = async { wait.await.ok() };
        tokio::select! {
            biased;
            Some(value) = wait => Ok(value),
            reason = self.failure() => Err(self.unavailable(&reason)),
        }
    }

    /// Waits until a watched value meets `condition`.
    async fn until<T>(
        &self,
        watched: &watch::Sender<T>,
        condition: impl FnMut(&T) -> bool,
    ) -> Result<()> {
        let mut receiver = watched.subscribe();
        self.unless_ended(async { receiver.wait_for(condition).await.map(drop) }).await
    }

    fn unavailable(&self, reason: &Error) -> Error {
        let (name, number) = (&self.config().index_name, self.id.number);
        ErrorKind::ShardUnavailable
            .because(format!("[{name}][{number}] is not available"))
            .in_shard(name, number)
            .caused_by(reason.clone())
    }

    fn workspace(&self, generation: u64) -> Workspace {
        Workspace::new(self.folder.clone(), generation, self.background.clone())
    }
}
