//! Tasks and jobs that end together.

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Pool;
use super::eager::eagerly;
use super::erased::Erased;
use crate::error::{ErrorKind, Result};

/// The work that one part of the node has in progress. Once [`Background::stop`] returns, none of
/// it touches a file any more, so a successor may open the same folder.
#[derive(Clone, Default)]
pub(crate) struct Background {
    stopping: CancellationToken,
    running: TaskTracker,
}

impl Background {
    /// Runs `task` until it ends or is stopped.
    #[track_caller]
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.adopt(Box::pin(task)));
    }

    /// Runs `task` to its end even if the returned future is dropped. Only a stop cuts it short.
    pub async fn finish<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> Result<T> {
        match tokio::spawn(self.adopt(Box::pin(task.map(Erased::new)))).await {
            Ok(Some(output)) => Ok(output.restore()),
            Err(error) if error.is_panic() => {
                Err(ErrorKind::Internal.because("a task panicked: see the log"))
            }
            _ => Err(ErrorKind::NodeClosed.because("the node is stopping")),
        }
    }

    /// [`Pool::run`], for a job that a stop has to wait for.
    pub async fn run<T: Send + 'static>(
        &self,
        pool: &Pool,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let running = self.running.token();
        pool.run(move || {
            let _running = running;
            job()
        })
        .await
    }

    /// Lets a long job give up early.
    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    /// Cancels the tasks, without waiting for them.
    pub fn cancel(&self) {
        self.stopping.cancel();
    }

    /// Cancels the tasks, and waits for them and for the jobs that have started.
    pub async fn stop(&self) {
        self.cancel();
        self.join().await;
    }

    /// Waits for the tasks and jobs to end by themselves.
    pub async fn join(&self) {
        self.running.close();
        self.running.wait().await;
    }

    fn adopt<T>(&self, task: BoxFuture<'static, T>) -> impl Future<Output = Option<T>> + use<T> {
        self.running.track_future(self.stopping.clone().run_until_cancelled_owned(eagerly(task)))
    }
}
