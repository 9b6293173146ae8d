//! Actions that report on and steer the cluster.

mod health;
mod node_stats;
mod nodes;
mod recoveries;
mod reroute;
mod settings;
mod state;
mod stats;
mod voting;

pub(crate) use health::{ClusterHealth, Conditions, HealthReport};
pub(crate) use node_stats::{GetLocalStats, GetNodeStats, GetPendingTasks, NodeStats};
pub(crate) use nodes::{ListNodes, NodeList};
pub(crate) use recoveries::{GetRecoveries, RecoveryReport};
pub(crate) use reroute::RerouteShards;
pub(crate) use settings::{GetClusterSettings, PutClusterSettings};
pub(crate) use state::{GetIdentity, GetState, StateView};
pub(crate) use stats::{CopyStats, GetSegments, GetStats, StatsReport};
pub(crate) use voting::{AddVotingExclusions, ClearVotingExclusions};

pub(super) fn register_handlers(context: &super::Context) {
    reroute::register_handlers(context);
    context.serve(recoveries::list);
    node_stats::register_handlers(context);
    stats::register_handlers(context);
}
