//! Worker pools, for all that computes for long or waits for the disk.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tokio::sync::Semaphore;

use super::host::{cores, on_thread};
use crate::error::{ErrorKind, Result};

/// A node's pools. Each kind of work has its own, so that a long job never delays a short one.
#[derive(Clone)]
pub(crate) struct Pools {
    /// Searches and gets.
    pub search: Pool,
    /// Parsing documents and putting writes in order.
    pub write: Pool,
    /// Building segments from buffered documents.
    pub build: Pool,
    pub merge: Pool,
    /// Jobs that mostly wait for the disk.
    pub disk: Pool,
}

impl Pools {
    pub fn new() -> Pools {
        let cores = cores();
        Pools {
            search: Pool::new(cores + cores / 2),
            write: Pool::new(cores),
            build: Pool::new(cores),
            merge: Pool::new(cores.div_ceil(2)),
            disk: Pool { waits_for_disk: true, ..Pool::new(32) },
        }
    }
}

/// Runs a bounded number of jobs at once, in order of arrival.
///
/// A job waits in its caller's future, so whatever bounds the callers bounds the queue.
#[derive(Clone)]
pub(crate) struct Pool {
    workers: Arc<Semaphore>,
    size: usize,
    waits_for_disk: bool,
}

impl Pool {
    fn new(size: usize) -> Pool {
        Pool { workers: Arc::new(Semaphore::new(size)), size, waits_for_disk: false }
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
        let worker = self.workers.clone().acquire_owned().await;
        let finished = on_thread(self.waits_for_disk, move || {
            let _worker = worker;
            // A bug fails one request or one shard, not the node. The panic hook has logged it.
            catch_unwind(AssertUnwindSafe(job))
                .unwrap_or_else(|_| Err(ErrorKind::Internal.because("a job panicked: see the log")))
        });
        finished.await.map_err(|_| ErrorKind::NodeClosed.because("the node is stopping"))?
    }
}
