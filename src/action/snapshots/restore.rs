//! Restoring a snapshot: choosing and renaming its indices, and waiting for their shards.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::{failure, missing, open, stored};
use crate::action::indices::ChangeTimeouts;
use crate::action::{Access, Action, Claim, Context, Guard, copies};
use crate::cluster::{
    ClusterState, GlobalState, IndexExpression, IndexRecord, IndexState, Kind, Reached, Restore,
    ShardCopy, SnapshotMetadata,
};
use crate::error::{Error, ErrorKind, Result};
use crate::pattern::{Pattern, Replacement};
use crate::repository::{Backup, FailedShard, Repository};
use crate::security::pseudo_actions::RESTORE_SECURITY;
use crate::settings::SettingsUpdate;

/// A shard goes on trying, but is no longer waited for after so many failures in a row.
const FAILURES_WORTH_WAITING: u32 = 3;
/// Nor after this long without a node.
const UNASSIGNED_PATIENCE: Duration = Duration::from_secs(30);
const MAX_ATTEMPTS: u32 = 10;
const MAX_BACKTRACKING: usize = 100_000;

pub(crate) struct RestoreSnapshot {
    pub repository: String,
    pub snapshot: String,
    pub indices: IndexExpression,
    /// A regular expression, and what replaces its matches.
    pub renaming: Option<(String, String)>,
    pub settings: SettingsUpdate,
    pub includes_aliases: bool,
    pub includes_global_state: bool,
    /// Users, roles and API keys.
    pub includes_accounts: bool,
    /// Shards that the snapshot lacks start empty.
    pub partial: bool,
    pub waits: bool,
    pub timeouts: ChangeTimeouts,
}

pub(crate) struct Restored {
    pub indices: Vec<Arc<str>>,
    pub shards: usize,
    pub failures: Vec<FailedShard>,
}

/// What is to be put into the cluster.
struct Plan {
    indices: Vec<IndexState>,
    global: GlobalState,
    /// The shards that the snapshot lacks.
    left_empty: Vec<FailedShard>,
}

impl Action for RestoreSnapshot {
    const NAME: &'static str = "cluster:admin/snapshot/restore";
    const ACCESS: Access = Access::Write;
    /// `None` if it was not waited for.
    type Response = Option<Restored>;

    fn description(&self) -> String {
        format!("snapshot [{}:{}]", self.repository, self.snapshot)
    }

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.cluster()?;
        if self.includes_accounts { guard.about(RESTORE_SECURITY).cluster() } else { Ok(()) }
    }

    fn claim(&self) -> Option<Claim<'_>> {
        Claim::on_cluster()
    }

    async fn run(self, context: &Context) -> Result<Option<Restored>> {
        let repository = open(context, &context.cluster.state(), &self.repository).await?;
        let uuid = stored(&repository.catalog().await?, &repository, &self.snapshot)?.uuid.clone();
        let Plan { indices, global, left_empty } = self.plan(&repository, &uuid).await?;
        self.verify_replacements(context, &repository, &indices).await?;
        self.submit(context, &repository, &uuid, &indices, &global).await?;
        tracing::info!(repository = self.repository, name = self.snapshot, "restoring a snapshot");
        if !self.waits {
            return Ok(None);
        }
        let mut failures = wait_for_shards(context, &indices).await;
        // So that a request to any node finds them started.
        context.cluster.wait_until_acknowledged(self.timeouts.acknowledgement).await;
        failures.extend(left_empty);
        Ok(Some(Restored {
            shards: indices.iter().map(|index| index.shards.len()).sum(),
            indices: indices.into_iter().map(|index| index.name).collect(),
            failures,
        }))
    }
}

/// A snapshot's indices as a cluster of their own, for an expression to choose from.
pub(super) fn as_state(records: Vec<IndexRecord>) -> ClusterState {
    let indices = records.into_iter().map(|it| (it.name.clone(), Arc::new(it.revive())));
    ClusterState { indices: indices.collect(), ..ClusterState::default() }
}

