//! Actions that report on and steer the cluster.

mod health;
mod nodes;
mod recoveries;
mod reroute;
mod settings;
mod state;
mod stats;
mod voting;

pub(crate) use health::{ClusterHealth, Conditions, HealthReport};
pub(crate) use nodes::{ListNodes, NodeList};
pub(crate) use recoveries::GetRecoveries;
pub(crate) use reroute::RerouteShards;
pub(crate) use settings::{GetClusterSettings, PutClusterSettings};
pub(crate) use state::{GetIdentity, GetState, StateView};
pub(crate) use stats::{CopyStats, GetStats, StatsReport};
pub(crate) use voting::{AddVotingExclusions, ClearVotingExclusions};

pub(super) fn register_handlers(context: &super::Context) {
    reroute::register_handlers(context);
    context.serve(recoveries::list);
    stats::register_handlers(context);
}
