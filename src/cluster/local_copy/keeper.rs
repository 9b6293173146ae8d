//! The task that looks after the copy of one assignment, from its opening to its closing.

use std::convert::Infallible;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{LocalCopy, Status};
use crate::cluster::tasks::{CopyFailed, CopyStarted};
use crate::cluster::{Cluster, IndexState, MasterTask, ShardRouting, backoff};
use crate::error::{Error, Result};
use crate::platform::{Background, FileWriter, Folder, clock};
use crate::shard::{CopyId, Origin, Shard, ShardId, ShardSetup};
use crate::transport::NodeId;

const REPORT_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_REPORT_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Keeper {
    pub cluster: Arc<Cluster>,
    pub id: ShardId,
    pub copy: CopyId,
    pub index: watch::Receiver<Arc<IndexState>>,
    pub shard: Option<Arc<Shard>>,
    /// Of all that uses the copy's folder, the open shard included.
    folder_users: Background,
    unwanted: CancellationToken,
}

/// A replica may be promoted. A primary is never demoted: its assignment ends.
#[derive(PartialEq)]
enum Role {
    Primary {
        term: u64,
    },
    Replica {
        term: u64,
        primary: NodeId,
    },
    /// A replica without a primary.
    Waiting,
}

impl Role {
    fn of(copy: &CopyId, shard: &ShardRouting) -> Role {
        let term = shard.primary_term;
        match shard.active_primary() {
            _ if shard.primary.placement().is_some_and(|primary| primary.copy == *copy) => {
                Role::Primary { term }
            }
            Some(primary) => Role::Replica { term, primary: primary.clone() },
            None => Role::Waiting,
        }
    }
}

impl Keeper {
    pub fn new(cluster: Arc<Cluster>, id: ShardId, local: &LocalCopy) -> Keeper {
        Keeper {
            cluster,
            id,
            copy: local.copy.clone(),
            index: local.index.subscribe(),
            shard: None,
            folder_users: Background::default(),
            unwanted: local.unwanted.clone(),
        }
    }

    pub async fn run(mut self) {
        match self.unwanted.clone().run_until_cancelled(self.serve()).await {
            Some(error) => self.fail(error).await,
            None => self.wind_down().await,
        }
        self.close().await;
        let copies = &self.cluster.copies;
        copies.write().copies.remove(&self.id);
        copies.events.send_replace(());
    }

    /// Plays each role that the cluster state gives the copy, until it fails.
    async fn serve(&mut self) -> Error {
        let (mut index, copy, number) =
            (self.index.clone(), self.copy.clone(), self.id.number as usize);
        loop {
            let role = Role::of(&copy, &index.borrow().shards[number]);
            let changed = async {
                index.wait_for(|index| Role::of(&copy, &index.shards[number]) != role).await.is_ok()
            };
            tokio::select! {
                biased;
                true = changed => {}
                Err(error) = self.play(&role) => return error,
            }
        }
    }

    async fn play(&mut self, role: &Role) -> Result<Infallible> {
        match role {
            Role::Primary { term } => self.lead(*term).await,
            Role::Replica { term, primary } => self.follow(*term, primary).await,
            Role::Waiting => std::future::pending().await,
        }
    }

    /// Closes the copy if it is open, and opens it anew.
    pub async fn open(&mut self, origin: Origin) -> Result<Arc<Shard>> {
        self.close().await;
        let copies = &self.cluster.copies;
        let _turn =
            if origin == Origin::Empty { None } else { copies.replays.acquire().await.ok() };
        let setup = ShardSetup {
            id: self.id.clone(),
            folder: copies.shard_folder(&self.id),
            background: self.folder_users.clone(),
            config: self.with_entry(|copy| copy.config()),
            origin,
        };
        let shard = Shard::open(setup, &copies.resources).await?;
        self.with_entry(|copy| {
            // The index may have changed meanwhile.
            shard.configure(copy.config());
            copy.status = Status::CatchingUp(shard.clone());
        });
        Ok(self.shard.insert(shard).clone())
    }

    /// Afterwards nothing touches the folder, not even a job whose future was dropped.
    pub async fn close(&mut self) {
        if let Some(shard) = self.shard.take() {
            self.with_entry(|copy| {
                if !matches!(copy.status, Status::Failed(_)) {
                    copy.status = Status::Closed;
                }
            });
            shard.close();
        }
        self.folder_users.stop().await;
        self.folder_users = Background::default();
    }

