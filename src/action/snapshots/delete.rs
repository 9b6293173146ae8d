//! Deleting snapshots, and freeing the space that they leave.

use super::{MASTER_TIMEOUT, failure, matching, open, runs, settled_catalog};
use crate::action::{Access, Action, Context};
use crate::cluster::AnnounceSweep;
use crate::error::{ErrorKind, Result};
use crate::platform::{Moment, reach};
use crate::repository::{Catalog, Entry, Freed, Repository, Tally};

pub(crate) struct DeleteSnapshots {
    pub repository: String,
    pub patterns: Vec<String>,
}

impl Action for DeleteSnapshots {
    const NAME: &'static str = "cluster:admin/snapshot/delete";
    const ACCESS: Access = Access::Write;
    type Response = ();

    fn description(&self) -> String {
        format!("[{}][{}]", self.repository, self.patterns.join(","))
    }

    async fn run(self, context: &Context) -> Result<()> {
        let state = context.cluster.latest_state(MASTER_TIMEOUT).await?;
        let repository = open(context, &state, &self.repository).await?;
        let remove = |catalog: &mut Catalog| {
            let chosen = matching(catalog, &repository, &self.patterns, false)?;
            let chosen: Vec<Entry> = chosen.into_iter().cloned().collect();
            for (index, backup) in
                state.restores().filter(|(_, it)| it.repository == self.repository)
            {
                if chosen.iter().any(|entry| entry.name == backup.snapshot) {
                    let why =
                        format!("cannot be deleted while [{}] is restored from it", index.name);
                    return Err(failure(
                        ErrorKind::SnapshotInUse,
                        &repository,
                        &backup.snapshot,
                        &why,
                    ));
                }
            }
            catalog.snapshots.retain(|entry| chosen.iter().all(|it| it.uuid != entry.uuid));
            catalog.note_litter();
            Ok(chosen)
        };
        for entry in repository.change(remove).await? {
            tracing::info!(repository = repository.name, name = entry.name, "deleted a snapshot");
            runs::abort(context, &entry).await;
        }
        reach(Moment::Snapshot);
        sweep(context, &repository).await.map(drop).map_err(|error| {
            let why = "it is deleted, but its space is not freed: use [_cleanup] later";
            ErrorKind::Repository.because(why).caused_by(error)
        })
    }
}

/// Removes what failures have left in the repository of this name.
pub(crate) struct CleanUp(pub String);

impl Action for CleanUp {
    const NAME: &'static str = "cluster:admin/repository/_cleanup";
    const ACCESS: Access = Access::Write;
    type Response = Tally;

    async fn run(self, context: &Context) -> Result<Tally> {
        let repository = open(context, &context.cluster.state(), &self.0).await?;
        match sweep(context, &repository).await? {
            Freed::Now(freed) => Ok(freed),
            Freed::After(name) => {
                let why = "is in progress: wait for it, or delete it if its cluster is gone";
                Err(failure(ErrorKind::SnapshotInUse, &repository, &name, why))
            }
        }
    }
}

pub(super) async fn sweep(context: &Context, repository: &Repository) -> Result<Freed> {
    // A snapshot that nobody works on any more must not hold the sweep up.
    settled_catalog(context, repository).await?;
    let restoring = async {
        context.cluster.submit(AnnounceSweep, MASTER_TIMEOUT).await?;
        let state = context.cluster.latest_state(MASTER_TIMEOUT).await?;
        Ok(state.restores().flat_map(|(_, backup)| backup.shard.files()).cloned().collect())
    };
    let freed = repository.sweep(restoring).await?;
    if let Freed::After(snapshot) = &freed {
        tracing::info!(
            repository = repository.name,
            snapshot,
            "space is freed once a snapshot has ended"
        );
    }
    Ok(freed)
}
