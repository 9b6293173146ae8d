//! Reading, changing and deleting indices, all of which is done in the cluster state.

use std::sync::Arc;
use std::time::Duration;

use crate::action::{Access, Action, Claim, Context};
use crate::cluster::{
    AliasStep, ChangeAliases, ChangeSettings, ClusterState, IndexExpression, IndexState,
    MasterTask, MergeMappings, RemoveDataStreams, RemoveIndices,
};
use crate::error::{Error, Result};
use crate::settings::Level;

#[derive(Clone, Copy)]
pub(crate) struct ChangeTimeouts {
    pub master: Duration,
    pub acknowledgement: Duration,
}

impl ChangeTimeouts {
    /// Returns whether every node shows the change. It has been made either way.
    pub async fn submit(self, context: &Context, task: impl MasterTask) -> Result<bool> {
        context.cluster.submit(task, self.master).await?;
        Ok(context.cluster.wait_until_acknowledged(self.acknowledgement).await)
    }
}

/// A task for the master, and nothing more.
pub(crate) struct ChangeState<T> {
    pub name: &'static str,
    pub task: T,
    pub timeouts: ChangeTimeouts,
}

impl<T: MasterTask> Action for ChangeState<T> {
    const NAME: &'static str = T::NAME;
    const ACCESS: Access = Access::Write;
    type Response = bool;

    fn name(&self) -> &'static str {
        self.name
    }

    fn claim(&self) -> Option<Claim<'_>> {
        Claim::on_cluster()
    }

    async fn run(self, context: &Context) -> Result<bool> {
        self.timeouts.submit(context, self.task).await
    }
}

/// This node's state, under the name of the action that wants it.
pub(crate) struct ReadState(pub &'static str);

impl Action for ReadState {
    const NAME: &'static str = "cluster:monitor/state";
    const ACCESS: Access = Access::Read;
    type Response = Arc<ClusterState>;

    fn name(&self) -> &'static str {
        self.0
    }

    async fn run(self, context: &Context) -> Result<Arc<ClusterState>> {
        Ok(context.cluster.state())
    }
}

/// Answers from this node's state.
pub(crate) struct GetIndices {
    pub indices: IndexExpression,
}

impl Action for GetIndices {
    const NAME: &'static str = "indices:admin/get";
    const ACCESS: Access = Access::Read;
    type Response = Vec<Arc<IndexState>>;

    fn claim(&self) -> Option<Claim<'_>> {
        Claim::on(&self.indices, Level::MetadataRead)
    }

    async fn run(self, context: &Context) -> Result<Self::Response> {
        self.indices.resolve_with_closed(&context.cluster.state())
    }
}

pub(crate) struct DeleteIndices {
    pub indices: IndexExpression,
    pub timeouts: ChangeTimeouts,
}

impl Action for DeleteIndices {
    const NAME: &'static str = "indices:admin/delete";
    const ACCESS: Access = Access::Write;
    type Response = bool;

    fn claim(&self) -> Option<Claim<'_>> {
        Claim::on(&self.indices, Level::Deletion)
    }

    async fn run(self, context: &Context) -> Result<bool> {
        refuse_wildcards(context, &self.indices)?;
        self.timeouts.submit(context, RemoveIndices { indices: self.indices }).await
    }
}

fn requires_names(context: &Context) -> bool {
    let of_cluster = context.cluster.state().settings.destructive_requires_name;
    of_cluster.unwrap_or(context.settings.destructive_requires_name)
}

/// For a change that takes indices out of service.
pub(super) fn refuse_wildcards(context: &Context, indices: &IndexExpression) -> Result<()> {
    if requires_names(context) && indices.has_wildcards() {
        return Err(Error::illegal_argument(
            "Wildcard expressions or all indices are not allowed while \
             [action.destructive_requires_name] is true",
        ));
    }
    Ok(())
}

pub(crate) struct PutMapping {
    pub change: MergeMappings,
    pub timeouts: ChangeTimeouts,
}

impl Action for PutMapping {
    const NAME: &'static str = "indices:admin/mapping/put";
    const ACCESS: Access = Access::Write;
    type Response = bool;

    fn claim(&self) -> Option<Claim<'_>> {
        Claim::on(&self.change.indices, Level::MetadataWrite)
    }

    async fn run(self, context: &Context) -> Result<bool> {
        self.timeouts.submit(context, self.change).await
    }
}

pub(crate) struct PutSettings {
    pub change: ChangeSettings,
    pub timeouts: ChangeTimeouts,
}

impl Action for PutSettings {
    const NAME: &'static str = "indices:admin/settings/update";
    const ACCESS: Access = Access::Write;
    type Response = bool;

    fn claim(&self) -> Option<Claim<'_>> {
        match self.change.update.changes_blocks() {
            true => Claim::on_cluster(),
            false => Claim::on(&self.change.indices, Level::MetadataWrite),
        }
    }

    async fn run(self, context: &Context) -> Result<bool> {
        self.timeouts.submit(context, self.change).await
    }
}

pub(crate) struct UpdateAliases {
    pub change: ChangeAliases,
    pub timeouts: ChangeTimeouts,
}

impl Action for UpdateAliases {
    const NAME: &'static str = "indices:admin/aliases";
    const ACCESS: Access = Access::Write;
    type Response = bool;

    async fn run(self, context: &Context) -> Result<bool> {
        let mut deletions =
            self.change.0.iter().filter(|(_, step)| matches!(step, AliasStep::RemoveIndex));
        deletions.try_for_each(|(indices, _)| refuse_wildcards(context, indices))?;
        self.timeouts.submit(context, self.change).await
    }
}

pub(crate) struct DeleteDataStreams {
    pub patterns: Vec<String>,
    pub timeouts: ChangeTimeouts,
}

impl Action for DeleteDataStreams {
    const NAME: &'static str = "indices:admin/data_stream/delete";
    const ACCESS: Access = Access::Write;
    type Response = bool;

    async fn run(self, context: &Context) -> Result<bool> {
        let names = IndexExpression { patterns: self.patterns, ..IndexExpression::default() };
        refuse_wildcards(context, &names)?;
        self.timeouts.submit(context, RemoveDataStreams { patterns: names.patterns }).await
    }
}