impl RestoreSnapshot {
    /// A closed index is deleted to make room, which must not be for something that is damaged.
    async fn verify_replacements(
        &self,
        context: &Context,
        repository: &Repository,
        indices: &[IndexState],
    ) -> Result<()> {
        let state = context.cluster.latest_state(self.timeouts.master).await?;
        let files: Vec<_> = indices
            .iter()
            .filter(|index| state.indices.get(&index.name).is_some_and(|old| old.is_closed))
            .flat_map(|index| &index.shards)
            .filter_map(|shard| shard.backup.as_ref())
            .flat_map(|backup| backup.shard.files())
            .collect();
        for file in files {
            repository.verify_file(file).await?;
        }
        Ok(())
    }

    /// Unless the snapshot has been deleted meanwhile.
    async fn submit(
        &self,
        context: &Context,
        repository: &Repository,
        uuid: &str,
        indices: &[IndexState],
        global: &GlobalState,
    ) -> Result<bool> {
        let mut attempts = 1..MAX_ATTEMPTS;
        loop {
            let sweeps = context.cluster.latest_state(self.timeouts.master).await?.sweeps;
            if repository.catalog().await?.snapshots.iter().all(|entry| entry.uuid != uuid) {
                return Err(missing(repository, &self.snapshot));
            }
            let task = Restore { sweeps, indices: indices.to_vec(), global: global.clone() };
            match self.timeouts.submit(context, task).await {
                Err(error)
                    if error.kind() == ErrorKind::SnapshotInUse && attempts.next().is_some() => {}
                outcome => return outcome,
            }
        }
    }

    async fn plan(&self, repository: &Repository, uuid: &str) -> Result<Plan> {
        let refusal =
            |why: &str| failure(ErrorKind::SnapshotRestore, repository, &self.snapshot, why);
        let SnapshotMetadata { indices, global } = repository.metadata(uuid).await?;
        let (mut contents, inventory) =
            (repository.contents(uuid).await?, repository.inventory().await?);
        let global = self.global_state(global).ok_or_else(|| refusal("has no global state"))?;
        if self.includes_accounts && global.definitions.only(Kind::is_account) == Default::default()
        {
            return Err(refusal("has no users, roles or API keys"));
        }

        let (state, rename) = (as_state(indices), self.renamer()?);
        let (mut indices, mut names, mut left_empty) = (Vec::new(), BTreeSet::new(), Vec::new());
        for reached in self.indices.reach_with_closed(&state)? {
            let (old_name, mut index) = (&reached.index.name, self.design(&reached, &rename)?);
            if !names.insert(index.name.clone()) {
                return Err(refusal(&format!(
                    "has two indices that would be named [{}]",
                    index.name
                )));
            }
            let mut shards = contents.0.remove(old_name).unwrap_or_default().into_iter();
            for number in 0..index.shards.len() {
                let Some(shard) = shards.next().flatten() else {
                    let reason = format!("lacks shard [{number}] of [{old_name}]");
                    if !self.partial {
                        return Err(refusal(&format!("{reason}: with [partial] it starts empty")));
                    }
                    let reason = format!("the snapshot {reason}, so it is empty");
                    left_empty.push(FailedShard {
                        index: index.name.clone(),
                        shard: number as u32,
                        reason,
                    });
                    continue;
                };
                if let Some(part) = shard.files().find_map(|file| inventory.lack_of(file)) {
                    return Err(refusal(&format!("is damaged: [{part}] is missing or cut short")));
                }
                let (repository, snapshot) = (self.repository.clone(), self.snapshot.clone());
                index.restore_from(
                    number,
                    Backup { repository, snapshot, index: old_name.clone(), shard },
                );
            }
            indices.push(index);
        }
        Ok(Plan { indices, global, left_empty })
    }

