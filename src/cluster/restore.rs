//! The master's part in restoring a snapshot.
//!
//! A restored index is a new one, with a UUID of its own. Each of its shards names its [`Backup`]
//! until its first primary has fetched that and started.
//!
//! A restore may race with the deletion of its snapshot. So a sweep has itself counted before it
//! looks for restores, and a restore is refused if that count has risen since it read the catalog.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::creation::copies;
use super::{
    ClusterState, GlobalState, IndexState, MasterTask, ShardCopy, TASK_RESULTS, Vacancy,
    VacancyReason, index_name,
};
use crate::error::{ErrorKind, Result};
use crate::repository::Backup;
use crate::settings::Level;

impl IndexState {
    /// For an index that has just been made.
    pub fn restore_from(&mut self, number: usize, backup: Backup) {
        let shard = &mut self.shards[number];
        // Its first primary then has a term that the history has not seen.
        shard.primary_term = backup.shard.term;
        shard.backup = Some(Arc::new(backup));
        let waiting = ShardCopy::Unassigned(Vacancy::new(VacancyReason::Restored));
        shard.replicas.fill(waiting.clone());
        shard.primary = waiting;
    }
}

impl ClusterState {
    /// The backups that are yet to be fetched.
    pub fn restores(&self) -> impl Iterator<Item = (&IndexState, &Backup)> {
        self.indices.values().flat_map(|index| {
            index.shards.iter().filter_map(move |shard| Some((&**index, shard.backup.as_deref()?)))
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct AnnounceSweep;

impl MasterTask for AnnounceSweep {
    const NAME: &'static str = "snapshots/announce_sweep";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        state.sweeps += 1;
        Ok(())
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Restore {
    /// [`ClusterState::sweeps`] before the snapshot was last seen in its catalog.
    pub sweeps: u64,
    pub indices: Vec<IndexState>,
    pub global: GlobalState,
}

impl MasterTask for Restore {
    const NAME: &'static str = "indices/restore";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        if state.sweeps != self.sweeps {
            return Err(ErrorKind::SnapshotInUse.because("snapshots are being deleted: try again"));
        }
        state.settings = Arc::new(state.settings.overlaid(self.global.persistent_settings)?);
        let uuids = BTreeSet::from_iter(self.indices.iter().map(|index| index.uuid.clone()));
        let streams = self.indices.iter().filter_map(|index| index.backing.as_ref());
        let streams = BTreeSet::from_iter(streams.map(|backing| backing.stream.clone()));
        let aliases = self.indices.iter().flat_map(|index| index.aliases.keys().cloned());
        let aliases = BTreeSet::from_iter(aliases);

        self.indices.into_iter().try_for_each(|index| state.add_restored(index))?;
        for stream in streams {
            index_name::validate(&stream)?;
            let is_taken = state.indices.contains_key(&stream)
                || state.aliased(&stream).next().is_some()
                || state.backing_indices(&stream).any(|index| !uuids.contains(&index.uuid));
            if is_taken {
                return Err(ErrorKind::SnapshotRestore.because(format!(
                    "cannot restore data stream [{stream}], because that name is taken: delete \
                     what has it, or give a [rename_pattern] and a [rename_replacement]"
                )));
            }
        }
        aliases.iter().try_for_each(|alias| state.check_alias(alias))?;
        state.overlay_definitions(&self.global.definitions)
    }
}

impl ClusterState {
    /// It may take the place of an index that is closed.
    fn add_restored(&mut self, mut index: IndexState) -> Result<()> {
        if *index.name == *TASK_RESULTS {
            return Err(index_name::invalid(TASK_RESULTS, "is the cluster's own"));
        }
        if let Some(old) = self.indices.remove(&index.name) {
            if !old.is_closed {
                return Err(ErrorKind::SnapshotRestore.because(format!(
                    "cannot restore index [{}] because an open index with same name already \
                     exists: close or delete it, or give a [rename_pattern] and a \
                     [rename_replacement]",
                    old.name
                )));
            }
            self.check_blocks(Level::Deletion, &old)?;
            index.backing = index.backing.or_else(|| old.backing.clone());
        }
        self.check_free(&index.name)?;
        self.check_room(copies(&index.settings))?;
        self.put_index(index);
        Ok(())
    }
}
