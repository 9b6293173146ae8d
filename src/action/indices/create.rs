//! Creating an index, and waiting until its shards can take writes.

use std::time::Duration;

use super::UpdateAliases;
use crate::action::{Access, Action, Claim, Context, Guard};
use crate::cluster::{AddIndex, Blueprint, MasterTask};
use crate::error::Result;
use crate::platform::clock::Instant;
use crate::settings::{ActiveShardCount, IndexSettings};

/// For when the wait for the shards has used up the whole time-out.
const LEAST_ACKNOWLEDGEMENT_TIME: Duration = Duration::from_millis(500);

pub(crate) struct CreateIndex {
    pub index: AddIndex,
    pub waiting: Waiting,
}

#[derive(Clone, Copy)]
pub(crate) struct Waiting {
    /// Overrides the index's setting.
    pub wait_for: Option<ActiveShardCount>,
    /// For the shards to become active.
    pub timeout: Duration,
    pub master_timeout: Duration,
}

pub(crate) struct Created {
    /// Whether every node has come to show the index in time.
    pub acknowledged: bool,
    /// False if the wait timed out. The index was created all the same.
    pub shards_active: bool,
}

impl Action for CreateIndex {
    const NAME: &'static str = "indices:admin/create";
    const ACCESS: Access = Access::Write;
    type Response = Created;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.name(&self.index.name.resolved)?;
        authorize_aliases(guard, &self.index.name.resolved, &self.index.blueprint)
    }

    fn claim(&self) -> Option<Claim<'_>> {
        Claim::on_cluster()
    }

    async fn run(self, context: &Context) -> Result<Created> {
        let AddIndex { name, blueprint } = &self.index;
        self.waiting.check(context, &name.resolved, blueprint)?;
        self.waiting.create(context, name.resolved.clone(), self.index).await
    }
}

/// Giving a new index aliases takes what adding them later would.
pub(super) fn authorize_aliases(guard: &Guard, index: &str, blueprint: &Blueprint) -> Result<()> {
    let guard = guard.about(UpdateAliases::NAME);
    blueprint.aliases.keys().try_for_each(|alias| guard.name(alias).and(guard.name(index)))
}

impl Waiting {
    /// Refuses to wait for more copies than the index would have.
    pub(super) fn check(self, context: &Context, name: &str, given: &Blueprint) -> Result<()> {
        let mut texts = context.cluster.state().blueprint_for(name).settings.0;
        texts.extend(given.settings.0.clone());
        let settings = IndexSettings::try_from(texts)?;
        let most_replicas =
            settings.auto_expand_replicas.map_or(settings.number_of_replicas, |range| range.most);
        let wait_for = self.wait_for.unwrap_or(settings.wait_for_active_shards);
        wait_for.out_of(most_replicas as usize + 1).map(drop)
    }

    /// `task` adds the index of this name.
    pub(super) async fn create(
        self,
        context: &Context,
        name: String,
        task: impl MasterTask,
    ) -> Result<Created> {
        context.cluster.submit(task, self.master_timeout).await?;
        let started = Instant::now();
        let settled = context.cluster.wait_for(self.timeout, |state| {
            let Some(index) = state.indices.get(name.as_str()) else {
                return Some(false);
            };
            let wait_for = self.wait_for.unwrap_or(index.settings.wait_for_active_shards);
            let needed = wait_for.out_of(index.settings.number_of_replicas as usize + 1).ok()?;
            index.shards.iter().all(|shard| shard.active_copies().count() >= needed).then_some(true)
        });
        let shards_active = settled.await.unwrap_or(false);
        // After the shards, so that a request to any node finds them started.
        let remaining =
            self.timeout.saturating_sub(started.elapsed()).max(LEAST_ACKNOWLEDGEMENT_TIME);
        let acknowledged = context.cluster.wait_until_acknowledged(remaining).await;
        Ok(Created { acknowledged, shards_active })
    }
}
