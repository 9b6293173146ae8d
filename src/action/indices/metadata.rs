//! Reading, changing and deleting indices, all of which is done in the cluster state.

use std::sync::Arc;
use std::time::Duration;

use crate::action::{Access, Action, Claim, Context, Guard};
use crate::cluster::{
    AliasStep, ChangeAliases, ChangeSettings, ClusterState, IndexExpression, IndexState,
    MasterTask, MergeMappings, RemoveIndices,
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

/// As [`ReadState`], for what it holds under some names of indices, aliases or data streams.
pub(crate) struct ResolveNames {
    pub action: &'static str,
    pub names: IndexExpression,
}

impl Action for ResolveNames {
    const NAME: &'static str = "indices:admin/resolve/index";
    const ACCESS: Access = Access::Read;
    /// With the names as far as they are permitted.
    type Response = (Arc<ClusterState>, IndexExpression);

    fn name(&self) -> &'static str {
        self.action
    }

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.indices(&mut self.names)
    }

    async fn run(self, context: &Context) -> Result<Self::Response> {
        Ok((context.cluster.state(), self.names))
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

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.indices(&mut self.indices)
    }

    fn claim(&self) -> Option<Claim<'_>> {
        Claim::on(&self.indices, Level::MetadataRead)
    }

    async fn run(self, context: &Context) -> Result<Self::Response> {
        let mut indices = self.indices.resolve_with_closed(&context.cluster.state())?;
        let permitted = &self.indices.permitted;
        // Whoever may use only an alias of an index is not shown its others.
        for index in indices.iter_mut().filter(|it| !it.is_permitted_as(&it.name, permitted)) {
            let aliases = Arc::make_mut(&mut Arc::make_mut(index).aliases);
            aliases.retain(|name, _| permitted.includes(name));
        }
        Ok(indices)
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

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.indices(&mut self.indices)
    }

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

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.indices(&mut self.change.indices)
    }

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

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.indices(&mut self.change.indices)
    }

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

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        for (indices, step) in &mut self.change.0 {
            match step {
                AliasStep::RemoveIndex => guard.about(DeleteIndices::NAME).indices(indices)?,
                AliasStep::Add { names, .. } => {
                    names.iter().try_for_each(|name| guard.name(name))?;
                    guard.indices(indices)?;
                }
                AliasStep::Remove { patterns, .. } => {
                    let mut aliases = IndexExpression::new(patterns.clone(), indices.options);
                    guard.indices(&mut aliases).and_then(|()| guard.indices(indices))?;
                }
            }
        }
        Ok(())
    }

    async fn run(self, context: &Context) -> Result<bool> {
        let mut deletions =
            self.change.0.iter().filter(|(_, step)| matches!(step, AliasStep::RemoveIndex));
        deletions.try_for_each(|(indices, _)| refuse_wildcards(context, indices))?;
        self.timeouts.submit(context, self.change).await
    }
}
