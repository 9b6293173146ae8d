//! Worker pools, for all that computes for long or waits for the disk.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::host::{cores, on_thread};
use crate::error::{ErrorKind, Result};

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
}

impl Pools {
    pub fn new(search_queue_size: usize) -> Pools {
        let cores = cores();
        Pools {
            search: Pool::new(cores + cores / 2).with_queue("search", search_queue_size),
            get: Pool::new(cores).with_queue("get", READ_QUEUE_SIZE),
            write: Pool::new(cores),
            system_read: Pool::new(cores.div_ceil(2)).with_queue("system_read", READ_QUEUE_SIZE),
            system_write: Pool::new(cores.div_ceil(2)),
            build: Pool::new(cores),
            merge: Pool::new(cores.div_ceil(2)),
            disk: Pool { waits_for_disk: true, ..Pool::new(32) },
        }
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
/// A job waits in its caller's future, so whatever bounds the callers bounds the queue.
#[derive(Clone)]
pub(crate) struct Pool {
    workers: Arc<Semaphore>,
    size: usize,
    /// A closer bound, for [`Pool::try_run`].
    queue: Option<Arc<Queue>>,
    waits_for_disk: bool,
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
        Pool { workers: Arc::new(Semaphore::new(size)), size, queue: None, waits_for_disk: false }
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

    /// Does a job on the spot if it is so small that handing it over would take longer.
    pub async fn run_unless<T: Send + 'static>(
        &self,
        is_small: bool,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if is_small { job() } else { self.run(job).await }
    }

    /// Once it has started, a job runs to its end even if this future is dropped.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_on(self.worker().await, job).await
    }

    /// As [`Pool::run`], but refuses at once if the pool's queue is full.
    pub async fn try_run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_on(self.worker_unless_full().await?, job).await
    }

    async fn worker(&self) -> OwnedSemaphorePermit {
        self.workers.clone().acquire_owned().await.expect("a pool is never closed")
    }

    async fn worker_unless_full(&self) -> Result<OwnedSemaphorePermit> {
        if let Ok(idle) = self.workers.clone().try_acquire_owned() {
            return Ok(idle);
        }
        let _place = self.queue.as_deref().map(Queue::enter).transpose()?;
        Ok(self.worker().await)
    }

    async fn run_on<T: Send + 'static>(
        &self,
        worker: OwnedSemaphorePermit,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let finished = on_thread(self.waits_for_disk, move || {
            let _worker = worker;
            // A bug fails one request or one shard, not the node. The panic hook has logged it.
            catch_unwind(AssertUnwindSafe(job))
                .unwrap_or_else(|_| Err(ErrorKind::Internal.because("a job panicked: see the log")))
        });
        finished.await.map_err(|_| ErrorKind::NodeClosed.because("the node is stopping"))?
    }
}

#[cfg(all(test, not(madsim)))]
mod tests {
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
}
