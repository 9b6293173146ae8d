//! Worker pools, for all that computes for long or waits for the disk.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit, oneshot};

use super::erased::Erased;
use super::host::{Running, Threads, cores};
use crate::error::{Error, ErrorKind, Result};

/// Of gets, and of the reads of system indices.
const READ_QUEUE_SIZE: usize = 2000;

/// A node's pools. Each kind of work has its own, so that a long job never delays a short one.
#[derive(Clone)]
pub(crate) struct Pools {
    pub search: Pool,
    get: Pool,
    /// Parsing documents and putting writes in order.
    pub write: Pool,
    /// For indices whose names start with a dot, which tools rely on while users flood the others.
    system_read: Pool,
    system_write: Pool,
    /// Building segments from buffered documents.
    pub build: Pool,
    pub merge: Pool,
    /// Jobs that mostly wait for the disk.
    pub disk: Pool,
    /// Hashing passwords, which is slow on purpose, and which anyone can ask for.
    pub passwords: Pool,
    /// Reading and writing repositories, whose disks may be far away.
    pub snapshot: Pool,
}

impl Pools {
    pub fn new(search_queue_size: usize) -> Pools {
        let cores = cores();
        Pools {
            search: Pool { cores, ..Pool::new(cores + cores / 2) }
                .with_queue("search", search_queue_size),
            get: Pool::new(cores).with_queue("get", READ_QUEUE_SIZE),
            write: Pool::new(cores),
            system_read: Pool::new(cores.div_ceil(2)).with_queue("system_read", READ_QUEUE_SIZE),
            system_write: Pool::new(cores.div_ceil(2)),
            build: Pool::new(cores),
            merge: Pool::new(cores.div_ceil(2)),
            disk: Pool { waits_for_disk: true, ..Pool::new(32) },
            passwords: Pool::new(cores.div_ceil(2).min(4)).with_queue("passwords", 1000),
            snapshot: Pool { waits_for_disk: true, ..Pool::new(4) },
        }
    }

    pub fn stats(&self) -> Vec<(String, PoolStats)> {
        let all = [
            ("build", &self.build),
            ("disk", &self.disk),
            ("get", &self.get),
            ("merge", &self.merge),
            ("passwords", &self.passwords),
            ("search", &self.search),
            ("snapshot", &self.snapshot),
            ("system_read", &self.system_read),
            ("system_write", &self.system_write),
            ("write", &self.write),
        ];
        all.map(|(name, pool)| (name.to_owned(), pool.stats())).into()
    }

    pub fn for_search(&self, index_name: &str) -> &Pool {
        if is_system(index_name) { &self.system_read } else { &self.search }
    }

    pub fn for_get(&self, index_name: &str) -> &Pool {
        if is_system(index_name) { &self.system_read } else { &self.get }
    }

    pub fn for_write(&self, index_name: &str) -> &Pool {
        if is_system(index_name) { &self.system_write } else { &self.write }
    }
}

fn is_system(index_name: &str) -> bool {
    index_name.starts_with('.')
}

/// Runs a bounded number of jobs at once, in order of arrival.
///
/// A job waits only as long as its caller does, so whatever bounds the callers bounds the queue.
#[derive(Clone)]
pub(crate) struct Pool {
    workers: Arc<Semaphore>,
    threads: Threads,
    size: usize,
    cores: usize,
    /// A closer bound, for [`Pool::try_run`].
    queue: Option<Arc<Queue>>,
    waits_for_disk: bool,
    counts: Arc<Counts>,
}

type Job = Box<dyn FnOnce() -> Result<Erased> + Send>;

#[derive(Default)]
struct Counts {
    waiting: AtomicU64,
    rejected: AtomicU64,
    completed: AtomicU64,
}

/// One of [`Counts::waiting`].
struct Waiting<'a>(&'a AtomicU64);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct PoolStats {
    pub size: usize,
    pub queue_size: Option<usize>,
    pub active: usize,
    pub waiting: u64,
    pub rejected: u64,
    pub completed: u64,
}

struct Queue {
    name: &'static str,
    size: usize,
    places: Semaphore,
}

impl Queue {
    fn enter(&self) -> Result<SemaphorePermit<'_>> {
        self.places.try_acquire().map_err(|_| {
            ErrorKind::Overloaded.because(format!(
                "rejected execution: the queue of the [{}] pool is full, with [{}] jobs",
                self.name, self.size
            ))
        })
    }
}

impl Pool {
    fn new(size: usize) -> Pool {
        let workers = Arc::new(Semaphore::new(size));
        Pool {
            workers,
            threads: Threads::default(),
            size,
            cores: size,
            queue: None,
            waits_for_disk: false,
            counts: Arc::default(),
        }
    }

    fn with_queue(self, name: &'static str, size: usize) -> Pool {
        let places = Semaphore::new(size.min(Semaphore::MAX_PERMITS));
        Pool { queue: Some(Arc::new(Queue { name, size, places })), ..self }
    }

