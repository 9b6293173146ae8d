//! One opening's access to Raft's folder.

use std::fmt::Display;
use std::io;
use std::sync::{Arc, OnceLock};

use crate::error::{Error, ErrorKind, Result};
use crate::platform::{Background, Folder, Pool};

/// Runs no job after one has failed, or after it is closed. openraft has tasks that outlive its
/// shutdown, and they must not write under the next opening.
#[derive(Clone)]
pub(super) struct Files {
    folder: Folder,
    pool: Pool,
    failure: Arc<OnceLock<Error>>,
    background: Background,
}

impl Files {
    pub fn new(folder: Folder, pool: Pool) -> Files {
        Files { folder, pool, failure: Arc::default(), background: Background::default() }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Folder) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let files = self.clone();
        let guarded = move || {
            if files.background.is_stopping() || files.failure.get().is_some() {
                return Err(files.failure_or("its files are closed"));
            }
            job(&files.folder).inspect_err(|error| {
                files.failure.get_or_init(|| error.clone());
            })
        };
        self.background.run(&self.pool, guarded).await
    }

    /// [`Files::run`], with the type of error that openraft takes.
    pub async fn write(
        &self,
        job: impl FnOnce(&Folder) -> Result<()> + Send + 'static,
    ) -> io::Result<()> {
        self.run(job).await.map_err(io::Error::other)
    }

    /// Why Raft has stopped: the disk's own error says it better than openraft's `report` of it.
    pub fn failure_or(&self, report: impl Display) -> Error {
        let stopped = || ErrorKind::Internal.because(format!("Raft has stopped: {report}"));
        self.failure.get().cloned().unwrap_or_else(stopped)
    }

    /// Runs `task` until the files are closed.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.background.spawn(task);
    }

    pub fn cancel(&self) {
        self.background.cancel();
    }

    pub async fn close(&self) {
        self.background.stop().await;
    }
}
