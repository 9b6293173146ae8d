//! Reading, changing and deleting indices, all of which is done in the cluster state.

use std::sync::Arc;
use std::time::Duration;

use crate::action::{Access, Action, Context};
use crate::cluster::{
    ChangeSettings, IndexExpression, IndexState, MasterTask, MergeMappings, RemoveIndices,
};
use crate::error::{Error, Result};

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

/// Answers from this node's state.
pub(crate) struct GetIndices {
    pub indices: IndexExpression,
}

impl Action for GetIndices {
    const NAME: &'static str = "indices:admin/get";
    const ACCESS: Access = Access::Read;
    type Response = Vec<Arc<IndexState>>;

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

    async fn run(self, context: &Context) -> Result<bool> {
        refuse_wildcards(context, &self.indices)?;
        self.timeouts.submit(context, RemoveIndices { indices: self.indices }).await
    }
}

/// For a change that takes indices out of service.
pub(super) fn refuse_wildcards(context: &Context, indices: &IndexExpression) -> Result<()> {
    let requires_name = context.cluster.state().settings.destructive_requires_name;
    if requires_name.unwrap_or(context.settings.destructive_requires_name)
        && indices.has_wildcards()
    {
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

    async fn run(self, context: &Context) -> Result<bool> {
        self.timeouts.submit(context, self.change).await
    }
}