    pub fn per_core() -> Pool {
        Pool::new(cores())
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Into how many jobs it is worth cutting one that only computes.
    pub fn idle_cores(&self) -> usize {
        self.cores.saturating_sub(self.size - self.workers.available_permits())
    }

    fn stats(&self) -> PoolStats {
        PoolStats {
            size: self.size,
            queue_size: self.queue.as_ref().map(|queue| queue.size),
            active: self.size - self.workers.available_permits(),
            waiting: self.counts.waiting.load(Relaxed),
            rejected: self.counts.rejected.load(Relaxed),
            completed: self.counts.completed.load(Relaxed),
        }
    }

    /// Does a job on the spot if it is so small that handing it over would take longer.
    pub async fn run_unless<T: Send + 'static>(
        &self,
        is_small: bool,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if is_small { job() } else { self.run(job).await }
    }

    /// Once it has started, a job runs to its end even if this future is dropped.
    pub fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        self.submit(None, Box::new(|| job().map(Erased::new)))
    }

    /// As [`Pool::run`], but refuses at once if the pool's queue is full.
    pub fn try_run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        self.submit(self.queue.as_deref(), Box::new(|| job().map(Erased::new)))
    }

    async fn submit<T: 'static>(&self, queue: Option<&Queue>, job: Job) -> Result<T> {
        self.execute(queue, job).await.map(Erased::restore)
    }

    async fn execute(&self, queue: Option<&Queue>, job: Job) -> Result<Erased> {
        let (counts, waits_for_disk) = (self.counts.clone(), self.waits_for_disk);
        let threads = self.threads.clone();
        let start = move |worker: OwnedSemaphorePermit| {
            threads.start(waits_for_disk, move || {
                let _worker = worker;
                // A bug fails one request or one shard, not the node. The panic hook has logged it.
                let outcome = catch_unwind(AssertUnwindSafe(job));
                counts.completed.fetch_add(1, Relaxed);
                outcome
            })
        };
        let running = match self.workers.clone().try_acquire_owned() {
            Ok(idle) => start(idle),
            Err(_) => self.wait_to_start(queue, start).await?,
        };
        let outcome = running.await.map_err(|_| stopping())?;
        outcome.unwrap_or_else(|_| Err(ErrorKind::Internal.because("a job panicked: see the log")))
    }

    /// The job waits in a task of its own. A caller may leave its future unpolled for a while, as
    /// a stream does between two items, and a worker that was handed to it then would serve nobody.
    async fn wait_to_start<T: Send + 'static>(
        &self,
        queue: Option<&Queue>,
        start: impl FnOnce(OwnedSemaphorePermit) -> Running<T> + Send + 'static,
    ) -> Result<Running<T>> {
        let _place = queue.map(Queue::enter).transpose().inspect_err(|_| {
            self.counts.rejected.fetch_add(1, Relaxed);
        })?;
        self.counts.waiting.fetch_add(1, Relaxed);
        let _waiting = Waiting(&self.counts.waiting);
        let (worker, (mut started, running)) =
            (self.workers.clone().acquire_owned(), oneshot::channel());
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = started.closed() => {}
                Ok(worker) = worker => drop(started.send(start(worker))),
            }
        });
        running.await.map_err(|_| stopping())
    }
}

fn stopping() -> Error {
    ErrorKind::NodeClosed.because("the node is stopping")
}

#[cfg(all(test, not(madsim)))]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_full_queue_refuses_searches_and_nothing_else() {
        let pools = Pools::new(1);
        let search = pools.for_search("logs");
        let busy = search.workers.acquire_many(search.size() as u32).await.unwrap();
        let mut queued = Box::pin(search.try_run(|| Ok(())));
        assert!(queued.as_mut().now_or_never().is_none());

        assert_eq!(search.try_run(|| Ok(())).await.unwrap_err().status(), 429);
        for other in [pools.for_search(".kibana"), pools.for_get("logs"), pools.for_write("logs")] {
            other.try_run(|| Ok(())).await.unwrap();
        }

        // A job that is given up frees its place.
        drop(queued);
        let mut next = Box::pin(search.try_run(|| Ok(7)));
        assert!(next.as_mut().now_or_never().is_none());
        drop(busy);
        assert_eq!(next.await, Ok(7));
    }

    #[tokio::test]
    async fn jobs_that_come_together_run_together() {
        let (pool, meeting) = (Pool::new(8), Arc::new(std::sync::Barrier::new(8)));
        for _ in 0..100 {
            let meet = |meeting: Arc<std::sync::Barrier>| pool.run(move || Ok(meeting.wait()));
            let met = futures::future::try_join_all(vec![meeting.clone(); 8].into_iter().map(meet));
            assert_eq!(met.await.unwrap().iter().filter(|it| it.is_leader()).count(), 1);
        }
    }

    /// A search merged a batch on this pool while its other shards' jobs waited, unpolled.
    #[tokio::test]
    async fn a_caller_that_is_not_polled_holds_nobody_up() {
        let pool = Pool::new(1);
        let busy = pool.workers.acquire().await.unwrap();
        let mut neglected = Box::pin(pool.run(|| Ok(1)));
        assert!(neglected.as_mut().now_or_never().is_none());
        drop(busy);
        let other = crate::platform::clock::timeout(Duration::from_secs(30), pool.run(|| Ok(2)));
        assert_eq!(other.await.ok(), Some(Ok(2)));
        assert_eq!(neglected.await, Ok(1));
    }
}
