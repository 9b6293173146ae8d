//! The changes that nodes ask for by themselves: reports about their copies.
//!
//! A report may arrive late or twice. It names one assignment, and so changes nothing once the
//! master has moved on from that.

use serde::{Deserialize, Serialize};

use super::MasterTask;
use super::state::ClusterState;
use super::{ShardCopy, Vacancy, VacancyReason};
use crate::error::{ErrorKind, Result};
use crate::shard::{CopyId, ShardId};

/// Changes nothing, so its answer only shows that the tasks before it are done.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Barrier;

impl MasterTask for Barrier {
    const NAME: &'static str = "cluster/barrier";

    fn apply(self, _: &mut ClusterState) -> Result<()> {
        Ok(())
    }
}

/// The copy is on its node's disk, and has all that the primary of `primary_term` acknowledged.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CopyStarted {
    pub shard: ShardId,
    pub copy: CopyId,
    pub primary_term: u64,
}

impl MasterTask for CopyStarted {
    const NAME: &'static str = "cluster/copy_started";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        // A later primary may have acknowledged writes without this copy.
        if let Some(shard) = state.shard_mut(&self.shard)
            && shard.primary_term == self.primary_term
        {
            shard.start(&self.copy);
        }
        Ok(())
    }
}

/// The copy stays in sync: its files may be all there is of the acknowledged writes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CopyFailed {
    pub shard: ShardId,
    pub copy: CopyId,
    pub reason: String,
}

impl CopyFailed {
    /// Marks the copy as failed in one node's view. What follows from that, such as a promotion, is
    /// for the master alone to decide.
    pub(super) fn show_in(self, state: &mut ClusterState) {
        let Some(shard) = state.shard_mut(&self.shard) else {
            return;
        };
        let mut copies = std::iter::once(&mut shard.primary).chain(&mut shard.replicas);
        if let Some(copy) = copies.find(|copy| copy.is(&self.copy)) {
            let failed = Vacancy::new(VacancyReason::Failed);
            *copy = ShardCopy::Unassigned(Vacancy {
                failures: 1,
                details: Some(self.reason),
                ..failed
            });
        }
    }
}

impl MasterTask for CopyFailed {
    const NAME: &'static str = "cluster/copy_failed";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        if let Some(shard) = state.shard_mut(&self.shard) {
            shard.fail(&self.copy, &self.reason);
        }
        Ok(())
    }
}

/// The primary is about to acknowledge a write that these copies may lack.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RemoveCopies {
    pub shard: ShardId,
    pub primary_term: u64,
    pub copies: Vec<CopyId>,
    pub reason: String,
}

impl MasterTask for RemoveCopies {
    const NAME: &'static str = "cluster/remove_copies";

    fn apply(self, state: &mut ClusterState) -> Result<()> {
        let RemoveCopies { shard: id, primary_term, copies, reason } = self;
        let shard = (state.shard_mut(&id))
            .filter(|shard| shard.primary_term == primary_term && shard.active_primary().is_some())
            .ok_or_else(|| {
                ErrorKind::ShardUnavailable
                    .because(format!("shard {id} has no started primary of term [{primary_term}]"))
            })?;
        for copy in &copies {
            if !shard.primary.is(copy) {
                shard.fail(copy, &reason);
                shard.in_sync.remove(copy);
            }
        }
        Ok(())
    }
}
