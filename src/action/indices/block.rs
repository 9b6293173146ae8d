//! Blocking indices, and waiting for the writes that had already passed the filter.

use std::sync::Arc;

use serde_json::json;

use super::metadata::{ChangeTimeouts, refuse_wildcards};
use crate::action::documents::Bulk;
use crate::action::tasks::{ListTasks, TaskFilter};
use crate::action::{Access, Action, Claim, Context, Guard, NodeFilter};
use crate::cluster::{ChangeSettings, IndexExpression, IndexState};
use crate::error::Result;
use crate::settings::SettingsUpdate;

pub(crate) struct SetBlock {
    pub indices: IndexExpression,
    /// The end of the setting's name.
    pub block: String,
    pub is_on: bool,
    pub timeouts: ChangeTimeouts,
}

impl Action for SetBlock {
    const NAME: &'static str = "indices:admin/block/add";
    const ACCESS: Access = Access::Write;
    /// With whether every node has the block, and no earlier write is left.
    type Response = (Vec<Arc<IndexState>>, bool);

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.indices(&mut self.indices)
    }

    fn claim(&self) -> Option<Claim<'_>> {
        Claim::on_cluster()
    }

    async fn run(self, context: &Context) -> Result<Self::Response> {
        let SetBlock { indices, block, is_on, timeouts } = self;
        refuse_wildcards(context, &indices)?;
        let update = json!({format!("index.blocks.{block}"): is_on.then_some(true)});
        let update = SettingsUpdate::from_json(update)?;
        let change = ChangeSettings { indices: indices.clone(), update, preserve_existing: false };
        let is_everywhere = timeouts.submit(context, change).await?;
        let earlier_writes = ListTasks {
            nodes: NodeFilter::default(),
            filter: TaskFilter {
                actions: vec![format!("{}*", Bulk::NAME)],
                ..TaskFilter::default()
            },
            waits: true,
            timeout: timeouts.acknowledgement,
        };
        let are_done = context.unrestricted().execute(earlier_writes).await?.failures.is_empty();
        Ok((indices.resolve_with_closed(&context.cluster.state())?, is_everywhere && are_done))
    }
}
