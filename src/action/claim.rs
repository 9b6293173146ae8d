//! The filter that refuses an action because of a block.

use crate::cluster::{ClusterState, IndexExpression};
use crate::error::Result;
use crate::settings::Level;

/// What an action is about to do, and to which indices.
pub(crate) struct Claim<'a> {
    level: Level,
    indices: Option<&'a IndexExpression>,
}

impl<'a> Claim<'a> {
    pub fn on(indices: &'a IndexExpression, level: Level) -> Option<Claim<'a>> {
        Some(Claim { level, indices: Some(indices) })
    }

    /// To change what the cluster stores besides its indices, or to add one.
    pub fn on_cluster() -> Option<Claim<'a>> {
        Some(Claim { level: Level::MetadataWrite, indices: None })
    }

    pub(super) fn check(&self, state: &ClusterState) -> Result<()> {
        state.settings.blocks.check(self.level, None)?;
        // A name that does not exist is for the action to report.
        let reached = self.indices.and_then(|indices| indices.reach_with_closed(state).ok());
        reached.iter().flatten().try_for_each(|it| state.check_blocks(self.level, it.index))
    }
}