    /// As much of it as is wanted. `None` if that is more than there is.
    fn global_state(&self, stored: Option<GlobalState>) -> Option<GlobalState> {
        let (wants_accounts, wants_rest) = (self.includes_accounts, self.includes_global_state);
        let Some(GlobalState { persistent_settings, definitions }) = stored else {
            return (!wants_accounts && !wants_rest).then(GlobalState::default);
        };
        Some(GlobalState {
            persistent_settings: if wants_rest { persistent_settings } else { Default::default() },
            definitions: definitions
                .only(|it| if it.is_account() { wants_accounts } else { wants_rest }),
        })
    }

    fn renamer(&self) -> Result<impl Fn(&str) -> Result<String> + use<>> {
        let (pattern, replacement) = self.renaming.clone().unwrap_or_default();
        let pattern = Pattern::java(&pattern, MAX_BACKTRACKING)?;
        let replacement = Replacement::parse(&replacement, &pattern).ok_or_else(|| {
            Error::illegal_argument("[rename_replacement] names a group that the pattern lacks")
        })?;
        Ok(move |name: &str| {
            // `(.*)` also matches the nothing after a name, which nobody means.
            let found = pattern.matches(name).enumerate();
            let meant = found.filter(|(place, it)| {
                *place == 0 || it.as_ref().is_ok_and(|it| it.range().start < name.len())
            });
            replacement.apply(&pattern, name, meant.count())
        })
    }

    /// The index to be, still without data.
    fn design(
        &self,
        reached: &Reached,
        rename: impl Fn(&str) -> Result<String>,
    ) -> Result<IndexState> {
        let old = reached.index;
        let settings = old.settings.updated(&self.settings, false, true)?;
        old.mapping.check_analysis(&settings)?;
        // It stays in its data stream only if that is what was asked for.
        let mut backing = old.backing.clone().filter(|it| reached.names.contains(&*it.stream));
        let name = match &mut backing {
            Some(backing) => {
                let old_stream = backing.stream.clone();
                backing.stream = rename(&old_stream)?.into();
                let [old_start, start] = [&old_stream, &backing.stream].map(|it| format!("-{it}-"));
                old.name.replacen(&old_start, &start, 1)
            }
            None => rename(&old.name)?,
        };
        let mut index = IndexState::new(&name, settings, (*old.mapping).clone());
        (index.backing, index.created_millis) = (backing, old.created_millis);
        if *name == *old.name {
            index.provided_name = old.provided_name.clone();
        }
        if self.includes_aliases {
            index.aliases = old.aliases.clone();
        }
        Ok(index)
    }
}

/// Returns those that have not started.
async fn wait_for_shards(context: &Context, indices: &[IndexState]) -> Vec<FailedShard> {
    let is_worth_waiting = |copy: &ShardCopy| {
        copy.vacancy().is_some_and(|vacancy| vacancy.failures < FAILURES_WORTH_WAITING)
    };
    loop {
        let is_over = |state: &Arc<ClusterState>| {
            (!primaries(state, indices).filter_map(|it| it.2).any(is_worth_waiting)).then_some(())
        };
        let is_over = context.cluster.wait_for(UNASSIGNED_PATIENCE, is_over).await.is_some();
        let state = context.cluster.state();
        let mut awaited =
            primaries(&state, indices).filter_map(|it| it.2).filter(|it| is_worth_waiting(it));
        if !is_over && awaited.any(|copy| copy.placement().is_some()) {
            continue;
        }
        let failures = primaries(&state, indices).filter_map(|(index, shard, primary)| {
            let reason = match primary {
                Some(copy) => copy.vacancy()?.details.as_deref().unwrap_or("no node may take it"),
                None => "its index has been deleted",
            };
            Some(FailedShard { index: index.clone(), shard, reason: reason.to_owned() })
        });
        return failures.collect();
    }
}

/// Of each shard, by index and number, as `state` has it.
fn primaries<'a>(
    state: &'a ClusterState,
    indices: &'a [IndexState],
) -> impl Iterator<Item = (&'a Arc<str>, u32, Option<&'a ShardCopy>)> {
    indices.iter().flat_map(move |index| {
        (0..index.shards.len() as u32).map(move |number| {
            let shard = copies::routing(state, index, number);
            (&index.name, number, shard.map(|shard| &shard.primary))
        })
    })
}
