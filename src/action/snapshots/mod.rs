//! Snapshots: taking, listing, restoring and deleting them.
//!
//! The node that is asked for a snapshot coordinates it: each primary stores its own files, and the
//! coordinator then stores the metadata. The cluster state knows nothing of that. The repository's
//! catalog says which node is at work, and whoever finds that it no longer is marks the snapshot as
//! failed. [`crate::repository`] has the rules that make this safe.

mod clone;
mod create;
mod delete;
mod listing;
mod repositories;
mod restore;
mod runs;
mod shards;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::clone::CloneSnapshot;
pub(crate) use self::create::CreateSnapshot;
pub(crate) use self::delete::{CleanUp, DeleteSnapshots};
pub(crate) use self::listing::{GetSnapshots, GetStatus, Selection};
pub(crate) use self::repositories::{PutRepository, VerifyRepository, repositories_matching};
pub(crate) use self::restore::{RestoreSnapshot, Restored};
pub(super) use self::runs::Snapshots;
pub(crate) use self::runs::{Progress, Stage};
use super::Context;
use crate::cluster::{ClusterState, IndexState, Kind};
use crate::error::{Error, ErrorKind, Result};
use crate::repository::{Catalog, Entry, Repository, State};
use crate::wildcard;

const MASTER_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn register_handlers(context: &Context) {
    context.serve(shards::store);
    context.serve(repositories::find_probe);
    runs::register_handlers(context);
}

async fn open(context: &Context, state: &ClusterState, name: &str) -> Result<Repository> {
    let settings = state.definitions.get(name).ok_or_else(|| Kind::Repository.missing(name))?;
    context.cluster.repositories.open(name, settings).await
}

/// The catalog, in which the snapshots of this cluster that nobody works on any more have failed.
async fn settled_catalog(context: &Context, repository: &Repository) -> Result<Catalog> {
    let catalog = repository.catalog().await?;
    let abandoned = runs::abandoned(context, &catalog).await;
    if abandoned.is_empty() {
        return Ok(catalog);
    }
    let fail = |catalog: &mut Catalog| {
        for uuid in &abandoned {
            catalog
                .end(uuid, State::Failed("the node that coordinated it stopped doing so".into()));
        }
        Ok(catalog.clone())
    };
    match repository.settings.is_read_only {
        // Read anew, since they may merely have finished.
        true => fail(&mut repository.catalog().await?),
        false => repository.change(fail).await,
    }
}

/// A name must exist unless it `may_be_missing`, and a pattern may match nothing.
fn matching<'a>(
    catalog: &'a Catalog,
    repository: &Repository,
    patterns: &[String],
    may_be_missing: bool,
) -> Result<Vec<&'a Entry>> {
    let is_meant = |pattern: &str, entry: &Entry| match pattern {
        "_all" => true,
        "_current" => entry.runner().is_some(),
        _ => wildcard::matches(pattern, &entry.name),
    };
    for name in patterns.iter().filter(|it| !wildcard::is_pattern(it) && !may_be_missing) {
        if !matches!(name.as_str(), "_all" | "_current") {
            named(catalog, repository, name)?;
        }
    }
    let entries = catalog.snapshots.iter();
    Ok(entries.filter(|entry| patterns.iter().any(|it| is_meant(it, entry))).collect())
}

fn named<'a>(catalog: &'a Catalog, repository: &Repository, name: &str) -> Result<&'a Entry> {
    let entry = catalog.snapshots.iter().find(|entry| entry.name == name);
    entry.ok_or_else(|| missing(repository, name))
}

/// One that can be read.
fn stored<'a>(catalog: &'a Catalog, repository: &Repository, name: &str) -> Result<&'a Entry> {
    let entry = named(catalog, repository, name)?;
    let why = match &entry.state {
        State::Stored => return Ok(entry),
        State::InProgress(_) => "is still in progress".to_owned(),
        State::Failed(reason) => format!("has failed: {reason}"),
    };
    Err(failure(ErrorKind::SnapshotRestore, repository, name, &why))
}

fn data_streams_of(indices: &[Arc<IndexState>]) -> Vec<Arc<str>> {
    let streams = indices.iter().filter_map(|index| Some(index.backing.as_ref()?.stream.clone()));
    BTreeSet::from_iter(streams).into_iter().collect()
}

fn missing(repository: &Repository, snapshot: &str) -> Error {
    failure(ErrorKind::SnapshotMissing, repository, snapshot, "is missing")
}

fn failure(kind: ErrorKind, repository: &Repository, snapshot: &str, predicate: &str) -> Error {
    kind.because(format!("[{}:{snapshot}] {predicate}", repository.name))
}
