//! Allocation by hand. The commands are first tried on this node's state, which is all that a dry
//! run does.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::StateView;
use crate::action::indices::ChangeTimeouts;
use crate::action::{Access, Action, Context};
use crate::cluster::{ClusterState, Command, MasterTask, Reroute};
use crate::error::{ErrorKind, Result};
use crate::platform::clock;
use crate::shard::ShardId;
use crate::transport::Request;

pub(crate) struct RerouteShards {
    pub reroute: Reroute,
    pub dry_run: bool,
    /// Reports a refused command and goes on with the others, instead of failing.
    pub explain: bool,
    pub timeouts: ChangeTimeouts,
}

pub(crate) struct Rerouted {
    pub acknowledged: bool,
    pub outcomes: Vec<(Command, Result<()>)>,
    pub view: StateView,
}

impl Action for RerouteShards {
    const NAME: &'static str = "cluster:admin/reroute";
    const ACCESS: Access = Access::Write;
    type Response = Rerouted;

    async fn run(self, context: &Context) -> Result<Rerouted> {
        let Reroute { commands, retry_failed } = self.reroute;
        // Another node may have shown the user a state that this one has yet to apply.
        context.cluster.wait_for_tasks(self.timeouts.master).await?;
        let mut trial = ClusterState::clone(&context.cluster.state());
        Reroute { commands: Vec::new(), retry_failed }.apply(&mut trial)?;

        let mut outcomes = Vec::new();
        for command in commands {
            let outcome = try_out(context, &command, &mut trial, self.timeouts.master).await;
            if !self.explain {
                outcome.clone()?;
            }
            outcomes.push((command, outcome));
        }
        let mut acknowledged = true;
        let state = if self.dry_run {
            Arc::new(trial)
        } else {
            let accepted = outcomes.iter().filter(|(_, outcome)| outcome.is_ok());
            let commands = accepted.map(|(command, _)| command.clone()).collect();
            acknowledged =
                self.timeouts.submit(context, Reroute { commands, retry_failed }).await?;
            context.cluster.state()
        };
        let indices = state.indices.values().cloned().collect();
        let cluster_name = context.settings.cluster_name.clone();
        Ok(Rerouted { acknowledged, outcomes, view: StateView { cluster_name, state, indices } })
    }
}

async fn try_out(
    context: &Context,
    command: &Command,
    state: &mut ClusterState,
    timeout: Duration,
) -> Result<()> {
    // The command forgets which copies are in sync, which must not be the price of a wrong name.
    if let Command::AllocateStalePrimary { accept_data_loss: true, .. } = command {
        let (shard, node) = command.resolve(state)?;
        let asked = clock::timeout(timeout, context.transport.send(&node, HasFiles(shard)));
        let silent =
            |_| ErrorKind::NodeUnreachable.because(format!("node [{node}] does not answer"));
        if !asked.await.map_err(silent)?? {
            return Err(command.refusal("the node has no files of the shard"));
        }
    }
    command.apply(state)
}

#[derive(Serialize, Deserialize)]
struct HasFiles(ShardId);

impl Request for HasFiles {
    const NAME: &'static str = "cluster/has_files";
    type Response = bool;
}

pub(super) fn register_handlers(context: &Context) {
    context.transport.register(context, |context: Context, HasFiles(shard)| async move {
        context.cluster.has_files_of(&shard).await
    });
}
