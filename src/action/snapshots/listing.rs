//! Which snapshots there are, and how far each has come.

use futures::future::try_join_all;

use super::runs::{self, Progress, Stage};
use super::{matching, open, repositories_matching, settled_catalog};
use crate::action::{Access, Action, Context};
use crate::error::Result;
use crate::repository::{Entry, Repository, State};

/// Patterns.
pub(crate) struct Selection {
    pub repositories: Vec<String>,
    pub snapshots: Vec<String>,
    pub ignore_unavailable: bool,
}

impl Selection {
    async fn find(&self, context: &Context) -> Result<Vec<(Repository, Vec<Entry>)>> {
        let (state, mut found) = (context.cluster.state(), Vec::new());
        let repositories = repositories_matching(&state, &self.repositories)?;
        let may_be_missing = self.ignore_unavailable || repositories.len() > 1;
        for (name, _) in repositories {
            let repository = open(context, &state, name).await?;
            let catalog = settled_catalog(context, &repository).await?;
            let entries = matching(&catalog, &repository, &self.snapshots, may_be_missing)?;
            found.push((repository, entries.into_iter().cloned().collect()));
        }
        Ok(found)
    }
}

pub(crate) struct GetSnapshots(pub Selection);

impl Action for GetSnapshots {
    const NAME: &'static str = "cluster:admin/snapshot/get";
    const ACCESS: Access = Access::Read;
    /// Each with the name of its repository, oldest first.
    type Response = Vec<(String, Entry)>;

    async fn run(self, context: &Context) -> Result<Self::Response> {
        let mut all = Vec::new();
        for (repository, entries) in self.0.find(context).await? {
            all.extend(entries.into_iter().map(|entry| (repository.name.clone(), entry)));
        }
        all.sort_by_key(|(_, entry)| entry.started_millis);
        Ok(all)
    }
}

/// Without patterns for snapshots, of those that this cluster is taking now.
pub(crate) struct GetStatus(pub Selection);

impl Action for GetStatus {
    const NAME: &'static str = "cluster:admin/snapshot/status";
    const ACCESS: Access = Access::Read;
    type Response = Vec<Progress>;

    async fn run(self, context: &Context) -> Result<Vec<Progress>> {
        let state = context.cluster.state();
        if self.0.snapshots.is_empty() {
            let repositories = repositories_matching(&state, &self.0.repositories)?;
            let runs =
                try_join_all(state.nodes.keys().map(|it| runs::on_node(context, it))).await?;
            let is_meant =
                |run: &Progress| repositories.iter().any(|(it, _)| *it == run.repository);
            return Ok(runs.into_iter().flatten().filter(is_meant).collect());
        }
        let mut all = Vec::new();
        for (repository, entries) in self.0.find(context).await? {
            for entry in entries {
                all.push(progress_of(context, &repository, entry).await?);
            }
        }
        Ok(all)
    }
}

async fn progress_of(context: &Context, repository: &Repository, entry: Entry) -> Result<Progress> {
    let shards = match &entry.state {
        State::InProgress(runner) if runner.cluster == context.cluster.state().uuid => {
            let mut runs = runs::on_node(context, &runner.node).await?.into_iter();
            runs.find(|run| run.entry.uuid == entry.uuid).map(|run| run.shards).unwrap_or_default()
        }
        State::InProgress(_) | State::Failed(_) => Default::default(),
        State::Stored => {
            let mut reasons = entry.failures.iter().map(|failure| failure.reason.clone());
            let mut stage = |shard: Option<_>| {
                shard.map_or_else(|| Stage::Failed(reasons.next().unwrap_or_default()), Stage::Done)
            };
            let indices = repository.contents(&entry.uuid).await?.0.into_iter();
            indices.map(|(name, all)| (name, all.into_iter().map(&mut stage).collect())).collect()
        }
    };
    Ok(Progress { repository: repository.name.clone(), entry, shards })
}
