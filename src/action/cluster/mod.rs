//! Actions that report on the cluster.

mod health;
mod state;
mod stats;

pub(crate) use health::{ClusterHealth, Conditions, HealthReport};
pub(crate) use state::{GetIdentity, GetState, StateView};
pub(super) use stats::register_handlers;
pub(crate) use stats::{GetStats, StatsReport};
