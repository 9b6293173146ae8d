//! Taking the vote from nodes before they are shut down for good, and giving it back.

use std::time::Duration;

use crate::action::{Access, Action, Context};
use crate::cluster::{ClearExclusions, ExcludeVoters};
use crate::error::{ErrorKind, Result};

const REMOVAL_TIMEOUT: Duration = Duration::from_secs(30);

/// Answers once the nodes no longer vote.
pub(crate) struct AddVotingExclusions {
    pub nodes: ExcludeVoters,
    pub timeout: Duration,
    pub master_timeout: Duration,
}

impl Action for AddVotingExclusions {
    const NAME: &'static str = "cluster:admin/voting_config/add_exclusions";
    const ACCESS: Access = Access::Write;
    type Response = ();

    async fn run(self, context: &Context) -> Result<()> {
        let cluster = &context.cluster;
        cluster.submit(self.nodes.clone(), self.master_timeout).await?;
        let exclusions = self.nodes.resolve(&cluster.state());
        let withdrawn = cluster.wait_for(self.timeout, |state| {
            let is_excluded = |voter| exclusions.iter().any(|each| each.covers(voter, state));
            (!state.voting.voters.iter().any(is_excluded)).then_some(())
        });
        withdrawn.await.ok_or_else(|| {
            ErrorKind::MasterTimeout.because(
                "timed out waiting for the voting config exclusions to take effect: \
                 other master-eligible nodes have to be present to take the vote",
            )
        })
    }
}

pub(crate) struct ClearVotingExclusions {
    /// First waits until the excluded nodes have left the cluster.
    pub wait_for_removal: bool,
    pub master_timeout: Duration,
}

impl Action for ClearVotingExclusions {
    const NAME: &'static str = "cluster:admin/voting_config/clear_exclusions";
    const ACCESS: Access = Access::Write;
    type Response = ();

    async fn run(self, context: &Context) -> Result<()> {
        let cluster = &context.cluster;
        if self.wait_for_removal {
            cluster.latest_state(self.master_timeout).await?;
            let removed = cluster.wait_for(REMOVAL_TIMEOUT, |state| {
                (!state.nodes.keys().any(|node| state.is_excluded_from_voting(node))).then_some(())
            });
            removed.await.ok_or_else(|| {
                ErrorKind::MasterTimeout.because(
                    "timed out waiting for the removal of the excluded nodes: \
                     stop them, or set [wait_for_removal] to false",
                )
            })?;
        }
        cluster.submit(ClearExclusions, self.master_timeout).await
    }
}
