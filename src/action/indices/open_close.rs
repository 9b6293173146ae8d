//! Closing and opening indices.
//!
//! A closed index keeps its shards, which go on replicating and recovering. So a write that a close
//! overtakes is as safe as any other, and opening has nothing to wait for but missing copies.

use std::sync::Arc;

use super::maintain::{Maintenance, maintain};
use super::metadata::{ChangeTimeouts, refuse_wildcards};
use crate::action::documents::NeededCopies;
use crate::action::{Access, Action, Claim, Context, Guard, copies};
use crate::cluster::{ClusterState, IndexExpression, IndexState, SetClosed};
use crate::error::Result;
use crate::settings::Level;

pub(crate) struct OpenOrClose {
    pub indices: IndexExpression,
    pub closes: bool,
    pub wait_for: NeededCopies,
    pub timeouts: ChangeTimeouts,
}

pub(crate) struct Switched {
    /// Without those that already were as asked.
    pub indices: Vec<Arc<IndexState>>,
    pub acknowledged: bool,
    /// False if the wait timed out. The change was made all the same.
    pub shards_active: bool,
}

impl Action for OpenOrClose {
    const NAME: &'static str = "indices:admin/open";
    const ACCESS: Access = Access::Write;
    type Response = Switched;

    fn authorize(&mut self, guard: &Guard) -> Result<()> {
        guard.indices(&mut self.indices)
    }

    fn name(&self) -> &'static str {
        if self.closes { "indices:admin/close" } else { Self::NAME }
    }

    fn claim(&self) -> Option<Claim<'_>> {
        Claim::on(&self.indices, Level::MetadataWrite)
    }

    async fn run(self, context: &Context) -> Result<Switched> {
        refuse_wildcards(context, &self.indices)?;
        let state = context.cluster.state_to_report(false, self.timeouts.master).await?;
        let mut indices = self.indices.resolve_with_closed(&state)?;
        indices.retain(|index| index.is_closed != self.closes);
        for index in indices.iter().filter(|_| self.closes) {
            state.refuse_write_index_of_stream(index, "closed")?;
        }
        let needed: Vec<usize> =
            indices.iter().map(|index| self.wait_for.of(index)).collect::<Result<_>>()?;

        let index_uuids = indices.iter().map(|index| index.uuid.clone()).collect();
        let change = SetClosed { index_uuids, is_closed: self.closes };
        let acknowledged = self.timeouts.submit(context, change).await?;
        if self.closes {
            // A copy that misses this shows all of its history once it has recovered.
            maintain(context, &indices, Maintenance::Refresh).await;
        }
        let active = context.cluster.wait_for(self.timeouts.acknowledgement, |state| {
            let mut needs = indices.iter().zip(&needed);
            needs.all(|(index, &needed)| has_copies(state, index, needed)).then_some(())
        });
        let shards_active = active.await.is_some();
        Ok(Switched { indices, acknowledged, shards_active })
    }
}

fn has_copies(state: &ClusterState, index: &IndexState, needed: usize) -> bool {
    (0..index.settings.number_of_shards)
        .filter_map(|number| copies::routing(state, index, number))
        .all(|shard| shard.active_copies().count() >= needed)
}
