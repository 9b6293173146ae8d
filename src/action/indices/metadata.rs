//! Reading, changing and deleting indices, all of which is done in the cluster state.

use std::sync::Arc;
use std::time::Duration;

use crate::action::{Access, Action, Context};
use crate::cluster::{ChangeSettings, IndexExpression, IndexState, MergeMappings, RemoveIndices};
use crate::error::{Error, Result};

/// Answers from this node's state.
pub(crate) struct GetIndices {
    pub indices: IndexExpression,
}

impl Action for GetIndices {
    const NAME: &'static str = "indices/get";
    const ACCESS: Access = Access::Read;
    type Response = Vec<Arc<IndexState>>;

    async fn run(self, context: &Context) -> Result<Self::Response> {
        self.indices.resolve(&context.cluster.state())
    }
}

pub(crate) struct DeleteIndices {
    pub indices: IndexExpression,
    pub master_timeout: Duration,
}

impl Action for DeleteIndices {
    const NAME: &'static str = "indices/delete";
    const ACCESS: Access = Access::Write;
    type Response = ();

    async fn run(self, context: &Context) -> Result<()> {
        let requires_name = context.cluster.state().settings.destructive_requires_name;
        if requires_name.unwrap_or(context.settings.destructive_requires_name)
            && self.indices.has_wildcards()
        {
            return Err(Error::illegal_argument(
                "Wildcard expressions or all indices are not allowed while \
                 [action.destructive_requires_name] is true",
            ));
        }
        context.cluster.submit(RemoveIndices { indices: self.indices }, self.master_timeout).await
    }
}

pub(crate) struct PutMapping {
    pub change: MergeMappings,
    pub master_timeout: Duration,
}

impl Action for PutMapping {
    const NAME: &'static str = "indices/put_mapping";
    const ACCESS: Access = Access::Write;
    type Response = ();

    async fn run(self, context: &Context) -> Result<()> {
        context.cluster.submit(self.change, self.master_timeout).await
    }
}

pub(crate) struct PutSettings {
    pub change: ChangeSettings,
    pub master_timeout: Duration,
}

impl Action for PutSettings {
    const NAME: &'static str = "indices/put_settings";
    const ACCESS: Access = Access::Write;
    type Response = ();

    async fn run(self, context: &Context) -> Result<()> {
        context.cluster.submit(self.change, self.master_timeout).await
    }
}