    /// Runs a job on the folder of a copy that is closed.
    pub async fn in_folder<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Folder) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let copies = &self.cluster.copies;
        let folder = copies.shard_folder(&self.id);
        self.folder_users.run(&copies.disk_pool, move || job(&folder)).await
    }

    /// Adds a part that has been fetched to its file, at the pace of [`Keeper::throttle`].
    pub async fn append(
        &self,
        mut file: FileWriter,
        part: Bytes,
        own_rate: Option<u64>,
    ) -> Result<FileWriter> {
        let bytes = part.len() as u64;
        let file = self.in_folder(move |_| Ok(file.write_all(&part).map(|()| file)?)).await?;
        self.with_entry(|copy| copy.recovery.count_bytes(bytes));
        self.throttle(bytes, own_rate).await;
        Ok(file)
    }

    /// Waits for as long as a recovery's `bytes` may take. It may have a limit of its own.
    pub async fn throttle(&self, bytes: u64, own_rate: Option<u64>) {
        let rates = self.cluster.state().settings.recovery_bytes_per_sec().into_iter();
        let started = clock::Instant::now();
        self.cluster.copies.throttle.pass(bytes, rates.chain(own_rate).min()).await;
        self.with_entry(|copy| copy.recovery.throttled += started.elapsed());
    }

    /// Lets requests reach the copy, which has every acknowledged write.
    pub fn start_serving(&self, shard: &Arc<Shard>) {
        self.with_entry(|copy| {
            copy.status = Status::Serving(shard.clone());
            copy.recovery.finish();
        });
    }

    pub async fn report_started(&self, primary_term: u64) {
        let is_started = self.with_routing(|shard| {
            shard.copies().any(|copy| copy.active_node() == Some(self.cluster.local_node()))
        });
        if !is_started {
            self.report(CopyStarted {
                shard: self.id.clone(),
                copy: self.copy.clone(),
                primary_term,
            })
            .await;
        }
    }

    /// Returns once the master has taken the report.
    pub async fn report(&self, report: impl MasterTask) {
        let mut failures = 0u32;
        while let Err(error) = self.cluster.submit(report.clone(), REPORT_TIMEOUT).await {
            tracing::debug!(%error, "cannot report to the master");
            failures = failures.saturating_add(1);
            clock::sleep(backoff::pause_after(failures, LONGEST_REPORT_PAUSE)).await;
        }
    }

    pub fn with_routing<T>(&self, visit: impl FnOnce(&ShardRouting) -> T) -> T {
        let index = self.index.borrow().clone();
        visit(&index.shards[self.id.number as usize])
    }

    pub fn with_entry<T>(&self, visit: impl FnOnce(&mut LocalCopy) -> T) -> T {
        let mut table = self.cluster.copies.write();
        visit(table.copies.get_mut(&self.id).expect("only its keeper removes a copy"))
    }

    pub fn index_name(&self) -> Arc<str> {
        self.index.borrow().name.clone()
    }

    /// Returns once the master has withdrawn the assignment, which must not be tried again.
    async fn fail(&mut self, error: Error) {
        // What waits for a shard only learns that it is unavailable. The shard knows why.
        let error = self.shard.as_ref().and_then(|shard| shard.why_ended()).unwrap_or(error);
        self.log_failure(&error, "a copy of a shard has failed, and will be recovered");
        let report = CopyFailed {
            shard: self.id.clone(),
            copy: self.copy.clone(),
            reason: error.to_string(),
        };
        self.shard.iter().for_each(|shard| shard.close());
        self.with_entry(|copy| copy.status = Status::Failed(error));
        self.cluster.copies.events.send_replace(());
        self.unwanted.run_until_cancelled(self.report(report)).await;
        self.unwanted.cancelled().await;
    }

    async fn wind_down(&self) {
        let Some(shard) = &self.shard else {
            return;
        };
        // The flush only spares the next start a replay.
        let flush = self.cluster.is_leaving();
        if let Err(error) = shard.wind_down(flush).await {
            self.log_failure(&error, "cannot close a shard in good order");
        }
    }

    fn log_failure(&self, error: &Error, message: &str) {
        tracing::error!(
            index = &*self.index_name(),
            shard = self.id.number,
            error = error.to_string(),
            "{message}"
        );
    }
}

/// A shard's own tasks keep it alive, so they have to end even when its keeper is cancelled.
impl Drop for Keeper {
    fn drop(&mut self) {
        self.shard.iter().for_each(|shard| shard.close());
        self.folder_users.cancel();
    }
}
